// RUN: nvprims-opt %s --nvprims-partition | FileCheck %s
// RUN: nvprims-opt %s --nvprims-partition=memory-budget=0 | FileCheck %s --check-prefix=TIGHT

// CHECK-LABEL: func @dropout_forward
// CHECK: %[[SEED:.+]] = nvprims.philox_seed_like
// CHECK: return %{{.+}}, %[[SEED]] :
// CHECK-LABEL: func @dropout_backward(%arg0: tensor<i64>, %arg1: tensor<64xf32>)
// CHECK: nvprims.philox_rand_like %{{.+}}, %arg0 offset 0
func.func @dropout(%x: tensor<64xf32>, %g: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>)
    attributes {nvprims.joint = {forward_arguments = 1, forward_results = 1}} {
  %seed = nvprims.philox_seed_like : tensor<i64>
  %half = nvprims.full(0.5 : f32) : tensor<64xf32>
  %uniform = nvprims.philox_rand_like %half, %seed offset 0 : tensor<64xf32>
  %keep = nvprims.ge %uniform, %half : tensor<64xf32>
  %mask = nvprims.convert_element_type %keep : tensor<64xi1> -> tensor<64xf32>
  %y = nvprims.mul %x, %mask : tensor<64xf32>
  %dx = nvprims.mul %g, %mask : tensor<64xf32>
  return %y, %dx : tensor<64xf32>, tensor<64xf32>
}

!t = tensor<8x8xf32>

// CHECK-LABEL: func @pointwise_chain_backward(%arg0: tensor<8x8xf32>, %arg1: tensor<8x8xf32>)
// CHECK-SAME: nvprims.saved = array<i64: 3>
func.func @pointwise_chain(%a: !t, %b: !t, %g: !t) -> (!t, !t)
    attributes {nvprims.joint = {forward_arguments = 2, forward_results = 1}} {
  %sum = nvprims.add %a, %b : !t
  %inner = nvprims.sin %sum : !t
  %y = nvprims.sin %inner : !t
  %outer_slope = nvprims.cos %inner : !t
  %d_inner = nvprims.mul %g, %outer_slope : !t
  %inner_slope = nvprims.cos %sum : !t
  %d = nvprims.mul %d_inner, %inner_slope : !t
  return %y, %d : !t, !t
}

// CHECK-LABEL: func @product_backward
// CHECK-SAME: nvprims.saved = array<i64: 0, 3>
// CHECK-NOT: nvtensor.matmul
// TIGHT-LABEL: func @product_backward
// TIGHT-SAME: nvprims.saved = array<i64: 0, 1>
// TIGHT: nvtensor.matmul
func.func @product(%x: !t, %w: !t {nvprims.weight}, %g: !t) -> (!t, !t, !t)
    attributes {nvprims.joint = {forward_arguments = 2, forward_results = 1}} {
  %y = nvtensor.matmul %x, %w : !t, !t -> !t
  %a = nvprims.mul %g, %x : !t
  %b = nvprims.mul %g, %y : !t
  return %y, %a, %b : !t, !t, !t
}

// CHECK-LABEL: func @weights_are_free_forward
// CHECK: return %{{[^,]+}} :
// CHECK-LABEL: func @weights_are_free_backward(%arg0: tensor<8x8xf32> {nvprims.weight},
// CHECK: nvprims.convert_element_type
func.func @weights_are_free(%w: !t {nvprims.weight}, %g: tensor<8x8xbf16>) -> (tensor<8x8xbf16>, tensor<8x8xbf16>)
    attributes {nvprims.joint = {forward_arguments = 1, forward_results = 1}} {
  %narrow = nvprims.convert_element_type %w : !t -> tensor<8x8xbf16>
  %d = nvprims.mul %g, %narrow : tensor<8x8xbf16>
  return %narrow, %d : tensor<8x8xbf16>, tensor<8x8xbf16>
}

// CHECK-LABEL: func @checkpoint_forward
// CHECK: return %{{.+}}, %{{.+}} : tensor<8xf32>, tensor<i64>
// CHECK-LABEL: func @checkpoint_backward
// CHECK-NOT: philox_seed_like
// CHECK: nvprims.sum
func.func @checkpoint(%x: !t, %g: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>)
    attributes {nvprims.joint = {forward_arguments = 1, forward_results = 1}} {
  %seed = nvprims.philox_seed_like {nvprims.recompute = "always"} : tensor<i64>
  %rows = nvprims.sum %x dims [1] {nvprims.recompute = "always"} : !t -> tensor<8xf32>
  %noise = nvprims.philox_rand_like %rows, %seed offset 0 {nvprims.recompute = "always"} : tensor<8xf32>
  %d = nvprims.mul %g, %noise : tensor<8xf32>
  return %noise, %d : tensor<8xf32>, tensor<8xf32>
}

