// RUN: nvprims-opt %s --canonicalize --cse | FileCheck %s

!cube = tensor<4x4x4xf32>
!square = tensor<4x4xf32>

// CHECK-LABEL: func @composes_transposes
// CHECK-NEXT: nvprims.transpose %arg0 [1, 0, 2]
// CHECK-NEXT: return
func.func @composes_transposes(%x: !cube) -> !cube {
  %a = nvprims.transpose %x [1, 2, 0] : !cube -> !cube
  %b = nvprims.transpose %a [0, 2, 1] : !cube -> !cube
  return %b : !cube
}

// CHECK-LABEL: func @views_cancel
// CHECK-NEXT: return %arg0
func.func @views_cancel(%x: tensor<?x?x4xf32>, %rows: index) -> tensor<?x?x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %x, %c0 : tensor<?x?x4xf32>
  %n = tensor.dim %x, %c1 : tensor<?x?x4xf32>
  %a = nvprims.view %x sizes(%rows) : tensor<?x?x4xf32> -> tensor<?x1x4xf32>
  %b = nvprims.squeeze %a dims [1] : tensor<?x1x4xf32> -> tensor<?x4xf32>
  %c = nvprims.view %b sizes(%m, %n) : tensor<?x4xf32> -> tensor<?x?x4xf32>
  return %c : tensor<?x?x4xf32>
}

// CHECK-LABEL: func @keeps_a_view_between_equal_types
// CHECK: nvprims.view
func.func @keeps_a_view_between_equal_types(%x: tensor<?x?xf32>, %m: index, %n: index) -> tensor<?x?xf32> {
  %a = nvprims.view %x sizes(%m, %n) : tensor<?x?xf32> -> tensor<?x?xf32>
  return %a : tensor<?x?xf32>
}

// CHECK-LABEL: func @one_broadcast_is_left
// CHECK-NEXT: nvprims.broadcast_in_dim %arg0 dims [0] : tensor<4xf32> -> tensor<4x4x4xf32>
// CHECK-NEXT: return
func.func @one_broadcast_is_left(%x: tensor<4xf32>) -> !cube {
  %a = nvprims.view %x : tensor<4xf32> -> tensor<1x4xf32>
  %b = nvprims.broadcast_in_dim %a dims [0, 1] : tensor<1x4xf32> -> tensor<2x4xf32>
  %c = nvprims.broadcast_in_dim %b dims [1, 2] : tensor<2x4xf32> -> tensor<8x2x4xf32>
  %d = nvprims.view %c : tensor<8x2x4xf32> -> !cube
  %e = nvprims.transpose %d [2, 0, 1] : !cube -> !cube
  return %e : !cube
}

// CHECK-LABEL: func @transposes_before_broadcasting
// CHECK-NEXT: %[[T:.+]] = nvprims.transpose %arg0 [1, 0]
// CHECK-NEXT: nvprims.broadcast_in_dim %[[T]] dims [0, 1]
func.func @transposes_before_broadcasting(%x: !square) -> !cube {
  %a = nvprims.broadcast_in_dim %x dims [1, 2] : !square -> !cube
  %b = nvprims.transpose %a [2, 1, 0] : !cube -> !cube
  return %b : !cube
}

// CHECK-LABEL: func @keeps_a_view_that_mixes_repeats_with_elements
// CHECK: nvprims.view
func.func @keeps_a_view_that_mixes_repeats_with_elements(%x: tensor<4xf32>) -> tensor<4x2xf32> {
  %a = nvprims.broadcast_in_dim %x dims [1] : tensor<4xf32> -> tensor<2x4xf32>
  %b = nvprims.view %a : tensor<2x4xf32> -> tensor<4x2xf32>
  return %b : tensor<4x2xf32>
}

// CHECK-LABEL: func @shape_ops_of_a_fill
// CHECK-NEXT: nvprims.full(2.0{{.*}}) sizes(%arg0) : tensor<8x?xf32>
// CHECK-NEXT: return
func.func @shape_ops_of_a_fill(%n: index) -> tensor<8x?xf32> {
  %a = nvprims.full(2.0 : f32) : tensor<f32>
  %b = nvprims.broadcast_in_dim %a dims [] sizes(%n) : tensor<f32> -> tensor<?x4xf32>
  %c = nvprims.transpose %b [1, 0] : tensor<?x4xf32> -> tensor<4x?xf32>
  %d = nvprims.cat %c, %c dim 0 : tensor<4x?xf32>, tensor<4x?xf32> -> tensor<8x?xf32>
  return %d : tensor<8x?xf32>
}

