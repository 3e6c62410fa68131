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

// A tile finishes each of its twelve sums, in the last of two blocks of steps.
// CHECK-LABEL: llvm.func {{.*}}dot_add{{.*}}tile_rows = 6
// CHECK: math.fma
// CHECK-COUNT-12: arith.mulf
// CHECK: llvm.return
func.func @short_epilogue_stays_in_registers(%x: tensor<24x300xf32>, %w: tensor<80x300xf32> {nvprims.constant},
    %r: tensor<24x80xf32>) -> (tensor<24x80xf32> {nvprims.overwrites = 2}) {
  %y = nvtensor.matmul %x, %w transpose_rhs : tensor<24x300xf32>, tensor<80x300xf32> -> tensor<24x80xf32>
  %sum = nvprims.add %y, %r : tensor<24x80xf32>
  %z = nvprims.mul %sum, %r : tensor<24x80xf32>
  return %z : tensor<24x80xf32>
}

// CHECK-LABEL: llvm.func {{.*}}dot_tanh{{.*}}tile_rows = 6
// CHECK-COUNT-1: math.tanh
// CHECK-NOT: math.tanh
// CHECK: llvm.return
func.func @long_epilogue_is_emitted_once(%x: tensor<24x20xf32>, %w: tensor<80x20xf32> {nvprims.constant}) -> tensor<24x80xf32> {
  %y = nvtensor.matmul %x, %w transpose_rhs : tensor<24x20xf32>, tensor<80x20xf32> -> tensor<24x80xf32>
  %z = nvprims.tanh %y : tensor<24x80xf32>
  return %z : tensor<24x80xf32>
}
