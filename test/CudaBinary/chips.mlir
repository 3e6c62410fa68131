// RUN: not nvprims-opt %s --nvprims-cuda-pipeline="chip=sm_70" 2>&1 | FileCheck %s -DCHIP=sm_70
// RUN: not nvprims-opt %s --nvprims-cuda-pipeline="chip=h100" 2>&1 | FileCheck %s -DCHIP=h100
// CHECK: error: unsupported chip '[[CHIP]]': expected sm_75 or a later one

// A chip that LLVM does not know gets the PTX of an earlier one.
// RUN: nvprims-opt %s --nvprims-cuda-pipeline="chip=sm_101" | FileCheck %s --check-prefix=LATER
// RUN: nvprims-opt %s --nvprims-cuda-pipeline="chip=sm_107" | FileCheck %s --check-prefix=LATER
// RUN: nvprims-opt %s --nvprims-cuda-pipeline="chip=sm_150" | FileCheck %s --check-prefix=LATER
// LATER: .target sm_1

// RUN: not nvprims-opt %s --nvprims-cuda-pipeline="chip=sm_75" 2>&1 | FileCheck %s --check-prefix=OLD
// OLD: error: bf16 needs sm_80 or later, but the chip is sm_75

// RUN: nvprims-opt %s --nvprims-cuda-pipeline="chip=sm_80" | FileCheck %s --check-prefix=NATIVE
// NATIVE: cvt.rn.bf16x2.f32

func.func @main(%x: tensor<64xbf16>) -> tensor<64xbf16> {
  %y = nvprims.mul %x, %x : tensor<64xbf16>
  return %y : tensor<64xbf16>
}
