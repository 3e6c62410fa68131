// A row that is narrower than the stride leaves a part of oneDNN's scratch memory unwritten.
// RUN: env MALLOC_PERTURB_=128 nvprims-run %s --check | FileCheck %s

// CHECK: @main matches
func.func @main(%g: tensor<3x16x2x1xbf16>, %x: tensor<3x64x4x1xbf16>) -> tensor<16x64x3x3xbf16> {
  %r = nvtensor.conv_backward_weight %g, %x stride [2, 2] padding [1, 1] dilation [1, 1] groups 1
      : tensor<3x16x2x1xbf16>, tensor<3x64x4x1xbf16> -> tensor<16x64x3x3xbf16>
  return %r : tensor<16x64x3x3xbf16>
}
