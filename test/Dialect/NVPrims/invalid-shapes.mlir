// RUN: nvprims-opt %s --split-input-file --verify-diagnostics

func.func @broadcast_misses_an_axis(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{needs one entry in dims for each axis}}
  nvprims.broadcast_in_dim %a dims [0] : tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @broadcast_transposes(%a: tensor<2x2xf32>) {
  // expected-error @+1 {{needs its axes in ascending order}}
  nvprims.broadcast_in_dim %a dims [1, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  return
}

// -----

func.func @broadcast_to_no_axis(%a: tensor<2xf32>) {
  // expected-error @+1 {{names axis 2 of a tensor of rank 2}}
  nvprims.broadcast_in_dim %a dims [2] : tensor<2xf32> -> tensor<2x2xf32>
  return
}

// -----

func.func @broadcast_grows_a_long_axis(%a: tensor<2xf32>) {
  // expected-error @+1 {{cannot broadcast size 2 to size 4}}
  nvprims.broadcast_in_dim %a dims [0] : tensor<2xf32> -> tensor<4xf32>
  return
}

// -----

func.func @broadcast_converts(%a: tensor<2xf32>) {
  // expected-error @+1 {{has a result of the wrong element type}}
  nvprims.broadcast_in_dim %a dims [0] : tensor<2xf32> -> tensor<2xf64>
  return
}

// -----

func.func @squeeze_of_a_long_axis(%a: tensor<2xf32>) {
  // expected-error @+1 {{cannot remove an axis of size 2}}
  nvprims.squeeze %a dims [0] : tensor<2xf32> -> tensor<f32>
  return
}

// -----

func.func @squeeze_of_a_negative_axis(%a: tensor<1xf32>) {
  // expected-error @+1 {{names axis -1 of a tensor of rank 1}}
  nvprims.squeeze %a dims [-1] : tensor<1xf32> -> tensor<f32>
  return
}

// -----

func.func @squeeze_to_another_rank(%a: tensor<1x2xf32>) {
  // expected-error @+1 {{gives a result of rank 1, but its type has rank 2}}
  nvprims.squeeze %a dims [0] : tensor<1x2xf32> -> tensor<1x2xf32>
  return
}

// -----

func.func @transpose_repeats_an_axis(%a: tensor<2x2xf32>) {
  // expected-error @+1 {{needs a permutation of its operand's 2 axes}}
  nvprims.transpose %a [0, 0] : tensor<2x2xf32> -> tensor<2x2xf32>
  return
}

// -----

func.func @transpose_to_other_sizes(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{gives a result of size 3, but its type says 2}}
  nvprims.transpose %a [1, 0] : tensor<2x3xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @view_loses_elements(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot view 6 elements as 5}}
  nvprims.view %a : tensor<2x3xf32> -> tensor<5xf32>
  return
}

// -----

func.func @view_with_a_spare_size(%a: tensor<6xf32>, %n: index) {
  // expected-error @+1 {{needs 0 dynamic sizes, but has 1}}
  nvprims.view %a sizes(%n) : tensor<6xf32> -> tensor<6xf32>
  return
}

// -----

func.func @slice_misses_an_axis(%a: tensor<4x4xf32>) {
  // expected-error @+1 {{needs an offset and a size for each axis}}
  nvprims.slice %a[0] [2] [1] : tensor<4x4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @slice_misses_a_step(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs 1 steps, but has 0}}
  nvprims.slice %a[0] [2] [] : tensor<4xf32> -> tensor<2xf32>
  return
}

// -----

func.func @slice_stands_still(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs positive steps}}
  nvprims.slice %a[0] [2] [0] : tensor<4xf32> -> tensor<2xf32>
  return
}

// -----

func.func @slice_starts_early(%a: tensor<4xf32>) {
  // expected-error @+1 {{has the negative size or offset -1}}
  nvprims.slice %a[-1] [2] [1] : tensor<4xf32> -> tensor<2xf32>
  return
}

// -----

func.func @slice_ends_late(%a: tensor<4xf32>) {
  // expected-error @+1 {{ends at 5, past an axis of size 4}}
  nvprims.slice %a[1] [2] [3] : tensor<4xf32> -> tensor<2xf32>
  return
}

// -----

func.func @slice_wraps_around(%a: tensor<8xf32>) {
  // expected-error @+1 {{has sizes that overflow 64 bits}}
  nvprims.slice %a[0] [5] [4611686018427387904] : tensor<8xf32> -> tensor<5xf32>
  return
}

// -----

func.func @reverse_twice(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs its axes in ascending order}}
  nvprims.reverse %a dims [0, 0] : tensor<4xf32>
  return
}

// -----

func.func @window_along_no_axis(%a: tensor<4xf32>) {
  // expected-error @+1 {{names axis 1 of a tensor of rank 1}}
  nvprims.window %a dims [1] sizes [2] steps [1] dilations [1] : tensor<4xf32> -> tensor<3x2xf32>
  return
}

// -----

func.func @empty_window(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs positive sizes}}
  nvprims.window %a dims [0] sizes [0] steps [1] dilations [1] : tensor<4xf32> -> tensor<5x0xf32>
  return
}

// -----

