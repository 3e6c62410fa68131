// RUN: nvprims-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{needs flat buffers}}
nvkernel.kernel @k(%x: memref<2x4xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
}

// -----

// expected-error @below {{needs buffers and then indices}}
nvkernel.kernel @k(%x: memref<8xf32>, %n: i64) {
  %i = nvkernel.axis parallel [8]
}

// -----

// expected-error @below {{needs a span for each dynamic buffer}}
nvkernel.kernel @k(%x: memref<?xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
}

// -----

// expected-error @below {{over just its symbols}}
nvkernel.kernel @k(%x: memref<8xf32>, %n: index) attributes {bounds = affine_map<() -> (9)>} {
  %i = nvkernel.axis parallel [8]
}

// -----

// expected-error @below {{needs a parallel axis}}
nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis reduced [8]
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %v = nvkernel.load %x[%i] : memref<8xf32>
  // expected-error @below {{must come before}}
  %r = nvkernel.axis reduced [8]
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  // expected-error @below {{cannot be part of a kernel}}
  %c = arith.constant 1 : index
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  // expected-error @below {{needs a limit of symbols}}
  %r = nvkernel.axis reduced [%i]
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  // expected-error @below {{needs symbol(...) around just the symbols}}
  %v = nvkernel.load %x[%n] : memref<8xf32>
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  // expected-error @below {{needs 2 of its polynomials}}
  %b = nvkernel.in_range [%i]
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  // expected-error @below {{may divide only by}}
  %v = nvkernel.load %x[%i floordiv (symbol(%n) - 1)] : memref<8xf32>
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %v = nvkernel.load %x[%i] : memref<8xf32>
  // expected-error @below {{needs the name of a pointwise}}
  %w = nvkernel.apply sum(%v) : f32
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %v = nvkernel.load %x[%i] : memref<8xf32>
  // expected-error @below {{'nvprims.add' op expected 2 operands}}
  %w = nvkernel.apply add(%v) : f32
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %v = nvkernel.load %x[%i] : memref<8xf32>
  // expected-error @below {{as identity}}
  %s = nvkernel.reduce(%v) over(%i) from [0 : i32] : f32 {
  ^bb0(%a: f32, %b: f32):
    nvkernel.yield %a : f32
  }
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %v = nvkernel.load %x[%i] : memref<8xf32>
  // expected-error @below {{only over axes}}
  %s = nvkernel.reduce(%v) over(%n) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    nvkernel.yield %a : f32
  }
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %v = nvkernel.load %x[%i] : memref<8xf32>
  // expected-error @below {{from two of its tuples to one}}
  %s = nvkernel.reduce(%v) over(%i) from [0.0 : f32] : f32 {
  ^bb0(%a: f32):
    nvkernel.yield %a : f32
  }
}

// -----

nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %v = nvkernel.load %x[%i] : memref<8xf32>
  %s = nvkernel.reduce(%v) over(%i) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %h = nvkernel.constant 1 : i32
    // expected-error @below {{cannot be part of a combiner}}
    %g = nvkernel.apply div(%h, %h) checked : i32
    nvkernel.yield %a : f32
  }
}

// -----

// expected-error @below {{needs arguments of the types}}
nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<?xf32>) -> ()} {
  nvkernel.return
}

// -----

// expected-error @below {{must return its 1 scalar results}}
nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> i64} {
  nvkernel.return
}

// -----

// expected-error @below {{needs a likely value for each}}
nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> (), likely = array<i64: 1, 2>} {
  nvkernel.return
}

// -----

nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> ()} {
  // expected-error @below {{cannot be part of a host program}}
  %c = nvkernel.constant 1.0 : f32
  nvkernel.return
}

// -----

nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> ()} {
  // expected-error @below {{names no result}}
  %r = nvkernel.result 0
  nvkernel.return
}

// -----

nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> ()} {
  // expected-error @below {{needs each dynamic size}}
  %v = nvkernel.view %x : memref<?x4xf32>
  nvkernel.return
}

// -----

nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> ()} {
  %v = nvkernel.view %x : memref<2x4xf32>
  %w = nvkernel.view %x : memref<8xf32>
  // expected-error @below {{of one rank and element type}}
  nvkernel.library matmul(%v, %w) into %v
  nvkernel.return
}

// -----

nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> ()} {
  %v = nvkernel.view %x : memref<2x4xf32>
  // expected-error @below {{does not fit its rank}}
  nvkernel.library conv(%v, %v) into %v
  nvkernel.return
}

// -----

nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> ()} {
  %v = nvkernel.view %x : memref<2x4xf32>
  // expected-error @below {{just where it lends none}}
  %m = nvkernel.library matmul(%v, %v) into %v -> !nvkernel.memory
  nvkernel.return
}

// -----

nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> ()} {
  // expected-error @below {{needs results of the types}}
  nvkernel.extern "f"() {returns = [index], overwrites = array<i64: -1>} : () -> ()
  nvkernel.return
}

// -----

nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> ()} {
  // expected-error @below {{needs a kernel with as many}}
  nvkernel.launch @k(%x)
  nvkernel.return
}
nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
}

// -----

nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> ()} {
  %c = arith.constant 1 : i64
  // expected-error @below {{names no gpu.func}}
  nvkernel.run @f(%x) count %c : !nvkernel.memory
  nvkernel.return
}

// -----

nvkernel.host @f(%x: !nvkernel.memory) attributes {signature = (tensor<8xf32>) -> ()} {
  // expected-error @below {{needs another host program}}
  nvkernel.call_once @f(%x) : (!nvkernel.memory) -> ()
  nvkernel.return
}

// -----

// expected-error @below {{needs "cpu" or "cuda"}}
module attributes {nvkernel.target = "tpu"} {
}

// -----

func.func @f(%a: tensor<8xf32>) {
  // expected-error @below {{needs a permutation of the axes}}
  %0 = nvprims.exp %a {nvkernel.layouts = []} : tensor<8xf32>
  return
}

// -----

func.func @f(%a: tensor<8xf32>) {
  // expected-error @below {{on an nvprims.fusion}}
  %0 = nvprims.exp %a {nvprims.schedule = #nvprims.schedule<pointwise>} : tensor<8xf32>
  return
}

// -----

// expected-error @below {{lanes must be a power of two from 1 to 128}}
#s = #nvprims.schedule<pointwise, lanes = 3>

// -----

// expected-error @below {{threads is for reductions and scans}}
#s = #nvprims.schedule<pointwise, threads = 2>

// -----

// expected-error @below {{cached and online are for reductions}}
#s = #nvprims.schedule<serial, cached = true>

// -----

// expected-error @below {{peeled is for pointwise and row_reduction}}
#s = #nvprims.schedule<transpose, peeled = true>

// -----

// expected-error @below {{a cluster is for a cached or staged row_reduction}}
#s = #nvprims.schedule<row_reduction, cluster = 2>

// -----

// expected-error @below {{staged is for a row_reduction that is not cached, and a row_and_column that is}}
#s = #nvprims.schedule<row_reduction, cached = true, staged = true>

// -----

// expected-error @below {{tiles are for}}
#s = #nvprims.schedule<serial, tile_rows = 2>

// -----

// expected-error @below {{split is for}}
#s = #nvprims.schedule<row_and_column, split = true>

// -----

// expected-error @below {{neither split nor online}}
#s = #nvprims.schedule<row_reduction, cached = true, online = true>

// -----

// expected-error @below {{needs split = true}}
#s = #nvprims.schedule<row_reduction, splits = 2>
