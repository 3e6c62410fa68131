// RUN: nvprims-opt %s --split-input-file --nvprims-kernel-pipeline=vector-bits=256 | FileCheck %s
// RUN: nvprims-opt %s --split-input-file --nvprims-kernel-pipeline=vector-bits=256 \
// RUN:   --nvprims-emit-kernels | FileCheck %s --check-prefixes=CHECK,CODE

// Dense axes join into one loop of two registers, with no tail.
// CHECK: #nvprims.schedule<pointwise, lanes = 16, register_lanes = 8
// CODE: arith.addf {{.*}} : vector<16xf32>
// CODE-NOT: masked
// CODE: llvm.return
func.func @dense(%a: tensor<8x3x10xf32>) -> tensor<8x3x10xf32> {
  %0 = nvprims.add %a, %a : tensor<8x3x10xf32>
  return %0 : tensor<8x3x10xf32>
}

// -----

// CHECK: #nvprims.schedule<pointwise, lanes = 32, register_lanes = 8
// CODE: llvm.load {{.*}} -> vector<32xf32>
// CODE: llvm.intr.masked.load
func.func @dynamic_sizes_still_vectorise(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = nvprims.add %a, %b : tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// -----

// The exponential is kept for the last pass, and not computed again.
// CHECK: #nvprims.schedule<row_reduction, lanes = {{[0-9]+}}, cached = true, register_lanes = 8
// CODE: math.exp
// CODE-NOT: math.exp
// CODE: llvm.return
func.func @softmax(%a: tensor<64x256xf32>) -> tensor<64x256xf32> {
  %0 = nvtensor.softmax %a dim 1 : tensor<64x256xf32>
  return %0 : tensor<64x256xf32>
}

// -----

// CHECK: #nvprims.schedule<column_reduction, lanes = 32, register_lanes = 8
func.func @columns(%a: tensor<100x1024xf32>) -> tensor<1024xf32> {
  %0 = nvprims.sum %a dims [0] : tensor<100x1024xf32> -> tensor<1024xf32>
  return %0 : tensor<1024xf32>
}

// -----

// Memory decides the schedule, and not the order of the axes in the type.
// CHECK: #nvprims.schedule<row_reduction, lanes = 32, register_lanes = 8
func.func @transposed_columns(%a: tensor<128x1024xf32> {nvprims.layout = strided<[1, 128]>}) -> tensor<1024xf32> {
  %0 = nvprims.sum %a dims [0] : tensor<128x1024xf32> -> tensor<1024xf32>
  return %0 : tensor<1024xf32>
}

// -----

// CHECK: #nvprims.schedule<row_reduction, lanes = 32, split = true, register_lanes = 8
func.func @one_long_row(%a: tensor<1048576xf32>) -> tensor<f32> {
  %0 = nvprims.sum %a dims [0] : tensor<1048576xf32> -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

// CHECK: #nvprims.schedule<row_reduction, lanes = {{[0-9]+}}, online = true
func.func @rows_past_the_caches(%a: tensor<8x2000000xf32>) -> tensor<8x2000000xf32> {
  %0 = nvtensor.softmax %a dim 1 : tensor<8x2000000xf32>
  return %0 : tensor<8x2000000xf32>
}

// -----

// CHECK: #nvprims.schedule<transpose,
// CODE-NOT: gather
// CODE: llvm.return
func.func @transpose(%a: tensor<100x200xf32>) -> tensor<200x100xf32> {
  %0 = nvprims.transpose %a [1, 0] : tensor<100x200xf32> -> tensor<200x100xf32>
  return %0 : tensor<200x100xf32>
}

// -----

// Splitting the merged axis again leaves consecutive loads.
// CHECK: #nvprims.schedule<pointwise,
// CODE-NOT: gather
// CODE: llvm.return
func.func @merges_heads(%a: tensor<4x10x32xf32>) -> tensor<10x128xf32> {
  %0 = nvprims.transpose %a [1, 0, 2] : tensor<4x10x32xf32> -> tensor<10x4x32xf32>
  %1 = nvprims.view %0 : tensor<10x4x32xf32> -> tensor<10x128xf32>
  return %1 : tensor<10x128xf32>
}

// -----

// CHECK: #nvprims.schedule<pointwise,
// CODE-NOT: gather %
// CODE: llvm.return
func.func @embedding_reads_whole_rows(%table: tensor<50x64xf32>, %ids: tensor<7xi64>) -> tensor<7x64xf32> {
  %0 = nvprims.broadcast_in_dim %ids dims [0] : tensor<7xi64> -> tensor<7x64xi64>
  %1 = nvprims.gather %table[%0] dim 0 : tensor<50x64xf32>, tensor<7x64xi64> -> tensor<7x64xf32>
  return %1 : tensor<7x64xf32>
}

// -----

// CHECK: #nvprims.schedule<serial, lanes = 4
// CODE: vector.shuffle {{.*}} [4, 0, 6, 2] : vector<4xf64>
// CODE: vector.shuffle {{.*}} [4, 5, 1, 1] : vector<4xf64>
func.func @scan_takes_four_steps(%a: tensor<3x50xf32>) -> tensor<3x50xf32> {
  %0 = nvprims.cumsum %a dim 1 : tensor<3x50xf32>
  return %0 : tensor<3x50xf32>
}

// -----

// CHECK: #nvprims.schedule<serial, lanes = 1
func.func @scan_of_f64_stays_in_order(%a: tensor<3x50xf64>) -> tensor<3x50xf64> {
  %0 = nvprims.cumsum %a dim 1 : tensor<3x50xf64>
  return %0 : tensor<3x50xf64>
}

// -----

// CHECK: #nvprims.schedule<serial, lanes = 8
// CODE: %[[SAME:.+]] = vector.reduction <and>
// CODE: scf.if %[[SAME]]
func.func @running_maximum_skips_what_is_lower(%a: tensor<3x50xf32>) -> tensor<3x50xf32> {
  %0 = nvprims.scan %a dim 1 : tensor<3x50xf32> -> tensor<3x50xf32> {
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    %m = nvprims.maximum %x, %y : tensor<f32>
    nvprims.yield %m : tensor<f32>
  }
  return %0 : tensor<3x50xf32>
}

// -----

// One register would divide the width, but read half of each cache line.
// CHECK: #nvprims.schedule<column_reduction, lanes = 32
func.func @strip_is_whole_lines(%a: tensor<300x1000xf32>) -> tensor<1000xf32> {
  %0 = nvprims.var %a dims [0] correction 1.0 : tensor<300x1000xf32> -> tensor<1000xf32>
  return %0 : tensor<1000xf32>
}

// -----

// CHECK: #nvprims.schedule<column_reduction, lanes = 32, split = true
func.func @tall_columns_are_split(%a: tensor<4096x1000xf32>) -> tensor<1000xf32> {
  %0 = nvprims.sum %a dims [0] : tensor<4096x1000xf32> -> tensor<1000xf32>
  return %0 : tensor<1000xf32>
}

// -----

// CHECK: #nvprims.schedule<column_reduction, lanes = 32, split = true
func.func @dynamic_columns_are_split(%a: tensor<?x?xf32>) -> tensor<?xf32> {
  %0 = nvprims.sum %a dims [0] : tensor<?x?xf32> -> tensor<?xf32>
  return %0 : tensor<?xf32>
}

// -----

// The sums of the segments would be larger than both operands.
// CHECK: #nvprims.schedule<column_reduction, lanes = 32, register_lanes
func.func @pairwise_maxima_are_not_split(%a: tensor<2048x4096x1xf32>, %b: tensor<2048x1x4096xf32>) -> tensor<4096x4096xf32> {
  %rows = nvprims.broadcast_in_dim %a dims [0, 1, 2] : tensor<2048x4096x1xf32> -> tensor<2048x4096x4096xf32>
  %columns = nvprims.broadcast_in_dim %b dims [0, 1, 2] : tensor<2048x1x4096xf32> -> tensor<2048x4096x4096xf32>
  %0 = nvprims.add %rows, %columns : tensor<2048x4096x4096xf32>
  %1 = nvprims.amax %0 dims [0] : tensor<2048x4096x4096xf32> -> tensor<4096x4096xf32>
  return %1 : tensor<4096x4096xf32>
}

// -----

// Eight rows of eight are read, and turned by three rounds of interleaving.
// CHECK: #nvprims.schedule<serial, lanes = 8
// CODE-COUNT-12: vector.shuffle {{.*}} [0, 8, 1, 9, 2, 10, 3, 11] : vector<8xf32>
func.func @short_scans_take_a_lane_each(%a: tensor<400x8xf32>) -> tensor<400x8xf32> {
  %0 = nvprims.cumsum %a dim 1 : tensor<400x8xf32>
  return %0 : tensor<400x8xf32>
}

// -----

// CHECK: #nvprims.schedule<pointwise, lanes = 32
// CODE-NOT: interleave
// CODE: llvm.bitcast {{.*}} : vector<32xi16> to vector<16xi32>
// CODE-NOT: interleave
// CODE: llvm.return
func.func @bf16_is_converted_in_pairs(%a: tensor<4096xbf16>) -> tensor<4096xbf16> {
  %0 = nvprims.mul %a, %a : tensor<4096xbf16>
  return %0 : tensor<4096xbf16>
}

// -----

// CHECK: #nvprims.schedule<pointwise, lanes = 64
func.func @costly_math_takes_eight_registers(%a: tensor<4096xf32>) -> tensor<4096xf32> {
  %0 = nvprims.exp %a : tensor<4096xf32>
  return %0 : tensor<4096xf32>
}

// -----

// CHECK: #nvprims.schedule<pointwise, lanes = 32
func.func @many_tensors_take_fewer(%a: tensor<4096xf32>, %b: tensor<4096xf32>, %c: tensor<4096xf32>)
    -> tensor<4096xf32> {
  %0 = nvprims.add %a, %b : tensor<4096xf32>
  %1 = nvprims.add %0, %c : tensor<4096xf32>
  %2 = nvprims.exp %1 : tensor<4096xf32>
  return %2 : tensor<4096xf32>
}
