// RUN: nvprims-opt %s --nvprims-split-epilogues | FileCheck %s
// RUN: nvprims-run %s --target=cuda-sim --check > %t

// CHECK-LABEL: func @conv_loses_its_whole_epilogue
// CHECK-SAME: %[[X:.+]]: tensor<1x2x5x5xf32>, %[[W:.+]]: tensor<4x2x3x3xf32>
// CHECK: %[[CONV:.+]] = nvtensor.conv %[[X]], %[[W]] stride
// CHECK: %[[BIASED:.+]] = nvprims.add %[[CONV]]
// CHECK: %[[SUM:.+]] = nvprims.add %[[BIASED]]
// CHECK: nvtensor.activation relu %[[SUM]]
func.func @conv_loses_its_whole_epilogue(%x: tensor<1x2x5x5xf32>, %w: tensor<4x2x3x3xf32>,
    %b: tensor<4xf32>, %r: tensor<1x4x3x3xf32>) -> tensor<1x4x3x3xf32> {
  %y = nvtensor.conv %x, %w bias(%b : tensor<4xf32>) residual(%r : tensor<1x4x3x3xf32>)
      activation relu stride [1, 1] padding [0, 0] dilation [1, 1]
      : tensor<1x2x5x5xf32>, tensor<4x2x3x3xf32> -> tensor<1x4x3x3xf32>
  return %y : tensor<1x4x3x3xf32>
}

// CHECK-LABEL: func @matmul_keeps_its_bias
// CHECK: %[[PRODUCT:.+]] = nvtensor.matmul %{{.+}} bias(%{{.+}} : tensor<6xf32>) :
// CHECK: nvtensor.activation gelu %[[PRODUCT]]
func.func @matmul_keeps_its_bias(%x: tensor<4x8xf32>, %w: tensor<8x6xf32>,
    %b: tensor<6xf32>) -> tensor<4x6xf32> {
  %y = nvtensor.matmul %x, %w bias(%b : tensor<6xf32>) activation gelu
      : tensor<4x8xf32>, tensor<8x6xf32> -> tensor<4x6xf32>
  return %y : tensor<4x6xf32>
}
