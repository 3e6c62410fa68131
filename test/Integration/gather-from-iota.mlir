// The value of an iota may come from an index that the kernel loads only once.
// RUN: nvprims-run %s --input=2,1,2 | FileCheck %s
// RUN: nvprims-run %s --input=2,1,2 --target=cuda-sim | FileCheck %s

// CHECK: [1, 1, 1, 1, 1]
func.func @main(%rows: tensor<3xi32>) -> tensor<5xi64> {
  %iota = nvprims.iota dim 0 : tensor<3x5xi64>
  %index = nvprims.broadcast_in_dim %rows dims [0] : tensor<3xi32> -> tensor<3x5xi32>
  %picked = nvprims.gather %iota[%index] dim 0 : tensor<3x5xi64>, tensor<3x5xi32> -> tensor<3x5xi64>
  %least = nvprims.amin %picked dims [0] : tensor<3x5xi64> -> tensor<5xi64>
  return %least : tensor<5xi64>
}
