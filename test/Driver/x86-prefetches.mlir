// RUN: rm -rf %t && mkdir %t
// RUN: env NVPRIMS_CACHE_DIR= NVPRIMS_DUMP_DIR=%t/amd nvprims-compile %s --chip=znver5 -o %t/amd.so
// RUN: cat %t/amd/*/*.s | FileCheck %s --check-prefix=ZEN5
// RUN: sed -e s/16x/16x30x/g %s > %t/many.mlir
// RUN: env NVPRIMS_CACHE_DIR= NVPRIMS_DUMP_DIR=%t/many nvprims-compile %t/many.mlir --chip=znver5 -o %t/many.so
// RUN: cat %t/many/*/*.s | FileCheck %s --check-prefix=L2 --implicit-check-not=prefetchnta
// RUN: env NVPRIMS_CACHE_DIR= NVPRIMS_DUMP_DIR=%t/intel nvprims-compile %s --chip=icelake-server -o %t/intel.so
// RUN: cat %t/intel/*/*.s | FileCheck %s --check-prefix=L2 --implicit-check-not=prefetchnta

// One block has all rows, so each weight is read once. With 30 times as many rows,
// it is not.
// ZEN5: prefetchnta
// L2: prefetcht1
func.func @main(%x: tensor<16x256xf32>, %w: tensor<2048x256xf32> {nvprims.constant}) -> tensor<16x2048xf32> {
  %y = nvtensor.matmul %x, %w transpose_rhs : tensor<16x256xf32>, tensor<2048x256xf32> -> tensor<16x2048xf32>
  return %y : tensor<16x2048xf32>
}
