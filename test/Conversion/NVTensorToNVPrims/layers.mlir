// RUN: nvprims-opt %s --convert-nvtensor-to-nvprims | FileCheck %s --implicit-check-not=nvtensor.

// CHECK-LABEL: func @relu_keeps_nan_and_negative_zero
// CHECK-SAME: %[[X:.+]]: tensor<8xbf16>
// CHECK: %[[NEGATIVE:.+]] = nvprims.lt %[[X]]
// CHECK: nvprims.where %[[NEGATIVE]], %{{.+}}, %[[X]] : tensor<8xbf16>
func.func @relu_keeps_nan_and_negative_zero(%x: tensor<8xbf16>) -> tensor<8xbf16> {
  %y = nvtensor.activation relu %x : tensor<8xbf16>
  return %y : tensor<8xbf16>
}

// CHECK-LABEL: func @gelu_rounds_once
// CHECK: nvprims.convert_element_type {{.*}} -> tensor<?xf32>
// CHECK-NOT: bf16> ->
// CHECK: nvprims.erfc {{.*}} {nvprims.approximate} : tensor<?xf32>
// CHECK-NOT: bf16
// CHECK: %[[Y:.+]] = nvprims.convert_element_type {{.*}} -> tensor<?xbf16>
// CHECK-NEXT: return %[[Y]]
func.func @gelu_rounds_once(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %y = nvtensor.activation gelu %x : tensor<?xbf16>
  return %y : tensor<?xbf16>
}

// CHECK-LABEL: func @softmax_divides_once_per_row
// CHECK: nvprims.amax {{.*}} dims [1]
// CHECK: %[[EXP:.+]] = nvprims.exp
// CHECK: %[[SUM:.+]] = nvprims.sum %[[EXP]] dims [1]
// CHECK: nvprims.reciprocal %[[SUM]] : tensor<?xf32>
// CHECK: nvprims.mul %[[EXP]]
func.func @softmax_divides_once_per_row(%x: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %y = nvtensor.softmax %x dim 1 : tensor<?x8xf32>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: func @softmax_of_an_empty_axis
// CHECK-NEXT: return %arg0
func.func @softmax_of_an_empty_axis(%x: tensor<4x0xf32>) -> tensor<4x0xf32> {
  %y = nvtensor.softmax %x dim 1 log : tensor<4x0xf32>
  return %y : tensor<4x0xf32>
}

// CHECK-LABEL: func @layer_norm_gives_its_statistics
// CHECK: %{{.+}}, %[[MEAN:.+]] = nvprims.var_mean {{.*}} dims [1, 2]
// CHECK: %[[INVSTD:.+]] = nvprims.rsqrt
// CHECK: return %{{.+}}, %[[MEAN]], %[[INVSTD]]
func.func @layer_norm_gives_its_statistics(%x: tensor<4x?x4xf16>, %w: tensor<4x4xf32>)
    -> (tensor<4x?x4xf16>, tensor<4xf32>, tensor<4xf32>) {
  %y, %mean, %invstd = nvtensor.layer_norm %x weight(%w : tensor<4x4xf32>) dim 1 eps 1.0e-5 : tensor<4x?x4xf16>
  return %y, %mean, %invstd : tensor<4x?x4xf16>, tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: func @batch_norm_is_one_scale_and_one_shift
// CHECK: nvprims.rsqrt {{.*}} : tensor<4xf32>
// CHECK: %[[SCALE:.+]] = nvprims.broadcast_in_dim {{.*}} dims [1]
// CHECK-NEXT: %[[SCALED:.+]] = nvprims.mul %arg0, %[[SCALE]]
// CHECK-NEXT: %[[SHIFT:.+]] = nvprims.broadcast_in_dim {{.*}} dims [1]
// CHECK-NEXT: nvprims.add %[[SCALED]], %[[SHIFT]]
func.func @batch_norm_is_one_scale_and_one_shift(%x: tensor<4x4x4xf32>, %c: tensor<4xf32>) -> tensor<4x4x4xf32> {
  %y:3 = nvprims.native_batch_norm %x weight(%c : tensor<4xf32>) bias(%c : tensor<4xf32>)
      running_mean(%c : tensor<4xf32>) running_var(%c : tensor<4xf32>) eps 1.0e-5 : tensor<4x4x4xf32>
  return %y#0 : tensor<4x4x4xf32>
}

// CHECK-LABEL: func @training_batch_norm_reduces_all_but_channels
// CHECK: nvprims.var_mean %arg0 dims [0, 2]
func.func @training_batch_norm_reduces_all_but_channels(%x: tensor<?x4x4xf32>) -> tensor<?x4x4xf32> {
  %y:3 = nvprims.native_batch_norm %x training eps 1.0e-5 : tensor<?x4x4xf32>
  return %y#0 : tensor<?x4x4xf32>
}

// CHECK-LABEL: func @attention_is_two_products_and_a_softmax
// CHECK: nvtensor.matmul %arg0, %arg0 transpose_rhs
// CHECK: nvprims.iota
// CHECK: nvprims.exp
// CHECK: nvtensor.matmul %{{.+}}, %arg0 :
func.func @attention_is_two_products_and_a_softmax(%x: tensor<2x?x4xf32>) -> tensor<2x?x4xf32> {
  %y = nvtensor.attention %x, %x, %x scale 0.5 causal
      : tensor<2x?x4xf32>, tensor<2x?x4xf32>, tensor<2x?x4xf32> -> tensor<2x?x4xf32>
  return %y : tensor<2x?x4xf32>
}

// CHECK-LABEL: func @dropout_and_identity_go_too
// CHECK: nvprims.philox_rand_like
func.func @dropout_and_identity_go_too(%x: tensor<8xf32>) -> tensor<8xf32> {
  %same = nvtensor.identity %x : tensor<8xf32>
  %y, %mask = nvtensor.dropout %same p 0.5 training : tensor<8xf32>
  return %y : tensor<8xf32>
}
