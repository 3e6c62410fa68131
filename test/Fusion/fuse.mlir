// RUN: nvprims-opt %s --convert-nvtensor-to-nvprims --canonicalize --cse --nvprims-fuse | FileCheck %s
// RUN: nvprims-run %s --check
// RUN: nvprims-run %s --check --target=cuda-sim

// CHECK-LABEL: func @softmax_is_one_kernel
// CHECK-NEXT: %[[R:.+]] = nvprims.fusion(%arg0)
// CHECK: nvprims.amax
// CHECK-NOT: nvprims.fusion
// CHECK: return %[[R]]
func.func @softmax_is_one_kernel(%a: tensor<4x100xf32>) -> tensor<4x100xf32> {
  %0 = nvprims.neg %a : tensor<4x100xf32>
  %1 = nvtensor.softmax %0 dim 1 : tensor<4x100xf32>
  return %1 : tensor<4x100xf32>
}

// CHECK-LABEL: func @layer_norm_is_one_kernel_at_any_size
// CHECK: %[[R:.+]]:3 = nvprims.fusion
// CHECK-NOT: nvprims.fusion
// CHECK: return %[[R]]#0, %[[R]]#2, %[[R]]#1
func.func @layer_norm_is_one_kernel_at_any_size(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %w: tensor<?xf32>)
    -> (tensor<?x?xf32>, tensor<?x?xf32>, tensor<?xf32>) {
  %0 = nvprims.add %a, %b : tensor<?x?xf32>
  %1, %mean, %invstd = nvtensor.layer_norm %0 weight(%w : tensor<?xf32>) dim 1 eps 1.0e-5 : tensor<?x?xf32>
  return %0, %1, %mean : tensor<?x?xf32>, tensor<?x?xf32>, tensor<?xf32>
}

