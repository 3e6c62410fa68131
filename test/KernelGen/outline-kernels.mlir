// RUN: nvprims-opt %s --nvprims-fuse --nvprims-assign-layouts --nvprims-outline-kernels --cse \
// RUN:   --split-input-file --mlir-print-local-scope | FileCheck %s --implicit-check-not=nvkernel.alloc \
// RUN:   --implicit-check-not=nvkernel.launch

// CHECK-LABEL: nvkernel.host @kernel_keeps_the_axes_of_its_tensors
// CHECK-SAME: (%[[X:.+]]: !nvkernel.memory, %[[N:.+]]: i64)
// CHECK: %[[OUT:.+]] = nvkernel.result 0 sizes(%[[N]])
// CHECK: nvkernel.launch @exp_sum(%[[OUT]], %[[X]]) symbols(%[[N]])
// CHECK: nvkernel.kernel @exp_sum(%[[OUT:.+]]: memref<?xf32>, %[[X:.+]]: memref<?xf32>, %[[N:.+]]: index)
// CHECK: %[[I:.+]] = nvkernel.axis parallel [symbol(%[[N]])]
// CHECK: %[[R:.+]] = nvkernel.axis reduced [512]
// CHECK: nvkernel.load %[[X]][%[[I]] * 512 + %[[R]]]
// CHECK: %[[SUM:.+]] = nvkernel.reduce({{.+}}) over(%[[R]])
// CHECK: nvkernel.store %[[SUM]], %[[OUT]][%[[I]]] per row
func.func @kernel_keeps_the_axes_of_its_tensors(%x: tensor<?x512xf32>) -> tensor<?xf32> {
  %e = nvprims.exp %x : tensor<?x512xf32>
  %s = nvprims.sum %e dims [1] : tensor<?x512xf32> -> tensor<?xf32>
  return %s : tensor<?xf32>
}

// -----

// CHECK-LABEL: nvkernel.host @argmax_is_one_reduction_of_pairs
// CHECK: nvkernel.launch
// CHECK: %[[PAIR:.+]]:2 = nvkernel.reduce
// CHECK-NOT: nvkernel.reduce
// CHECK: convert_element_type(%[[PAIR]]#1)
func.func @argmax_is_one_reduction_of_pairs(%x: tensor<4x50xf32>) -> tensor<4xi64> {
  %i = nvprims.argmax %x dim 1 : tensor<4x50xf32> -> tensor<4xi64>
  return %i : tensor<4xi64>
}

// -----

// CHECK-LABEL: nvkernel.host @launch_says_whom_to_blame
// CHECK: nvkernel.launch @gather{{.*}} {blame = ["a.py:3:0: nvprims.gather"]}
// CHECK: %[[AT:.+]], %{{.+}} = nvkernel.checked_index %{{.+}} below [8]
// CHECK: nvkernel.load %{{.+}}[%[[AT]]]
func.func @launch_says_whom_to_blame(%x: tensor<8xf32>, %i: tensor<2xi64>) -> tensor<2xf32> {
  %y = nvprims.gather %x[%i] dim 0 : tensor<8xf32>, tensor<2xi64> -> tensor<2xf32> loc("a.py":3:0)
  return %y : tensor<2xf32>
}

// -----

// CHECK-LABEL: nvkernel.host @views_cost_no_copy
// CHECK: %[[LHS:.+]] = nvkernel.view {{.*}} : memref<8x16xf32, strided<[32, 1]>>
// CHECK: %[[RHS:.+]] = nvkernel.view %arg1 : memref<16x4xf32, strided<[1, 16]>>
// CHECK: nvkernel.library matmul(%[[LHS]], %[[RHS]])
func.func @views_cost_no_copy(%a: tensor<8x32xf32>, %b: tensor<4x16xf32>) -> tensor<2x4x4xf32> {
  %0 = nvprims.slice %a[0, 16] [8, 16] [1, 1] : tensor<8x32xf32> -> tensor<8x16xf32>
  %1 = nvprims.transpose %b [1, 0] : tensor<4x16xf32> -> tensor<16x4xf32>
  %2 = nvtensor.matmul %0, %1 : tensor<8x16xf32>, tensor<16x4xf32> -> tensor<8x4xf32>
  %3 = nvprims.view %2 : tensor<8x4xf32> -> tensor<2x4x4xf32>
  return %3 : tensor<2x4x4xf32>
}

// -----

