// RUN: nvprims-opt %s --nvtensor-channels-last | FileCheck %s
// RUN: nvprims-opt %s --nvtensor-channels-last | nvprims-run --target=reference --check-against=%s --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4
// RUN: nvprims-run %s --check --dynamic-size=4 --target=cuda-sim

// CHECK-LABEL: func @whole_network
// CHECK-COUNT-2: nvtensor.conv {{.*}} channels_last
func.func @whole_network(%x: tensor<4x4x4xf32>, %w: tensor<4x4x1xf32>) -> tensor<4x4x4xf32> {
  %a = nvtensor.conv %x, %w stride [1] padding [0] dilation [1] : tensor<4x4x4xf32>, tensor<4x4x1xf32> -> tensor<4x4x4xf32>
  %b = nvtensor.activation relu %a : tensor<4x4x4xf32>
  %c = nvtensor.conv %b, %w stride [1] padding [0] dilation [1] : tensor<4x4x4xf32>, tensor<4x4x1xf32> -> tensor<4x4x4xf32>
  return %c : tensor<4x4x4xf32>
}

!map = tensor<4x4x4xf32>
!unit = tensor<4x4x1xf32>

// CHECK-LABEL: func @gradients
// CHECK: nvtensor.conv_backward_input {{.*}} channels_last
// CHECK: nvtensor.conv_backward_weight {{.*}} channels_last
func.func @gradients(%g: !map, %x: !map, %w: !unit) -> (!map, !unit) {
  %dx = nvtensor.conv_backward_input %g, %w stride [1] padding [0] dilation [1] : !map, !unit -> !map
  %dw = nvtensor.conv_backward_weight %g, %x stride [1] padding [0] dilation [1] : !map, !map -> !unit
  return %dx, %dw : !map, !unit
}

// CHECK-LABEL: func @lone_conv_with_a_window_inside_a_branch
// CHECK: nvtensor.conv {{.*}} channels_last
func.func @lone_conv_with_a_window_inside_a_branch(%flag: tensor<i1>, %x: tensor<?x4x?xf32>, %w: tensor<4x4x3xf32>) -> tensor<?x4x?xf32> {
  %taken = tensor.extract %flag[] : tensor<i1>
  %r = scf.if %taken -> tensor<?x4x?xf32> {
    %y = nvtensor.conv %x, %w stride [1] padding [1] dilation [1] : tensor<?x4x?xf32>, tensor<4x4x3xf32> -> tensor<?x4x?xf32>
    scf.yield %y : tensor<?x4x?xf32>
  } else {
    scf.yield %x : tensor<?x4x?xf32>
  }
  return %r : tensor<?x4x?xf32>
}

// CHECK-LABEL: func @input_that_is_channels_last_already
// CHECK: nvtensor.conv {{.*}} channels_last
func.func @input_that_is_channels_last_already(%x: !map {nvprims.layout = affine_map<(n, c, l) -> (n, l, c)>}, %w: !unit) -> !map {
  %y = nvtensor.conv %x, %w stride [1] padding [0] dilation [1] : !map, !unit -> !map
  return %y : !map
}

// CHECK-LABEL: func @keeps_lone_matrix_products
// CHECK-NOT: channels_last
func.func @keeps_lone_matrix_products(%x: !map, %w: !unit) -> !map {
  %a = nvtensor.conv %x, %w stride [1] padding [0] dilation [1] : !map, !unit -> !map
  %t = nvprims.transpose %a [1, 0, 2] : !map -> !map
  %b = nvtensor.conv %t, %w stride [1] padding [0] dilation [1] : !map, !unit -> !map
  return %b : !map
}

// CHECK-LABEL: func @keeps_conv_that_no_library_runs
// CHECK-NOT: channels_last
func.func @keeps_conv_that_no_library_runs(%x: tensor<4x4x4xf64>, %w: tensor<4x4x3xf64>) -> tensor<4x4x4xf64> {
  %y = nvtensor.conv %x, %w stride [1] padding [1] dilation [1] : tensor<4x4x4xf64>, tensor<4x4x3xf64> -> tensor<4x4x4xf64>
  return %y : tensor<4x4x4xf64>
}
