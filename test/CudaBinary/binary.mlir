// REQUIRES: cuda-toolkit
// RUN: nvprims-opt %s --nvprims-cuda-pipeline="chip=sm_90 report=true" 2> %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REPORT < %t
// RUN: nvprims-opt %s --nvprims-cuda-pipeline="chip=sm_130" | FileCheck %s --check-prefix=LATER
// RUN: nvprims-opt %S/../KernelGen/choose-schedules-gpu.mlir --nvprims-cuda-pipeline="report=true" -o %t.mlir 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ALL --implicit-check-not='{{[1-9][0-9]* bytes (local|spilled)}}'
// RUN: nvprims-opt %S/../KernelGen/choose-schedules-gpu.mlir --nvprims-kernel-pipeline=target=cuda -o %t.mlir
// RUN: nvprims-opt %t.mlir --nvprims-cuda-pipeline=chip=sm_120 | FileCheck %s --check-prefix=HOPPER
// RUN: not nvprims-opt %t.mlir --nvprims-cuda-pipeline=chip=sm_80 2>&1 | FileCheck %s --check-prefix=AMPERE

// CHECK-NOT: gpu.module
// CHECK: gpu.binary @nvprims_kernels
// CHECK-SAME: #gpu.object<#nvvm.target<chip = "sm_90">, bin = "\7FELF
// CHECK-SAME: #gpu.object<#nvvm.target<chip = "sm_90">, assembly =
// CHECK-NOT: __nv_
// CHECK-SAME: ld.global.v4
// CHECK-SAME: ex2.approx
// CHECK-SAME: st.global.v4

// REPORT: sm_90 cubin of {{[0-9]+}} bytes
// REPORT: nvprims_kernel_0_exp: {{[0-9]+}} registers, 0 bytes shared, 0 bytes local, 0 bytes spilled

// LATER: gpu.binary @nvprims_kernels [#gpu.object<#nvvm.target<chip = "sm_121">, assembly =

// HOPPER: .reqnctapercluster {{[2-8]}}, 1, 1
// HOPPER-SAME: mapa.shared::cluster
// HOPPER-SAME: red.global.add.v4.f32

// AMPERE: a cluster needs sm_90 or later

// ALL: sm_90 cubin
func.func @main(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %y = nvprims.exp %x : tensor<1024xf32>
  return %y : tensor<1024xf32>
}
