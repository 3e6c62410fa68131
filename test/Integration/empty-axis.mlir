// RUN: nvprims-run %s --input=3x0=0 --function=softmax | FileCheck %s
// RUN: nvprims-run %s --input=3x0=0 --function=softmax --target=cuda-sim | FileCheck %s
// RUN: nvprims-run %s --input=3x0=0 --function=softmax --target=reference | FileCheck %s
// RUN: not nvprims-run %s --input=3x0=0 --function=amax 2>&1 | FileCheck %s --check-prefix=AMAX

// CHECK: result 0: tensor<3x0xf32>
func.func @softmax(%x: tensor<3x?xf32>) -> tensor<3x?xf32> {
  %y = nvtensor.softmax %x dim 1 : tensor<3x?xf32>
  return %y : tensor<3x?xf32>
}

// AMAX: cannot reduce an empty axis
func.func @amax(%x: tensor<3x?xf32>) -> tensor<3xf32> {
  %y = nvprims.amax %x dims [1] : tensor<3x?xf32> -> tensor<3xf32>
  return %y : tensor<3xf32>
}
