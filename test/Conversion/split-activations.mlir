// RUN: nvprims-opt %s --nvprims-split-activations | FileCheck %s
// RUN: nvprims-opt %s --nvprims-split-activations | nvprims-run --check-against=%s

// CHECK-LABEL: func @residual_goes_with_the_activation
// CHECK: %[[CONV:.+]] = nvtensor.conv %{{.*}} bias(%{{[^)]*}}) stride
// CHECK: %[[WIDE:.+]] = nvprims.convert_element_type %[[CONV]]
// CHECK: nvprims.add %[[WIDE]]
// CHECK: nvprims.tanh
!image = tensor<?x4x9xbf16>
func.func @residual_goes_with_the_activation(%x: !image, %w: tensor<4x4x3xbf16>, %b: tensor<4xbf16>) -> !image {
  %y = nvtensor.conv %x, %w bias(%b : tensor<4xbf16>) residual(%x : !image) activation tanh
      stride [1] padding [1] dilation [1] : !image, tensor<4x4x3xbf16> -> !image
  return %y : !image
}

// CHECK-LABEL: func @keeps_a_residual_alone
// CHECK: nvtensor.matmul {{.*}} residual
!square = tensor<8x8xf32>
func.func @keeps_a_residual_alone(%x: !square) -> !square {
  %y = nvtensor.matmul %x, %x residual(%x : !square) : !square, !square -> !square
  return %y : !square
}
