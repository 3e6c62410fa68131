// RUN: nvprims-opt %s --nvprims-generate-matmuls --canonicalize | FileCheck %s
// RUN: rm -rf %t && mkdir %t
// RUN: env NVPRIMS_CACHE_DIR= NVPRIMS_DUMP_DIR=%t nvprims-compile %s --chip=znver4 -o %t/main.so
// RUN: cat %t/*/*.s | FileCheck %s --check-prefix=ASM
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=vector-bits=512 -o %t.mlir
// RUN: nvprims-run %t.mlir --check-against=%s --dynamic-size=1
// RUN: nvprims-run %t.mlir --check-against=%s --dynamic-size=23

// Nibbles less their zero are looked up as pairs of bf16, and each group's sum is scaled.
// CHECK: nvprims.materialize {{.*}} -> tensor<2x40x64xi32>
// CHECK: nvprims.dot {{.*}}xbf16> ->
// ASM: vpermw
// ASM-NOT: vcvt
// ASM: vdpbf16ps
func.func @main(%x: tensor<?x320xbf16>, %q: tensor<100x10x32xi8> {nvprims.constant},
                %z: tensor<100x10xi8> {nvprims.constant},
                %e: tensor<100x10xi1> {nvprims.constant}) -> tensor<?x100xbf16> {
  %low = nvprims.full(-8 : i8) : tensor<100x10x32xi8>
  %high = nvprims.full(7 : i8) : tensor<100x10x32xi8>
  %0 = nvprims.maximum %q, %low : tensor<100x10x32xi8>
  %1 = nvprims.minimum %0, %high : tensor<100x10x32xi8>
  %n = nvprims.convert_element_type %1 : tensor<100x10x32xi8> -> tensor<100x10x32xbf16>
  %least = nvprims.full(-8 : i8) : tensor<100x10xi8>
  %most = nvprims.full(7 : i8) : tensor<100x10xi8>
  %2 = nvprims.maximum %z, %least : tensor<100x10xi8>
  %3 = nvprims.minimum %2, %most : tensor<100x10xi8>
  %4 = nvprims.convert_element_type %3 : tensor<100x10xi8> -> tensor<100x10xbf16>
  %zeros = nvprims.broadcast_in_dim %4 dims [0, 1] : tensor<100x10xbf16> -> tensor<100x10x32xbf16>
  // With these scales, no weight needs rounding.
  %small = nvprims.full(0.125 : bf16) : tensor<100x10xbf16>
  %large = nvprims.full(-0.75 : bf16) : tensor<100x10xbf16>
  %5 = nvprims.where %e, %small, %large : tensor<100x10xbf16>
  %scales = nvprims.broadcast_in_dim %5 dims [0, 1] : tensor<100x10xbf16> -> tensor<100x10x32xbf16>
  %6 = nvprims.sub %n, %zeros : tensor<100x10x32xbf16>
  %7 = nvprims.mul %6, %scales {nvprims.approximate} : tensor<100x10x32xbf16>
  %w = nvprims.view %7 : tensor<100x10x32xbf16> -> tensor<100x320xbf16>
  %y = nvtensor.matmul %x, %w transpose_rhs : tensor<?x320xbf16>, tensor<100x320xbf16> -> tensor<?x100xbf16>
  return %y : tensor<?x100xbf16>
}
