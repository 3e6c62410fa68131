// UNSUPPORTED: gpu
// RUN: not nvprims-run %s --target=cuda 2>&1 | FileCheck %s
// CHECK: {{no CUDA driver was found.*cuda-sim|cannot initialise the CUDA driver}}

func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = nvprims.neg %x : tensor<8xf32>
  return %y : tensor<8xf32>
}
