// RUN: nvprims-opt %s --nvprims-split-constants | FileCheck %s
// RUN: nvprims-opt %s --nvprims-split-constants | nvprims-run --target=reference --check-against=%s --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4 --target=cuda-sim
// RUN: nvprims-opt %s --nvprims-split-constants --nvprims-split-constants | FileCheck %s

// CHECK-LABEL: func @work_on_weights(
// CHECK-NEXT: %[[ONCE:.+]] = nvprims.call_once @work_on_weights_constants(%arg1)
// CHECK-NEXT: %[[EACH:.+]] = nvprims.broadcast_in_dim %[[ONCE]]
// CHECK-NEXT: nvprims.mul %arg0, %[[EACH]]
// CHECK-LABEL: func private @work_on_weights_constants
// CHECK-NEXT: nvprims.constant dense
// CHECK-NEXT: nvprims.add
// CHECK-NEXT: nvprims.exp
// CHECK-NEXT: return
func.func @work_on_weights(%x: tensor<4x4xf32>, %w: tensor<4xf32> {nvprims.constant}) -> tensor<4x4xf32> {
  %c = nvprims.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %sum = nvprims.add %w, %c : tensor<4xf32>
  %scale = nvprims.exp %sum : tensor<4xf32>
  %each = nvprims.broadcast_in_dim %scale dims [1] : tensor<4xf32> -> tensor<4x4xf32>
  %y = nvprims.mul %x, %each : tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

!v = tensor<4xf32>
!square = tensor<4x4xf32>

// CHECK-LABEL: func @library_call_on_weights_in_a_dynamic_program(
// CHECK-NEXT: %[[ONCE:.+]] = nvprims.call_once
// CHECK-NEXT: nvtensor.matmul %arg0, %[[ONCE]]
func.func @library_call_on_weights_in_a_dynamic_program(%x: tensor<?x4xf32>, %a: !square {nvprims.constant}, %b: !square {nvprims.constant}) -> tensor<?x4xf32> {
  %t = nvprims.transpose %b [1, 0] : !square -> !square
  %w = nvtensor.matmul %a, %t : !square, !square -> !square
  %y = nvtensor.matmul %x, %w : tensor<?x4xf32>, !square -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// CHECK-LABEL: func @leaves_a_branch_unless_it_may_fail(
// CHECK-NEXT: %[[ONCE:.+]] = nvprims.call_once
// CHECK: scf.if
// CHECK-NEXT: nvprims.div %arg1, %[[ONCE]]
func.func @leaves_a_branch_unless_it_may_fail(%flag: tensor<i1>, %w: tensor<4xi32> {nvprims.constant}) -> tensor<4xi32> {
  %taken = tensor.extract %flag[] : tensor<i1>
  %r = scf.if %taken -> tensor<4xi32> {
    %one = nvprims.full(1 : i32) : tensor<4xi32>
    %odd = nvprims.bitwise_or %w, %one : tensor<4xi32>
    %y = nvprims.div %w, %odd : tensor<4xi32>
    scf.yield %y : tensor<4xi32>
  } else {
    scf.yield %w : tensor<4xi32>
  }
  return %r : tensor<4xi32>
}

// CHECK-LABEL: func @keeps_work_on_changing_weights(
// CHECK-NOT: call_once
func.func @keeps_work_on_changing_weights(%w: !v) -> !v {
  %y = nvprims.exp %w : !v
  return %y : !v
}

// CHECK-LABEL: func @keeps_shape_ops(
// CHECK-NOT: call_once
func.func @keeps_shape_ops(%x: !square, %w: !square {nvprims.constant}) -> !square {
  %t = nvprims.transpose %w [1, 0] : !square -> !square
  %y = nvprims.add %x, %t : !square
  return %y : !square
}

// CHECK-LABEL: func @keeps_what_reads_no_memory(
// CHECK-NOT: call_once
func.func @keeps_what_reads_no_memory() -> tensor<4x4xi1> {
  %row = nvprims.iota dim 0 : tensor<4x4xi64>
  %column = nvprims.iota dim 1 : tensor<4x4xi64>
  %mask = nvprims.le %column, %row : tensor<4x4xi64>
  return %mask : tensor<4x4xi1>
}

// CHECK-LABEL: func @keeps_a_large_outer_product(
// CHECK-NOT: call_once
func.func @keeps_a_large_outer_product(%w: tensor<256xf32> {nvprims.constant}) -> tensor<256x256xf32> {
  %a = nvprims.broadcast_in_dim %w dims [0] : tensor<256xf32> -> tensor<256x256xf32>
  %b = nvprims.broadcast_in_dim %w dims [1] : tensor<256xf32> -> tensor<256x256xf32>
  %y = nvprims.mul %a, %b : tensor<256x256xf32>
  return %y : tensor<256x256xf32>
}

// CHECK-LABEL: func @keeps_weights_narrow(
// CHECK-NOT: call_once
func.func @keeps_weights_narrow(%w: tensor<256x256xi8> {nvprims.constant}, %x: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %wide = nvprims.convert_element_type %w : tensor<256x256xi8> -> tensor<256x256xf32>
  %y = nvprims.mul %wide, %x : tensor<256x256xf32>
  return %y : tensor<256x256xf32>
}

// CHECK-LABEL: func @keeps_random_draws(
// CHECK-NOT: call_once
func.func @keeps_random_draws(%w: !v {nvprims.constant}) -> !v {
  %y = nvprims.rand_like %w : !v
  return %y : !v
}
