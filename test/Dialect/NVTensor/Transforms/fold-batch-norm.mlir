// RUN: nvprims-opt %s --nvtensor-fold-batch-norm | FileCheck %s
// RUN: nvprims-opt %s --nvtensor-fold-batch-norm | nvprims-run --target=reference --check-against=%s --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4 --target=cuda-sim

// CHECK-LABEL: func @conv_without_bias_or_affine_part
// CHECK: %[[SCALE:.+]] = nvprims.rsqrt
// CHECK: %[[EACH:.+]] = nvprims.broadcast_in_dim %[[SCALE]] dims [0]
// CHECK: %[[WEIGHT:.+]] = nvprims.mul %arg1, %[[EACH]]
// CHECK: %[[CONV:.+]] = nvtensor.conv %arg0, %[[WEIGHT]] bias
// CHECK-NEXT: return %[[CONV]]
func.func @conv_without_bias_or_affine_part(%x: tensor<4x4x4xf32>, %w: tensor<4x4x1xf32>) -> tensor<4x4x4xf32> {
  %mean = nvprims.constant dense<[1.0, -2.0, 3.0, 0.5]> : tensor<4xf32>
  %var = nvprims.constant dense<[0.5, 1.0, 2.0, 4.0]> : tensor<4xf32>
  %c = nvtensor.conv %x, %w stride [1] padding [0] dilation [1] : tensor<4x4x4xf32>, tensor<4x4x1xf32> -> tensor<4x4x4xf32>
  %y:3 = nvprims.native_batch_norm %c running_mean(%mean : tensor<4xf32>) running_var(%var : tensor<4xf32>) eps 0.1 : tensor<4x4x4xf32>
  return %y#0 : tensor<4x4x4xf32>
}

!v = tensor<4xf32>
!square = tensor<4x4xf32>
!cube = tensor<4x4x4xf32>
!image = tensor<4x4x4x4xf32>

// CHECK-LABEL: func @grouped_dilated_conv_with_its_statistics
// CHECK-NOT: native_batch_norm
// CHECK: %[[INVSTD:.+]] = nvprims.rsqrt
// CHECK: %[[CONV:.+]] = nvtensor.conv {{.*}} dilation [2, 2] groups 2
// CHECK-NEXT: return %[[CONV]], %arg5, %[[INVSTD]]
func.func @grouped_dilated_conv_with_its_statistics(%x: !image, %w: tensor<4x2x3x3xf32>, %b: !v, %gamma: !v, %beta: !v, %mean: !v, %spread: !v) -> (!image, !v, !v) {
  %var = nvprims.abs %spread : !v
  %c = nvtensor.conv %x, %w bias(%b : !v) stride [1, 1] padding [2, 2] dilation [2, 2] groups 2 : !image, tensor<4x2x3x3xf32> -> !image
  %y:3 = nvprims.native_batch_norm %c weight(%gamma : !v) bias(%beta : !v) running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : !image
  return %y#0, %y#1, %y#2 : !image, !v, !v
}

// CHECK-LABEL: func @depthwise_conv_in_three_dimensions
// CHECK-NOT: native_batch_norm
func.func @depthwise_conv_in_three_dimensions(%x: tensor<?x4x4x4x4xf32>, %w: tensor<4x1x3x3x3xf32>, %mean: !v, %spread: !v) -> tensor<?x4x4x4x4xf32> {
  %var = nvprims.abs %spread : !v
  %c = nvtensor.conv %x, %w stride [1, 1, 1] padding [1, 1, 1] dilation [1, 1, 1] groups 4 : tensor<?x4x4x4x4xf32>, tensor<4x1x3x3x3xf32> -> tensor<?x4x4x4x4xf32>
  %y:3 = nvprims.native_batch_norm %c running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : tensor<?x4x4x4x4xf32>
  return %y#0 : tensor<?x4x4x4x4xf32>
}

