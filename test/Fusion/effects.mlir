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

// The exponential would fuse with the last addition, and the call would then need a copy to change.
// CHECK-LABEL: func @reads_end_before_a_change_in_place
// CHECK: nvprims.exp
// CHECK: nvtensor.extern "change"
// CHECK: nvprims.add
func.func @reads_end_before_a_change_in_place(%a: tensor<8xf32>) -> tensor<8xf32> {
  %0 = nvprims.exp %a : tensor<8xf32>
  %1 = nvtensor.extern "change" (%a) {nvprims.overwrites = array<i64: 0>}
      : (tensor<8xf32>) -> tensor<8xf32>
  %2 = nvprims.add %0, %1 : tensor<8xf32>
  return %2 : tensor<8xf32>
}
