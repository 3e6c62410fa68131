// RUN: nvprims-opt %s --nvprims-fuse --nvprims-assign-layouts --mlir-print-local-scope | FileCheck %s
// RUN: nvprims-opt %s --nvprims-kernel-pipeline | FileCheck %s --check-prefix=KERNELS
// RUN: nvprims-opt %s --nvprims-fuse --nvprims-assign-layouts | nvprims-run --check-against=%s

!x = tensor<2x32x8x8xf32>
!w = tensor<32x32x1x1xf32>
!m = tensor<40x40xf32>

// The kernel between the convs needs no transposing, and the last conv's result is converted once.
// CHECK-LABEL: func @channels_last_spreads
// CHECK: nvprims.fusion({{.*}}nvkernel.layouts = [affine_map<(d0, d1, d2, d3) -> (d0, d2, d3, d1)>]
// KERNELS: nvkernel.kernel @exp({{.*}}<pointwise
// KERNELS: nvkernel.kernel @copy({{.*}}<transpose
func.func @channels_last_spreads(%x: !x, %w: !w) -> !x {
  %0 = nvtensor.conv %x, %w stride [1, 1] padding [0, 0] dilation [1, 1] channels_last : !x, !w -> !x
  %1 = nvprims.exp %0 : !x
  %2 = nvtensor.conv %1, %w stride [1, 1] padding [0, 0] dilation [1, 1] channels_last : !x, !w -> !x
  return %2 : !x
}

// CHECK-LABEL: func @follows_its_input
// CHECK: nvprims.fusion({{.*}}nvkernel.layouts = [affine_map<(d0, d1) -> (d1, d0)>]
func.func @follows_its_input(%a: !m {nvprims.layout = strided<[1, 40]>}) -> !m {
  %0 = nvprims.abs %a : !m
  %1 = nvtensor.matmul %0, %a : !m, !m -> !m
  return %1 : !m
}

// CHECK-LABEL: func @row_major_goes_without_saying
// CHECK-NOT: nvkernel.layouts
func.func @row_major_goes_without_saying(%a: !m) -> !m {
  %0 = nvprims.neg %a : !m
  %1 = nvtensor.matmul %0, %a : !m, !m -> !m
  return %1 : !m
}

// CHECK-LABEL: func @keeps_a_stated_layout
// CHECK: nvtensor.matmul {{.*}}nvkernel.layouts = [affine_map<(d0, d1) -> (d1, d0)>]
func.func @keeps_a_stated_layout(%a: !m) -> !m {
  %0 = nvtensor.matmul %a, %a {nvkernel.layouts = [affine_map<(i, j) -> (j, i)>]} : !m, !m -> !m
  %1 = nvtensor.matmul %0, %a : !m, !m -> !m
  return %1 : !m
}

!large = tensor<256x256xf32>

// CHECK-LABEL: func @term_across_a_reduction_is_copied
// CHECK: %[[COPY:.+]] = nvprims.materialize
// CHECK: nvprims.fusion(%arg0, %[[COPY]])
func.func @term_across_a_reduction_is_copied(
    %a: !large, %b: !large {nvprims.layout = affine_map<(i, j) -> (j, i)>}) -> tensor<256xf32> {
  %0 = nvprims.mul %a, %b : !large
  %1 = nvprims.amax %0 dims [1] : !large -> tensor<256xf32>
  return %1 : tensor<256xf32>
}

// CHECK-LABEL: func @pointwise_kernel_transposes_by_itself
// CHECK-NOT: nvprims.materialize
func.func @pointwise_kernel_transposes_by_itself(
    %a: !large, %b: !large {nvprims.layout = affine_map<(i, j) -> (j, i)>}) -> !large {
  %0 = nvprims.mul %a, %b : !large
  return %0 : !large
}

// The heads of the queries are interleaved, and those of the scores are not.
// CHECK-LABEL: func @product_is_row_major
// CHECK-NOT: nvkernel.layouts
// CHECK: return
!terms = tensor<2x16x24x12xf32>
func.func @product_is_row_major(
    %q: tensor<2x16x12xf32> {nvprims.layout = affine_map<(h, i, k) -> (i, h, k)>},
    %k: tensor<2x24x12xf32>) -> tensor<2x16x24xf32> {
  %0 = nvprims.broadcast_in_dim %q dims [0, 1, 3] : tensor<2x16x12xf32> -> !terms
  %1 = nvprims.broadcast_in_dim %k dims [0, 2, 3] : tensor<2x24x12xf32> -> !terms
  %2 = nvprims.dot %0, %1 : !terms, !terms -> tensor<2x16x24xf32>
  return %2 : tensor<2x16x24xf32>
}
