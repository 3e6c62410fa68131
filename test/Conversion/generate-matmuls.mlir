// RUN: nvprims-opt %s --nvprims-generate-matmuls --canonicalize | FileCheck %s
// RUN: nvprims-opt %s --nvprims-generate-matmuls="vector-bits=256 bf16-pairs=false" --canonicalize | FileCheck %s --check-prefix=AVX2
// RUN: nvprims-opt %s --nvprims-generate-matmuls=bf16-tiles | FileCheck %s --check-prefix=TILES
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=vector-bits=512 | FileCheck %s --check-prefix=KERNELS
// RUN: nvprims-run %s --check --dynamic-size=23
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=vector-bits=512 | nvprims-run --check-against=%s --dynamic-size=23
// RUN: nvprims-run %s --check --dynamic-size=23 --chip=x86-64-v2

// CHECK-LABEL: func @frozen_weights
// CHECK: nvprims.materialize {{.*}} -> tensor<2x32x64x1xf32>
// CHECK: nvprims.dot
// AVX2-LABEL: func @frozen_weights
// AVX2: nvprims.materialize {{.*}} -> tensor<8x32x16x1xf32>
// KERNELS-LABEL: host @frozen_weights(
// KERNELS: nvkernel.call_once
// KERNELS: nvkernel.launch @dot_add
// KERNELS-NEXT: nvkernel.return
func.func @frozen_weights(%x: tensor<?x32xf32>, %w: tensor<128x32xf32> {nvprims.constant}, %b: tensor<128xf32>) -> tensor<?x128xf32> {
  %y = nvtensor.matmul %x, %w bias(%b : tensor<128xf32>) activation gelu transpose_rhs
      : tensor<?x32xf32>, tensor<128x32xf32> -> tensor<?x128xf32>
  return %y : tensor<?x128xf32>
}

// CHECK-LABEL: func @gate_and_up_share_a_kernel
// CHECK: nvprims.materialize {{.*}} -> tensor<2x160x48x2xbf16>
// AVX2-LABEL: func @gate_and_up_share_a_kernel
// AVX2: nvprims.materialize {{.*}} -> tensor<6x320x16x1xbf16>
// AVX2: nvprims.dot {{.*}} : tensor<19x6x16x320xf32>
// KERNELS-LABEL: host @gate_and_up_share_a_kernel(
// KERNELS: nvkernel.launch
// KERNELS-NEXT: nvkernel.return
func.func @gate_and_up_share_a_kernel(%x: tensor<19x320xbf16>, %gate: tensor<320x96xbf16> {nvprims.constant},
                                      %up: tensor<320x96xbf16> {nvprims.constant}) -> tensor<19x96xbf16> {
  %0 = nvtensor.matmul %x, %gate : tensor<19x320xbf16>, tensor<320x96xbf16> -> tensor<19x96xbf16>
  %1 = nvtensor.matmul %x, %up : tensor<19x320xbf16>, tensor<320x96xbf16> -> tensor<19x96xbf16>
  %2 = nvprims.maximum %0, %1 : tensor<19x96xbf16>
  return %2 : tensor<19x96xbf16>
}

