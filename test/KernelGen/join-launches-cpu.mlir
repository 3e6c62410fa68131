// RUN: nvprims-opt %s --nvprims-kernel-pipeline=target=cpu | FileCheck %s
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=target=cpu --nvprims-emit-kernels | FileCheck %s --check-prefix=RUNS
// RUN: nvprims-run %s --check --dynamic-size=3
// RUN: nvprims-run %s --check --dynamic-size=2 --chip=x86-64-v2

!wide = tensor<576x576xf32>
!narrow = tensor<192x576xf32>

// CHECK-LABEL: host @siblings(
// CHECK-COUNT-2: nvkernel.launch @dot{{.*}} joins
// RUNS-LABEL: host @siblings(
// RUNS: nvkernel.run
// RUNS-NOT: nvkernel.run
// RUNS: nvkernel.return
func.func @siblings(%x: tensor<2x576xf32>, %q: !wide, %k: !narrow, %v: tensor<100x576xf32>)
    -> (tensor<2x576xf32>, tensor<2x192xf32>, tensor<2x100xf32>) {
  %0 = nvtensor.matmul %x, %q transpose_rhs : tensor<2x576xf32>, !wide -> tensor<2x576xf32>
  %1 = nvtensor.matmul %x, %k transpose_rhs : tensor<2x576xf32>, !narrow -> tensor<2x192xf32>
  %2 = nvtensor.matmul %x, %v transpose_rhs : tensor<2x576xf32>, tensor<100x576xf32> -> tensor<2x100xf32>
  return %0, %1, %2 : tensor<2x576xf32>, tensor<2x192xf32>, tensor<2x100xf32>
}

// CHECK-LABEL: host @keeps_a_reader_after_its_writer(
// CHECK-NOT: joins
func.func @keeps_a_reader_after_its_writer(%x: tensor<2x576xf32>, %q: !wide, %k: !narrow) -> tensor<2x192xf32> {
  %0 = nvtensor.matmul %x, %q transpose_rhs : tensor<2x576xf32>, !wide -> tensor<2x576xf32>
  %1 = nvtensor.matmul %0, %k transpose_rhs : tensor<2x576xf32>, !narrow -> tensor<2x192xf32>
  return %1 : tensor<2x192xf32>
}

// CHECK-LABEL: host @keeps_any_number_of_rows_apart(
// CHECK-NOT: joins
func.func @keeps_any_number_of_rows_apart(%x: tensor<?x576xf32>, %q: !wide, %k: !narrow)
    -> (tensor<?x576xf32>, tensor<?x192xf32>) {
  %0 = nvtensor.matmul %x, %q transpose_rhs : tensor<?x576xf32>, !wide -> tensor<?x576xf32>
  %1 = nvtensor.matmul %x, %k transpose_rhs : tensor<?x576xf32>, !narrow -> tensor<?x192xf32>
  return %0, %1 : tensor<?x576xf32>, tensor<?x192xf32>
}
