// RUN: nvprims-run %s --profile --check | FileCheck %s
// RUN: nvprims-compile %s -o %t.so
// RUN: nvprims-run %t.so --profile | FileCheck %s --check-prefix=LIBRARY
// RUN: not nvprims-run %s --profile --benchmark 2>&1 | FileCheck %s --check-prefix=ERROR

// CHECK: @main matches reference
// CHECK: @main: 1 kernel, 1 library call, 1 copy, 112.0 KiB moved in {{[0-9.]+ [um]s}}
// CHECK-NEXT: 1 library call: matmul
// CHECK-NEXT: 48.0 KiB moved in {{[0-9.]+ [um]s}}, floor {{[0-9.]+ [um]s}}
// CHECK: 2 kernel: exp
// CHECK-NEXT: 32.0 KiB moved in {{[0-9.]+ [um]s}}, floor {{[0-9.]+ [um]s}}, reads 1
// CHECK: 3 copy: 4096xf32
// CHECK-NEXT: 32.0 KiB moved in {{[0-9.]+ [um]s}}, floor

// LIBRARY: us nvprims_matmul {{.*}}step-times.mlir:
// LIBRARY-NEXT: us nvprims_kernel_{{[0-9]+}}_exp

// ERROR: --profile takes neither --benchmark
!m = tensor<64x64xf32>
func.func @main(%a: !m, %b: !m) -> (!m, !m) {
  %p = nvtensor.matmul %a, %b transpose_lhs : !m, !m -> !m
  %r = nvprims.exp %p : !m
  return %r, %a : !m, !m
}