// CHECK-LABEL: func @overwritten_input_backward
// CHECK-SAME: nvprims.saved = array<i64: 3>
func.func @overwritten_input(%state: tensor<8xf32> {nvprims.weight}, %g: tensor<8xf64>)
    -> (tensor<8xf32> {nvprims.overwrites = 0}, tensor<8xf64>)
    attributes {nvprims.joint = {forward_arguments = 1, forward_results = 1}} {
  %view = nvprims.reverse %state dims [0] : tensor<8xf32>
  %wide = nvprims.convert_element_type %view : tensor<8xf32> -> tensor<8xf64>
  %next = nvprims.exp %state : tensor<8xf32>
  %d = nvprims.mul %g, %wide : tensor<8xf64>
  return %next, %d : tensor<8xf32>, tensor<8xf64>
}

// CHECK-LABEL: func @dynamic_size_backward(%arg0: index, %arg1: tensor<f32>)
func.func @dynamic_size(%x: tensor<?xf32>, %g: tensor<f32>) -> (tensor<f32>, tensor<?xf32>)
    attributes {nvprims.joint = {forward_arguments = 1, forward_results = 1}} {
  %y = nvprims.sum %x dims [0] : tensor<?xf32> -> tensor<f32>
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %d = nvprims.broadcast_in_dim %g dims [] sizes(%n) : tensor<f32> -> tensor<?xf32>
  return %y, %d : tensor<f32>, tensor<?xf32>
}

// CHECK-LABEL: func @effects_run_once_and_in_order_forward
// CHECK-NEXT: nvtensor.extern "first"
// CHECK-NEXT: return
// CHECK-LABEL: func @effects_run_once_and_in_order_backward
// CHECK-NEXT: nvtensor.extern "second"
// CHECK-NEXT: nvtensor.extern "third"
// CHECK-NEXT: return
func.func @effects_run_once_and_in_order(%x: !t, %g: !t) -> (!t, !t)
    attributes {nvprims.joint = {forward_arguments = 1, forward_results = 1}} {
  nvtensor.extern "first" (%x) {nvprims.recompute = "always"} : (!t) -> ()
  %d = nvtensor.extern "second" (%g) : (!t) -> !t
  nvtensor.extern "third" (%x) : (!t) -> ()
  return %x, %d : !t, !t
}

// CHECK-LABEL: func @branch_that_uses_a_forward_value_backward
// CHECK-SAME: nvprims.saved = array<i64: 0, 3>
func.func @branch_that_uses_a_forward_value(%c: i1, %x: !t, %g: !t) -> (!t, !t)
    attributes {nvprims.joint = {forward_arguments = 2, forward_results = 1}} {
  %y = nvtensor.matmul %x, %x : !t, !t -> !t
  %d = scf.if %c -> !t {
    scf.yield %y : !t
  } else {
    scf.yield %g : !t
  }
  return %y, %d : !t, !t
}

// CHECK-LABEL: func @saves_what_follows_from_a_sum_forward
// CHECK: %[[SCALE:.+]] = nvprims.rsqrt
// CHECK: return %{{.+}}, %[[SCALE]] :
// CHECK-LABEL: func @saves_what_follows_from_a_sum_backward
// CHECK-NOT: nvprims.rsqrt
func.func @saves_what_follows_from_a_sum(%x: tensor<8x64xf32>, %g: tensor<8xf32>)
    -> (tensor<8xf32>, tensor<8xf32>)
    attributes {nvprims.joint = {forward_arguments = 1, forward_results = 1}} {
  %sum = nvprims.sum %x dims [1] : tensor<8x64xf32> -> tensor<8xf32>
  %scale = nvprims.rsqrt %sum : tensor<8xf32>
  %y = nvprims.exp %scale : tensor<8xf32>
  %d = nvprims.mul %g, %scale : tensor<8xf32>
  return %y, %d : tensor<8xf32>, tensor<8xf32>
}