// CHECK-LABEL: func @quantised_weights_stay_narrow
// CHECK-NOT: nvprims.materialize {{.*}}64x{{[0-9]+}}x1xbf16>
// CHECK: nvprims.materialize {{.*}} -> tensor<2x64x64x1xi8>
// AVX2-LABEL: func @quantised_weights_stay_narrow
// AVX2: nvprims.materialize {{.*}} -> tensor<4x64x32x1xi8>
// KERNELS-LABEL: host @quantised_weights_stay_narrow(
// KERNELS: nvkernel.launch @convert_element_type_mul_dot
// KERNELS-NEXT: nvkernel.return
func.func @quantised_weights_stay_narrow(%x: tensor<?x64xbf16>, %q: tensor<128x64xi8> {nvprims.constant},
                                         %s: tensor<128x2xbf16> {nvprims.constant}) -> tensor<?x128xbf16> {
  %0 = nvprims.view %q : tensor<128x64xi8> -> tensor<128x2x32xi8>
  %1 = nvprims.convert_element_type %0 : tensor<128x2x32xi8> -> tensor<128x2x32xbf16>
  %2 = nvprims.broadcast_in_dim %s dims [0, 1] : tensor<128x2xbf16> -> tensor<128x2x32xbf16>
  %3 = nvprims.mul %1, %2 : tensor<128x2x32xbf16>
  %w = nvprims.view %3 : tensor<128x2x32xbf16> -> tensor<128x64xbf16>
  %y = nvtensor.matmul %x, %w transpose_rhs : tensor<?x64xbf16>, tensor<128x64xbf16> -> tensor<?x128xbf16>
  return %y : tensor<?x128xbf16>
}

// The two weights have like shifts, which must not join them in a kernel of their own.
// CHECK-LABEL: func @clamped_bytes_become_nibbles
// CHECK-COUNT-2: nvprims.materialize {{.*}} -> tensor<1x8x64xi32>
// AVX2-LABEL: func @clamped_bytes_become_nibbles
// AVX2-COUNT-2: nvprims.materialize {{.*}} -> tensor<2x8x32xi32>
// KERNELS-LABEL: host @clamped_bytes_become_nibbles(
// KERNELS-COUNT-2: nvkernel.launch
// KERNELS-NOT: nvkernel.launch
// KERNELS: nvkernel.return
func.func @clamped_bytes_become_nibbles(%x: tensor<?x64xf32>, %p: tensor<64x64xi8> {nvprims.constant},
                                        %q: tensor<64x64xi8> {nvprims.constant}) -> tensor<?x64xf32> {
  %low = nvprims.full(-8 : i8) : tensor<64x64xi8>
  %high = nvprims.full(7 : i8) : tensor<64x64xi8>
  %p0 = nvprims.maximum %p, %low : tensor<64x64xi8>
  %p1 = nvprims.minimum %p0, %high : tensor<64x64xi8>
  %v = nvprims.convert_element_type %p1 : tensor<64x64xi8> -> tensor<64x64xf32>
  %q0 = nvprims.maximum %q, %low : tensor<64x64xi8>
  %q1 = nvprims.minimum %q0, %high : tensor<64x64xi8>
  %w = nvprims.convert_element_type %q1 : tensor<64x64xi8> -> tensor<64x64xf32>
  %y = nvtensor.matmul %x, %v transpose_rhs : tensor<?x64xf32>, tensor<64x64xf32> -> tensor<?x64xf32>
  %z = nvtensor.matmul %y, %w : tensor<?x64xf32>, tensor<64x64xf32> -> tensor<?x64xf32>
  return %z : tensor<?x64xf32>
}

