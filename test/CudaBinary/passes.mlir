// REQUIRES: cuda-toolkit
// RUN: nvprims-opt %s --convert-nvprims-to-gpu --nvprims-lower-to-llvm --nvprims-kernels-to-nvvm -o %t.mlir
// RUN: FileCheck %s --check-prefix=NVVM < %t.mlir
// RUN: nvprims-opt %t.mlir --nvprims-kernels-to-binary=chip=sm_80 | FileCheck %s --check-prefix=BINARY

// NVVM: gpu.module
// NVVM-DAG: nvvm.read.ptx.sreg.tid.x
// NVVM-DAG: llvm.call @__nv_expf

// BINARY-NOT: gpu.module
// BINARY: gpu.binary {{.*}}sm_80
func.func @main(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %y = nvprims.exp %x : tensor<1024xf32>
  return %y : tensor<1024xf32>
}
