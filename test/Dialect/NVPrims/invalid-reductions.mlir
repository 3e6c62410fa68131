// RUN: nvprims-opt %s --split-input-file --verify-diagnostics

func.func @sum_along_no_axis(%a: tensor<4xf32>) {
  // expected-error @+1 {{names axis 1 of a tensor of rank 1}}
  nvprims.sum %a dims [1] : tensor<4xf32> -> tensor<f32>
  return
}

// -----

func.func @prod_with_descending_axes(%a: tensor<2x2xf32>) {
  // expected-error @+1 {{needs its axes in ascending order}}
  nvprims.prod %a dims [1, 0] : tensor<2x2xf32> -> tensor<f32>
  return
}

// -----

func.func @sum_keeps_no_axis(%a: tensor<4xf32>) {
  // expected-error @+1 {{gives a result of rank 0, but its type has rank 1}}
  nvprims.sum %a dims [0] : tensor<4xf32> -> tensor<1xf32>
  return
}

// -----

func.func @sum_does_not_promote(%a: tensor<4xi8>) {
  // expected-error @+1 {{has a result of the wrong element type}}
  nvprims.sum %a dims [0] : tensor<4xi8> -> tensor<i64>
  return
}

// -----

func.func @amax_of_nothing(%a: tensor<0xf32>) {
  // expected-error @+1 {{cannot reduce an empty axis}}
  nvprims.amax %a dims [0] : tensor<0xf32> -> tensor<f32>
  return
}

// -----

func.func @amin_of_nothing(%a: tensor<0xf32>) {
  // expected-error @+1 {{cannot reduce an empty axis}}
  nvprims.amin %a dims [0] : tensor<0xf32> -> tensor<f32>
  return
}

// -----

func.func @argmax_of_nothing(%a: tensor<0xf32>) {
  // expected-error @+1 {{cannot reduce an empty axis}}
  nvprims.argmax %a dim 0 : tensor<0xf32> -> tensor<i64>
  return
}

// -----

func.func @argmax_gives_i64(%a: tensor<4xf32>) {
  // expected-error @+1 {{has a result of the wrong element type}}
  nvprims.argmax %a dim 0 : tensor<4xf32> -> tensor<i32>
  return
}

// -----

func.func @var_of_integers(%a: tensor<4xi32>) {
  // expected-error @+1 {{must be ranked tensor of float or complex}}
  nvprims.var %a dims [0] correction 0.0 : tensor<4xi32> -> tensor<f32>
  return
}

// -----

func.func @mean_of_complex_is_complex(%a: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{has a result of the wrong element type}}
  nvprims.var_mean %a dims [0] correction 0.0 : tensor<4xcomplex<f32>> -> tensor<f32>, tensor<f32>
  return
}

// -----

func.func @cumsum_along_no_axis(%a: tensor<f32>) {
  // expected-error @+1 {{names axis 0 of a tensor of rank 0}}
  nvprims.cumsum %a dim 0 : tensor<f32>
  return
}

// -----

func.func @batch_norm_without_channels(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs an input with a batch and a channel axis}}
  nvprims.native_batch_norm %a training eps 0.1 : tensor<4xf32>
  return
}

// -----

func.func @batch_norm_without_statistics(%a: tensor<2x3xf32>, %s: tensor<3xf32>) {
  // expected-error @+1 {{needs running statistics unless it is training}}
  nvprims.native_batch_norm %a running_mean(%s : tensor<3xf32>) eps 0.1 : tensor<2x3xf32>
  return
}

// -----

func.func @batch_norm_with_a_wrong_weight(%a: tensor<2x3xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{needs size 3 in its weight, but it has size 2}}
  nvprims.native_batch_norm %a weight(%s : tensor<2xf32>) training eps 0.1 : tensor<2x3xf32>
  return
}

// -----

func.func @batch_norm_with_a_wrong_bias(%a: tensor<2x3xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{needs size 3 in its bias, but it has size 2}}
  nvprims.native_batch_norm %a bias(%s : tensor<2xf32>) training eps 0.1 : tensor<2x3xf32>
  return
}

// -----

func.func @batch_norm_with_a_wrong_mean(%a: tensor<2x3xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{needs size 3 in its mean, but it has size 2}}
  nvprims.native_batch_norm %a running_mean(%s : tensor<2xf32>) training eps 0.1 : tensor<2x3xf32>
  return
}

// -----

func.func @batch_norm_with_a_wrong_variance(%a: tensor<2x3xf32>, %s: tensor<2xf32>) {
  // expected-error @+1 {{needs size 3 in its variance, but it has size 2}}
  nvprims.native_batch_norm %a running_var(%s : tensor<2xf32>) training eps 0.1 : tensor<2x3xf32>
  return
}

// -----

func.func @dot_of_doubles(%a: tensor<4xf64>) {
  // expected-error @+1 {{needs operands of f16, bf16, f32, or ui8 and i8, with an axis}}
  %r = nvprims.dot %a, %a : tensor<4xf64>, tensor<4xf64> -> tensor<f64>
  return
}

// -----

func.func @dot_of_signed_bytes(%a: tensor<4xi8>) {
  // expected-error @+1 {{needs operands of f16, bf16, f32, or ui8 and i8, with an axis}}
  %r = nvprims.dot %a, %a : tensor<4xi8>, tensor<4xi8> -> tensor<i32>
  return
}

// -----

func.func @dot_of_two_shapes(%a: tensor<4xf32>, %b: tensor<5xf32>) {
  // expected-error @+1 {{rhs}}
  %r = nvprims.dot %a, %b : tensor<4xf32>, tensor<5xf32> -> tensor<f32>
  return
}
