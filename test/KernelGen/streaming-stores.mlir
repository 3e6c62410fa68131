// RUN: nvprims-opt %s --split-input-file --nvprims-kernel-pipeline=vector-bits=256 \
// RUN:   --nvprims-emit-kernels | FileCheck %s

// A result is streamed unless it lies where an operand with the same index does.
// CHECK-LABEL: llvm.func @nvprims_kernel_0_neg
// CHECK: %[[APART:.+]] = llvm.icmp "ne" %{{.+}}, %{{.+}} : !llvm.ptr
// CHECK: %[[STREAMS:.+]] = arith.andi %[[APART]],
// CHECK: scf.if %[[STREAMS]]
// CHECK-NEXT: llvm.store {{.*}}nontemporal
// CHECK-NEXT: else
// CHECK: llvm.fence
func.func @large(%a: tensor<4194304xf32>) -> tensor<4194304xf32> {
  %0 = nvprims.neg %a : tensor<4194304xf32>
  return %0 : tensor<4194304xf32>
}

// -----

// CHECK-LABEL: llvm.func @nvprims_kernel_0_abs
// CHECK-NOT: nontemporal
// CHECK-NOT: llvm.fence
func.func @fits_in_the_cache(%a: tensor<1048576xf32>) -> tensor<1048576xf32> {
  %0 = nvprims.abs %a : tensor<1048576xf32>
  return %0 : tensor<1048576xf32>
}

// -----

// CHECK-LABEL: llvm.func @nvprims_kernel_0_neg_abs_floor
// CHECK-COUNT-2: scf.if %false
// CHECK-NEXT: nontemporal
// CHECK-NOT: scf.if %false
// CHECK: nontemporal
func.func @earlier_results_go_to_the_cache(%a: tensor<1572864xf32>)
    -> (tensor<1572864xf32>, tensor<1572864xf32>, tensor<1572864xf32>) {
  %0 = nvprims.neg %a : tensor<1572864xf32>
  %1 = nvprims.abs %a : tensor<1572864xf32>
  %2 = nvprims.floor %a : tensor<1572864xf32>
  return %0, %1, %2 : tensor<1572864xf32>, tensor<1572864xf32>, tensor<1572864xf32>
}
