// RUN: nvprims-opt %s --convert-nvtensor-to-nvprims | FileCheck %s --implicit-check-not=nvtensor.

// CHECK-LABEL: func @max_pool_pads_only_what_a_window_reaches
// CHECK: %[[LOWEST:.+]] = nvprims.full(0xFF800000 : f32)
// CHECK: nvprims.pad %arg0, %[[LOWEST]] low [0, 1, 1] high [0, 0, 1]
// CHECK: nvprims.window {{.*}} dims [1, 2] sizes [3, 3] steps [2, 2]
// CHECK: %[[MAX:.+]] = nvprims.amax {{.*}} dims [3, 4]
// CHECK-NEXT: return %[[MAX]]
func.func @max_pool_pads_only_what_a_window_reaches(%x: tensor<4x8x7xf32>) -> tensor<4x4x4xf32> {
  %y, %indices = nvtensor.max_pool %x kernel [3, 3] stride [2, 2] padding [1, 1] dilation [1, 1]
      : tensor<4x8x7xf32> -> tensor<4x4x4xf32>, tensor<4x4x4xi64>
  return %y : tensor<4x4x4xf32>
}

// CHECK-LABEL: func @max_pool_indices_take_one_more_reduction
// CHECK: nvprims.full(-128 : i8)
// CHECK: nvprims.amax
// CHECK: nvprims.amin
func.func @max_pool_indices_take_one_more_reduction(%x: tensor<4x?x?xi8>) -> tensor<4x?x?xi64> {
  %y, %indices = nvtensor.max_pool %x kernel [3, 3] stride [2, 2] padding [1, 1] dilation [1, 1] ceil_mode
      : tensor<4x?x?xi8> -> tensor<4x?x?xi8>, tensor<4x?x?xi64>
  return %indices : tensor<4x?x?xi64>
}

// CHECK-LABEL: func @avg_pool_of_whole_windows_divides_by_a_constant
// CHECK-NOT: nvprims.pad
// CHECK: nvprims.sum {{.*}} -> tensor<4x4xf32>
// CHECK: nvprims.full(2.0{{.*}} : f32)
func.func @avg_pool_of_whole_windows_divides_by_a_constant(%x: tensor<4x8xbf16>) -> tensor<4x4xbf16> {
  %y = nvtensor.avg_pool %x kernel [2] stride [2] padding [0] : tensor<4x8xbf16> -> tensor<4x4xbf16>
  return %y : tensor<4x4xbf16>
}

// CHECK-LABEL: func @avg_pool_counts_the_elements_at_the_edge
// CHECK: nvprims.iota
// CHECK: nvprims.from_index
// CHECK: nvprims.minimum
func.func @avg_pool_counts_the_elements_at_the_edge(%x: tensor<4x?xf32>) -> tensor<4x?xf32> {
  %y = nvtensor.avg_pool %x kernel [3] stride [2] padding [1] : tensor<4x?xf32> -> tensor<4x?xf32>
  return %y : tensor<4x?xf32>
}
