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
