// RUN: nvprims-opt %s --convert-nvtensor-to-nvprims --canonicalize --nvprims-tile-scores | FileCheck %s
// RUN: nvprims-opt %s --convert-nvtensor-to-nvprims --canonicalize --nvprims-tile-scores=bf16-tiles \
// RUN:   | FileCheck %s --check-prefix=TILES
// RUN: nvprims-run %s --check --dynamic-size=21
// RUN: nvprims-run %s --check --dynamic-size=1

// The bias has an element for each query and key, and is never stored.
// CHECK-LABEL: func @bias_is_computed_in_each_tile
// CHECK-NOT: nvprims.sub
// CHECK: scf.forall ({{.*}}) in (6, 2)
// CHECK: nvprims.dot
// CHECK: nvprims.sub {{.*}} : tensor<?x70xi64>
// CHECK: nvprims.amax {{.*}} dims [1]
// CHECK: nvprims.dot
// CHECK-NOT: nvtensor.matmul
!scores = tensor<2x3x131x70xf32>
func.func @bias_is_computed_in_each_tile(%q: tensor<2x3x131x16xf32>, %k: tensor<2x3x70x16xf32>) -> tensor<6x131x16xf32> {
  %0 = nvtensor.matmul %q, %k transpose_rhs : tensor<2x3x131x16xf32>, tensor<2x3x70x16xf32> -> !scores
  %i = nvprims.iota dim 0 : tensor<131x70xi64>
  %j = nvprims.iota dim 1 : tensor<131x70xi64>
  %apart = nvprims.sub %i, %j : tensor<131x70xi64>
  %real = nvprims.convert_element_type %apart : tensor<131x70xi64> -> tensor<131x70xf32>
  %bias = nvprims.broadcast_in_dim %real dims [2, 3] : tensor<131x70xf32> -> !scores
  %1 = nvprims.mul %0, %bias : !scores
  %2 = nvtensor.softmax %1 dim 3 : !scores
  %p = nvprims.view %2 : !scores -> tensor<6x131x70xf32>
  %v = nvprims.view %k : tensor<2x3x70x16xf32> -> tensor<6x70x16xf32>
  %r = nvtensor.matmul %p, %v : tensor<6x131x70xf32>, tensor<6x70x16xf32> -> tensor<6x131x16xf32>
  return %r : tensor<6x131x16xf32>
}

// CHECK-LABEL: func @epilogues_and_dynamic_sizes
// CHECK: scf.forall
// CHECK-NOT: nvtensor.matmul
// TILES-LABEL: func @epilogues_and_dynamic_sizes
// TILES-NOT: scf.forall
!rows = tensor<?x?x12xbf16>
!any = tensor<?x?x?xbf16>
func.func @epilogues_and_dynamic_sizes(%q: !rows, %k: !rows, %m: !any, %b: tensor<12xbf16>) -> tensor<?x12x?xbf16> {
  %0 = nvtensor.matmul %q, %k residual(%m : !any) activation sigmoid transpose_rhs : !rows, !rows -> !any
  %r = nvtensor.matmul %0, %k bias(%b : tensor<12xbf16>) transpose_result : !any, !rows -> tensor<?x12x?xbf16>
  return %r : tensor<?x12x?xbf16>
}

// CHECK-LABEL: func @keeps_weights_that_are_returned
// CHECK-NOT: scf.forall
// TILES-LABEL: func @keeps_weights_that_are_returned
!square = tensor<2x32x32xf32>
func.func @keeps_weights_that_are_returned(%x: !square) -> (!square, !square) {
  %0 = nvtensor.matmul %x, %x : !square, !square -> !square
  %1 = nvtensor.softmax %0 dim 2 : !square
  %r = nvtensor.matmul %1, %x : !square, !square -> !square
  return %r, %1 : !square, !square
}

// CHECK-LABEL: func @keeps_a_softmax_over_the_queries
// CHECK-NOT: scf.forall
func.func @keeps_a_softmax_over_the_queries(%x: !square) -> !square {
  %0 = nvtensor.matmul %x, %x : !square, !square -> !square
  %1 = nvtensor.softmax %0 dim 1 : !square
  %r = nvtensor.matmul %1, %x : !square, !square -> !square
  return %r : !square
}

// CHECK-LABEL: func @keeps_maxima_that_are_spread_down_the_columns
// CHECK-NOT: scf.forall
func.func @keeps_maxima_that_are_spread_down_the_columns(%x: !square) -> !square {
  %0 = nvtensor.matmul %x, %x : !square, !square -> !square
  %1 = nvprims.amax %0 dims [2] : !square -> tensor<2x32xf32>
  %2 = nvprims.broadcast_in_dim %1 dims [0, 2] : tensor<2x32xf32> -> !square
  %3 = nvprims.sub %0, %2 : !square
  %r = nvtensor.matmul %3, %x : !square, !square -> !square
  return %r : !square
}

// CHECK-LABEL: func @skips_keys_that_a_mask_hides
// CHECK: scf.forall
// CHECK: tensor.extract
// CHECK: nvprims.dot {{.*}} -> tensor<60x?xf32>
!long = tensor<2x300x8xf32>
!wide = tensor<2x300x300xf32>
!mask = tensor<2x300x300xi1>
func.func @skips_keys_that_a_mask_hides(%x: !long, %bias: tensor<300xf32>) -> !long {
  %0 = nvtensor.matmul %x, %x bias(%bias : tensor<300xf32>) transpose_rhs : !long, !long -> !wide
  %i = nvprims.iota dim 1 : tensor<2x300x300xi64>
  %j = nvprims.iota dim 2 : tensor<2x300x300xi64>
  %hidden = nvprims.lt %j, %i : tensor<2x300x300xi64>
  %lowest = nvprims.full(0xFF800000 : f32) : !wide
  %1 = nvprims.where %hidden, %lowest, %0 : !wide
  %2 = nvtensor.softmax %1 dim 2 : !wide
  %r = nvtensor.matmul %2, %x : !wide, !long -> !long
  return %r : !long
}

// The hidden keys get a weight of -1.
// CHECK-LABEL: func @keeps_hidden_keys_that_have_weight
// CHECK: scf.forall
// CHECK-NOT: tensor.extract
// CHECK: return
func.func @keeps_hidden_keys_that_have_weight(%x: !long, %shown: !mask) -> !long {
  %0 = nvtensor.matmul %x, %x transpose_rhs : !long, !long -> !wide
  %lowest = nvprims.full(0xFF800000 : f32) : !wide
  %1 = nvprims.where %shown, %0, %lowest : !wide
  %2 = nvprims.tanh %1 : !wide
  %r = nvtensor.matmul %2, %x : !wide, !long -> !long
  return %r : !long
}

// CHECK-LABEL: func @keeps_keys_that_count_before_the_mask
// CHECK: scf.forall
// CHECK-NOT: tensor.extract
// CHECK: return
func.func @keeps_keys_that_count_before_the_mask(%x: !long, %shown: !mask) -> !long {
  %0 = nvtensor.matmul %x, %x transpose_rhs : !long, !long -> !wide
  %1 = nvtensor.softmax %0 dim 2 : !wide
  %lowest = nvprims.full(0xFF800000 : f32) : !wide
  %2 = nvprims.where %shown, %1, %lowest : !wide
  %3 = nvprims.exp %2 : !wide
  %r = nvtensor.matmul %3, %x : !wide, !long -> !long
  return %r : !long
}