// CHECK-LABEL: func @composes_slices
// CHECK-NEXT: nvprims.slice %arg0[5] [2] [6]
func.func @composes_slices(%x: tensor<20xf32>) -> tensor<2xf32> {
  %a = nvprims.slice %x[1] [9] [2] : tensor<20xf32> -> tensor<9xf32>
  %b = nvprims.slice %a[2] [2] [3] : tensor<9xf32> -> tensor<2xf32>
  return %b : tensor<2xf32>
}

// CHECK-LABEL: func @pieces_are_the_whole_only_in_order
// CHECK: %[[SWAPPED:.+]] = nvprims.cat
// CHECK: return %arg0, %[[SWAPPED]]
func.func @pieces_are_the_whole_only_in_order(%x: !square) -> (!square, !square) {
  %a = nvprims.slice %x[0, 0] [2, 4] [1, 1] : !square -> tensor<2x4xf32>
  %b = nvprims.slice %x[2, 0] [2, 4] [1, 1] : !square -> tensor<2x4xf32>
  %ab = nvprims.cat %a, %b dim 0 : tensor<2x4xf32>, tensor<2x4xf32> -> !square
  %ba = nvprims.cat %b, %a dim 0 : tensor<2x4xf32>, tensor<2x4xf32> -> !square
  return %ab, %ba : !square, !square
}

// CHECK-LABEL: func @slices_of_a_cat
// CHECK: %[[CAT:.+]] = nvprims.cat
// CHECK: %[[ACROSS:.+]] = nvprims.slice %[[CAT]]
// CHECK: return %arg1, %[[ACROSS]]
func.func @slices_of_a_cat(%x: tensor<4xf32>, %y: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %cat = nvprims.cat %x, %y dim 0 : tensor<4xf32>, tensor<4xf32> -> tensor<8xf32>
  %a = nvprims.slice %cat[4] [4] [1] : tensor<8xf32> -> tensor<4xf32>
  %b = nvprims.slice %cat[2] [4] [1] : tensor<8xf32> -> tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func @flattens_cats
// CHECK-NEXT: nvprims.cat %arg0, %arg1, %arg0 dim 0
func.func @flattens_cats(%x: tensor<4xf32>, %y: tensor<4xf32>, %empty: tensor<0xf32>) -> tensor<12xf32> {
  %a = nvprims.cat %x, %y dim 0 : tensor<4xf32>, tensor<4xf32> -> tensor<8xf32>
  %b = nvprims.cat %a, %empty, %x dim 0 : tensor<8xf32>, tensor<0xf32>, tensor<4xf32> -> tensor<12xf32>
  return %b : tensor<12xf32>
}

// CHECK-LABEL: func @a_size_keeps_no_tensor_alive
// CHECK-NOT: nvprims
// CHECK: %[[N:.+]] = tensor.dim %arg0
// CHECK: %[[TWICE:.+]] = affine.apply {{.*}}[%[[N]], %[[N]]]
// CHECK-NEXT: return %[[TWICE]]
func.func @a_size_keeps_no_tensor_alive(%x: tensor<?xf32>) -> index {
  %c0 = arith.constant 0 : index
  %a = nvprims.exp %x : tensor<?xf32>
  %b = nvprims.cat %a, %x dim 0 : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
  %c = nvtensor.softmax %b dim 0 : tensor<?xf32>
  %n = tensor.dim %c, %c0 : tensor<?xf32>
  return %n : index
}

// CHECK-LABEL: func @casts_become_views_only_next_to_primitives
// CHECK: nvprims.view %arg0
// CHECK: tensor.cast %arg1
func.func @casts_become_views_only_next_to_primitives(%x: tensor<?xf32>, %y: tensor<?xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a = tensor.cast %x : tensor<?xf32> to tensor<4xf32>
  %b = nvprims.exp %a : tensor<4xf32>
  %c = tensor.cast %y : tensor<?xf32> to tensor<4xf32>
  return %b, %c : tensor<4xf32>, tensor<4xf32>
}
