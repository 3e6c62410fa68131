// RUN: nvprims-opt %s --nvtensor-lower-dropout | FileCheck %s

// CHECK-LABEL: func @one_seed_and_an_offset_per_op
// CHECK: %[[SEED:.+]] = nvprims.philox_seed_like
// CHECK: %[[UNIFORM:.+]] = nvprims.philox_rand_like %{{.+}}, %[[SEED]] offset 0 : tensor<8xf32>
// CHECK: nvprims.ge %[[UNIFORM]]
// CHECK-NOT: philox_seed_like
// CHECK: nvprims.philox_rand_like %{{.+}}, %[[SEED]] offset 1 : tensor<8xf32>
func.func @one_seed_and_an_offset_per_op(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %y, %mask = nvtensor.dropout %x p 0.2 training : tensor<8xf32>
  %r = nvprims.rand_like %x : tensor<8xf32>
  return %y, %r : tensor<8xf32>, tensor<8xf32>
}

// CHECK-LABEL: func @rand_like_keeps_its_type_and_not_its_operand
// CHECK: %[[LIKE:.+]] = nvprims.full
// CHECK: nvprims.philox_rand_like %[[LIKE]], {{.*}} : tensor<?xbf16>
func.func @rand_like_keeps_its_type_and_not_its_operand(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %r = nvprims.rand_like %x : tensor<?xbf16>
  return %r : tensor<?xbf16>
}

// CHECK-LABEL: func @narrow_dropout_draws_and_scales_in_f32
// CHECK: nvprims.philox_rand_like {{.*}} : tensor<8xf32>
// CHECK: nvprims.mul {{.*}} : tensor<8xf32>
func.func @narrow_dropout_draws_and_scales_in_f32(%x: tensor<8xbf16>) -> tensor<8xbf16> {
  %y, %mask = nvtensor.dropout %x p 0.1 training : tensor<8xbf16>
  return %y : tensor<8xbf16>
}

// CHECK-LABEL: func @avoids_the_offsets_in_use
// CHECK: %[[SEED:.+]] = nvprims.philox_seed_like
// CHECK-NOT: philox_seed_like
// CHECK: %[[SEED]] offset 1
// CHECK: %[[SEED]] offset 0
func.func @avoids_the_offsets_in_use(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %seed = nvprims.philox_seed_like : tensor<i64>
  %a = nvprims.rand_like %x : tensor<8xf32>
  %b = nvprims.philox_rand_like %x, %seed offset 0 : tensor<8xf32>
  return %a, %b : tensor<8xf32>, tensor<8xf32>
}

// CHECK-LABEL: func @draws_nothing_at_probability_zero_or_one
// CHECK-NOT: philox
// CHECK: %[[ALL:.+]] = nvprims.full(true)
// CHECK: %[[NONE:.+]] = nvprims.full(false)
// CHECK: %[[ZEROS:.+]] = nvprims.mul %arg0
// CHECK: return %arg0, %[[ALL]], %[[ZEROS]], %[[NONE]]
func.func @draws_nothing_at_probability_zero_or_one(%x: tensor<8xf32>)
    -> (tensor<8xf32>, tensor<8xi1>, tensor<8xf32>, tensor<8xi1>) {
  %a, %all = nvtensor.dropout %x p 0.0 training : tensor<8xf32>
  %b, %none = nvtensor.dropout %x p 1.0 training : tensor<8xf32>
  return %a, %all, %b, %none : tensor<8xf32>, tensor<8xi1>, tensor<8xf32>, tensor<8xi1>
}

// CHECK-LABEL: func @branches_share_the_seed_of_the_call
// CHECK: %[[SEED:.+]] = nvprims.philox_seed_like
// CHECK: scf.if
// CHECK: %[[SEED]] offset 0
// CHECK: else
// CHECK: %[[SEED]] offset 1
func.func @branches_share_the_seed_of_the_call(%c: i1, %x: tensor<8xf32>) -> tensor<8xf32> {
  %r = scf.if %c -> tensor<8xf32> {
    %a = nvprims.rand_like %x : tensor<8xf32>
    scf.yield %a : tensor<8xf32>
  } else {
    %b = nvprims.rand_like %x : tensor<8xf32>
    scf.yield %b : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// CHECK-LABEL: func @each_iteration_draws_its_own_seed
// CHECK: nvprims.philox_seed_like
// CHECK: } do {
// CHECK: %[[SEED:.+]] = nvprims.philox_seed_like
// CHECK: %[[SEED]] offset 1
func.func @each_iteration_draws_its_own_seed(%c: i1, %x: tensor<8xf32>) -> tensor<8xf32> {
  %first = nvprims.rand_like %x : tensor<8xf32>
  %r = scf.while (%a = %first) : (tensor<8xf32>) -> tensor<8xf32> {
    scf.condition(%c) %a : tensor<8xf32>
  } do {
  ^bb0(%b: tensor<8xf32>):
    %y, %mask = nvtensor.dropout %b p 0.5 training : tensor<8xf32>
    scf.yield %y : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}
