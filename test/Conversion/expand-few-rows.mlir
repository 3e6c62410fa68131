// RUN: nvprims-opt %s --nvprims-expand-few-rows --canonicalize | FileCheck %s
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=target=cuda | FileCheck %s --check-prefix=KERNELS
// RUN: nvprims-run %s --check --dynamic-size=3 --target=cuda-sim

// CHECK-LABEL: func @one_row
// CHECK: nvprims.sum
// CHECK-NOT: nvtensor.matmul
// KERNELS-LABEL: host @one_row
// KERNELS: nvkernel.launch
// KERNELS-NEXT: nvkernel.return
func.func @one_row(%x: tensor<1x96xf32>, %w: tensor<40x96xf32>, %b: tensor<40xf32>) -> tensor<1x40xf32> {
  %0 = nvprims.neg %x : tensor<1x96xf32>
  %1 = nvtensor.matmul %0, %w bias(%b : tensor<40xf32>) transpose_rhs
      : tensor<1x96xf32>, tensor<40x96xf32> -> tensor<1x40xf32>
  %2 = nvprims.tanh %1 : tensor<1x40xf32>
  return %2 : tensor<1x40xf32>
}

// CHECK-LABEL: func @rows_share_their_weights_and_keep_their_epilogue
// CHECK-COUNT-4: nvprims.sum
// CHECK-COUNT-4: nvprims.add
// CHECK: nvprims.cat
// KERNELS-LABEL: host @rows_share_their_weights_and_keep_their_epilogue
// KERNELS: nvkernel.launch
// KERNELS-NEXT: nvkernel.return
func.func @rows_share_their_weights_and_keep_their_epilogue(
    %x: tensor<2x2x96xbf16>, %q: tensor<40x96xi8>, %y: tensor<2x2x40xbf16>) -> tensor<2x2x40xbf16> {
  %w = nvprims.convert_element_type %q : tensor<40x96xi8> -> tensor<40x96xbf16>
  %0 = nvtensor.matmul %x, %w transpose_rhs
      : tensor<2x2x96xbf16>, tensor<40x96xbf16> -> tensor<2x2x40xbf16>
  %1 = nvprims.add %0, %y : tensor<2x2x40xbf16>
  return %1 : tensor<2x2x40xbf16>
}

// CHECK-LABEL: func @batch_of_transposed_matrices
// CHECK-COUNT-3: nvprims.sum
// CHECK-NOT: nvtensor.matmul
func.func @batch_of_transposed_matrices(%x: tensor<?x33x3xf16>, %w: tensor<?x33x20xf16>) -> tensor<?x20x3xf16> {
  %0 = nvtensor.matmul %x, %w transpose_lhs transpose_result
      : tensor<?x33x3xf16>, tensor<?x33x20xf16> -> tensor<?x20x3xf16>
  return %0 : tensor<?x20x3xf16>
}

// CHECK-LABEL: func @keeps_five_rows
// CHECK: nvtensor.matmul
func.func @keeps_five_rows(%x: tensor<5x1x16xf32>, %w: tensor<16x8xf32>) -> tensor<5x1x8xf32> {
  %0 = nvtensor.matmul %x, %w : tensor<5x1x16xf32>, tensor<16x8xf32> -> tensor<5x1x8xf32>
  return %0 : tensor<5x1x8xf32>
}

// CHECK-LABEL: func @keeps_dynamic_rows
// CHECK: nvtensor.matmul
func.func @keeps_dynamic_rows(%x: tensor<?x16xf32>, %w: tensor<16x8xf32>) -> tensor<?x8xf32> {
  %0 = nvtensor.matmul %x, %w : tensor<?x16xf32>, tensor<16x8xf32> -> tensor<?x8xf32>
  return %0 : tensor<?x8xf32>
}