// The scale and the zero point become one multiply-add. Pairs of bf16 need a zero of four bits.
// CHECK-LABEL: func @multiplies_out_an_approximate_scale
// CHECK: nvprims.mul {{.*}} : tensor<1x2x32x64xbf16>
// AVX2-LABEL: func @multiplies_out_an_approximate_scale
// AVX2: nvprims.materialize {{.*}} -> tensor<2x8x32xi32>
// AVX2: %[[PRODUCT:.+]] = nvprims.mul {{.*}} {nvprims.approximate} : tensor<2x2x32x32xf32>
// AVX2: nvprims.add %{{.+}}, %[[PRODUCT]] {nvprims.approximate}
// AVX2: nvprims.dot {{.*}}xf32> ->
func.func @multiplies_out_an_approximate_scale(%x: tensor<?x64xbf16>, %q: tensor<64x2x32xi8> {nvprims.constant},
                                               %z: tensor<64x2xi8> {nvprims.constant}) -> tensor<?x64xbf16> {
  %low = nvprims.full(-8 : i8) : tensor<64x2x32xi8>
  %high = nvprims.full(7 : i8) : tensor<64x2x32xi8>
  %0 = nvprims.maximum %q, %low : tensor<64x2x32xi8>
  %1 = nvprims.minimum %0, %high : tensor<64x2x32xi8>
  %n = nvprims.convert_element_type %1 : tensor<64x2x32xi8> -> tensor<64x2x32xbf16>
  %2 = nvprims.convert_element_type %z : tensor<64x2xi8> -> tensor<64x2xbf16>
  %zeros = nvprims.broadcast_in_dim %2 dims [0, 1] : tensor<64x2xbf16> -> tensor<64x2x32xbf16>
  %scales = nvprims.full(0.125 : bf16) : tensor<64x2x32xbf16>
  %3 = nvprims.sub %n, %zeros : tensor<64x2x32xbf16>
  %4 = nvprims.mul %3, %scales {nvprims.approximate} : tensor<64x2x32xbf16>
  %w = nvprims.view %4 : tensor<64x2x32xbf16> -> tensor<64x64xbf16>
  %y = nvtensor.matmul %x, %w transpose_rhs : tensor<?x64xbf16>, tensor<64x64xbf16> -> tensor<?x64xbf16>
  return %y : tensor<?x64xbf16>
}

// CHECK-LABEL: func @eight_is_no_nibble
// CHECK: nvprims.materialize {{.*}} -> tensor<1x64x64x1xi8>
func.func @eight_is_no_nibble(%x: tensor<3x64xf32>, %q: tensor<64x64xi8> {nvprims.constant}) -> tensor<3x64xf32> {
  %low = nvprims.full(-8 : i8) : tensor<64x64xi8>
  %high = nvprims.full(8 : i8) : tensor<64x64xi8>
  %0 = nvprims.maximum %q, %low : tensor<64x64xi8>
  %1 = nvprims.minimum %0, %high : tensor<64x64xi8>
  %w = nvprims.convert_element_type %1 : tensor<64x64xi8> -> tensor<64x64xf32>
  %y = nvtensor.matmul %x, %w : tensor<3x64xf32>, tensor<64x64xf32> -> tensor<3x64xf32>
  return %y : tensor<3x64xf32>
}

// CHECK-LABEL: func @pads_the_last_panel
// CHECK: nvprims.materialize {{.*}} -> tensor<2x11x64x1xf16>
// CHECK: nvprims.slice
func.func @pads_the_last_panel(%x: tensor<3x11xf16>, %w: tensor<11x100xf16> {nvprims.constant}) -> tensor<3x100xf16> {
  %y = nvtensor.matmul %x, %w : tensor<3x11xf16>, tensor<11x100xf16> -> tensor<3x100xf16>
  return %y : tensor<3x100xf16>
}

// CHECK-LABEL: func @batch_of_products
// CHECK: nvprims.materialize {{.*}} -> tensor<?x12x35xf32>
// CHECK: nvprims.dot
func.func @batch_of_products(%q: tensor<?x17x12xf32>, %k: tensor<?x35x12xf32>) -> tensor<?x17x35xf32> {
  %y = nvtensor.matmul %q, %k transpose_rhs : tensor<?x17x12xf32>, tensor<?x35x12xf32> -> tensor<?x17x35xf32>
  return %y : tensor<?x17x35xf32>
}

// CHECK-LABEL: func @depthwise_and_pointwise_convolutions
// CHECK-NOT: nvtensor.conv
// CHECK-COUNT-2: nvprims.dot
func.func @depthwise_and_pointwise_convolutions(%x: tensor<2x16x9x9xf32>, %d: tensor<16x1x3x3xf32> {nvprims.constant},
                                                %p: tensor<24x16x1x1xf32> {nvprims.constant}) -> tensor<2x24x3x3xf32> {
  %0 = nvtensor.conv %x, %d activation relu6 stride [2, 2] padding [1, 1] dilation [1, 1] groups 16 channels_last
      : tensor<2x16x9x9xf32>, tensor<16x1x3x3xf32> -> tensor<2x16x5x5xf32>
  %1 = nvtensor.conv %0, %p stride [2, 2] padding [0, 0] dilation [1, 1] channels_last
      : tensor<2x16x5x5xf32>, tensor<24x16x1x1xf32> -> tensor<2x24x3x3xf32>
  return %1 : tensor<2x24x3x3xf32>
}

