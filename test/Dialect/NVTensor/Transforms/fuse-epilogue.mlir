// RUN: nvprims-opt %s --nvtensor-fuse-epilogue | FileCheck %s
// RUN: nvprims-opt %s --nvtensor-fuse-epilogue | nvprims-run --target=reference --check-against=%s --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4 --target=cuda-sim

// CHECK-LABEL: func @bias_residual_and_activation
// CHECK-NEXT: nvtensor.conv %arg0, %arg1 bias(%arg2 : tensor<4xf32>) residual(%arg0 : tensor<4x4x4xf32>) activation relu
// CHECK-NEXT: return
func.func @bias_residual_and_activation(%x: tensor<4x4x4xf32>, %w: tensor<4x4x3xf32>, %b: tensor<4xf32>) -> tensor<4x4x4xf32> {
  %c = nvtensor.conv %x, %w stride [1] padding [1] dilation [1] : tensor<4x4x4xf32>, tensor<4x4x3xf32> -> tensor<4x4x4xf32>
  %bias = nvprims.broadcast_in_dim %b dims [1] : tensor<4xf32> -> tensor<4x4x4xf32>
  %biased = nvprims.add %c, %bias : tensor<4x4x4xf32>
  %sum = nvprims.add %x, %biased : tensor<4x4x4xf32>
  %y = nvtensor.activation relu %sum : tensor<4x4x4xf32>
  return %y : tensor<4x4x4xf32>
}

!v = tensor<4xf32>
!square = tensor<4x4xf32>

// CHECK-LABEL: func @linear_of_dynamic_size_with_a_row_as_its_bias
// CHECK: %[[BIAS:.+]] = nvprims.view %arg2
// CHECK-NEXT: nvtensor.matmul %arg0, %arg1 bias(%[[BIAS]] : tensor<4xf32>) activation tanh transpose_rhs
// CHECK-NEXT: return
func.func @linear_of_dynamic_size_with_a_row_as_its_bias(%x: tensor<?x4xf32>, %w: !square, %b: tensor<1x4xf32>) -> tensor<?x4xf32> {
  %c0 = arith.constant 0 : index
  %c = nvtensor.linear %x, %w : tensor<?x4xf32>, !square -> tensor<?x4xf32>
  %n = tensor.dim %c, %c0 : tensor<?x4xf32>
  %bias = nvprims.broadcast_in_dim %b dims [0, 1] sizes(%n) : tensor<1x4xf32> -> tensor<?x4xf32>
  %sum = nvprims.add %bias, %c : tensor<?x4xf32>
  %y = nvprims.tanh %sum : tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: func @bias_of_a_transposed_result_runs_down_the_rows
// CHECK-NEXT: nvtensor.matmul %arg0, %arg1 bias(%arg2 : tensor<4xf32>) transpose_result
func.func @bias_of_a_transposed_result_runs_down_the_rows(%x: !square, %w: !square, %b: !v) -> !square {
  %c = nvtensor.matmul %x, %w transpose_result : !square, !square -> !square
  %bias = nvprims.broadcast_in_dim %b dims [0] : !v -> !square
  %y = nvprims.add %c, %bias : !square
  return %y : !square
}

// CHECK-LABEL: func @later_call_takes_the_earlier
// CHECK-NEXT: %[[FIRST:.+]] = nvtensor.matmul %arg0, %arg1
// CHECK-NEXT: nvtensor.matmul %arg1, %arg0 residual(%[[FIRST]]
func.func @later_call_takes_the_earlier(%a: !square, %b: !square) -> !square {
  %first = nvtensor.matmul %a, %b : !square, !square -> !square
  %second = nvtensor.matmul %b, %a : !square, !square -> !square
  %y = nvprims.add %first, %second : !square
  return %y : !square
}

// CHECK-LABEL: func @within_a_branch_but_not_into_one
// CHECK: %[[OUTER:.+]] = nvtensor.matmul
// CHECK: scf.if
// CHECK-NEXT: nvtensor.activation relu %[[OUTER]]
// CHECK: nvtensor.matmul %arg2, %arg1 activation relu
func.func @within_a_branch_but_not_into_one(%flag: tensor<i1>, %a: !square, %b: !square) -> !square {
  %outer = nvtensor.matmul %a, %b : !square, !square -> !square
  %taken = tensor.extract %flag[] : tensor<i1>
  %r = scf.if %taken -> !square {
    %y = nvtensor.activation relu %outer : !square
    scf.yield %y : !square
  } else {
    %inner = nvtensor.matmul %b, %a : !square, !square -> !square
    %y = nvtensor.activation relu %inner : !square
    scf.yield %y : !square
  }
  return %r : !square
}

// CHECK-LABEL: func @keeps_vector_along_another_axis
// CHECK: nvprims.add
func.func @keeps_vector_along_another_axis(%x: !square, %w: !square, %b: !v) -> !square {
  %c = nvtensor.matmul %x, %w : !square, !square -> !square
  %column = nvprims.broadcast_in_dim %b dims [0] : !v -> !square
  %y = nvprims.add %c, %column : !square
  return %y : !square
}

// CHECK-LABEL: func @keeps_add_after_an_activation
// CHECK: nvprims.add
func.func @keeps_add_after_an_activation(%x: !square, %w: !square) -> !square {
  %c = nvtensor.matmul %x, %w activation relu : !square, !square -> !square
  %y = nvprims.add %c, %x : !square
  return %y : !square
}

// CHECK-LABEL: func @keeps_activation_when_call_has_another_user
// CHECK: nvtensor.activation
func.func @keeps_activation_when_call_has_another_user(%x: !square, %w: !square) -> (!square, !square) {
  %c = nvtensor.matmul %x, %w : !square, !square -> !square
  %y = nvtensor.activation relu %c : !square
  return %y, %c : !square, !square
}

// CHECK-LABEL: func @keeps_add_that_is_free_in_a_norm
// CHECK: nvprims.add
func.func @keeps_add_that_is_free_in_a_norm(%x: !square, %w: !square) -> !square {
  %c = nvtensor.matmul %x, %w : !square, !square -> !square
  %sum = nvprims.add %c, %x : !square
  %y:3 = nvtensor.layer_norm %sum dim 1 eps 0.1 : !square
  return %y#0 : !square
}

// CHECK-LABEL: func @keeps_activation_that_no_library_would_run
// CHECK: nvtensor.activation
func.func @keeps_activation_that_no_library_would_run(%x: tensor<4x4xf64>) -> tensor<4x4xf64> {
  %c = nvtensor.matmul %x, %x : tensor<4x4xf64>, tensor<4x4xf64> -> tensor<4x4xf64>
  %y = nvtensor.activation relu %c : tensor<4x4xf64>
  return %y : tensor<4x4xf64>
}

// CHECK-LABEL: func @keeps_add_after_a_strided_transposed_conv
// CHECK-NOT: residual
// CHECK: nvprims.add
func.func @keeps_add_after_a_strided_transposed_conv(%x: tensor<2x4x3xf32>, %w: tensor<4x2x3xf32>, %r: tensor<2x2x5xf32>) -> tensor<2x2x5xf32> {
  %0 = nvtensor.conv %x, %w stride [2] padding [1] dilation [1] groups 1 transposed output_padding [0]
      : tensor<2x4x3xf32>, tensor<4x2x3xf32> -> tensor<2x2x5xf32>
  %1 = nvprims.add %0, %r : tensor<2x2x5xf32>
  return %1 : tensor<2x2x5xf32>
}
