// RUN: nvprims-opt %s --resolve-ranked-shaped-type-result-dims --cse | FileCheck %s

// CHECK-DAG: #[[$WINDOWS:.+]] = affine_map<()[s0] -> ((s0 - 5) floordiv 2 + 1)>
// CHECK-DAG: #[[$PADDED:.+]] = affine_map<()[s0, s1] -> (s0 * 2 + s1 + 1)>
// CHECK-DAG: #[[$SUM:.+]] = affine_map<()[s0] -> (s0 + 3)>
// CHECK-DAG: #[[$STRIDED:.+]] = affine_map<()[s0] -> ((s0 - 1) floordiv 2 + 1)>

// CHECK-LABEL: func @through_pointwise_transpose_and_reduction
// CHECK: %[[ONE:.+]] = arith.constant 1
// CHECK: %[[SIZE:.+]] = tensor.dim %arg0, %[[ONE]]
// CHECK: return %[[SIZE]]
func.func @through_pointwise_transpose_and_reduction(%a: tensor<?x?xf32>) -> index {
  %axis = arith.constant 0 : index
  %e = nvprims.exp %a : tensor<?x?xf32>
  %t = nvprims.transpose %e [1, 0] : tensor<?x?xf32> -> tensor<?x?xf32>
  %s = nvprims.sum %t dims [1] : tensor<?x?xf32> -> tensor<?xf32>
  %size = tensor.dim %s, %axis : tensor<?xf32>
  return %size : index
}

// CHECK-LABEL: func @listed_size
// CHECK: return %arg1
func.func @listed_size(%a: tensor<f32>, %n: index) -> index {
  %axis = arith.constant 0 : index
  %b = nvprims.broadcast_in_dim %a dims [] sizes(%n) : tensor<f32> -> tensor<?xf32>
  %size = tensor.dim %b, %axis : tensor<?xf32>
  return %size : index
}

// CHECK-LABEL: func @window
// CHECK: affine.apply #[[$WINDOWS]]
func.func @window(%a: tensor<?xf32>) -> index {
  %axis = arith.constant 0 : index
  %w = nvprims.window %a dims [0] sizes [3] steps [2] dilations [2] : tensor<?xf32> -> tensor<?x3xf32>
  %size = tensor.dim %w, %axis : tensor<?x3xf32>
  return %size : index
}

// CHECK-LABEL: func @pad
// CHECK: affine.apply #[[$PADDED]]()[%{{.+}}, %arg2]
func.func @pad(%a: tensor<?xf32>, %v: tensor<f32>, %n: index) -> index {
  %axis = arith.constant 0 : index
  %p = nvprims.pad %a, %v low [%n] high [2] interior [1] : tensor<?xf32>, tensor<f32> -> tensor<?xf32>
  %size = tensor.dim %p, %axis : tensor<?xf32>
  return %size : index
}

// CHECK-LABEL: func @cat
// CHECK: affine.apply #[[$SUM]]
func.func @cat(%a: tensor<?xf32>, %b: tensor<3xf32>) -> index {
  %axis = arith.constant 0 : index
  %c = nvprims.cat %a, %b dim 0 : tensor<?xf32>, tensor<3xf32> -> tensor<?xf32>
  %size = tensor.dim %c, %axis : tensor<?xf32>
  return %size : index
}

// CHECK-LABEL: func @conv
// CHECK: affine.apply #[[$STRIDED]]
func.func @conv(%x: tensor<1x1x?xf32>, %w: tensor<1x1x3xf32>) -> index {
  %axis = arith.constant 2 : index
  %y = nvtensor.conv %x, %w stride [2] padding [1] dilation [1]
      : tensor<1x1x?xf32>, tensor<1x1x3xf32> -> tensor<1x1x?xf32>
  %size = tensor.dim %y, %axis : tensor<1x1x?xf32>
  return %size : index
}
