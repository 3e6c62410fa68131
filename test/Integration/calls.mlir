// RUN: nvprims-run %s --check
// RUN: nvprims-run %s --check --target=cuda-sim
// RUN: nvprims-opt %s --nvprims-cpu-pipeline | FileCheck %s

// Calls are inlined, so their ops fuse with the caller's.
// CHECK: llvm.func @nvprims_kernel_0_exp_add
// CHECK-NOT: llvm.func @nvprims_kernel
func.func private @exponential(%a: tensor<40xf32>) -> tensor<40xf32> {
  %0 = nvprims.exp %a : tensor<40xf32>
  return %0 : tensor<40xf32>
}

func.func @main(%a: tensor<40xf32>) -> tensor<40xf32> {
  %0 = call @exponential(%a) : (tensor<40xf32>) -> tensor<40xf32>
  %1 = nvprims.add %0, %a : tensor<40xf32>
  return %1 : tensor<40xf32>
}
