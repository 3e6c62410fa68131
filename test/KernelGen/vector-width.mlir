// RUN: nvprims-opt %s --nvprims-cpu-pipeline=vector-bits=512 | mlir-translate --mlir-to-llvmir \
// RUN:   | llc -mtriple=x86_64-linux-gnu -mcpu=znver4 | FileCheck %s --check-prefix=AVX512
// RUN: nvprims-opt %s --nvprims-cpu-pipeline=vector-bits=128 | mlir-translate --mlir-to-llvmir \
// RUN:   | llc -mtriple=aarch64-linux-gnu | FileCheck %s --check-prefix=NEON
// RUN: nvprims-opt %s --convert-nvprims-to-vector --nvprims-lower-to-llvm --mlir-print-op-generic \
// RUN:   | FileCheck %s --check-prefix=LLVM --implicit-check-not='"{{arith|scf|vector}}.'
// RUN: not nvprims-opt %s --nvprims-cpu-pipeline=vector-bits=100 2>&1 | FileCheck %s --check-prefix=BAD

// AVX512-LABEL: nvprims_kernel_0_exp:
// AVX512-NOT: call
// AVX512: vfmadd{{.*}}%zmm
// AVX512-NOT: call
// AVX512: retq
// NEON-LABEL: nvprims_kernel_0_exp:
// NEON: fmla v{{[0-9]+}}.4s
// LLVM: "llvm.func"
// BAD: vector-bits must be 128, 256 or 512, not 100
func.func @main(%a: tensor<4096xf32>) -> tensor<4096xf32> {
  %0 = nvprims.exp %a : tensor<4096xf32>
  return %0 : tensor<4096xf32>
}
