// SSE has no masked load, and LLVM's time to expand one grows with the square of its lanes.

// RUN: rm -rf %t && env NVPRIMS_CACHE_DIR= NVPRIMS_DUMP_DIR=%t nvprims-run %s --chip=x86-64-v2 --check | FileCheck %s
// RUN: cat %t/*/*.ll | FileCheck %s --check-prefix=LLVM --implicit-check-not='call <384 x float>'

// CHECK: @main matches
// LLVM: call <16 x float> @llvm.masked.load
func.func @main(%x: tensor<601xf32>) -> tensor<201xf32> {
  %r = nvprims.fusion(%x) {nvprims.schedule = #nvprims.schedule<pointwise, lanes = 128>}
      : (tensor<601xf32>) -> tensor<201xf32> {
  ^bb0(%a: tensor<601xf32>):
    %s = nvprims.slice %a[0] [201] [3] : tensor<601xf32> -> tensor<201xf32>
    %n = nvprims.neg %s : tensor<201xf32>
    nvprims.yield %n : tensor<201xf32>
  }
  return %r : tensor<201xf32>
}
