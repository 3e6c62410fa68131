// RUN: nvprims-opt %s --nvprims-compute-picked --cse | FileCheck %s
// RUN: nvprims-run %s --function=one_hot_sum --check > %t

// CHECK-LABEL: func @gathers_before_computing
// CHECK-SAME: %[[X:.+]]: tensor<4x99xbf16>, %[[I:.+]]: tensor<4x1xi64>
// CHECK: %[[PICKED:.+]] = nvprims.gather %[[X]][%[[I]]]
// CHECK: %[[WIDE:.+]] = nvprims.convert_element_type %[[PICKED]]
// CHECK: %[[R:.+]] = nvprims.exp %[[WIDE]] : tensor<4x1xf32>
// CHECK: return %[[R]]
func.func @gathers_before_computing(%x: tensor<4x99xbf16>, %i: tensor<4x1xi64>) -> tensor<4x1xf32> {
  %w = nvprims.convert_element_type %x : tensor<4x99xbf16> -> tensor<4x99xf32>
  %e = nvprims.exp %w : tensor<4x99xf32>
  %r = nvprims.gather %e[%i] dim 1 : tensor<4x99xf32>, tensor<4x1xi64> -> tensor<4x1xf32>
  return %r : tensor<4x1xf32>
}

// CHECK-LABEL: func @keeps_a_gather_of_many
// CHECK: nvprims.exp
// CHECK-NEXT: nvprims.gather
func.func @keeps_a_gather_of_many(%x: tensor<99xf32>, %i: tensor<50xi64>) -> tensor<50xf32> {
  %e = nvprims.exp %x : tensor<99xf32>
  %r = nvprims.gather %e[%i] dim 0 : tensor<99xf32>, tensor<50xi64> -> tensor<50xf32>
  return %r : tensor<50xf32>
}

// CHECK-LABEL: func @keeps_a_division_that_may_fault
// CHECK: nvprims.div
// CHECK-NEXT: nvprims.gather
func.func @keeps_a_division_that_may_fault(%x: tensor<99xi64>, %i: tensor<1xi64>) -> tensor<1xi64> {
  %q = nvprims.div %x, %x : tensor<99xi64>
  %r = nvprims.gather %q[%i] dim 0 : tensor<99xi64>, tensor<1xi64> -> tensor<1xi64>
  return %r : tensor<1xi64>
}

// The targets run from -2 to 9, so some lie outside the row.
// CHECK-LABEL: func @one_hot_sum
// CHECK: nvprims.sum {{.*}} : tensor<12x1xf32> -> tensor<12xf32>
// CHECK-NOT: nvprims.sum
func.func @one_hot_sum(%s: tensor<12xf32>) -> tensor<12xf32> {
  %rows = nvprims.iota dim 0 : tensor<12xi64>
  %two = nvprims.full(2 : i64) : tensor<12xi64>
  %t = nvprims.sub %rows, %two : tensor<12xi64>
  %iota = nvprims.iota dim 1 : tensor<12x7xi64>
  %targets = nvprims.broadcast_in_dim %t dims [0] : tensor<12xi64> -> tensor<12x7xi64>
  %hit = nvprims.eq %iota, %targets : tensor<12x7xi64>
  %hot = nvprims.broadcast_in_dim %s dims [0] : tensor<12xf32> -> tensor<12x7xf32>
  %zero = nvprims.full(0.0 : f32) : tensor<12x7xf32>
  %row = nvprims.where %hit, %hot, %zero : tensor<12x7xf32>
  %r = nvprims.sum %row dims [1] : tensor<12x7xf32> -> tensor<12xf32>
  return %r : tensor<12xf32>
}

// CHECK-LABEL: func @keeps_a_sum_across_one_hot_rows
// CHECK: nvprims.sum {{.*}} : tensor<12x7xf32> -> tensor<7xf32>
func.func @keeps_a_sum_across_one_hot_rows(%s: tensor<12xf32>, %t: tensor<12xi64>) -> tensor<7xf32> {
  %iota = nvprims.iota dim 1 : tensor<12x7xi64>
  %targets = nvprims.broadcast_in_dim %t dims [0] : tensor<12xi64> -> tensor<12x7xi64>
  %hit = nvprims.eq %iota, %targets : tensor<12x7xi64>
  %hot = nvprims.broadcast_in_dim %s dims [0] : tensor<12xf32> -> tensor<12x7xf32>
  %zero = nvprims.full(0.0 : f32) : tensor<12x7xf32>
  %row = nvprims.where %hit, %hot, %zero : tensor<12x7xf32>
  %r = nvprims.sum %row dims [0] : tensor<12x7xf32> -> tensor<7xf32>
  return %r : tensor<7xf32>
}

// CHECK-LABEL: func @gathers_no_complex_numbers
// CHECK: nvprims.real
// CHECK-NEXT: nvprims.gather
func.func @gathers_no_complex_numbers(%z: tensor<99xcomplex<f32>>, %i: tensor<1xi64>) -> tensor<1xf32> {
  %x = nvprims.real %z : tensor<99xcomplex<f32>>
  %r = nvprims.gather %x[%i] dim 0 : tensor<99xf32>, tensor<1xi64> -> tensor<1xf32>
  return %r : tensor<1xf32>
}
