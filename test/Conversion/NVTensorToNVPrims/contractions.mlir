// RUN: nvprims-opt %s --convert-nvtensor-to-nvprims --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=nvtensor.

// CHECK-LABEL: func @linear_becomes_a_library_matmul
// CHECK-NEXT: nvtensor.matmul %arg0, %arg1 bias(%arg2 : tensor<4xf32>) transpose_rhs
func.func @linear_becomes_a_library_matmul(%x: tensor<?x4x4xf32>, %w: tensor<4x4xf32>, %b: tensor<4xf32>) -> tensor<?x4x4xf32> {
  %y = nvtensor.linear %x, %w bias(%b : tensor<4xf32>) : tensor<?x4x4xf32>, tensor<4x4xf32> -> tensor<?x4x4xf32>
  return %y : tensor<?x4x4xf32>
}

// CHECK-LABEL: func @linear_of_a_vector
// CHECK: nvtensor.matmul {{.*}} -> tensor<1x4xf32>
func.func @linear_of_a_vector(%x: tensor<4xf32>, %w: tensor<4x4xf32>) -> tensor<4xf32> {
  %y = nvtensor.linear %x, %w : tensor<4xf32>, tensor<4x4xf32> -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func @integer_matmul_is_a_sum_of_products
// CHECK: %[[PRODUCTS:.+]] = nvprims.mul {{.*}} : tensor<?x2x5x3xi32>
// CHECK: nvprims.sum %[[PRODUCTS]] dims [3]
func.func @integer_matmul_is_a_sum_of_products(%a: tensor<?x2x3xi32>, %b: tensor<3x5xi32>) -> tensor<?x2x5xi32> {
  %y = nvtensor.matmul %a, %b : tensor<?x2x3xi32>, tensor<3x5xi32> -> tensor<?x2x5xi32>
  return %y : tensor<?x2x5xi32>
}

// CHECK-LABEL: func @f64_conv_and_its_gradients
// CHECK: nvprims.window
// CHECK: nvprims.sum {{.*}} dims [3, 5]
// CHECK: nvprims.reverse
// CHECK: nvprims.sum {{.*}} dims [3, 5]
// CHECK: nvprims.sum {{.*}} dims [0, 4]
func.func @f64_conv_and_its_gradients(%x: tensor<2x4x?xf64>, %w: tensor<8x2x3xf64>)
    -> (tensor<2x4x9xf64>, tensor<8x2x3xf64>) {
  %y = nvtensor.conv %x, %w activation relu stride [2] padding [1] dilation [1] groups 2
      : tensor<2x4x?xf64>, tensor<8x2x3xf64> -> tensor<2x8x?xf64>
  %dx = nvtensor.conv_backward_input %y, %w stride [2] padding [1] dilation [1] groups 2
      : tensor<2x8x?xf64>, tensor<8x2x3xf64> -> tensor<2x4x9xf64>
  %dw = nvtensor.conv_backward_weight %y, %x stride [2] padding [1] dilation [1] groups 2
      : tensor<2x8x?xf64>, tensor<2x4x?xf64> -> tensor<8x2x3xf64>
  return %dx, %dw : tensor<2x4x9xf64>, tensor<8x2x3xf64>
}

// -----

func.func @f64_conv_with_a_dynamic_kernel(%x: tensor<1x1x8xf64>, %w: tensor<1x1x?xf64>) -> tensor<1x1x?xf64> {
  // expected-error @+1 {{needs static kernel sizes on elements of type 'f64'}}
  %y = nvtensor.conv %x, %w stride [1] padding [0] dilation [1] : tensor<1x1x8xf64>, tensor<1x1x?xf64> -> tensor<1x1x?xf64>
  return %y : tensor<1x1x?xf64>
}
