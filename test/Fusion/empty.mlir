// RUN: nvprims-opt %s --nvprims-fuse | FileCheck %s
// RUN: nvprims-run %s --check
// RUN: nvprims-run %s --check --target=cuda-sim

// CHECK-LABEL: func @nothing_computes_an_empty_result
// CHECK-NOT: nvprims.fusion
// CHECK: %[[EMPTY:.+]] = nvprims.full{{.*}} : tensor<?x0xf32>
// CHECK: return %[[EMPTY]]
func.func @nothing_computes_an_empty_result(%x: tensor<?x0x70xf32>) -> tensor<?x0xf32> {
  %e = nvprims.exp %x : tensor<?x0x70xf32>
  %r = nvprims.sum %e dims [2] : tensor<?x0x70xf32> -> tensor<?x0xf32>
  return %r : tensor<?x0xf32>
}

// CHECK-LABEL: func @a_sum_of_nothing_is_still_computed
// CHECK: nvprims.sum
func.func @a_sum_of_nothing_is_still_computed(%x: tensor<?x0x70xf32>) -> tensor<70xf32> {
  %r = nvprims.sum %x dims [0, 1] : tensor<?x0x70xf32> -> tensor<70xf32>
  return %r : tensor<70xf32>
}
