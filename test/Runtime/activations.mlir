// oneDNN's own activations turn NaN into a number.
// RUN: nvprims-run %s --input=nan,-inf,-1,0,2,inf --input=1 --check --print-all | FileCheck %s
// Stored libraries leave them to the runtime.
// RUN: nvprims-opt %s --nvprims-outline-kernels | nvprims-run --input=nan,-inf,-1,0,2,inf --input=1 --check-against=%s --print-all | FileCheck %s
// CHECK-LABEL: @relu result
// CHECK-NEXT: [nan, 0, 0, 0, 2, inf]
// CHECK-LABEL: @relu6 result
// CHECK-NEXT: [nan, 0, 0, 0, 2, 6]

func.func @relu(%x: tensor<1x1x6xf32>, %w: tensor<1x1x1xf32>) -> tensor<1x1x6xf32> {
  %y = nvtensor.conv %x, %w activation relu stride [1] padding [0] dilation [1]
      : tensor<1x1x6xf32>, tensor<1x1x1xf32> -> tensor<1x1x6xf32>
  return %y : tensor<1x1x6xf32>
}

func.func @relu6(%x: tensor<1x1x6xf32>, %w: tensor<1x1x1xf32>) -> tensor<1x1x6xf32> {
  %y = nvtensor.conv %x, %w activation relu6 stride [1] padding [0] dilation [1]
      : tensor<1x1x6xf32>, tensor<1x1x1xf32> -> tensor<1x1x6xf32>
  return %y : tensor<1x1x6xf32>
}

func.func @gelu(%x: tensor<1x1x6xf32>, %w: tensor<1x1x1xf32>) -> tensor<1x1x6xf32> {
  %y = nvtensor.conv %x, %w activation gelu stride [1] padding [0] dilation [1]
      : tensor<1x1x6xf32>, tensor<1x1x1xf32> -> tensor<1x1x6xf32>
  return %y : tensor<1x1x6xf32>
}

func.func @gelu_tanh(%x: tensor<1x1x6xf32>, %w: tensor<1x1x1xf32>) -> tensor<1x1x6xf32> {
  %y = nvtensor.conv %x, %w activation gelu_tanh stride [1] padding [0] dilation [1]
      : tensor<1x1x6xf32>, tensor<1x1x1xf32> -> tensor<1x1x6xf32>
  return %y : tensor<1x1x6xf32>
}

func.func @silu(%x: tensor<1x1x6xf32>, %w: tensor<1x1x1xf32>) -> tensor<1x1x6xf32> {
  %y = nvtensor.conv %x, %w activation silu stride [1] padding [0] dilation [1]
      : tensor<1x1x6xf32>, tensor<1x1x1xf32> -> tensor<1x1x6xf32>
  return %y : tensor<1x1x6xf32>
}

func.func @sigmoid(%x: tensor<1x1x6xf32>, %w: tensor<1x1x1xf32>) -> tensor<1x1x6xf32> {
  %y = nvtensor.conv %x, %w activation sigmoid stride [1] padding [0] dilation [1]
      : tensor<1x1x6xf32>, tensor<1x1x1xf32> -> tensor<1x1x6xf32>
  return %y : tensor<1x1x6xf32>
}

func.func @tanh(%x: tensor<1x1x6xf32>, %w: tensor<1x1x1xf32>) -> tensor<1x1x6xf32> {
  %y = nvtensor.conv %x, %w activation tanh stride [1] padding [0] dilation [1]
      : tensor<1x1x6xf32>, tensor<1x1x1xf32> -> tensor<1x1x6xf32>
  return %y : tensor<1x1x6xf32>
}

func.func @hardswish(%x: tensor<1x1x6xf32>, %w: tensor<1x1x1xf32>) -> tensor<1x1x6xf32> {
  %y = nvtensor.conv %x, %w activation hardswish stride [1] padding [0] dilation [1]
      : tensor<1x1x6xf32>, tensor<1x1x1xf32> -> tensor<1x1x6xf32>
  return %y : tensor<1x1x6xf32>
}

func.func @hardsigmoid(%x: tensor<1x1x6xf32>, %w: tensor<1x1x1xf32>) -> tensor<1x1x6xf32> {
  %y = nvtensor.conv %x, %w activation hardsigmoid stride [1] padding [0] dilation [1]
      : tensor<1x1x6xf32>, tensor<1x1x1xf32> -> tensor<1x1x6xf32>
  return %y : tensor<1x1x6xf32>
}
