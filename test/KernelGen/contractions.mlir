// RUN: nvprims-opt %s --nvprims-kernel-pipeline="vector-bits=256 bf16-pairs=false" -o %t.mlir
// RUN: nvprims-opt %t.mlir --nvprims-emit-kernels | FileCheck %s
// RUN: nvprims-run %t.mlir --check-against=%s
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=vector-bits=512 | nvprims-run --check-against=%s

// Three panels of two registers take each step together, as four would make an
// odd number of tasks. The last of the eleven have no third.
// CHECK-LABEL: llvm.func {{.*}}dot{{.*}}contraction
// CHECK-NOT: prefetch
// CHECK-COUNT-6: math.fma
// CHECK-NOT: math.fma
// CHECK: llvm.return
func.func @one_row_reads_several_panels(%x: tensor<1x300xf32>, %w: tensor<176x300xf32> {nvprims.constant},
                                        %r: tensor<1x176xf32>) -> (tensor<1x176xf32> {nvprims.overwrites = 2}) {
  %y = nvtensor.matmul %x, %w transpose_rhs : tensor<1x300xf32>, tensor<176x300xf32> -> tensor<1x176xf32>
  %z = nvprims.add %y, %r : tensor<1x176xf32>
  return %z : tensor<1x176xf32>
}

// Each round of a tile of 6 x 16 fetches one line, and takes four steps.
// CHECK-LABEL: llvm.func {{.*}}dot{{.*}}tile_rows = 6
// CHECK: scf.for {{.*}} step %c4
// CHECK: prefetch
// CHECK-NOT: prefetch
// CHECK-COUNT-48: math.fma
// CHECK-NOT: math.fma
// CHECK: scf.yield
func.func @tiles_share_the_fetching(%x: tensor<24x300xf32>, %w: tensor<96x300xf32> {nvprims.constant}) -> tensor<24x96xf32> {
  %y = nvtensor.matmul %x, %w transpose_rhs : tensor<24x300xf32>, tensor<96x300xf32> -> tensor<24x96xf32>
  return %y : tensor<24x96xf32>
}
