// RUN: nvprims-opt %s --nvtensor-fuse-transpose | FileCheck %s
// RUN: nvprims-opt %s --nvtensor-fuse-transpose | nvprims-run --target=reference --check-against=%s --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4 --target=cuda-sim

// CHECK-LABEL: func @linear_then_permute
// CHECK-NEXT: nvtensor.matmul %arg0, %arg1 bias(%arg2 : tensor<4xf32>) transpose_rhs transpose_result
// CHECK-NEXT: return
func.func @linear_then_permute(%x: tensor<4x4x4xf32>, %w: tensor<4x4xf32>, %b: tensor<4xf32>) -> tensor<4x4x4xf32> {
  %y = nvtensor.linear %x, %w bias(%b : tensor<4xf32>) : tensor<4x4x4xf32>, tensor<4x4xf32> -> tensor<4x4x4xf32>
  %t = nvprims.transpose %y [0, 2, 1] : tensor<4x4x4xf32> -> tensor<4x4x4xf32>
  return %t : tensor<4x4x4xf32>
}

!cube = tensor<4x4x4xf32>
!square = tensor<4x4xf32>

// CHECK-LABEL: func @permute_then_linear_without_bias
// CHECK-NEXT: nvtensor.matmul %arg0, %arg1 transpose_lhs transpose_rhs
// CHECK-NEXT: return
func.func @permute_then_linear_without_bias(%x: !cube, %w: !square) -> !cube {
  %t = nvprims.transpose %x [0, 2, 1] : !cube -> !cube
  %y = nvtensor.linear %t, %w : !cube, !square -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @both_sides_of_a_batched_product
// CHECK-NEXT: nvtensor.matmul %arg0, %arg1 transpose_lhs :
// CHECK-NEXT: return
func.func @both_sides_of_a_batched_product(%a: !cube, %b: !cube) -> !cube {
  %at = nvprims.transpose %a [0, 2, 1] : !cube -> !cube
  %bt = nvprims.transpose %b [0, 2, 1] : !cube -> !cube
  %y = nvtensor.matmul %at, %bt transpose_rhs : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @chain_of_transposes
// CHECK-NEXT: nvtensor.matmul %arg0, %arg1 transpose_rhs :
// CHECK-NEXT: return
func.func @chain_of_transposes(%a: !cube, %b: !cube) -> !cube {
  %first = nvprims.transpose %b [1, 0, 2] : !cube -> !cube
  %second = nvprims.transpose %first [1, 2, 0] : !cube -> !cube
  %y = nvtensor.matmul %a, %second : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @linear_from_view_transpose_addmm_view
// CHECK-NEXT: nvtensor.linear %arg0, %arg1 bias(%arg2 : tensor<4xf32>)
// CHECK-NEXT: return
func.func @linear_from_view_transpose_addmm_view(%x: tensor<4x4x4xf32>, %w: tensor<4x4xf32>, %b: tensor<4xf32>) -> tensor<4x4x4xf32> {
  %rows = nvprims.view %x : tensor<4x4x4xf32> -> tensor<16x4xf32>
  %wt = nvprims.transpose %w [1, 0] : tensor<4x4xf32> -> tensor<4x4xf32>
  %product = nvtensor.matmul %rows, %wt : tensor<16x4xf32>, tensor<4x4xf32> -> tensor<16x4xf32>
  %bias = nvprims.broadcast_in_dim %b dims [1] : tensor<4xf32> -> tensor<16x4xf32>
  %sum = nvprims.add %product, %bias : tensor<16x4xf32>
  %y = nvprims.view %sum : tensor<16x4xf32> -> tensor<4x4x4xf32>
  return %y : tensor<4x4x4xf32>
}

// CHECK-LABEL: func @permute_then_flattened_linear_of_dynamic_sizes
// CHECK-NOT: nvprims
// CHECK: nvtensor.matmul %arg0, %arg1 transpose_lhs :
// CHECK-NEXT: return
func.func @permute_then_flattened_linear_of_dynamic_sizes(%x: tensor<?x4x?xf32>, %w: !square) -> tensor<?x?x4xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %batch = tensor.dim %x, %c0 : tensor<?x4x?xf32>
  %length = tensor.dim %x, %c2 : tensor<?x4x?xf32>
  %count = arith.muli %batch, %length : index
  %t = nvprims.transpose %x [0, 2, 1] : tensor<?x4x?xf32> -> tensor<?x?x4xf32>
  %rows = nvprims.view %t sizes(%count) : tensor<?x?x4xf32> -> tensor<?x4xf32>
  %product = nvtensor.matmul %rows, %w : tensor<?x4xf32>, !square -> tensor<?x4xf32>
  %y = nvprims.view %product sizes(%batch, %length) : tensor<?x4xf32> -> tensor<?x?x4xf32>
  return %y : tensor<?x?x4xf32>
}

// CHECK-LABEL: func @flattened_batch
// CHECK-NEXT: nvtensor.matmul %arg0, %arg1 transpose_rhs :
// CHECK-NEXT: return
func.func @flattened_batch(%q: tensor<2x2x4x4xf32>, %k: tensor<2x2x4x4xf32>) -> tensor<2x2x4x4xf32> {
  %kt = nvprims.transpose %k [0, 1, 3, 2] : tensor<2x2x4x4xf32> -> tensor<2x2x4x4xf32>
  %a = nvprims.view %q : tensor<2x2x4x4xf32> -> !cube
  %b = nvprims.view %kt : tensor<2x2x4x4xf32> -> !cube
  %product = nvtensor.matmul %a, %b : !cube, !cube -> !cube
  %y = nvprims.view %product : !cube -> tensor<2x2x4x4xf32>
  return %y : tensor<2x2x4x4xf32>
}

// CHECK-LABEL: func @one_matrix_for_the_whole_batch
// CHECK-NEXT: nvtensor.matmul %arg0, %arg1 transpose_rhs :
// CHECK-NEXT: return
func.func @one_matrix_for_the_whole_batch(%x: !cube, %w: !square) -> !cube {
  %each = nvprims.broadcast_in_dim %w dims [1, 2] : !square -> !cube
  %t = nvprims.transpose %each [0, 2, 1] : !cube -> !cube
  %y = nvtensor.matmul %x, %t : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @inside_a_branch
// CHECK-NOT: nvprims.transpose
// CHECK: scf.if
// CHECK-NEXT: nvtensor.matmul %arg1, %arg2 transpose_lhs
func.func @inside_a_branch(%c: tensor<i1>, %a: !square, %b: !square) -> !square {
  %t = nvprims.transpose %a [1, 0] : !square -> !square
  %taken = tensor.extract %c[] : tensor<i1>
  %r = scf.if %taken -> !square {
    %y = nvtensor.matmul %t, %b : !square, !square -> !square
    scf.yield %y : !square
  } else {
    %y = nvtensor.matmul %b, %t : !square, !square -> !square
    scf.yield %y : !square
  }
  return %r : !square
}

// CHECK-LABEL: func @keeps_transposes_of_a_batch_axis
// CHECK: nvprims.transpose %arg0 [2, 0, 1]
// CHECK: nvtensor.linear
// CHECK: nvprims.transpose %{{.+}} [1, 0, 2]
func.func @keeps_transposes_of_a_batch_axis(%x: !cube, %w: !square) -> !cube {
  %t = nvprims.transpose %x [2, 0, 1] : !cube -> !cube
  %y = nvtensor.linear %t, %w : !cube, !square -> !cube
  %u = nvprims.transpose %y [1, 0, 2] : !cube -> !cube
  return %u : !cube
}

// CHECK-LABEL: func @keeps_transpose_when_product_has_another_user
// CHECK: nvprims.transpose
func.func @keeps_transpose_when_product_has_another_user(%a: !square, %b: !square) -> (!square, !square) {
  %y = nvtensor.matmul %a, %b : !square, !square -> !square
  %t = nvprims.transpose %y [1, 0] : !square -> !square
  return %y, %t : !square, !square
}

// CHECK-LABEL: func @keeps_transpose_after_a_residual
// CHECK: nvprims.transpose
func.func @keeps_transpose_after_a_residual(%a: !square, %b: !square) -> !square {
  %y = nvtensor.matmul %a, %b residual(%a : !square) : !square, !square -> !square
  %t = nvprims.transpose %y [1, 0] : !square -> !square
  return %t : !square
}

// CHECK-LABEL: func @keeps_view_that_splits_the_columns
// CHECK: nvtensor.matmul {{.*}} -> tensor<16x4xf32>
func.func @keeps_view_that_splits_the_columns(%x: !cube, %w: !square) -> tensor<16x2x2xf32> {
  %rows = nvprims.view %x : !cube -> tensor<16x4xf32>
  %product = nvtensor.matmul %rows, %w : tensor<16x4xf32>, !square -> tensor<16x4xf32>
  %y = nvprims.view %product : tensor<16x4xf32> -> tensor<16x2x2xf32>
  return %y : tensor<16x2x2xf32>
}