// CHECK-LABEL: func @many_filters_get_a_copy_of_strided_pixels
// CHECK: nvprims.materialize {{.*}} -> tensor<1x5x5x16xf32>
// CHECK: nvprims.dot
func.func @many_filters_get_a_copy_of_strided_pixels(%x: tensor<1x16x9x9xf32>,
                                                     %p: tensor<128x16x1x1xf32> {nvprims.constant}) -> tensor<1x128x5x5xf32> {
  %y = nvtensor.conv %x, %p stride [2, 2] padding [0, 0] dilation [1, 1] channels_last
      : tensor<1x16x9x9xf32>, tensor<128x16x1x1xf32> -> tensor<1x128x5x5xf32>
  return %y : tensor<1x128x5x5xf32>
}

// CHECK-LABEL: func @weights_that_change_stay_where_they_are
// CHECK-NOT: nvprims.materialize
// CHECK-COUNT-2: nvprims.dot
// KERNELS-LABEL: host @weights_that_change_stay_where_they_are(
// KERNELS-COUNT-2: nvkernel.launch @dot
// KERNELS-NOT: nvkernel.launch
// KERNELS: nvkernel.return
func.func @weights_that_change_stay_where_they_are(%x: tensor<?x301xf32>, %v: tensor<301x75xf32>,
                                                   %w: tensor<35x75xf32>) -> tensor<?x35xf32> {
  %y = nvtensor.matmul %x, %v : tensor<?x301xf32>, tensor<301x75xf32> -> tensor<?x75xf32>
  %z = nvtensor.matmul %y, %w transpose_rhs : tensor<?x75xf32>, tensor<35x75xf32> -> tensor<?x35xf32>
  return %z : tensor<?x35xf32>
}

// CHECK-LABEL: func @few_rows_and_weights_that_change
// CHECK: nvprims.dot
// TILES-LABEL: func @few_rows_and_weights_that_change
// TILES: nvtensor.matmul
func.func @few_rows_and_weights_that_change(%x: tensor<3x618xbf16>, %w: tensor<41x618xbf16>) -> tensor<3x41xbf16> {
  %y = nvtensor.matmul %x, %w transpose_rhs : tensor<3x618xbf16>, tensor<41x618xbf16> -> tensor<3x41xbf16>
  return %y : tensor<3x41xbf16>
}

// CHECK-LABEL: func @long_rows_are_shared_by_strips
// CHECK: nvprims.dot
func.func @long_rows_are_shared_by_strips(%x: tensor<70x1100xbf16>, %q: tensor<150x1100xi8>) -> tensor<70x150xbf16> {
  %w = nvprims.convert_element_type %q : tensor<150x1100xi8> -> tensor<150x1100xbf16>
  %y = nvtensor.matmul %x, %w transpose_rhs : tensor<70x1100xbf16>, tensor<150x1100xbf16> -> tensor<70x150xbf16>
  return %y : tensor<70x150xbf16>
}

// CHECK-LABEL: func @few_columns_are_sums
// CHECK: nvprims.sum {{.*}} dims [2] : tensor<?x2x96xf32>
func.func @few_columns_are_sums(%x: tensor<?x96xf16>, %w: tensor<96x2xf16>) -> tensor<?x2xf16> {
  %y = nvtensor.matmul %x, %w : tensor<?x96xf16>, tensor<96x2xf16> -> tensor<?x2xf16>
  return %y : tensor<?x2xf16>
}

