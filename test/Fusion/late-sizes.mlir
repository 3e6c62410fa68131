// RUN: nvprims-opt %s --nvprims-fuse | FileCheck %s
// RUN: nvprims-run %s --check --dynamic-size=3

// The cat fixes the first size, and only then does the view fix the second.
// Fusion moves the view before the cat, and its results must still be alike.
// CHECK-LABEL: func @main
// CHECK: :2 = nvprims.fusion
// CHECK: nvprims.view
// CHECK: nvprims.cat
func.func @main(%x: tensor<?x?x40xf32>) -> (tensor<?xf32>, tensor<6x?x40xf32>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x?x40xf32>
  %y = nvprims.tanh %x : tensor<?x?x40xf32>
  %twice = nvprims.cat %y, %y dim 0 : tensor<?x?x40xf32>, tensor<?x?x40xf32> -> tensor<6x?x40xf32>
  %square = nvprims.view %y sizes(%n, %n) : tensor<?x?x40xf32> -> tensor<?x?x5x8xf32>
  %most = nvprims.amax %square dims [1, 2, 3] : tensor<?x?x5x8xf32> -> tensor<?xf32>
  return %most, %twice : tensor<?xf32>, tensor<6x?x40xf32>
}
