// RUN: nvprims-opt %s --nvprims-fuse | FileCheck %s

// Merging the two kernels would need the second call to run before the first.
// CHECK-LABEL: func @calls_keep_their_order
// CHECK: nvtensor.extern "first"
// CHECK: nvtensor.extern "second"
func.func @calls_keep_their_order(%a: tensor<8xf32>) -> tensor<8xf32> {
  %0 = nvprims.exp %a : tensor<8xf32>
  nvtensor.extern "first" (%0) : (tensor<8xf32>) -> ()
  %1 = nvtensor.extern "second" () : () -> tensor<8xf32>
  %2 = nvprims.add %0, %1 : tensor<8xf32>
  return %2 : tensor<8xf32>
}
