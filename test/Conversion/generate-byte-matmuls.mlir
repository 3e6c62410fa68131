// RUN: nvprims-opt %s --nvprims-generate-byte-matmuls --canonicalize | FileCheck %s
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=vector-bits=512 | FileCheck %s --check-prefix=KERNELS
// RUN: nvprims-run %s --check --dynamic-size=23
// RUN: nvprims-run %s --check --dynamic-size=23 --chip=x86-64-v2
// RUN: %if avx2 %{ nvprims-run %s --check --dynamic-size=23 --chip=x86-64-v3 %}
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=vector-bits=512 | nvprims-run --check-against=%s --dynamic-size=1
// RUN: nvprims-opt %s --nvprims-generate-byte-matmuls | nvprims-run --target=reference --check-against=%s --dynamic-size=2
// RUN: rm -rf %t && mkdir %t
// RUN: env NVPRIMS_CACHE_DIR= NVPRIMS_DUMP_DIR=%t/vnni nvprims-compile %s --chip=cascadelake -o %t/vnni.so
// RUN: cat %t/vnni/*/kernels*.s | FileCheck %s --check-prefix=VNNI
// RUN: env NVPRIMS_CACHE_DIR= NVPRIMS_DUMP_DIR=%t/avx2 nvprims-compile %s --chip=x86-64-v3 -o %t/avx2.so
// RUN: cat %t/avx2/*/kernels*.s | FileCheck %s --check-prefix=AVX2

// KERNELS: schedule<contraction
// VNNI: vpdpbusd {{.*}}zmm
// AVX2: vpmaddwd {{.*}}ymm

// CHECK-LABEL: func @frozen_weights_lie_in_words
// CHECK: nvprims.materialize {{.*}} -> tensor<2x150x64x4xi8>
// CHECK: nvprims.dot {{.*}} : tensor<?x2x64x600xui8>, tensor<?x2x64x600xi8>
// CHECK-NOT: nvprims.sum
// CHECK: return
func.func @frozen_weights_lie_in_words(%x: tensor<?x600xui8>, %w: tensor<100x600xi8> {nvprims.constant}) -> tensor<?x100xi32> {
  %0 = nvprims.convert_element_type %x : tensor<?x600xui8> -> tensor<?x600xi32>
  %1 = nvprims.convert_element_type %w : tensor<100x600xi8> -> tensor<100x600xi32>
  %y = nvtensor.matmul %0, %1 transpose_rhs : tensor<?x600xi32>, tensor<100x600xi32> -> tensor<?x100xi32>
  return %y : tensor<?x100xi32>
}

// CHECK-LABEL: func @signed_rows_are_offset
// CHECK: nvprims.bitwise_xor
// CHECK: nvprims.dot
// CHECK: nvprims.sum
func.func @signed_rows_are_offset(%x: tensor<2x?x136xi8>, %w: tensor<41x136xi8>) -> tensor<2x41x?xi32> {
  %y = nvtensor.matmul %x, %w transpose_rhs transpose_result : tensor<2x?x136xi8>, tensor<41x136xi8> -> tensor<2x41x?xi32>
  return %y : tensor<2x41x?xi32>
}

// CHECK-LABEL: func @weights_that_lie_along_their_columns
// CHECK: nvprims.dot
func.func @weights_that_lie_along_their_columns(%x: tensor<64x3xi8>, %w: tensor<64x70xi8>) -> tensor<3x70xi32> {
  %y = nvtensor.matmul %x, %w transpose_lhs : tensor<64x3xi8>, tensor<64x70xi8> -> tensor<3x70xi32>
  return %y : tensor<3x70xi32>
}

// CHECK-LABEL: func @depth_is_padded_to_words
// CHECK: nvprims.dot {{.*}} : tensor<9x20x36xui8>
func.func @depth_is_padded_to_words(%x: tensor<9x35xi8>, %w: tensor<35x20xi8>) -> tensor<9x20xi32> {
  %y = nvtensor.matmul %x, %w : tensor<9x35xi8>, tensor<35x20xi8> -> tensor<9x20xi32>
  return %y : tensor<9x20xi32>
}

// CHECK-LABEL: func @keeps_sums_that_wrap_in_bytes
// CHECK: nvtensor.matmul
func.func @keeps_sums_that_wrap_in_bytes(%x: tensor<16x16xi8>) -> tensor<16x16xi8> {
  %y = nvtensor.matmul %x, %x : tensor<16x16xi8>, tensor<16x16xi8> -> tensor<16x16xi8>
  return %y : tensor<16x16xi8>
}

// CHECK-LABEL: func @keeps_unsigned_weights
// CHECK: nvtensor.matmul
func.func @keeps_unsigned_weights(%x: tensor<16x16xui8>) -> tensor<16x16xi32> {
  %0 = nvprims.convert_element_type %x : tensor<16x16xui8> -> tensor<16x16xi32>
  %y = nvtensor.matmul %0, %0 : tensor<16x16xi32>, tensor<16x16xi32> -> tensor<16x16xi32>
  return %y : tensor<16x16xi32>
}