// CHECK-LABEL: nvkernel.host @cat_costs_no_copy
// CHECK: %[[OUT:.+]] = nvkernel.result 0
// CHECK-DAG: nvkernel.launch @exp{{.*}}(%[[OUT]], %arg0)
// CHECK-DAG: %[[RIGHT:.+]] = nvkernel.offset %[[OUT]] by %c32_i64
// CHECK-DAG: nvkernel.launch @exp{{.*}}(%[[RIGHT]], %arg1)
func.func @cat_costs_no_copy(%a: tensor<4x8xf32>, %b: tensor<4x8xf32>) -> tensor<4x16xf32> {
  %0 = nvprims.exp %a : tensor<4x8xf32>
  %1 = nvprims.exp %b : tensor<4x8xf32>
  %2 = nvprims.cat %0, %1 dim 1 : tensor<4x8xf32>, tensor<4x8xf32> -> tensor<4x16xf32>
  return %2 : tensor<4x16xf32>
}

// -----

// CHECK-LABEL: nvkernel.host @updates_in_place
// CHECK: nvkernel.launch @add(%arg0, %arg0, %arg1)
func.func @updates_in_place(%a: tensor<64xf32>, %b: tensor<64xf32>) -> (tensor<64xf32> {nvprims.overwrites = 0}) {
  %0 = nvprims.add %a, %b : tensor<64xf32>
  return %0 : tensor<64xf32>
}

// -----

// CHECK-LABEL: nvkernel.host @updates_a_slice_in_place
// CHECK-NOT: nvkernel.alloc
// CHECK: %[[PART:.+]] = nvkernel.offset %arg0
// CHECK: nvkernel.launch @neg(%[[PART]],
// CHECK-NEXT: nvkernel.return
func.func @updates_a_slice_in_place(%a: tensor<8x64xf32>) -> (tensor<8x64xf32> {nvprims.overwrites = 0}) {
  %0 = nvprims.slice %a[0, 2] [8, 60] [1, 1] : tensor<8x64xf32> -> tensor<8x60xf32>
  %1 = nvprims.neg %0 : tensor<8x60xf32>
  %2 = tensor.insert_slice %1 into %a[0, 2] [8, 60] [1, 1] : tensor<8x60xf32> into tensor<8x64xf32>
  return %2 : tensor<8x64xf32>
}

// -----

// CHECK-LABEL: nvkernel.host @shifts_a_slice_through_a_copy
// CHECK: %[[COPY:.+]] = nvkernel.alloc
// CHECK: nvkernel.launch @neg(%[[COPY]], %arg0)
// CHECK: nvkernel.launch @copy
func.func @shifts_a_slice_through_a_copy(%a: tensor<8x64xf32>) -> (tensor<8x64xf32> {nvprims.overwrites = 0}) {
  %0 = nvprims.slice %a[0, 1] [8, 60] [1, 1] : tensor<8x64xf32> -> tensor<8x60xf32>
  %1 = nvprims.neg %0 : tensor<8x60xf32>
  %2 = tensor.insert_slice %1 into %a[0, 2] [8, 60] [1, 1] : tensor<8x60xf32> into tensor<8x64xf32>
  return %2 : tensor<8x64xf32>
}

// -----

// CHECK-LABEL: nvkernel.host @reads_elsewhere_than_it_writes
// CHECK: %[[COPY:.+]] = nvkernel.alloc
// CHECK: nvkernel.launch @exp(%[[COPY]], %arg0)
// CHECK: nvkernel.launch @copy(%arg0, %[[COPY]])
// CHECK: nvkernel.free %[[COPY]]
func.func @reads_elsewhere_than_it_writes(%a: tensor<8x8xf32>) -> (tensor<8x8xf32> {nvprims.overwrites = 0}) {
  %t = nvprims.transpose %a [1, 0] : tensor<8x8xf32> -> tensor<8x8xf32>
  %e = nvprims.exp %t : tensor<8x8xf32>
  return %e : tensor<8x8xf32>
}

// -----

// CHECK-LABEL: nvkernel.host @releases_an_argument
// CHECK: nvkernel.launch
// CHECK: nvkernel.free %arg1 argument 1
func.func @releases_an_argument(%a: tensor<8xf32>, %saved: tensor<8xf32> {nvprims.released}) -> tensor<8xf32> {
  %0 = nvprims.add %a, %saved : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

// Since the width is asserted, the view's size, (m + n) * w, is known to be that of the cat.
// CHECK-LABEL: nvkernel.host @flattened_dynamic_cat_costs_no_copy
// CHECK-COUNT-2: nvkernel.launch @exp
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
