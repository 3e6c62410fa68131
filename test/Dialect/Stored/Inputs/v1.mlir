func.func private @main_constants(%w: tensor<8xf32>) -> tensor<8xf32> {
  %r = nvprims.neg %w : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_abs(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.abs %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_acos(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.acos %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_add(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.add %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_amax(%a: tensor<4x8xf32>) -> (tensor<4xf32>) {
  %r = nvprims.amax %a dims [1] : tensor<4x8xf32> -> tensor<4xf32>
  return %r : tensor<4xf32>
}

func.func @nvprims_amin(%a: tensor<4x8xf32>) -> (tensor<4xf32>) {
  %r = nvprims.amin %a dims [1] : tensor<4x8xf32> -> tensor<4xf32>
  return %r : tensor<4xf32>
}

func.func @nvprims_argmax(%a: tensor<4x8xf32>) -> (tensor<4xi64>) {
  %r = nvprims.argmax %a dim 1 : tensor<4x8xf32> -> tensor<4xi64>
  return %r : tensor<4xi64>
}

func.func @nvprims_asin(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.asin %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_atan(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.atan %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_atan2(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.atan2 %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_atanh(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.atanh %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_bitcast(%a: tensor<8xf32>) -> (tensor<8xi32>) {
  %r = nvprims.bitcast %a : tensor<8xf32> -> tensor<8xi32>
  return %r : tensor<8xi32>
}

func.func @nvprims_bitwise_and(%a: tensor<8xi32>, %b: tensor<8xi32>) -> (tensor<8xi32>) {
  %r = nvprims.bitwise_and %a, %b : tensor<8xi32>
  return %r : tensor<8xi32>
}

func.func @nvprims_bitwise_not(%a: tensor<8xi32>) -> (tensor<8xi32>) {
  %r = nvprims.bitwise_not %a : tensor<8xi32>
  return %r : tensor<8xi32>
}

func.func @nvprims_bitwise_or(%a: tensor<8xi32>, %b: tensor<8xi32>) -> (tensor<8xi32>) {
  %r = nvprims.bitwise_or %a, %b : tensor<8xi32>
  return %r : tensor<8xi32>
}

func.func @nvprims_bitwise_xor(%a: tensor<8xi32>, %b: tensor<8xi32>) -> (tensor<8xi32>) {
  %r = nvprims.bitwise_xor %a, %b : tensor<8xi32>
  return %r : tensor<8xi32>
}

func.func @nvprims_broadcast_in_dim(%a: tensor<8xf32>, %n: index) -> (tensor<?x8xf32>) {
  %r = nvprims.broadcast_in_dim %a dims [1] sizes(%n) : tensor<8xf32> -> tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}

func.func @nvprims_call_once(%w: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.call_once @main_constants(%w) : (tensor<8xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_cat(%a: tensor<2x3xf32>, %b: tensor<2x5xf32>) -> (tensor<2x8xf32>) {
  %r = nvprims.cat %a, %b dim 1 : tensor<2x3xf32>, tensor<2x5xf32> -> tensor<2x8xf32>
  return %r : tensor<2x8xf32>
}

func.func @nvprims_ceil(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.ceil %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_clone(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.clone %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_complex(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xcomplex<f32>>) {
  %r = nvprims.complex %a, %b : tensor<8xf32>
  return %r : tensor<8xcomplex<f32>>
}

func.func @nvprims_constant() -> (tensor<2xf32>) {
  %r = nvprims.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %r : tensor<2xf32>
}

func.func @nvprims_convert_element_type(%a: tensor<8xf32>) -> (tensor<8xi32>) {
  %r = nvprims.convert_element_type %a : tensor<8xf32> -> tensor<8xi32>
  return %r : tensor<8xi32>
}

func.func @nvprims_cos(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.cos %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_cosh(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.cosh %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_cumsum(%a: tensor<4x8xf32>) -> (tensor<4x8xf32>) {
  %r = nvprims.cumsum %a dim 1 : tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

func.func @nvprims_div(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.div %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_eq(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xi1>) {
  %r = nvprims.eq %a, %b : tensor<8xf32>
  return %r : tensor<8xi1>
}

func.func @nvprims_erf(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.erf %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_erfc(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.erfc %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_exp(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.exp %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_expm1(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.expm1 %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_floor(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.floor %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_fmod(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.fmod %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_from_index(%n: index) -> (tensor<i64>) {
  %r = nvprims.from_index %n : tensor<i64>
  return %r : tensor<i64>
}

func.func @nvprims_full(%n: index) -> (tensor<?x8xf32>) {
  %r = nvprims.full(0.5 : f32) sizes(%n) : tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}

func.func @nvprims_fusion(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.fusion(%a) : (tensor<8xf32>) -> tensor<8xf32> {
  ^bb0(%x: tensor<8xf32>):
    %e = nvprims.exp %x : tensor<8xf32>
    %s = nvprims.add %e, %x : tensor<8xf32>
    nvprims.yield %s : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

func.func @nvprims_gather(%a: tensor<9x4xf32>, %i: tensor<2x4xi64>) -> (tensor<2x4xf32>) {
  %r = nvprims.gather %a[%i] dim 0 : tensor<9x4xf32>, tensor<2x4xi64> -> tensor<2x4xf32>
  return %r : tensor<2x4xf32>
}

func.func @nvprims_ge(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xi1>) {
  %r = nvprims.ge %a, %b : tensor<8xf32>
  return %r : tensor<8xi1>
}

func.func @nvprims_gt(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xi1>) {
  %r = nvprims.gt %a, %b : tensor<8xf32>
  return %r : tensor<8xi1>
}

func.func @nvprims_imag(%a: tensor<8xcomplex<f32>>) -> (tensor<8xf32>) {
  %r = nvprims.imag %a : tensor<8xcomplex<f32>>
  return %r : tensor<8xf32>
}

func.func @nvprims_iota(%n: index) -> (tensor<?xi64>) {
  %r = nvprims.iota dim 0 sizes(%n) : tensor<?xi64>
  return %r : tensor<?xi64>
}

func.func @nvprims_isfinite(%a: tensor<8xf32>) -> (tensor<8xi1>) {
  %r = nvprims.isfinite %a : tensor<8xf32>
  return %r : tensor<8xi1>
}

func.func @nvprims_le(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xi1>) {
  %r = nvprims.le %a, %b : tensor<8xf32>
  return %r : tensor<8xi1>
}

func.func @nvprims_lgamma(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.lgamma %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_log(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.log %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_log10(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.log10 %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_log1p(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.log1p %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_log2(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.log2 %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_lt(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xi1>) {
  %r = nvprims.lt %a, %b : tensor<8xf32>
  return %r : tensor<8xi1>
}

func.func @nvprims_maximum(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.maximum %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_minimum(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.minimum %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_mul(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.mul %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_native_batch_norm(%x: tensor<2x3x8xf32>, %w: tensor<3xf32>, %b: tensor<3xf32>, %m: tensor<3xf32>, %v: tensor<3xf32>) -> (tensor<2x3x8xf32>, tensor<3xf32>, tensor<3xf32>) {
  %y, %mean, %invstd = nvprims.native_batch_norm %x
      weight(%w : tensor<3xf32>) bias(%b : tensor<3xf32>)
      running_mean(%m : tensor<3xf32>) running_var(%v : tensor<3xf32>)
      eps 1.0e-5 : tensor<2x3x8xf32>
  return %y, %mean, %invstd : tensor<2x3x8xf32>, tensor<3xf32>, tensor<3xf32>
}

func.func @nvprims_ne(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xi1>) {
  %r = nvprims.ne %a, %b : tensor<8xf32>
  return %r : tensor<8xi1>
}

func.func @nvprims_neg(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.neg %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_pad(%a: tensor<4xf32>, %v: tensor<f32>) -> (tensor<10xf32>) {
  %r = nvprims.pad %a, %v low [1] high [2] interior [1]
      : tensor<4xf32>, tensor<f32> -> tensor<10xf32>
  return %r : tensor<10xf32>
}

func.func @nvprims_philox_rand_like(%a: tensor<8xf32>, %seed: tensor<i64>) -> (tensor<8xf32>) {
  %r = nvprims.philox_rand_like %a, %seed offset 1 : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_philox_seed_like() -> (tensor<i64>) {
  %seed = nvprims.philox_seed_like : tensor<i64>
  return %seed : tensor<i64>
}

func.func @nvprims_pow(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.pow %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_prod(%a: tensor<4x8xf32>) -> (tensor<4xf32>) {
  %r = nvprims.prod %a dims [1] : tensor<4x8xf32> -> tensor<4xf32>
  return %r : tensor<4xf32>
}

func.func @nvprims_rand_like(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.rand_like %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_real(%a: tensor<8xcomplex<f32>>) -> (tensor<8xf32>) {
  %r = nvprims.real %a : tensor<8xcomplex<f32>>
  return %r : tensor<8xf32>
}

func.func @nvprims_reciprocal(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.reciprocal %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_remainder(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.remainder %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_reverse(%a: tensor<2x8xf32>) -> (tensor<2x8xf32>) {
  %r = nvprims.reverse %a dims [1] : tensor<2x8xf32>
  return %r : tensor<2x8xf32>
}

func.func @nvprims_round(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.round %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_rsqrt(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.rsqrt %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_scatter(%a: tensor<9x4xf32>, %i: tensor<2x4xi64>, %u: tensor<2x4xf32>) -> (tensor<9x4xf32>) {
  %r = nvprims.scatter %a[%i], %u dim 0 accumulate
      : tensor<9x4xf32>, tensor<2x4xi64>, tensor<2x4xf32>
  return %r : tensor<9x4xf32>
}

func.func @nvprims_shift_left(%a: tensor<8xi32>, %b: tensor<8xi32>) -> (tensor<8xi32>) {
  %r = nvprims.shift_left %a, %b : tensor<8xi32>
  return %r : tensor<8xi32>
}

func.func @nvprims_shift_right(%a: tensor<8xi32>, %b: tensor<8xi32>) -> (tensor<8xi32>) {
  %r = nvprims.shift_right %a, %b : tensor<8xi32>
  return %r : tensor<8xi32>
}

func.func @nvprims_sign(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.sign %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_sin(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.sin %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_sinh(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.sinh %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_slice(%a: tensor<8x8xf32>) -> (tensor<2x4xf32>) {
  %i = arith.constant 3 : index
  %r = nvprims.slice %a[%i, 0] [2, 4] [1, 2] : tensor<8x8xf32> -> tensor<2x4xf32>
  return %r : tensor<2x4xf32>
}

func.func @nvprims_sqrt(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.sqrt %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_squeeze(%a: tensor<1x8x1xf32>) -> (tensor<8xf32>) {
  %r = nvprims.squeeze %a dims [0, 2] : tensor<1x8x1xf32> -> tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_sub(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.sub %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_sum(%a: tensor<4x8xf32>) -> (tensor<4xf32>) {
  %r = nvprims.sum %a dims [1] : tensor<4x8xf32> -> tensor<4xf32>
  return %r : tensor<4xf32>
}

func.func @nvprims_tan(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.tan %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_tanh(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.tanh %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_transpose(%a: tensor<2x3x4xf32>) -> (tensor<4x2x3xf32>) {
  %r = nvprims.transpose %a [2, 0, 1] : tensor<2x3x4xf32> -> tensor<4x2x3xf32>
  return %r : tensor<4x2x3xf32>
}

func.func @nvprims_trunc(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.trunc %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_var(%a: tensor<4x8xf32>) -> (tensor<4xf32>) {
  %r = nvprims.var %a dims [1] correction 1.0 : tensor<4x8xf32> -> tensor<4xf32>
  return %r : tensor<4xf32>
}

func.func @nvprims_var_mean(%a: tensor<4x8xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %var, %mean = nvprims.var_mean %a dims [1] correction 0.0
      : tensor<4x8xf32> -> tensor<4xf32>, tensor<4xf32>
  return %var, %mean : tensor<4xf32>, tensor<4xf32>
}

func.func @nvprims_view(%a: tensor<?x2x4xf32>) -> (tensor<?x8xf32>) {
  %axis = arith.constant 0 : index
  %n = tensor.dim %a, %axis : tensor<?x2x4xf32>
  %r = nvprims.view %a sizes(%n) : tensor<?x2x4xf32> -> tensor<?x8xf32>
  return %r : tensor<?x8xf32>
}

func.func @nvprims_view_of(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.view_of %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_where(%c: tensor<8xi1>, %a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvprims.where %c, %a, %b : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvprims_window(%a: tensor<4x9xf32>) -> (tensor<4x4x3xf32>) {
  %r = nvprims.window %a dims [1] sizes [3] steps [2] dilations [1]
      : tensor<4x9xf32> -> tensor<4x4x3xf32>
  return %r : tensor<4x4x3xf32>
}

func.func @nvtensor_activation(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvtensor.activation gelu %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvtensor_attention(%q: tensor<2x4x16xf32>, %k: tensor<2x6x16xf32>, %v: tensor<2x6x8xf32>) -> (tensor<2x4x8xf32>) {
  %r = nvtensor.attention %q, %k, %v scale 0.25 causal
      : tensor<2x4x16xf32>, tensor<2x6x16xf32>, tensor<2x6x8xf32> -> tensor<2x4x8xf32>
  return %r : tensor<2x4x8xf32>
}

func.func @nvtensor_avg_pool(%x: tensor<1x4x8x8xf32>) -> (tensor<1x4x4x4xf32>) {
  %r = nvtensor.avg_pool %x kernel [2, 2] stride [2, 2] padding [0, 0]
      : tensor<1x4x8x8xf32> -> tensor<1x4x4x4xf32>
  return %r : tensor<1x4x4x4xf32>
}

func.func @nvtensor_conv(%x: tensor<1x4x9x9xf32>, %w: tensor<8x2x3x3xf32>, %b: tensor<8xf32>) -> (tensor<1x8x5x5xf32>) {
  %r = nvtensor.conv %x, %w bias(%b : tensor<8xf32>)
      stride [2, 2] padding [1, 1] dilation [1, 1] groups 2
      : tensor<1x4x9x9xf32>, tensor<8x2x3x3xf32> -> tensor<1x8x5x5xf32>
  return %r : tensor<1x8x5x5xf32>
}

func.func @nvtensor_conv_backward_input(%g: tensor<1x8x5xf32>, %w: tensor<8x4x3xf32>) -> (tensor<1x4x9xf32>) {
  %r = nvtensor.conv_backward_input %g, %w stride [2] padding [1] dilation [1]
      : tensor<1x8x5xf32>, tensor<8x4x3xf32> -> tensor<1x4x9xf32>
  return %r : tensor<1x4x9xf32>
}

func.func @nvtensor_conv_backward_weight(%g: tensor<1x8x5xf32>, %x: tensor<1x4x9xf32>) -> (tensor<8x4x3xf32>) {
  %r = nvtensor.conv_backward_weight %g, %x stride [2] padding [1] dilation [1]
      : tensor<1x8x5xf32>, tensor<1x4x9xf32> -> tensor<8x4x3xf32>
  return %r : tensor<8x4x3xf32>
}

func.func @nvtensor_dropout(%x: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xi1>) {
  %y, %mask = nvtensor.dropout %x p 0.1 training : tensor<8xf32>
  return %y, %mask : tensor<8xf32>, tensor<8xi1>
}

func.func @nvtensor_identity(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvtensor.identity %a : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @nvtensor_layer_norm(%x: tensor<4x8xf32>, %w: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>) {
  %y, %mean, %invstd = nvtensor.layer_norm %x weight(%w : tensor<8xf32>)
      bias(%b : tensor<8xf32>) dim 1 eps 1.0e-5 : tensor<4x8xf32>
  return %y, %mean, %invstd : tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>
}

func.func @nvtensor_linear(%x: tensor<2x4x8xf32>, %w: tensor<6x8xf32>, %b: tensor<6xf32>) -> (tensor<2x4x6xf32>) {
  %r = nvtensor.linear %x, %w bias(%b : tensor<6xf32>)
      : tensor<2x4x8xf32>, tensor<6x8xf32> -> tensor<2x4x6xf32>
  return %r : tensor<2x4x6xf32>
}

func.func @nvtensor_matmul(%a: tensor<2x4x8xf32>, %b: tensor<2x6x8xf32>) -> (tensor<2x4x6xf32>) {
  %r = nvtensor.matmul %a, %b transpose_rhs
      : tensor<2x4x8xf32>, tensor<2x6x8xf32> -> tensor<2x4x6xf32>
  return %r : tensor<2x4x6xf32>
}

func.func @nvtensor_max_pool(%x: tensor<1x4x8x8xf32>) -> (tensor<1x4x4x4xf32>, tensor<1x4x4x4xi64>) {
  %y, %indices = nvtensor.max_pool %x kernel [3, 3] stride [2, 2]
      padding [1, 1] dilation [1, 1] : tensor<1x4x8x8xf32>
      -> tensor<1x4x4x4xf32>, tensor<1x4x4x4xi64>
  return %y, %indices : tensor<1x4x4x4xf32>, tensor<1x4x4x4xi64>
}

func.func @nvtensor_softmax(%a: tensor<4x8xf32>) -> (tensor<4x8xf32>) {
  %r = nvtensor.softmax %a dim 1 : tensor<4x8xf32>
  return %r : tensor<4x8xf32>
}

func.func @optional_attributes(
    %x: tensor<1x2x4xf32> {nvprims.layout = strided<[8, ?, 1]>},
    %w: tensor<2x1x2xf32> {nvprims.constant},
    %m: tensor<2x2xf32> {nvprims.layout = affine_map<(i, j) -> (j, i)>})
    -> (tensor<1x2x9xf32> {nvprims.layout = affine_map<(n, c, w) -> (n, w, c)>},
        tensor<1x2x3xf32>, tensor<2x2xf32> {nvprims.overwrites = 2}) {
  %conv = nvtensor.conv %x, %w activation relu6 stride [2] padding [0] dilation [1]
      groups 2 transposed channels_last output_padding [1]
      : tensor<1x2x4xf32>, tensor<2x1x2xf32> -> tensor<1x2x9xf32>
  %pool = nvtensor.avg_pool %x kernel [3] stride [2] padding [1]
      ceil_mode count_padding divisor 5 : tensor<1x2x4xf32> -> tensor<1x2x3xf32>
  %product = nvtensor.matmul %m, %m residual(%m : tensor<2x2xf32>) transpose_lhs
      transpose_result : tensor<2x2xf32>, tensor<2x2xf32> -> tensor<2x2xf32>
  %log = nvtensor.softmax %product dim 0 log : tensor<2x2xf32>
  return %conv, %pool, %log : tensor<1x2x9xf32>, tensor<1x2x3xf32>, tensor<2x2xf32>
}
