// Guarded loads in 8 lanes, unrolled 8 times, need a large stack in each of the simulator's threads.

// RUN: nvprims-opt %s --nvprims-kernel-pipeline=target=cuda --mlir-print-local-scope \
// RUN:   | sed '/kernel @sum/s/schedule<[^>]*>/schedule<pointwise, lanes = 8, peeled = true, unroll = 8, block = 32>/' > %t
// RUN: grep -q 'unroll = 8' %t
// RUN: nvprims-run %t --target=cuda-sim --check-against=%s | FileCheck %s

// CHECK: @main matches
func.func @main(%a: tensor<27x4x3x2xf16>, %b: tensor<27x4x3x1xf16>, %mean: tensor<4xf16>)
    -> (tensor<27x4x2x1xf16>, tensor<27x4x2x1xf16>) {
  %p = nvtensor.matmul %a, %b activation gelu_tanh transpose_lhs
      : tensor<27x4x3x2xf16>, tensor<27x4x3x1xf16> -> tensor<27x4x2x1xf16>
  %var = nvprims.abs %mean : tensor<4xf16>
  %y, %m, %s = nvprims.native_batch_norm %p running_mean(%mean : tensor<4xf16>)
      running_var(%var : tensor<4xf16>) eps 0.125 : tensor<27x4x2x1xf16>
  return %y, %p : tensor<27x4x2x1xf16>, tensor<27x4x2x1xf16>
}
