// RUN: nvprims-opt %s --convert-nvprims-to-linalg | xargs -a %S/Inputs/to-llvm.flags mlir-opt \
// RUN:   | mlir-runner --entry-point-result=void --shared-libs=%llvm/lib/libmlir_runner_utils.so,%llvm/lib/libmlir_c_runner_utils.so \
// RUN:   | FileCheck %s

func.func private @printMemrefI32(tensor<*xi32>)

func.func @print(%a: tensor<4xf32>) {
  %rounded = nvprims.convert_element_type %a : tensor<4xf32> -> tensor<4xi32>
  %unranked = tensor.cast %rounded : tensor<4xi32> to tensor<*xi32>
  call @printMemrefI32(%unranked) : (tensor<*xi32>) -> ()
  return
}

func.func @main() {
  // The first seed is 0, whose words are 6627e8d5 e169c58d bc57ac4c 9b00dbd8.
  // CHECK: [6694888, 14772677, 12343212, 10158299]
  %scale = nvprims.full(16777216.0 : f32) : tensor<4xf32>
  %uniform = nvprims.rand_like %scale : tensor<4xf32>
  %words = nvprims.mul %uniform, %scale : tensor<4xf32>
  call @print(%words) : (tensor<4xf32>) -> ()

  // CHECK: [21, 32, 43, 4]
  %x = nvprims.constant dense<[[[1.0, 2.0, 3.0, 4.0]]]> : tensor<1x1x4xf32>
  %w = nvprims.constant dense<[[[0.0, 1.0, 10.0]]]> : tensor<1x1x3xf32>
  %y = nvtensor.conv %x, %w stride [1] padding [1] dilation [1]
      : tensor<1x1x4xf32>, tensor<1x1x3xf32> -> tensor<1x1x4xf32>
  %flat = nvprims.view %y : tensor<1x1x4xf32> -> tensor<4xf32>
  call @print(%flat) : (tensor<4xf32>) -> ()
  return
}