// CHECK-LABEL: func @short_runs_are_copied_into_rows
// CHECK: nvprims.materialize {{.*}} -> tensor<20x144xf32>
// CHECK: nvprims.dot
func.func @short_runs_are_copied_into_rows(%x: tensor<20x9x16xf32>, %w: tensor<32x144xf32>) -> tensor<20x32xf32> {
  %0 = nvprims.transpose %x [0, 2, 1] : tensor<20x9x16xf32> -> tensor<20x16x9xf32>
  %1 = nvprims.view %0 : tensor<20x16x9xf32> -> tensor<20x144xf32>
  %y = nvtensor.matmul %1, %w transpose_rhs : tensor<20x144xf32>, tensor<32x144xf32> -> tensor<20x32xf32>
  return %y : tensor<20x32xf32>
}

// CHECK-LABEL: func @keeps_the_gradient_of_weights
// CHECK: nvtensor.matmul
func.func @keeps_the_gradient_of_weights(%x: tensor<20x32xf32>, %g: tensor<20x64xf32>) -> tensor<32x64xf32> {
  %y = nvtensor.matmul %x, %g transpose_lhs : tensor<20x32xf32>, tensor<20x64xf32> -> tensor<32x64xf32>
  return %y : tensor<32x64xf32>
}

// CHECK-LABEL: func @keeps_weights_that_would_be_gathered
// CHECK: nvtensor.matmul
func.func @keeps_weights_that_would_be_gathered(%x: tensor<20x144xf32>, %w: tensor<32x16x9xf32>) -> tensor<20x32xf32> {
  %0 = nvprims.transpose %w [0, 2, 1] : tensor<32x16x9xf32> -> tensor<32x9x16xf32>
  %1 = nvprims.view %0 : tensor<32x9x16xf32> -> tensor<32x144xf32>
  %y = nvtensor.matmul %x, %1 transpose_rhs : tensor<20x144xf32>, tensor<32x144xf32> -> tensor<20x32xf32>
  return %y : tensor<20x32xf32>
}

// CHECK-LABEL: func @keeps_a_full_convolution
// CHECK: nvtensor.conv
func.func @keeps_a_full_convolution(%x: tensor<1x16x5x5xf32>, %w: tensor<16x16x3x3xf32> {nvprims.constant}) -> tensor<1x16x3x3xf32> {
  %y = nvtensor.conv %x, %w stride [1, 1] padding [0, 0] dilation [1, 1] channels_last
      : tensor<1x16x5x5xf32>, tensor<16x16x3x3xf32> -> tensor<1x16x3x3xf32>
  return %y : tensor<1x16x3x3xf32>
}

// The result lies along the pixels, so the sums are transposed.
// CHECK-LABEL: func @windows_of_an_image
// CHECK: nvprims.materialize {{.*}} -> tensor<?x7x205x3xf32>
// CHECK: nvprims.dot {{.*}} tensor<?x3x101x1x24x27xf32>
func.func @windows_of_an_image(%x: tensor<?x3x5x203xf32>, %w: tensor<24x3x3x3xf32> {nvprims.constant}) -> tensor<?x24x3x101xf32> {
  %y = nvtensor.conv %x, %w activation relu stride [2, 2] padding [1, 1] dilation [1, 2] channels_last
      : tensor<?x3x5x203xf32>, tensor<24x3x3x3xf32> -> tensor<?x24x3x101xf32>
  return %y : tensor<?x24x3x101xf32>
}

// CHECK-LABEL: func @keeps_windows_that_would_cut_pairs
// CHECK: nvtensor.conv
func.func @keeps_windows_that_would_cut_pairs(%x: tensor<1x3x5x5xbf16>, %w: tensor<16x3x3x3xbf16> {nvprims.constant}) -> tensor<1x16x3x3xbf16> {
  %y = nvtensor.conv %x, %w stride [1, 1] padding [0, 0] dilation [1, 1] channels_last
      : tensor<1x3x5x5xbf16>, tensor<16x3x3x3xbf16> -> tensor<1x16x3x3xbf16>
  return %y : tensor<1x16x3x3xbf16>
}
