// RUN: nvprims-opt %s --nvprims-specialize-kernels | FileCheck %s

// CHECK-LABEL: @short_rows
// CHECK: %[[IS_LIKELY:.+]] = arith.cmpi eq, %arg2, %c3_i64
// CHECK: scf.if %[[IS_LIKELY]]
// CHECK-NEXT: nvkernel.launch @[[SHORT:.+]](%{{.+}}) symbols(%arg1)
// CHECK-NEXT: else
// CHECK-NEXT: nvkernel.launch @sum(
nvkernel.host @short_rows(%x: !nvkernel.memory, %m: i64, %n: i64) attributes {
    signature = (tensor<?x?xf32>) -> tensor<?xf32>, likely = array<i64: 0, 9000, 3>} {
  %out = nvkernel.result 0 sizes(%m)
  nvkernel.launch @sum(%out, %x) symbols(%m, %n)
  nvkernel.return
}

// CHECK-LABEL: @few_rows
// CHECK: arith.cmpi eq, %arg1, %c2_i64
// CHECK: nvkernel.launch @[[FEW:.+]](%{{.+}}) symbols(%arg2)
nvkernel.host @few_rows(%x: !nvkernel.memory, %m: i64, %n: i64) attributes {
    signature = (tensor<?x?xf32>) -> tensor<?xf32>, likely = array<i64: 0, 2, 9000>} {
  %out = nvkernel.result 0 sizes(%m)
  nvkernel.launch @sum(%out, %x) symbols(%m, %n)
  nvkernel.return
}

// CHECK-LABEL: @many_long_rows
// CHECK-NOT: scf.if
nvkernel.host @many_long_rows(%x: !nvkernel.memory, %m: i64, %n: i64) attributes {
    signature = (tensor<?x?xf32>) -> tensor<?xf32>, likely = array<i64: 0, 9000, 9000>} {
  %out = nvkernel.result 0 sizes(%m)
  nvkernel.launch @sum(%out, %x) symbols(%m, %n)
  nvkernel.return
}

// CHECK-LABEL: @rows_of_one_element
// CHECK-NOT: scf.if
nvkernel.host @rows_of_one_element(%x: !nvkernel.memory, %m: i64, %n: i64) attributes {
    signature = (tensor<?x?xf32>) -> tensor<?xf32>, likely = array<i64: 0, 9000, 1>} {
  %out = nvkernel.result 0 sizes(%m)
  nvkernel.launch @sum(%out, %x) symbols(%m, %n)
  nvkernel.return
}

// CHECK: nvkernel.kernel @[[SHORT]](
// CHECK: nvkernel.load %{{.+}}[%i * 3 + %r]
// CHECK: nvkernel.kernel @[[FEW]](%{{.+}}: memref<2xf32>,
// CHECK-NEXT: nvkernel.axis parallel [2]
nvkernel.kernel @sum(%out: memref<?xf32>, %x: memref<?xf32>, %m: index, %n: index)
    attributes {spans = affine_map<()[m, n] -> (m, m * n)>} {
  %i = nvkernel.axis parallel [symbol(%m)]
  %r = nvkernel.axis reduced [symbol(%n)]
  %0 = nvkernel.load %x[%i * symbol(%n) + %r] : memref<?xf32>
  %1 = nvkernel.reduce(%0) over(%r) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply add(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  nvkernel.store %1, %out[%i] per row : memref<?xf32>
}

// At the likely width, only the first element of a row lies in the padding.
// CHECK: nvkernel.kernel @padded.likely
// CHECK: %[[LEFT:.+]] = nvkernel.in_range
// CHECK-NOT: nvkernel.in_range
// CHECK: nvkernel.load {{.*}} if %[[LEFT]]
// CHECK: nvkernel.kernel @padded(
nvkernel.host @drops_true_tests(%x: !nvkernel.memory, %n: i64) attributes {
    signature = (tensor<?xf32>) -> tensor<?xf32>, likely = array<i64: 0, 8>} {
  %out = nvkernel.result 0 sizes(%n)
  nvkernel.launch @padded(%out, %x) symbols(%n)
  nvkernel.return
}

nvkernel.kernel @padded(%out: memref<?xf32>, %x: memref<?xf32>, %n: index)
    attributes {spans = affine_map<()[n] -> (n, n)>} {
  %i = nvkernel.axis parallel [symbol(%n)]
  %left = nvkernel.in_range [%i - 1, symbol(%n)]
  %right = nvkernel.in_range [%i, 8]
  %both = nvkernel.apply bitwise_and(%left, %right) : i1
  %0 = nvkernel.load %x[%i - 1] if %both : memref<?xf32>
  %zero = nvkernel.constant 0.0 : f32
  %1 = nvkernel.apply where(%both, %0, %zero) : (i1, f32, f32) -> f32
  nvkernel.store %1, %out[%i] : memref<?xf32>
}

// CHECK: nvkernel.kernel @column_sum.likely
// CHECK: nvkernel.axis reduced [8]
nvkernel.host @short_columns(%x: !nvkernel.memory, %m: i64) attributes {
    signature = (tensor<?x9000xf32>) -> tensor<9000xf32>, likely = array<i64: 0, 8>} {
  %out = nvkernel.result 0 sizes()
  nvkernel.launch @column_sum(%out, %x) symbols(%m)
  nvkernel.return
}

nvkernel.kernel @column_sum(%out: memref<9000xf32>, %x: memref<?xf32>, %m: index)
    attributes {spans = affine_map<()[m] -> (m * 9000)>} {
  %r = nvkernel.axis reduced [symbol(%m)]
  %i = nvkernel.axis parallel [9000]
  %0 = nvkernel.load %x[%r * 9000 + %i] : memref<?xf32>
  %1 = nvkernel.reduce(%0) over(%r) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply add(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  nvkernel.store %1, %out[%i] per row : memref<9000xf32>
}
