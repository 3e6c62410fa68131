// RUN: rm -rf %t && env NVPRIMS_CACHE_DIR= NVPRIMS_DUMP_DIR=%t nvprims-run %s --chip=x86-64-v2 \
// RUN:   --input=4096=random --input=4096=random --check --rtol=0 --atol=0 | FileCheck %s
// RUN: cat %t/*/*.s | FileCheck %s --check-prefix=ASM

// CHECK: @main matches
// ASM-DAG: maxps
// ASM-DAG: minps
func.func @main(%x: tensor<4096xf32>, %y: tensor<4096xf32>) -> (tensor<4096xf32>, tensor<4096xf32>) {
  // Half of these are NaN.
  %a = nvprims.sqrt %x : tensor<4096xf32>
  %b = nvprims.sqrt %y : tensor<4096xf32>
  %max = nvprims.maximum %a, %b : tensor<4096xf32>
  %min = nvprims.minimum %a, %b : tensor<4096xf32>
  return %max, %min : tensor<4096xf32>, tensor<4096xf32>
}
