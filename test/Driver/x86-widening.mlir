// RUN: rm -rf %t && mkdir %t
// RUN: env NVPRIMS_CACHE_DIR= NVPRIMS_DUMP_DIR=%t nvprims-compile %s --chip=x86-64-v3 -o %t/main.so
// RUN: cat %t/*/*.s | FileCheck %s
// RUN: nvprims-run %s --check --rtol=0 --atol=0

// CHECK: vbroadcasti128
// CHECK: vpshufb
func.func @main(%x: tensor<4096xbf16>) -> tensor<4096xf32> {
  %y = nvprims.convert_element_type %x : tensor<4096xbf16> -> tensor<4096xf32>
  return %y : tensor<4096xf32>
}