// CHECK-LABEL: func @grouped_transposed_conv
// CHECK: nvprims.broadcast_in_dim {{.*}} dims [0, 2] : tensor<2x2xf32> -> tensor<2x2x2x1xf32>
// CHECK: %[[CONV:.+]] = nvtensor.conv {{.*}} transposed output_padding [1]
// CHECK-NEXT: return %[[CONV]]
func.func @grouped_transposed_conv(%x: tensor<4x4x2xf32>, %w: tensor<4x2x1xf32>, %mean: !v, %spread: !v) -> !cube {
  %var = nvprims.abs %spread : !v
  %c = nvtensor.conv %x, %w stride [2] padding [0] dilation [1] groups 2 transposed output_padding [1] : tensor<4x4x2xf32>, tensor<4x2x1xf32> -> !cube
  %y:3 = nvprims.native_batch_norm %c running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : !cube
  return %y#0 : !cube
}

// CHECK-LABEL: func @narrow_weights_fold_in_f32
// CHECK: %[[WIDE:.+]] = nvprims.mul {{.*}} : tensor<4x4x1xf32>
// CHECK-NEXT: %[[WEIGHT:.+]] = nvprims.convert_element_type %[[WIDE]]
// CHECK-NEXT: nvtensor.conv %arg0, %[[WEIGHT]]
func.func @narrow_weights_fold_in_f32(%x: tensor<4x4x4xbf16>, %w: tensor<4x4x1xbf16>, %mean: !v) -> tensor<4x4x4xbf16> {
  %var = nvprims.constant dense<[0.75, 3.75, 15.75, 0.75]> : !v
  %c = nvtensor.conv %x, %w stride [1] padding [0] dilation [1] : tensor<4x4x4xbf16>, tensor<4x4x1xbf16> -> tensor<4x4x4xbf16>
  %y:3 = nvprims.native_batch_norm %c running_mean(%mean : !v) running_var(%var : !v) eps 0.25 : tensor<4x4x4xbf16>
  return %y#0 : tensor<4x4x4xbf16>
}

// CHECK-LABEL: func @linear_with_frozen_weights
// CHECK: nvprims.broadcast_in_dim {{.*}} dims [0]
// CHECK: %[[LINEAR:.+]] = nvtensor.linear
// CHECK-NEXT: return %[[LINEAR]]
func.func @linear_with_frozen_weights(%x: !square, %w: !square {nvprims.constant}, %mean: !v, %spread: !v {nvprims.constant}) -> !square {
  %var = nvprims.abs %spread : !v
  %c = nvtensor.linear %x, %w : !square, !square -> !square
  %y:3 = nvprims.native_batch_norm %c running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : !square
  return %y#0 : !square
}

// CHECK-LABEL: func @addmm
// CHECK: nvprims.broadcast_in_dim {{.*}} dims [1] : tensor<4xf32> -> tensor<4x4xf32>
// CHECK: %[[PRODUCT:.+]] = nvtensor.matmul
// CHECK-NEXT: return %[[PRODUCT]]
func.func @addmm(%x: tensor<8x4xf32>, %w: !square, %b: !v, %mean: !v, %spread: !v) -> tensor<8x4xf32> {
  %var = nvprims.abs %spread : !v
  %c = nvtensor.matmul %x, %w : tensor<8x4xf32>, !square -> tensor<8x4xf32>
  %bias = nvprims.broadcast_in_dim %b dims [1] : !v -> tensor<8x4xf32>
  %sum = nvprims.add %c, %bias : tensor<8x4xf32>
  %y:3 = nvprims.native_batch_norm %sum running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : tensor<8x4xf32>
  return %y#0 : tensor<8x4xf32>
}

// CHECK-LABEL: func @product_whose_features_are_transposed_to_axis_one
// CHECK-NOT: native_batch_norm
func.func @product_whose_features_are_transposed_to_axis_one(%x: !cube, %w: !square, %mean: !v, %spread: !v) -> !cube {
  %var = nvprims.abs %spread : !v
  %c = nvtensor.matmul %x, %w transpose_rhs transpose_result : !cube, !square -> !cube
  %y:3 = nvprims.native_batch_norm %c running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : !cube
  return %y#0 : !cube
}

