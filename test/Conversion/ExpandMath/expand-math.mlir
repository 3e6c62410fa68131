// RUN: nvprims-opt %s --nvprims-expand-math --split-input-file --verify-diagnostics | FileCheck %s

// test/python/graphs/test_ulps.py checks the numbers.

// CHECK-LABEL: func @f32_needs_no_call_or_branch
// CHECK-NOT: {{call|scf\.|math\.(exp|tanh|erf|log|powf)}}
// CHECK: return
func.func @f32_needs_no_call_or_branch(%x: vector<8xf32>) -> vector<8xf32> {
  %0 = math.exp %x : vector<8xf32>
  %1 = math.tanh %0 : vector<8xf32>
  %2 = math.erf %1 : vector<8xf32>
  %3 = math.log %2 : vector<8xf32>
  %4 = math.powf %3, %x : vector<8xf32>
  return %4 : vector<8xf32>
}

// CHECK-LABEL: func @only_huge_angles_go_to_libm
// CHECK: %[[ANY:.+]] = vector.reduction <or>, %[[HUGE:.+]] : vector<8xi1>
// CHECK: scf.if %[[ANY]]
// CHECK: llvm.call @sinf
// CHECK: arith.select %[[HUGE]]
func.func @only_huge_angles_go_to_libm(%x: vector<8xf32>) -> vector<8xf32> {
  %r = math.sin %x : vector<8xf32>
  return %r : vector<8xf32>
}

// CHECK-LABEL: func @f64_calls_libm_for_each_lane
// CHECK: scf.for
// CHECK: llvm.call @erf({{.*}}) : (f64) -> f64
func.func @f64_calls_libm_for_each_lane(%x: vector<4xf64>) -> vector<4xf64> {
  %r = math.erf %x : vector<4xf64>
  return %r : vector<4xf64>
}

// CHECK-LABEL: func @square_is_a_product
// CHECK: %[[SQUARE:.+]] = arith.mulf %arg0, %arg0
// CHECK: return %[[SQUARE]]
func.func @square_is_a_product(%x: f32) -> f32 {
  %two = arith.constant 2.0 : f32
  %r = math.powf %x, %two : f32
  return %r : f32
}

// CHECK-LABEL: func @keeps_instructions_and_other_types
// CHECK: math.sqrt
// CHECK: math.exp {{.*}} : tensor<8xf32>
func.func @keeps_instructions_and_other_types(%x: f32, %t: tensor<8xf32>) -> (f32, tensor<8xf32>) {
  %0 = math.sqrt %x : f32
  %1 = math.exp %t : tensor<8xf32>
  return %0, %1 : f32, tensor<8xf32>
}

// -----

func.func @erf(%x: f64) -> f64 {
  // expected-error @+1 {{needs libm's 'erf', but that name is taken}}
  %r = math.erf %x : f64
  return %r : f64
}
