// RUN: nvprims-opt %s --nvprims-kernel-pipeline=vector-bits=512 --nvprims-emit-kernels --canonicalize \
// RUN:   | FileCheck %s
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=vector-bits=256 | nvprims-run --check-against=%s
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=vector-bits=512 | nvprims-run --check-against=%s

// CHECK-LABEL: llvm.func {{.*}}pad_dot
// CHECK: scf.if
// CHECK-NOT: scf.if
// CHECK-COUNT-9: math.fma
// CHECK: } else {
// CHECK-COUNT-8: scf.if
func.func @inner_pixels_test_nothing(%x: tensor<2x5x7x32xf32>, %w: tensor<32x1x3x3xf32> {nvprims.constant})
    -> tensor<2x5x7x32xf32> {
  %planes = nvprims.transpose %x [0, 3, 1, 2] : tensor<2x5x7x32xf32> -> tensor<2x32x5x7xf32>
  %y = nvtensor.conv %planes, %w stride [1, 1] padding [1, 1] dilation [1, 1] groups 32 channels_last
      : tensor<2x32x5x7xf32>, tensor<32x1x3x3xf32> -> tensor<2x32x5x7xf32>
  %z = nvprims.transpose %y [0, 2, 3, 1] : tensor<2x32x5x7xf32> -> tensor<2x5x7x32xf32>
  return %z : tensor<2x5x7x32xf32>
}
