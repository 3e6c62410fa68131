// RUN: nvprims-opt %s --split-input-file --verify-diagnostics

func.func @activation_of_integers(%a: tensor<4xi32>) {
  // expected-error @+1 {{must be ranked tensor of float values}}
  nvtensor.activation relu %a : tensor<4xi32>
  return
}

// -----

func.func @dropout_above_one(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a probability from 0 to 1}}
  nvtensor.dropout %a p 1.5 : tensor<4xf32>
  return
}

// -----

func.func @dropout_below_zero(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a probability from 0 to 1}}
  nvtensor.dropout %a p -0.5 : tensor<4xf32>
  return
}

// -----

func.func @dropout_of_nan(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a probability from 0 to 1}}
  nvtensor.dropout %a p 0x7FF8000000000000 : tensor<4xf32>
  return
}

// -----

func.func @softmax_along_no_axis(%a: tensor<4xf32>) {
  // expected-error @+1 {{names axis 1 of a tensor of rank 1}}
  nvtensor.softmax %a dim 1 : tensor<4xf32>
  return
}

// -----

func.func @layer_norm_from_no_axis(%a: tensor<4xf32>) {
  // expected-error @+1 {{names axis 1 of a tensor of rank 1}}
  nvtensor.layer_norm %a dim 1 eps 0.1 : tensor<4xf32>
  return
}

// -----

func.func @layer_norm_with_a_wrong_weight(%a: tensor<2x4xf32>, %w: tensor<2xf32>) {
  // expected-error @+1 {{needs size 4 in its weight, but it has size 2}}
  nvtensor.layer_norm %a weight(%w : tensor<2xf32>) dim 1 eps 0.1 : tensor<2x4xf32>
  return
}

// -----

func.func @layer_norm_with_a_wrong_bias(%a: tensor<2x4xf32>) {
  // expected-error @+1 {{needs its bias to have rank 1, but it has rank 2}}
  nvtensor.layer_norm %a bias(%a : tensor<2x4xf32>) dim 1 eps 0.1 : tensor<2x4xf32>
  return
}

// -----

func.func @attention_on_vectors(%q: tensor<4xf32>) {
  // expected-error @+1 {{needs a query, key and value of one rank, 2 or more}}
  nvtensor.attention %q, %q, %q scale 1.0 : tensor<4xf32>, tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @attention_with_wider_keys(%q: tensor<2x4xf32>, %k: tensor<2x5xf32>) {
  // expected-error @+1 {{needs size 4 in its key, but it has size 5}}
  nvtensor.attention %q, %k, %q scale 1.0 : tensor<2x4xf32>, tensor<2x5xf32>, tensor<2x4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @attention_with_more_values(%q: tensor<2x4xf32>, %v: tensor<3x4xf32>) {
  // expected-error @+1 {{needs size 2 in its value, but it has size 3}}
  nvtensor.attention %q, %q, %v scale 1.0 : tensor<2x4xf32>, tensor<2x4xf32>, tensor<3x4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @attention_with_a_wrong_mask(%q: tensor<2x4xf32>) {
  // expected-error @+1 {{needs size 2 in its mask, but it has size 4}}
  nvtensor.attention %q, %q, %q mask(%q : tensor<2x4xf32>) scale 1.0 : tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @attention_that_keeps_too_few(%q: tensor<2x4xf32>, %keep: tensor<2x1xi1>) {
  // expected-error @+1 {{needs size 2 in its keep, but it has size 1}}
  nvtensor.dropout_attention %q, %q, %q, %keep factor 2.0 scale 1.0 : tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x1xi1> -> tensor<2x4xf32>
  return
}

// -----

func.func @attention_of_two_types(%q: tensor<2x4xf32>, %v: tensor<2x4xf16>) {
  // expected-error @+1 {{needs one element type in its operands}}
  nvtensor.attention %q, %q, %v scale 1.0 : tensor<2x4xf32>, tensor<2x4xf32>, tensor<2x4xf16> -> tensor<2x4xf32>
  return
}

// -----

func.func @pool_of_too_many_axes(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a kernel for 1 to 1 axes}}
  nvtensor.avg_pool %a kernel [1, 1] stride [1, 1] padding [0, 0] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @pool_with_an_empty_kernel(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs entries from 1 to 2^31 in kernel}}
  nvtensor.avg_pool %a kernel [0] stride [1] padding [0] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @pool_stands_still(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs entries from 1 to 2^31 in stride}}
  nvtensor.avg_pool %a kernel [1] stride [0] padding [0] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @pool_of_padding_alone(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs padding of at most half a window}}
  nvtensor.avg_pool %a kernel [1] stride [1] padding [1] : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @pool_of_an_empty_axis(%a: tensor<0xf32>) {
  // expected-error @+1 {{has an empty pooled axis}}
  nvtensor.avg_pool %a kernel [2] stride [1] padding [1] : tensor<0xf32> -> tensor<1xf32>
  return
}

// -----

func.func @pool_divides_by_zero(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a divisor other than 0}}
  nvtensor.avg_pool %a kernel [1] stride [1] padding [0] divisor 0 : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @pool_with_a_wide_kernel(%a: tensor<4xf32>) {
  // expected-error @+1 {{has no window that fits}}
  nvtensor.max_pool %a kernel [3] stride [1] padding [0] dilation [2] : tensor<4xf32> -> tensor<0xf32>, tensor<0xi64>
  return
}

// -----

func.func @group_norm_with_odd_groups(%a: tensor<2x6xf32>) {
  // expected-error @+1 {{needs groups that divide its channels}}
  nvtensor.group_norm %a groups 4 eps 0.0 : tensor<2x6xf32>
  return
}

// -----

func.func @group_norm_without_channels(%a: tensor<6xf32>) {
  // expected-error @+1 {{needs an input with a batch and a channel axis}}
  nvtensor.group_norm %a groups 2 eps 0.0 : tensor<6xf32>
  return
}

// -----

func.func @norm_backward_with_other_statistics(%a: tensor<2x6xf32>, %m: tensor<6xf32>) {
  // expected-error @+1 {{mean}}
  nvtensor.norm_backward %a, %a, %m, %m statistic_dims [0] weight_dims [1] : tensor<2x6xf32>, tensor<2x6xf32>, tensor<6xf32>, tensor<6xf32>
  return
}

// -----

func.func @attention_backward_with_another_gradient(%a: tensor<2x6xf32>, %g: tensor<2x5xf32>) {
  // expected-error @+1 {{gradient}}
  nvtensor.attention_backward %g, %a, %a, %a scale 1.0 : tensor<2x5xf32>, tensor<2x6xf32>, tensor<2x6xf32>, tensor<2x6xf32>
  return
}
