// RUN: nvprims-opt %s --split-input-file --nvprims-fuse --convert-nvprims-to-gpu | FileCheck %s

!table = tensor<4x8xf32>
!index = tensor<512x8xi64>
!rows = tensor<512x8xf32>

// CHECK-LABEL: gpu.func
// CHECK: atomicrmw fadd
func.func @adds_atomically(%t: !table, %i: !index, %u: !rows) -> !table {
  %r = nvprims.scatter %t[%i], %u dim 0 accumulate : !table, !index, !rows
  return %r : !table
}

// -----

!table = tensor<4x8xf32>
!index = tensor<512x8xi64>
!rows = tensor<512x8xf32>

// CHECK-LABEL: nvprims.deterministic
// CHECK: schedule<serial, lanes = 1, threads = 32, split = true
// CHECK-NOT: atomicrmw fadd
module attributes {nvprims.deterministic} {
  func.func @adds_in_order(%t: !table, %i: !index, %u: !rows) -> !table {
    %r = nvprims.scatter %t[%i], %u dim 0 accumulate : !table, !index, !rows
    return %r : !table
  }
}