// CHECK-LABEL: func @siblings_share_their_input
// CHECK-NEXT: nvprims.fusion(%arg0) : (tensor<4x100xf32>) -> (tensor<4xf32>, tensor<4xf32>)
func.func @siblings_share_their_input(%a: tensor<4x100xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = nvprims.amax %a dims [1] : tensor<4x100xf32> -> tensor<4xf32>
  %1 = nvprims.sum %a dims [1] : tensor<4x100xf32> -> tensor<4xf32>
  return %0, %1 : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func @column_sums_join_a_row_reduction
// CHECK-NEXT: nvprims.fusion(%arg0) : (tensor<20x20xf32>) -> (tensor<20xf32>, tensor<20xf32>)
func.func @column_sums_join_a_row_reduction(%a: tensor<20x20xf32>) -> (tensor<20xf32>, tensor<20xf32>) {
  %0 = nvprims.sum %a dims [0] : tensor<20x20xf32> -> tensor<20xf32>
  %1 = nvprims.amax %a dims [1] : tensor<20x20xf32> -> tensor<20xf32>
  return %0, %1 : tensor<20xf32>, tensor<20xf32>
}

// CHECK-LABEL: func @keeps_a_reduction_broadcast_along_the_other_axis
// CHECK: nvprims.sum
// CHECK: nvprims.fusion
// CHECK: nvprims.sub
func.func @keeps_a_reduction_broadcast_along_the_other_axis(%a: tensor<20x20xf32>) -> tensor<20x20xf32> {
  %0 = nvprims.sum %a dims [1] : tensor<20x20xf32> -> tensor<20xf32>
  %1 = nvprims.broadcast_in_dim %0 dims [1] : tensor<20xf32> -> tensor<20x20xf32>
  %2 = nvprims.sub %a, %1 : tensor<20x20xf32>
  return %2 : tensor<20x20xf32>
}

// CHECK-LABEL: func @inlines_through_a_transpose
// CHECK: nvprims.fusion
// CHECK-NOT: nvprims.fusion
// CHECK: return
func.func @inlines_through_a_transpose(%a: tensor<20x20xf32>, %b: tensor<20x20xf32>) -> tensor<20x20xf32> {
  %0 = nvprims.exp %a : tensor<20x20xf32>
  %1 = nvprims.transpose %0 [1, 0] : tensor<20x20xf32> -> tensor<20x20xf32>
  %2 = nvprims.add %1, %b : tensor<20x20xf32>
  return %2 : tensor<20x20xf32>
}

// CHECK-LABEL: func @repeats_only_cheap_ops_under_a_broadcast
// CHECK: %[[EXP:.+]] = nvprims.fusion(%arg1)
// CHECK: nvprims.exp
// CHECK: nvprims.fusion(%[[EXP]], %arg0, %arg2)
// CHECK: nvprims.convert_element_type
func.func @repeats_only_cheap_ops_under_a_broadcast(%a: tensor<20x20xf32>, %b: tensor<20xf32>, %c: tensor<20xbf16>) -> tensor<20x20xf32> {
  %0 = nvprims.exp %b : tensor<20xf32>
  %1 = nvprims.broadcast_in_dim %0 dims [1] : tensor<20xf32> -> tensor<20x20xf32>
  %2 = nvprims.convert_element_type %c : tensor<20xbf16> -> tensor<20xf32>
  %3 = nvprims.broadcast_in_dim %2 dims [1] : tensor<20xf32> -> tensor<20x20xf32>
  %4 = nvprims.mul %1, %a : tensor<20x20xf32>
  %5 = nvprims.add %4, %3 : tensor<20x20xf32>
  return %5 : tensor<20x20xf32>
}

// CHECK-LABEL: func @makes_no_cycle_around_a_library_op
// CHECK: %[[EXP:.+]] = nvprims.fusion
// CHECK: %[[T:.+]] = nvprims.transpose %[[EXP]]
// CHECK: %[[PRODUCT:.+]] = nvtensor.matmul %[[T]]
// CHECK: nvprims.fusion(%[[EXP]], %[[PRODUCT]])
func.func @makes_no_cycle_around_a_library_op(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %0 = nvprims.exp %a : tensor<8x8xf32>
  %1 = nvprims.transpose %0 [1, 0] : tensor<8x8xf32> -> tensor<8x8xf32>
  %2 = nvtensor.matmul %1, %a : tensor<8x8xf32>, tensor<8x8xf32> -> tensor<8x8xf32>
  %3 = nvprims.mul %0, %2 : tensor<8x8xf32>
  return %3 : tensor<8x8xf32>
}

// CHECK-LABEL: func @pooling_window_is_one_kernel
// CHECK: nvprims.fusion
// CHECK-NOT: nvprims.fusion
// CHECK: return
func.func @pooling_window_is_one_kernel(%a: tensor<2x9x9xf32>) -> tensor<2x5x5xf32> {
  %0 = nvtensor.activation relu %a : tensor<2x9x9xf32>
  %1, %indices = nvtensor.max_pool %0 kernel [3, 3] stride [2, 2] padding [1, 1] dilation [1, 1]
      : tensor<2x9x9xf32> -> tensor<2x5x5xf32>, tensor<2x5x5xi64>
  %2 = nvprims.exp %1 : tensor<2x5x5xf32>
  return %2 : tensor<2x5x5xf32>
}

// CHECK-LABEL: func @fuses_inside_a_branch
// CHECK: scf.if
// CHECK-NEXT: nvprims.fusion
// CHECK-NEXT: ^bb0
// CHECK-NEXT: nvprims.exp
// CHECK-NEXT: nvprims.add
func.func @fuses_inside_a_branch(%a: tensor<8xf32>, %flag: tensor<i1>) -> tensor<8xf32> {
  %taken = tensor.extract %flag[] : tensor<i1>
  %0 = scf.if %taken -> tensor<8xf32> {
    %1 = nvprims.exp %a : tensor<8xf32>
    %2 = nvprims.add %1, %a : tensor<8xf32>
    scf.yield %2 : tensor<8xf32>
  } else {
    scf.yield %a : tensor<8xf32>
  }
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: func @each_kernel_widens_for_itself
// CHECK: nvprims.fusion(%arg0) : (tensor<99x64xbf16>) -> tensor<64xf32>
// CHECK: nvprims.fusion(%arg0, %{{.+}}) : (tensor<99x64xbf16>, tensor<64xf32>) -> tensor<99x64xf32>
func.func @each_kernel_widens_for_itself(%x: tensor<99x64xbf16>) -> tensor<99x64xf32> {
  %w = nvprims.convert_element_type %x : tensor<99x64xbf16> -> tensor<99x64xf32>
  %s = nvprims.sum %w dims [0] : tensor<99x64xf32> -> tensor<64xf32>
  %f = nvprims.reverse %s dims [0] : tensor<64xf32>
  %b = nvprims.broadcast_in_dim %f dims [1] : tensor<64xf32> -> tensor<99x64xf32>
  %r = nvprims.mul %w, %b : tensor<99x64xf32>
  return %r : tensor<99x64xf32>
}

// A formula of a short index costs nothing once its loop is written out.
// CHECK-LABEL: func @computes_a_short_table_in_place
// CHECK: nvprims.fusion
// CHECK-NOT: nvprims.fusion
// CHECK: return
func.func @computes_a_short_table_in_place(%x: tensor<64x8xf32>) -> tensor<64x8xf32> {
  %0 = nvprims.iota dim 0 : tensor<8xi64>
  %1 = nvprims.convert_element_type %0 : tensor<8xi64> -> tensor<8xf32>
  %2 = nvprims.sqrt %1 : tensor<8xf32>
  %3 = nvprims.broadcast_in_dim %2 dims [1] : tensor<8xf32> -> tensor<64x8xf32>
  %4 = nvprims.mul %x, %3 : tensor<64x8xf32>
  return %4 : tensor<64x8xf32>
}