func.func @window_stands_still(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs positive steps}}
  nvprims.window %a dims [0] sizes [2] steps [0] dilations [1] : tensor<4xf32> -> tensor<3x2xf32>
  return
}

// -----

func.func @window_misses_a_dilation(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs 1 dilations, but has 0}}
  nvprims.window %a dims [0] sizes [2] steps [1] dilations [] : tensor<4xf32> -> tensor<3x2xf32>
  return
}

// -----

func.func @window_too_wide(%a: tensor<4xf32>) {
  // expected-error @+1 {{has a window of 5 on an axis of size 4}}
  nvprims.window %a dims [0] sizes [3] steps [1] dilations [2] : tensor<4xf32> -> tensor<0x3xf32>
  return
}

// -----

func.func @pad_misses_an_amount(%a: tensor<4xf32>, %v: tensor<f32>) {
  // expected-error @+1 {{needs three amounts for each axis}}
  nvprims.pad %a, %v low [0] high [0] interior [] : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  return
}

// -----

func.func @pad_crops(%a: tensor<4xf32>, %v: tensor<f32>) {
  // expected-error @+1 {{has the negative size or offset -1}}
  nvprims.pad %a, %v low [-1] high [1] interior [0] : tensor<4xf32>, tensor<f32> -> tensor<4xf32>
  return
}

// -----

func.func @pad_with_a_vector(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs its value to have rank 0, but it has rank 1}}
  nvprims.pad %a, %a low [0] high [0] interior [0] : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @pad_with_another_type(%a: tensor<4xf32>, %v: tensor<f64>) {
  // expected-error @+1 {{needs one element type in its operands}}
  nvprims.pad %a, %v low [0] high [0] interior [0] : tensor<4xf32>, tensor<f64> -> tensor<4xf32>
  return
}

// -----

func.func @pad_between_no_elements(%a: tensor<0xf32>, %v: tensor<f32>) {
  // expected-error @+1 {{cannot pad the interior of an empty axis}}
  nvprims.pad %a, %v low [1] high [0] interior [1] : tensor<0xf32>, tensor<f32> -> tensor<0xf32>
  return
}

// -----

func.func @pad_wraps_around(%a: tensor<4xf32>, %v: tensor<f32>) {
  // expected-error @+1 {{has sizes that overflow 64 bits}}
  nvprims.pad %a, %v low [9223372036854775807] high [0] interior [0] : tensor<4xf32>, tensor<f32> -> tensor<?xf32>
  return
}

// -----

func.func @cat_of_nothing() {
  // expected-error @+1 {{needs at least one operand}}
  "nvprims.cat"() {dim = 0} : () -> tensor<0xf32>
  return
}

// -----

func.func @cat_along_no_axis(%a: tensor<4xf32>) {
  // expected-error @+1 {{names axis 1 of a tensor of rank 1}}
  nvprims.cat %a dim 1 : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @cat_of_two_ranks(%a: tensor<4x1xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{needs its other operand to have rank 2, but it has rank 1}}
  nvprims.cat %a, %b dim 1 : tensor<4x1xf32>, tensor<4xf32> -> tensor<4x2xf32>
  return
}

// -----

func.func @cat_of_two_widths(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @+1 {{needs size 3 in its other operand, but it has size 4}}
  nvprims.cat %a, %b dim 0 : tensor<2x3xf32>, tensor<2x4xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @cat_of_two_types(%a: tensor<2xf32>, %b: tensor<2xf64>) {
  // expected-error @+1 {{needs one element type in its operands}}
  nvprims.cat %a, %b dim 0 : tensor<2xf32>, tensor<2xf64> -> tensor<4xf32>
  return
}

// -----

func.func @gather_by_floats(%a: tensor<4xf32>) {
  // expected-error @+1 {{must be ranked tensor of i32 or i64}}
  nvprims.gather %a[%a] dim 0 : tensor<4xf32>, tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

func.func @gather_with_a_narrow_index(%a: tensor<4x3xf32>, %i: tensor<2x2xi64>) {
  // expected-error @+1 {{needs size 3 in its index, but it has size 2}}
  nvprims.gather %a[%i] dim 0 : tensor<4x3xf32>, tensor<2x2xi64> -> tensor<2x2xf32>
  return
}

// -----

func.func @scatter_along_no_axis(%a: tensor<4xf32>, %i: tensor<4xi64>) {
  // expected-error @+1 {{names axis 1 of a tensor of rank 1}}
  nvprims.scatter %a[%i], %a dim 1 : tensor<4xf32>, tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @scatter_with_too_many_updates(%a: tensor<4xf32>, %i: tensor<2xi64>) {
  // expected-error @+1 {{needs size 2 in its updates, but it has size 4}}
  nvprims.scatter %a[%i], %a dim 0 : tensor<4xf32>, tensor<2xi64>, tensor<4xf32>
  return
}

// -----

func.func @scatter_of_another_type(%a: tensor<4xf32>, %i: tensor<4xi64>) {
  // expected-error @+1 {{needs one element type in its operands}}
  nvprims.scatter %a[%i], %i dim 0 : tensor<4xf32>, tensor<4xi64>, tensor<4xi64>
  return
}
