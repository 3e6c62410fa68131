// RUN: nvprims-opt %s --split-input-file --nvprims-fuse --convert-nvprims-to-vector | FileCheck %s

// CHECK-LABEL: llvm.func @nvprims_fn_views_cost_no_copy
// CHECK-NOT: nvprimsRt{{Parallel|Alloc}}
// CHECK: nvprimsRtCall(
// CHECK-NOT: nvprimsRtParallel
// CHECK: llvm.return
func.func @views_cost_no_copy(%a: tensor<8x32xf32>, %b: tensor<4x16xf32>) -> tensor<2x4x4xf32> {
  %0 = nvprims.slice %a[0, 16] [8, 16] [1, 1] : tensor<8x32xf32> -> tensor<8x16xf32>
  %1 = nvprims.transpose %b [1, 0] : tensor<4x16xf32> -> tensor<16x4xf32>
  %2 = nvtensor.matmul %0, %1 : tensor<8x16xf32>, tensor<16x4xf32> -> tensor<8x4xf32>
  %3 = nvprims.view %2 : tensor<8x4xf32> -> tensor<2x4x4xf32>
  return %3 : tensor<2x4x4xf32>
}

// -----

// Both pieces are written straight into the result, by one compiled kernel.
// CHECK-LABEL: llvm.func @nvprims_fn_cat_costs_no_copy
// CHECK-NOT: nvprimsRtAlloc
// CHECK-COUNT-2: llvm.mlir.addressof @nvprims_kernel_0_exp
// CHECK-NOT: llvm.mlir.addressof
// CHECK: llvm.return
func.func @cat_costs_no_copy(%a: tensor<4x8xf32>, %b: tensor<4x8xf32>) -> tensor<4x16xf32> {
  %0 = nvprims.exp %a : tensor<4x8xf32>
  %1 = nvprims.exp %b : tensor<4x8xf32>
  %2 = nvprims.cat %0, %1 dim 1 : tensor<4x8xf32>, tensor<4x8xf32> -> tensor<4x16xf32>
  return %2 : tensor<4x16xf32>
}

// -----

// Three intermediates of 1024 bytes share the room for two.
// CHECK-LABEL: llvm.func @nvprims_fn_dead_buffers_are_reused
// CHECK: %[[BYTES:.+]] = arith.constant 2048 : i64
// CHECK: nvprimsRtAlloc(%arg0, %[[BYTES]])
// CHECK-NOT: nvprimsRtAlloc
// CHECK: llvm.return
!t = tensor<16x16xf32>
func.func @dead_buffers_are_reused(%a: !t) -> !t {
  %0 = nvtensor.matmul %a, %a : !t, !t -> !t
  %1 = nvtensor.matmul %0, %a : !t, !t -> !t
  %2 = nvtensor.matmul %1, %a : !t, !t -> !t
  %3 = nvtensor.matmul %2, %a : !t, !t -> !t
  return %3 : !t
}

// -----

// CHECK-LABEL: llvm.func @nvprims_fn_updates_in_place
// CHECK-NOT: nvprimsRtAlloc
// CHECK: nvprimsRtParallel
// CHECK-NOT: nvprimsRtParallel
// CHECK: llvm.return
func.func @updates_in_place(%a: tensor<64xf32>, %b: tensor<64xf32>) -> (tensor<64xf32> {nvprims.overwrites = 0}) {
  %0 = nvprims.add %a, %b : tensor<64xf32>
  return %0 : tensor<64xf32>
}

// -----

// The kernel between the convs needs no transposing, and the last conv's result
// is converted once.
// CHECK-LABEL: llvm.func @nvprims_fn_channels_last_spreads
// CHECK: llvm.func @nvprims_kernel_0_exp({{.*}}#nvprims.schedule<pointwise
// CHECK: llvm.func @nvprims_kernel_1_copy({{.*}}#nvprims.schedule<transpose
// CHECK-NOT: llvm.func @nvprims_kernel
!x = tensor<2x32x8x8xf32>
!w = tensor<32x32x1x1xf32>
func.func @channels_last_spreads(%x: !x, %w: !w) -> !x {
  %0 = nvtensor.conv %x, %w stride [1, 1] padding [0, 0] dilation [1, 1] channels_last : !x, !w -> !x
  %1 = nvprims.exp %0 : !x
  %2 = nvtensor.conv %1, %w stride [1, 1] padding [0, 0] dilation [1, 1] channels_last : !x, !w -> !x
  return %2 : !x
}

// -----

// The view keeps %saved alive until the second matmul.
// CHECK-LABEL: llvm.func @nvprims_fn_argument_is_released_after_its_last_use
// CHECK: nvprimsRtCall(
// CHECK-NOT: nvprimsRtRelease
// CHECK: nvprimsRtCall(
// CHECK-NOT: nvprimsRtCall
// CHECK: nvprimsRtRelease(
// CHECK-NOT: nvprimsRtRelease
// CHECK: nvprimsRtCall(
// CHECK-NOT: nvprimsRtRelease
// CHECK: llvm.return
!t = tensor<16x16xf32>
func.func @argument_is_released_after_its_last_use(%a: !t, %saved: !t {nvprims.released}) -> !t {
  %view = nvprims.transpose %saved [1, 0] : !t -> !t
  %0 = nvtensor.matmul %a, %saved : !t, !t -> !t
  %1 = nvtensor.matmul %0, %view : !t, !t -> !t
  %2 = nvtensor.matmul %1, %a : !t, !t -> !t
  return %2 : !t
}

// -----

// Since the width is asserted, the view's size, (m + n) * w, is known to be that of the cat.
// CHECK-LABEL: llvm.func @nvprims_fn_flattened_dynamic_cat_costs_no_copy
// CHECK-NOT: nvprimsRtAlloc
// CHECK-NOT: _copy
// CHECK: llvm.return
!t = tensor<?x?xf32>
func.func @flattened_dynamic_cat_costs_no_copy(%a: !t, %b: !t, %w: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %0 = nvprims.exp %a : !t
  %1 = nvprims.exp %b : !t
  %2 = nvprims.cat %0, %1 dim 0 : !t, !t -> !t
  %m = tensor.dim %a, %c0 : !t
  %n = tensor.dim %b, %c0 : !t
  %width = tensor.dim %a, %c1 : !t
  %same = arith.cmpi eq, %w, %width : index
  cf.assert %same, "needs another width"
  %rows = arith.addi %m, %n : index
  %size = arith.muli %rows, %w : index
  %3 = nvprims.view %2 sizes(%size) : !t -> tensor<?xf32>
  return %3 : tensor<?xf32>
}
