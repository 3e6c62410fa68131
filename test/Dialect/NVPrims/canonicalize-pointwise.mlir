// RUN: nvprims-opt %s --canonicalize | FileCheck %s

!f = tensor<4xf32>
!h = tensor<4xbf16>

// CHECK-LABEL: func @neutral_elements
// CHECK-NEXT: return %arg0
func.func @neutral_elements(%x: !f) -> !f {
  %one = nvprims.full(1.0 : f32) : !f
  %zero = nvprims.full(0.0 : f32) : !f
  %minus_zero = nvprims.full(-0.0 : f32) : !f
  %a = nvprims.mul %one, %x : !f
  %b = nvprims.div %a, %one : !f
  %c = nvprims.sub %b, %zero : !f
  %d = nvprims.add %c, %minus_zero : !f
  %e = nvprims.neg %d : !f
  %f = nvprims.neg %e : !f
  %g = nvprims.clone %f : !f
  return %g : !f
}

// CHECK-LABEL: func @keeps_what_changes_a_signed_zero_or_a_nan
// CHECK: nvprims.add
// CHECK: nvprims.sub
// CHECK: nvprims.mul
// CHECK: nvprims.eq
func.func @keeps_what_changes_a_signed_zero_or_a_nan(%x: !f) -> (!f, !f, !f, tensor<4xi1>) {
  %zero = nvprims.full(0.0 : f32) : !f
  %minus_zero = nvprims.full(-0.0 : f32) : !f
  %a = nvprims.add %x, %zero : !f
  %b = nvprims.sub %x, %minus_zero : !f
  %c = nvprims.mul %x, %zero : !f
  %d = nvprims.eq %x, %x : !f
  return %a, %b, %c, %d : !f, !f, !f, tensor<4xi1>
}

// CHECK-LABEL: func @integer_identities
// CHECK-NEXT: return %arg0
func.func @integer_identities(%x: tensor<4xui8>) -> tensor<4xui8> {
  %zero = nvprims.full(0 : ui8) : tensor<4xui8>
  %ones = nvprims.full(255 : ui8) : tensor<4xui8>
  %a = nvprims.add %zero, %x : tensor<4xui8>
  %b = nvprims.bitwise_and %a, %ones : tensor<4xui8>
  %c = nvprims.floor %b : tensor<4xui8>
  return %c : tensor<4xui8>
}

// CHECK-LABEL: func @widening_then_narrowing
// CHECK-NEXT: return %arg0
func.func @widening_then_narrowing(%x: !h) -> !h {
  %a = nvprims.convert_element_type %x : !h -> !f
  %b = nvprims.convert_element_type %a : !f -> !h
  return %b : !h
}

// CHECK-LABEL: func @keeps_a_rounding
// CHECK-COUNT-2: nvprims.convert_element_type
func.func @keeps_a_rounding(%x: !f) -> !f {
  %a = nvprims.convert_element_type %x : !f -> !h
  %b = nvprims.convert_element_type %a : !h -> !f
  return %b : !f
}

// CHECK-LABEL: func @fills_round_to_their_type
// CHECK-NEXT: %[[R:.+]] = nvprims.full(2.560000e+02 : f32) sizes(%arg0)
// CHECK-NEXT: return %[[R]]
func.func @fills_round_to_their_type(%n: index) -> tensor<?xf32> {
  %a = nvprims.full(256.0 : bf16) sizes(%n) : tensor<?xbf16>
  %b = nvprims.full(1.0 : bf16) sizes(%n) : tensor<?xbf16>
  %c = nvprims.add %a, %b : tensor<?xbf16>
  %d = nvprims.convert_element_type %c : tensor<?xbf16> -> tensor<?xf32>
  return %d : tensor<?xf32>
}

// CHECK-LABEL: func @known_conditions
// CHECK-NEXT: return %arg0
func.func @known_conditions(%x: !f, %y: !f) -> !f {
  %big = nvprims.constant dense<200> : tensor<4xui8>
  %small = nvprims.full(3 : ui8) : tensor<4xui8>
  %true = nvprims.gt %big, %small : tensor<4xui8>
  %still_true = nvprims.add %true, %true : tensor<4xi1>
  %r = nvprims.where %still_true, %x, %y : !f
  return %r : !f
}

// CHECK-LABEL: func @keeps_what_a_target_decides
// CHECK: nvprims.exp
// CHECK: nvprims.convert_element_type
// CHECK: nvprims.div
func.func @keeps_what_a_target_decides() -> (!f, tensor<4xi32>) {
  %huge = nvprims.full(1.0e20 : f32) : !f
  %zero = nvprims.full(0 : i32) : tensor<4xi32>
  %a = nvprims.exp %huge : !f
  %b = nvprims.convert_element_type %huge : !f -> tensor<4xi32>
  %c = nvprims.div %b, %zero : tensor<4xi32>
  return %a, %c : !f, tensor<4xi32>
}

// CHECK-LABEL: func @never_copies_a_constant
// CHECK-NEXT: nvprims.constant
// CHECK-NEXT: nvprims.neg
func.func @never_copies_a_constant() -> !f {
  %a = nvprims.constant dense<[1.0, 2.0, 3.0, 4.0]> : !f
  %b = nvprims.neg %a : !f
  return %b : !f
}

// CHECK-LABEL: func @computes_before_broadcasting
// CHECK: %[[SMALL:.+]] = nvprims.mul %arg0, %{{.+}} : tensor<4xf32>
// CHECK: nvprims.broadcast_in_dim %[[SMALL]] dims [1] sizes(%arg1)
func.func @computes_before_broadcasting(%x: !f, %n: index) -> tensor<?x4xf32> {
  %a = nvprims.broadcast_in_dim %x dims [1] sizes(%n) : !f -> tensor<?x4xf32>
  %two = nvprims.full(2.0 : f32) sizes(%n) : tensor<?x4xf32>
  %b = nvprims.mul %a, %two : tensor<?x4xf32>
  return %b : tensor<?x4xf32>
}

// CHECK-LABEL: func @keeps_an_outer_product
// CHECK: nvprims.mul {{.*}} : tensor<4x4xf32>
func.func @keeps_an_outer_product(%x: !f) -> tensor<4x4xf32> {
  %a = nvprims.broadcast_in_dim %x dims [0] : !f -> tensor<4x4xf32>
  %b = nvprims.broadcast_in_dim %x dims [1] : !f -> tensor<4x4xf32>
  %c = nvprims.mul %a, %b : tensor<4x4xf32>
  return %c : tensor<4x4xf32>
}

// CHECK-LABEL: func @philox_keeps_no_tensor_alive
// CHECK-NEXT: %[[LIKE:.+]] = nvprims.full
// CHECK-NEXT: nvprims.philox_rand_like %[[LIKE]]
func.func @philox_keeps_no_tensor_alive(%x: !f, %seed: tensor<i64>) -> !f {
  %a = nvprims.exp %x : !f
  %r = nvprims.philox_rand_like %a, %seed offset 0 : !f
  return %r : !f
}