// CHECK-LABEL: func @shared_weight_stays_intact_inside_a_branch
// CHECK-NOT: native_batch_norm
// CHECK: } else {
// CHECK-NEXT: nvtensor.conv %arg1, %arg2 stride
func.func @shared_weight_stays_intact_inside_a_branch(%flag: tensor<i1>, %x: !cube, %w: tensor<4x4x1xf32>, %mean: !v, %spread: !v) -> !cube {
  %var = nvprims.abs %spread : !v
  %taken = tensor.extract %flag[] : tensor<i1>
  %r = scf.if %taken -> !cube {
    %c = nvtensor.conv %x, %w stride [1] padding [0] dilation [1] : !cube, tensor<4x4x1xf32> -> !cube
    %y:3 = nvprims.native_batch_norm %c running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : !cube
    scf.yield %y#0 : !cube
  } else {
    %c = nvtensor.conv %x, %w stride [1] padding [0] dilation [1] : !cube, tensor<4x4x1xf32> -> !cube
    scf.yield %c : !cube
  }
  return %r : !cube
}

// CHECK-LABEL: func @keeps_norm_in_training
// CHECK: native_batch_norm
func.func @keeps_norm_in_training(%x: !cube, %w: tensor<4x4x1xf32>) -> !cube {
  %c = nvtensor.conv %x, %w stride [1] padding [0] dilation [1] : !cube, tensor<4x4x1xf32> -> !cube
  %y:3 = nvprims.native_batch_norm %c training eps 0.1 : !cube
  return %y#0 : !cube
}

// CHECK-LABEL: func @keeps_norm_when_conv_has_another_user
// CHECK: %[[CONV:.+]] = nvtensor.conv
// CHECK: nvprims.native_batch_norm %[[CONV]]
func.func @keeps_norm_when_conv_has_another_user(%x: !cube, %w: tensor<4x4x1xf32>, %mean: !v, %spread: !v) -> (!cube, !cube) {
  %var = nvprims.abs %spread : !v
  %c = nvtensor.conv %x, %w stride [1] padding [0] dilation [1] : !cube, tensor<4x4x1xf32> -> !cube
  %y:3 = nvprims.native_batch_norm %c running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : !cube
  return %y#0, %c : !cube, !cube
}

// CHECK-LABEL: func @keeps_norm_of_another_axis
// CHECK: native_batch_norm
func.func @keeps_norm_of_another_axis(%x: !cube, %w: !square, %mean: !v, %spread: !v) -> !cube {
  %var = nvprims.abs %spread : !v
  %c = nvtensor.linear %x, %w : !cube, !square -> !cube
  %y:3 = nvprims.native_batch_norm %c running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : !cube
  return %y#0 : !cube
}

// CHECK-LABEL: func @keeps_norm_after_an_unbatched_conv
// CHECK: native_batch_norm
func.func @keeps_norm_after_an_unbatched_conv(%x: tensor<1x4x4xf32>, %w: tensor<4x4x1xf32> {nvprims.constant}, %mean: !v, %spread: !v {nvprims.constant}) -> !square {
  %var = nvprims.abs %spread : !v
  %c = nvtensor.conv %x, %w stride [1] padding [0] dilation [1] : tensor<1x4x4xf32>, tensor<4x4x1xf32> -> tensor<1x4x4xf32>
  %one = nvprims.view %c : tensor<1x4x4xf32> -> !square
  %y:3 = nvprims.native_batch_norm %one running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : !square
  return %y#0 : !square
}

// CHECK-LABEL: func @keeps_norm_after_an_activation
// CHECK: native_batch_norm
func.func @keeps_norm_after_an_activation(%x: !cube, %w: tensor<4x4x1xf32>, %mean: !v, %spread: !v) -> !cube {
  %var = nvprims.abs %spread : !v
  %c = nvtensor.conv %x, %w activation relu stride [1] padding [0] dilation [1] : !cube, tensor<4x4x1xf32> -> !cube
  %y:3 = nvprims.native_batch_norm %c running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : !cube
  return %y#0 : !cube
}

// CHECK-LABEL: func @keeps_norm_that_is_cheaper_than_scaling_a_changing_weight
// CHECK: native_batch_norm
func.func @keeps_norm_that_is_cheaper_than_scaling_a_changing_weight(%x: tensor<2x4xf32>, %w: !square, %mean: !v, %spread: !v) -> tensor<2x4xf32> {
  %var = nvprims.abs %spread : !v
  %c = nvtensor.linear %x, %w : tensor<2x4xf32>, !square -> tensor<2x4xf32>
  %y:3 = nvprims.native_batch_norm %c running_mean(%mean : !v) running_var(%var : !v) eps 0.1 : tensor<2x4xf32>
  return %y#0 : tensor<2x4xf32>
}
