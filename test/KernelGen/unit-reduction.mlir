// RUN: nvprims-run %s --input=iota --input=iota --dynamic-size=4 | FileCheck %s
// RUN: nvprims-run %s --input=iota --input=iota --dynamic-size=4 --target=cuda-sim | FileCheck %s

// The sum is over the filters of a group. Their number is dynamic, but the
// addition shows that it is 1, so the kernel has no axis for it.
// CHECK{LITERAL}: [[[0, 1],
// CHECK-NEXT: [4, 6],
// CHECK-NEXT: [12, 15],
// CHECK-NEXT: [24, 28]]]
func.func @main(%x: tensor<1x?x2xf64>, %w: tensor<?x1x1xf64>) -> tensor<1x?x2xf64> {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c1 : tensor<1x?x2xf64>
  %dx = nvtensor.conv_backward_input %x, %w sizes(%n) stride [1] padding [0] dilation [1] groups 4
      : tensor<1x?x2xf64>, tensor<?x1x1xf64> -> tensor<1x?x2xf64>
  %y = nvprims.add %dx, %x : tensor<1x?x2xf64>
  return %y : tensor<1x?x2xf64>
}
