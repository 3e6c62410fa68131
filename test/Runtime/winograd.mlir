// RUN: nvprims-run %s --check --rtol=2e-5
// RUN: env ONEDNN_MAX_CPU_ISA=AVX2 OMP_NUM_THREADS=3 nvprims-run %s --check --rtol=2e-5

// None of these reaches a convolution of oneDNN's.
// RUN: env ONEDNN_VERBOSE=1 nvprims-run %s | not grep cpu,convolution

// Sums of infinities are done again directly, and give infinities.
// RUN: nvprims-run %s --function=changing_weights --input=inf --input=1 --check

#nhwc = affine_map<(n, c, h, w) -> (n, h, w, c)>

func.func @odd_sizes_and_epilogue(%x: tensor<3x48x7x9xf32> {nvprims.layout = #nhwc},
    %w: tensor<128x48x3x3xf32> {nvprims.constant}, %b: tensor<128xf32>,
    %r: tensor<3x128x7x9xf32> {nvprims.layout = #nhwc}) -> tensor<3x128x7x9xf32> {
  %y = nvtensor.conv %x, %w bias(%b : tensor<128xf32>) residual(%r : tensor<3x128x7x9xf32>)
      activation relu6 stride [1, 1] padding [1, 1] dilation [1, 1] channels_last
      : tensor<3x48x7x9xf32>, tensor<128x48x3x3xf32> -> tensor<3x128x7x9xf32>
  return %y : tensor<3x128x7x9xf32>
}

func.func @changing_weights(%x: tensor<?x32x12x9xf32> {nvprims.layout = #nhwc},
    %w: tensor<64x32x3x3xf32>) -> tensor<?x64x10x11xf32> {
  %y = nvtensor.conv %x, %w activation relu stride [1, 1] padding [0, 2] dilation [1, 1]
      channels_last : tensor<?x32x12x9xf32>, tensor<64x32x3x3xf32> -> tensor<?x64x10x11xf32>
  return %y : tensor<?x64x10x11xf32>
}

func.func @input_gradient(%g: tensor<4x32x9x14xf32> {nvprims.layout = #nhwc},
    %w: tensor<32x64x3x3xf32>) -> tensor<4x64x11x10xf32> {
  %x = nvtensor.conv_backward_input %g, %w stride [1, 1] padding [0, 3] dilation [1, 1]
      channels_last : tensor<4x32x9x14xf32>, tensor<32x64x3x3xf32> -> tensor<4x64x11x10xf32>
  return %x : tensor<4x64x11x10xf32>
}

func.func @stride_of_two(%x: tensor<2x32x13x18xf32> {nvprims.layout = #nhwc},
    %w: tensor<128x32x3x3xf32> {nvprims.constant}, %b: tensor<128xf32>) -> tensor<2x128x7x8xf32> {
  %y = nvtensor.conv %x, %w bias(%b : tensor<128xf32>) activation relu stride [2, 2] padding [1, 0]
      dilation [1, 1] channels_last : tensor<2x32x13x18xf32>, tensor<128x32x3x3xf32> -> tensor<2x128x7x8xf32>
  return %y : tensor<2x128x7x8xf32>
}

// Sixteen tiles make passes of six, five and five.
func.func @few_tiles(%x: tensor<1x32x7x7xf32> {nvprims.layout = #nhwc},
    %w: tensor<64x32x3x3xf32> {nvprims.constant}) -> tensor<1x64x7x7xf32> {
  %y = nvtensor.conv %x, %w stride [1, 1] padding [1, 1] dilation [1, 1] channels_last
      : tensor<1x32x7x7xf32>, tensor<64x32x3x3xf32> -> tensor<1x64x7x7xf32>
  return %y : tensor<1x64x7x7xf32>
}
