// RUN: nvprims-opt %s --nvtensor-fuse-transpose | FileCheck %s

// These programs fail their size checks when they run, and must stay valid until then.

// CHECK-LABEL: func @operand
// CHECK: nvprims.transpose
func.func @operand(%x: tensor<3x5xf32>, %w: tensor<4x4xf32>) -> tensor<?x4xf32> {
  %t = nvprims.transpose %x [1, 0] : tensor<3x5xf32> -> tensor<?x?xf32>
  %y = nvtensor.linear %t, %w : tensor<?x?xf32>, tensor<4x4xf32> -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: func @result
// CHECK: nvtensor.matmul {{.*}} -> tensor<?x4xf32>
func.func @result(%x: tensor<2x3x4xf32>, %w: tensor<4x4xf32>) -> tensor<2x2x4xf32> {
  %rows = nvprims.view %x : tensor<2x3x4xf32> -> tensor<6x4xf32>
  %product = nvtensor.matmul %rows, %w : tensor<6x4xf32>, tensor<4x4xf32> -> tensor<?x4xf32>
  %y = nvprims.view %product : tensor<?x4xf32> -> tensor<2x2x4xf32>
  return %y : tensor<2x2x4xf32>
}
