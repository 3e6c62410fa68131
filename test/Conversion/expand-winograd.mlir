// RUN: nvprims-opt %s --nvprims-expand-winograd --canonicalize | FileCheck %s
// RUN: nvprims-run %s --check --rtol=2e-5
// RUN: %if avx2 %{ env OMP_NUM_THREADS=3 nvprims-run %s --check --rtol=2e-5 --chip=x86-64-v3 %}

// Only the last three reach a convolution of oneDNN's, and an infinite input.
// RUN: env ONEDNN_VERBOSE=1 nvprims-run %s | grep -c exec,cpu,convolution | FileCheck %s --check-prefix=DIRECT
// RUN: nvprims-run %s --function=changing_weights --input=inf --input=1 --check
// DIRECT: {{^3$}}

#nhwc = affine_map<(n, c, h, w) -> (n, h, w, c)>

// CHECK-LABEL: func @odd_sizes_and_epilogue
// CHECK: scf.if
// CHECK-NOT: scf.forall
// CHECK: nvprims.dot {{.*}} -> tensor<16x3x4x5x2x64xf32>
// CHECK: else
// CHECK: nvtensor.conv
func.func @odd_sizes_and_epilogue(%x: tensor<3x48x7x9xf32> {nvprims.layout = #nhwc},
    %w: tensor<128x48x3x3xf32> {nvprims.constant}, %b: tensor<128xf32>,
    %r: tensor<3x128x7x9xf32> {nvprims.layout = #nhwc}) -> tensor<3x128x7x9xf32> {
  %y = nvtensor.conv %x, %w bias(%b : tensor<128xf32>) residual(%r : tensor<3x128x7x9xf32>)
      activation relu6 stride [1, 1] padding [1, 1] dilation [1, 1] channels_last
      : tensor<3x48x7x9xf32>, tensor<128x48x3x3xf32> -> tensor<3x128x7x9xf32>
  return %y : tensor<3x128x7x9xf32>
}

// CHECK-LABEL: func @changing_weights
// CHECK: arith.cmpi sge
// CHECK: scf.forall
func.func @changing_weights(%x: tensor<?x32x12x9xf32> {nvprims.layout = #nhwc},
    %w: tensor<64x32x3x3xf32>) -> tensor<?x64x10x11xf32> {
  %y = nvtensor.conv %x, %w activation relu stride [1, 1] padding [0, 2] dilation [1, 1]
      channels_last : tensor<?x32x12x9xf32>, tensor<64x32x3x3xf32> -> tensor<?x64x10x11xf32>
  return %y : tensor<?x64x10x11xf32>
}

// CHECK-LABEL: func @input_gradient
// CHECK: nvprims.reverse
func.func @input_gradient(%g: tensor<4x32x9x14xf32> {nvprims.layout = #nhwc},
    %w: tensor<32x64x3x3xf32>) -> tensor<4x64x11x12xf32> {
  %x = nvtensor.conv_backward_input %g, %w stride [1, 1] padding [0, 2] dilation [1, 1]
      channels_last : tensor<4x32x9x14xf32>, tensor<32x64x3x3xf32> -> tensor<4x64x11x12xf32>
  return %x : tensor<4x64x11x12xf32>
}

// CHECK-LABEL: func @stride_of_two
// CHECK: nvprims.dot {{.*}} -> tensor<25x
func.func @stride_of_two(%x: tensor<3x64x13x18xf32> {nvprims.layout = #nhwc},
    %w: tensor<128x64x3x3xf32> {nvprims.constant}, %b: tensor<128xf32>) -> tensor<3x128x7x8xf32> {
  %y = nvtensor.conv %x, %w bias(%b : tensor<128xf32>) activation relu stride [2, 2] padding [1, 0]
      dilation [1, 1] channels_last : tensor<3x64x13x18xf32>, tensor<128x64x3x3xf32> -> tensor<3x128x7x8xf32>
  return %y : tensor<3x128x7x8xf32>
}

// CHECK-LABEL: func @long_rows_are_cut
// CHECK: scf.forall ({{.*}}) in (2, 5)
func.func @long_rows_are_cut(%x: tensor<1x17x4x250xf32> {nvprims.layout = #nhwc},
    %w: tensor<48x17x3x3xf32> {nvprims.constant}, %r: tensor<1x48x4x250xf32>) -> tensor<1x48x4x250xf32> {
  %y = nvtensor.conv %x, %w residual(%r : tensor<1x48x4x250xf32>) activation silu stride [1, 1] padding [1, 1]
      dilation [1, 1] channels_last : tensor<1x17x4x250xf32>, tensor<48x17x3x3xf32> -> tensor<1x48x4x250xf32>
  return %y : tensor<1x48x4x250xf32>
}

// CHECK-LABEL: func @few_tiles
// CHECK: nvprims.dot {{.*}} -> tensor<16x1x4x4x
func.func @few_tiles(%x: tensor<1x32x7x7xf32> {nvprims.layout = #nhwc},
    %w: tensor<64x32x3x3xf32> {nvprims.constant}) -> tensor<1x64x7x7xf32> {
  %y = nvtensor.conv %x, %w stride [1, 1] padding [1, 1] dilation [1, 1] channels_last
      : tensor<1x32x7x7xf32>, tensor<64x32x3x3xf32> -> tensor<1x64x7x7xf32>
  return %y : tensor<1x64x7x7xf32>
}

// CHECK-LABEL: func @keeps_few_tiles
// CHECK-NOT: scf.if
func.func @keeps_few_tiles(%x: tensor<1x32x5x7xf32> {nvprims.layout = #nhwc},
    %w: tensor<64x32x3x3xf32> {nvprims.constant}) -> tensor<1x64x5x7xf32> {
  %y = nvtensor.conv %x, %w stride [1, 1] padding [1, 1] dilation [1, 1] channels_last
      : tensor<1x32x5x7xf32>, tensor<64x32x3x3xf32> -> tensor<1x64x5x7xf32>
  return %y : tensor<1x64x5x7xf32>
}

// CHECK-LABEL: func @keeps_a_gradient_with_wide_padding
// CHECK-NOT: scf.if
func.func @keeps_a_gradient_with_wide_padding(%g: tensor<4x32x9x14xf32> {nvprims.layout = #nhwc},
    %w: tensor<32x64x3x3xf32>) -> tensor<4x64x11x10xf32> {
  %x = nvtensor.conv_backward_input %g, %w stride [1, 1] padding [0, 3] dilation [1, 1]
      channels_last : tensor<4x32x9x14xf32>, tensor<32x64x3x3xf32> -> tensor<4x64x11x10xf32>
  return %x : tensor<4x64x11x10xf32>
}

// CHECK-LABEL: func @keeps_a_stride_on_few_channels
// CHECK-NOT: scf.if
func.func @keeps_a_stride_on_few_channels(%x: tensor<2x32x13x18xf32> {nvprims.layout = #nhwc},
    %w: tensor<128x32x3x3xf32> {nvprims.constant}, %b: tensor<128xf32>) -> tensor<2x128x7x8xf32> {
  %y = nvtensor.conv %x, %w bias(%b : tensor<128xf32>) activation relu stride [2, 2] padding [1, 0]
      dilation [1, 1] channels_last : tensor<2x32x13x18xf32>, tensor<128x32x3x3xf32> -> tensor<2x128x7x8xf32>
  return %y : tensor<2x128x7x8xf32>
}
