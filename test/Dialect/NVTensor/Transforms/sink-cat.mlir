// RUN: nvprims-opt %s --nvtensor-sink-cat | FileCheck %s
// RUN: nvprims-opt %s --nvtensor-sink-cat | nvprims-run --target=reference --check-against=%s --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4 --target=cuda-sim

// CHECK-LABEL: func @through_a_view
// CHECK-NEXT: %[[A:.+]] = nvprims.tanh %arg0
// CHECK-NEXT: %[[B:.+]] = nvprims.tanh %arg1
// CHECK-NEXT: %[[CAT:.+]] = nvprims.cat %[[A]], %[[B]] dim 1
// CHECK-NEXT: %[[VIEW:.+]] = nvprims.view %[[CAT]]
// CHECK-NEXT: return %[[VIEW]]
func.func @through_a_view(%a: tensor<4x2xf32>, %b: tensor<4x2xf32>) -> tensor<16xf32> {
  %cat = nvprims.cat %a, %b dim 1 : tensor<4x2xf32>, tensor<4x2xf32> -> tensor<4x4xf32>
  %flat = nvprims.view %cat : tensor<4x4xf32> -> tensor<16xf32>
  %y = nvprims.tanh %flat : tensor<16xf32>
  return %y : tensor<16xf32>
}

!half = tensor<4x2xf32>
!square = tensor<4x4xf32>

// CHECK-LABEL: func @chain_that_changes_the_type
// CHECK-COUNT-2: nvtensor.activation relu
// CHECK-COUNT-2: nvprims.gt
// CHECK: nvprims.cat {{.*}} -> tensor<4x4xi1>
// CHECK-NEXT: nvprims.transpose
// CHECK-NEXT: return
func.func @chain_that_changes_the_type(%a: !half, %b: !half) -> tensor<4x4xi1> {
  %cat = nvprims.cat %a, %b dim 1 : !half, !half -> !square
  %relu = nvtensor.activation relu %cat : !square
  %t = nvprims.transpose %relu [1, 0] : !square -> !square
  %limit = nvprims.full(0.5 : f32) : !square
  %y = nvprims.gt %t, %limit : !square
  return %y : tensor<4x4xi1>
}

// CHECK-LABEL: func @dynamic_sizes_inside_a_branch
// CHECK: scf.if
// CHECK-COUNT-2: nvprims.sub
// CHECK: %[[CAT:.+]] = nvprims.cat
// CHECK-NEXT: scf.yield %[[CAT]]
func.func @dynamic_sizes_inside_a_branch(%flag: tensor<i1>, %a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %taken = tensor.extract %flag[] : tensor<i1>
  %r = scf.if %taken -> tensor<?xf32> {
    %cat = nvprims.cat %a, %b dim 0 : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
    %n = tensor.dim %cat, %c0 : tensor<?xf32>
    %one = nvprims.full(1.0 : f32) sizes(%n) : tensor<?xf32>
    %y = nvprims.sub %one, %cat : tensor<?xf32>
    scf.yield %y : tensor<?xf32>
  } else {
    scf.yield %a : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// CHECK-LABEL: func @promotion_stays_before_the_op
// CHECK: %[[WIDE:.+]] = nvprims.convert_element_type
// CHECK: nvprims.exp %[[WIDE]] : tensor<4x2xf32>
func.func @promotion_stays_before_the_op(%a: tensor<4x2xbf16>, %b: !half) -> !square {
  %wide = nvprims.convert_element_type %a : tensor<4x2xbf16> -> !half
  %cat = nvprims.cat %wide, %b dim 1 : !half, !half -> !square
  %y = nvprims.exp %cat : !square
  return %y : !square
}

// CHECK-LABEL: func @bit_cast_stays_before_the_op
// CHECK-COUNT-2: nvprims.bitcast
// CHECK-COUNT-2: nvprims.neg {{.*}} : tensor<4x2xi32>
// CHECK: nvprims.cat
func.func @bit_cast_stays_before_the_op(%a: !half, %b: !half) -> tensor<4x4xi32> {
  %cat = nvprims.cat %a, %b dim 1 : !half, !half -> !square
  %bits = nvprims.bitcast %cat : !square -> tensor<4x4xi32>
  %y = nvprims.neg %bits : tensor<4x4xi32>
  return %y : tensor<4x4xi32>
}

// CHECK-LABEL: func @keeps_op_when_cat_has_another_user
// CHECK-NEXT: %[[CAT:.+]] = nvprims.cat
// CHECK-NEXT: nvprims.exp %[[CAT]]
func.func @keeps_op_when_cat_has_another_user(%a: !half, %b: !half) -> (!square, !square) {
  %cat = nvprims.cat %a, %b dim 1 : !half, !half -> !square
  %y = nvprims.exp %cat : !square
  return %y, %cat : !square, !square
}

// CHECK-LABEL: func @keeps_op_of_two_tensors
// CHECK-NEXT: %[[CAT:.+]] = nvprims.cat
// CHECK-NEXT: nvprims.add %[[CAT]]
func.func @keeps_op_of_two_tensors(%a: !half, %b: !half, %c: !square) -> !square {
  %cat = nvprims.cat %a, %b dim 1 : !half, !half -> !square
  %y = nvprims.add %cat, %c : !square
  return %y : !square
}

// CHECK-LABEL: func @keeps_op_after_a_slice
// CHECK: %[[SLICE:.+]] = nvprims.slice
// CHECK-NEXT: nvprims.exp %[[SLICE]]
func.func @keeps_op_after_a_slice(%a: !half, %b: !half) -> !half {
  %cat = nvprims.cat %a, %b dim 1 : !half, !half -> !square
  %middle = nvprims.slice %cat[0, 1] [4, 2] [1, 1] : !square -> !half
  %y = nvprims.exp %middle : !half
  return %y : !half
}
