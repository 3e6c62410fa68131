// RUN: rm -rf %t && mkdir %t
// RUN: nvprims-opt %s --split-input-file --verify-diagnostics=only-expected \
// RUN:   --nvprims-cuda-pipeline="toolkit=%t" | FileCheck %s

// With no ptxas the driver gets PTX. Nothing may contract its `.rn` ops.
// CHECK: gpu.binary @nvprims_kernels [#gpu.object<#nvvm.target<chip = "sm_90">, assembly =
// CHECK-NOT: fma
// CHECK-SAME: mul.rn.f32
// CHECK-NOT: fma
// CHECK-SAME: add.rn.f32
// CHECK-NOT: fma
// CHECK-SAME: sqrt.rn.f32
func.func @main(%x: tensor<64xf32>, %y: tensor<64xf32>) -> tensor<64xf32> {
  %p = nvprims.mul %x, %y : tensor<64xf32>
  %s = nvprims.add %p, %x : tensor<64xf32>
  %r = nvprims.sqrt %s : tensor<64xf32>
  return %r : tensor<64xf32>
}

// -----

// expected-error @below {{a kernel calls __nv_sinf, but libdevice.10.bc was not found}}
module {
  func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
    %r = nvprims.sin %x : tensor<64xf32>
    return %r : tensor<64xf32>
  }
}
