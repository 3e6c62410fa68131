// RUN: nvprims-opt %s --nvprims-kernel-pipeline=target=cuda | FileCheck %s
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=target=cuda | sed "s/ joins//" | nvprims-opt --nvprims-join-launches | FileCheck %s
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=target=cuda --nvprims-emit-kernels | FileCheck %s --check-prefix=RUNS
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=target=cpu | not grep joins
// RUN: nvprims-run %s --check --dynamic-size=5 --target=cuda-sim

// CHECK-LABEL: host @pieces_of_a_cat
// CHECK: nvkernel.launch
// CHECK-NEXT: nvkernel.launch {{.*}} joins
// CHECK-NEXT: nvkernel.launch {{.*}} joins
// RUNS-LABEL: host @pieces_of_a_cat
// RUNS: nvkernel.run
// RUNS-NOT: nvkernel.run
// RUNS: nvkernel.return
func.func @pieces_of_a_cat(%a: tensor<?x640xf32>, %b: tensor<?x8xf32>) -> tensor<?x656xf32> {
  %0 = nvprims.exp %a : tensor<?x640xf32>
  %1 = nvprims.cat %0, %b, %b dim 1 : tensor<?x640xf32>, tensor<?x8xf32>, tensor<?x8xf32> -> tensor<?x656xf32>
  return %1 : tensor<?x656xf32>
}

// CHECK-LABEL: host @separate_tensors
// CHECK-COUNT-3: joins
func.func @separate_tensors(%a: tensor<900xf32>, %b: tensor<900xf32>, %c: tensor<900xf32>, %d: tensor<?xf32>)
    -> (tensor<900xf32>, tensor<900xf32>, tensor<900xf32>, tensor<?xf32>) {
  %0 = nvprims.neg %a : tensor<900xf32>
  %1 = nvprims.neg %b : tensor<900xf32>
  %2 = nvprims.neg %c : tensor<900xf32>
  %3 = nvprims.neg %d : tensor<?xf32>
  return %0, %1, %2, %3 : tensor<900xf32>, tensor<900xf32>, tensor<900xf32>, tensor<?xf32>
}

// CHECK-LABEL: host @keeps_a_slice_after_the_copy_that_it_changes
// CHECK-NOT: joins
// CHECK: nvkernel.return
func.func @keeps_a_slice_after_the_copy_that_it_changes(%a: tensor<4x8xf32>, %b: tensor<4x2xf32>) -> tensor<4x8xf32> {
  %0 = tensor.insert_slice %b into %a[0, 3] [4, 2] [1, 1] : tensor<4x2xf32> into tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

// CHECK-LABEL: host @keeps_a_reader_after_its_writer
// CHECK-NOT: joins
// CHECK: nvkernel.return
func.func @keeps_a_reader_after_its_writer(%a: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
  %0 = nvprims.exp %a : tensor<64xf32>
  %1 = nvprims.reverse %0 dims [0] : tensor<64xf32>
  return %0, %1 : tensor<64xf32>, tensor<64xf32>
}
