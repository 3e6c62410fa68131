// RUN: nvprims-opt %s --nvprims-kernel-pipeline=target=cuda --mlir-print-local-scope | FileCheck %s
// RUN: nvprims-run %s --target=cuda-sim --check > %t
// RUN: nvprims-opt %s --nvprims-kernel-pipeline="target=cuda sm=80" --mlir-print-local-scope -o %t.mlir
// RUN: FileCheck %s --check-prefix=SM80 --implicit-check-not=cluster\ = < %t.mlir
// RUN: nvprims-run %t.mlir --target=cuda-sim > %t

// CHECK: #nvprims.schedule<pointwise, lanes = 4, unroll = 1, block = 128>
func.func @pointwise_takes_16_bytes(%a: tensor<9x100xf32>, %b: tensor<9x100xf32>) -> (tensor<9x100xf32>) {
  %r = nvprims.mul %a, %b : tensor<9x100xf32>
  return %r : tensor<9x100xf32>
}

// CHECK: #nvprims.schedule<pointwise, lanes = 8, unroll = 1, block = 128>
func.func @pointwise_bf16(%a: tensor<9x104xbf16>, %b: tensor<9x104xbf16>) -> (tensor<9x104xbf16>) {
  %r = nvprims.mul %a, %b : tensor<9x104xbf16>
  return %r : tensor<9x104xbf16>
}

// CHECK: #nvprims.schedule<pointwise, lanes = 4, unroll = 1, block = 128, tile_rows = 4>
func.func @rows_share_the_indices_of_a_gather(%x: tensor<2115x9xf32>, %at: tensor<1024xi64>) -> tensor<2115x1024xf32> {
  %0 = nvprims.broadcast_in_dim %at dims [1] : tensor<1024xi64> -> tensor<2115x1024xi64>
  %r = nvprims.gather %x[%0] dim 1 : tensor<2115x9xf32>, tensor<2115x1024xi64> -> tensor<2115x1024xf32>
  return %r : tensor<2115x1024xf32>
}

// CHECK: #nvprims.schedule<pointwise, lanes = 2, peeled = true, unroll = 1, block = 128>
func.func @pointwise_of_odd_size(%a: tensor<7x101xi64>, %b: tensor<7x101xi64>) -> (tensor<7x101xi64>) {
  %r = nvprims.mul %a, %b : tensor<7x101xi64>
  return %r : tensor<7x101xi64>
}

// CHECK: #nvprims.schedule<pointwise, lanes = 2, unroll = 2, block = 128>
func.func @pointwise_unrolled_with_a_rest(%a: tensor<540678xf64>, %b: tensor<540678xf64>) -> (tensor<540678xf64>) {
  %r = nvprims.mul %a, %b : tensor<540678xf64>
  return %r : tensor<540678xf64>
}

// CHECK: #nvprims.schedule<pointwise, lanes = 4, peeled = true, unroll = 2, block = 128>
func.func @pointwise_dynamic(%a: tensor<?x3xf32>, %b: tensor<?x3xf32>) -> (tensor<?x3xf32>) {
  %r = nvprims.mul %a, %b : tensor<?x3xf32>
  return %r : tensor<?x3xf32>
}

// CHECK: #nvprims.schedule<transpose, lanes = 4, unroll = 2, block = 128>
func.func @transpose(%a: tensor<64x96xf32>, %b: tensor<96x64xf32>) -> (tensor<64x96xf32>) {
  %t = nvprims.transpose %b [1, 0] : tensor<96x64xf32> -> tensor<64x96xf32>
  %r = nvprims.add %a, %t : tensor<64x96xf32>
  return %r : tensor<64x96xf32>
}

// CHECK: #nvprims.schedule<transpose, lanes = 4, unroll = 2, block = 128>
func.func @transpose_with_partial_tiles(%a: tensor<33x70xf32>, %b: tensor<70x33xf32>) -> (tensor<33x70xf32>) {
  %t = nvprims.transpose %b [1, 0] : tensor<70x33xf32> -> tensor<33x70xf32>
  %r = nvprims.add %a, %t : tensor<33x70xf32>
  return %r : tensor<33x70xf32>
}

// CHECK: #nvprims.schedule<transpose, lanes = 8, unroll = 2, block = 256>
func.func @transpose_f16(%a: tensor<72x40xf16>, %b: tensor<40x72xf16>) -> (tensor<72x40xf16>) {
  %t = nvprims.transpose %b [1, 0] : tensor<40x72xf16> -> tensor<72x40xf16>
  %r = nvprims.add %a, %t : tensor<72x40xf16>
  return %r : tensor<72x40xf16>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 4, threads = 8, cached = true, unroll = 2, block = 128>
func.func @short_rows_share_a_warp(%a: tensor<21x64xf32>) -> (tensor<21x64xf32>) {
  %r = nvtensor.softmax %a dim 1 : tensor<21x64xf32>
  return %r : tensor<21x64xf32>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 4, threads = 32, cached = true, unroll = 6, block = 128>
func.func @row_in_one_warp(%a: tensor<5x768xf32>) -> (tensor<5x768xf32>) {
  %r = nvtensor.softmax %a dim 1 : tensor<5x768xf32>
  return %r : tensor<5x768xf32>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 1, threads = 32, cached = true, unroll = 7, block = 128>
func.func @row_of_odd_length(%a: tensor<5x197xf32>) -> (tensor<5x197xf32>) {
  %r = nvtensor.softmax %a dim 1 : tensor<5x197xf32>
  return %r : tensor<5x197xf32>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 8, threads = 128, cached = true, unroll = 4, block = 128>
func.func @row_in_several_warps(%a: tensor<3x4000xbf16>) -> (tensor<3x4000xbf16>) {
  %r = nvtensor.softmax %a dim 1 : tensor<3x4000xbf16>
  return %r : tensor<3x4000xbf16>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 4, threads = 128, cached = true, cluster = 5, unroll = 8, block = 128>
// SM80: #nvprims.schedule<row_reduction, lanes = 4, threads = 512, staged = true, unroll = 4, block = 512>
func.func @long_row(%a: tensor<2x20004xf32>) -> (tensor<2x20004xf32>) {
  %r = nvtensor.softmax %a dim 1 : tensor<2x20004xf32>
  return %r : tensor<2x20004xf32>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 4, threads = 256, cached = true, cluster = 8, unroll = 9, block = 256>
// SM80: #nvprims.schedule<row_reduction, lanes = 4, threads = 256, split = true, online = true, splits = 8, unroll = 4, block = 256>
func.func @longer_row(%a: tensor<2x70004xf32>) -> (tensor<2x70004xf32>) {
  %r = nvtensor.softmax %a dim 1 : tensor<2x70004xf32>
  return %r : tensor<2x70004xf32>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 4, threads = 128, cached = true, peeled = true, cluster = 7, unroll = 14, block = 128>
// SM80: #nvprims.schedule<row_reduction, lanes = 4, threads = 256, split = true, online = true, peeled = true, splits = 6,
func.func @long_odd_variance(%a: tensor<1x50001xf32>) -> (tensor<1xf32>, tensor<1xf32>) {
  %r, %s = nvprims.var_mean %a dims [1] correction 1.0 : tensor<1x50001xf32> -> tensor<1xf32>, tensor<1xf32>
  return %r, %s : tensor<1xf32>, tensor<1xf32>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 2, threads = 128, cached = true, unroll = 4, block = 128>
func.func @row_of_i64(%a: tensor<3x1000xi64>) -> (tensor<3xi64>) {
  %r = nvprims.amax %a dims [1] : tensor<3x1000xi64> -> tensor<3xi64>
  return %r : tensor<3xi64>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 8, threads = 64, cached = true, unroll = 4, block = 128>
func.func @row_of_bools(%a: tensor<3x2000xi1>) -> (tensor<3xi1>) {
  %r = nvprims.amin %a dims [1] : tensor<3x2000xi1> -> tensor<3xi1>
  return %r : tensor<3xi1>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 4, threads = 16, cached = true, unroll = 2, block = 128>
func.func @argmax(%a: tensor<9x100xf32>) -> (tensor<9xi64>) {
  %r = nvprims.argmax %a dim 1 : tensor<9x100xf32> -> tensor<9xi64>
  return %r : tensor<9xi64>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 4, threads = 32, cached = true, unroll = 5, block = 128>
func.func @two_reduced_axes(%a: tensor<6x5x100xf32>) -> (tensor<5xf32>) {
  %r = nvprims.sum %a dims [0, 2] : tensor<6x5x100xf32> -> tensor<5xf32>
  return %r : tensor<5xf32>
}

func.func @empty_rows(%a: tensor<4x0xf32>) -> (tensor<4xf32>) {
  %r = nvprims.sum %a dims [1] : tensor<4x0xf32> -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK: #nvprims.schedule<column_reduction, lanes = 4, threads = 8, cached = true, unroll = 3, block = 256>
func.func @short_columns(%a: tensor<20x200xf32>) -> (tensor<20x200xf32>) {
  %r = nvtensor.softmax %a dim 0 : tensor<20x200xf32>
  return %r : tensor<20x200xf32>
}

// CHECK: #nvprims.schedule<column_reduction, lanes = 1, threads = 64, unroll = 4, block = 256>
func.func @narrow_columns(%a: tensor<2x700x3xi32>) -> (tensor<2x3xi32>) {
  %r = nvprims.sum %a dims [1] : tensor<2x700x3xi32> -> tensor<2x3xi32>
  return %r : tensor<2x3xi32>
}

// CHECK: #nvprims.schedule<column_reduction, lanes = 1, threads = 8, online = true, unroll = 4, block = 256>
func.func @column_variance_online(%a: tensor<150x33xf32>) -> (tensor<33xf32>, tensor<33xf32>) {
  %r, %s = nvprims.var_mean %a dims [0] correction 0.0 : tensor<150x33xf32> -> tensor<33xf32>, tensor<33xf32>
  return %r, %s : tensor<33xf32>, tensor<33xf32>
}

// CHECK: #nvprims.schedule<column_reduction, lanes = 4, threads = 8, split = true, online = true, splits = 10, unroll = 4, block = 256>
func.func @split_columns(%a: tensor<700x132xf32>) -> (tensor<700x132xf32>) {
  %r = nvtensor.softmax %a dim 0 : tensor<700x132xf32>
  return %r : tensor<700x132xf32>
}

// CHECK: #nvprims.schedule<row_and_column, lanes = 4, threads = 32, cached = true, staged = true, unroll = 6, block = 128>
func.func @row_and_column(%a: tensor<70x700xf32>) -> (tensor<70x700xf32>, tensor<700xf32>) {
  %row = nvprims.sum %a dims [1] : tensor<70x700xf32> -> tensor<70xf32>
  %wide = nvprims.broadcast_in_dim %row dims [0] : tensor<70xf32> -> tensor<70x700xf32>
  %r = nvprims.mul %a, %wide : tensor<70x700xf32>
  %s = nvprims.sum %r dims [0] : tensor<70x700xf32> -> tensor<700xf32>
  return %r, %s : tensor<70x700xf32>, tensor<700xf32>
}

// CHECK: #nvprims.schedule<row_and_column, lanes = 1, threads = 128, unroll = 4, block = 128>
func.func @row_and_column_of_long_rows(%a: tensor<19x9001xf32>) -> (tensor<19x9001xf32>, tensor<9001xf32>) {
  %row = nvprims.sum %a dims [1] : tensor<19x9001xf32> -> tensor<19xf32>
  %wide = nvprims.broadcast_in_dim %row dims [0] : tensor<19xf32> -> tensor<19x9001xf32>
  %r = nvprims.mul %a, %wide : tensor<19x9001xf32>
  %s = nvprims.sum %r dims [0] : tensor<19x9001xf32> -> tensor<9001xf32>
  return %r, %s : tensor<19x9001xf32>, tensor<9001xf32>
}

// CHECK: #nvprims.schedule<serial, lanes = 1, unroll = 4, block = 32>
func.func @scan(%a: tensor<40x50xf32>) -> (tensor<40x50xf32>) {
  %r = nvprims.cumsum %a dim 1 : tensor<40x50xf32>
  return %r : tensor<40x50xf32>
}

// CHECK: #nvprims.schedule<serial, lanes = 1, unroll = 4, block = 32>
func.func @short_scatter_add_is_in_order(%a: tensor<9x20xf32>, %i: tensor<30x20xi64>, %u: tensor<30x20xf32>) -> (tensor<9x20xf32>) {
  %r = nvprims.scatter %a[%i], %u dim 0 accumulate : tensor<9x20xf32>, tensor<30x20xi64>, tensor<30x20xf32>
  return %r : tensor<9x20xf32>
}

// CHECK: #nvprims.schedule<pointwise, lanes = 1, unroll = 1, block = 128>
func.func @long_scatter_add_is_atomic(%a: tensor<9x20xf32>, %i: tensor<301x20xi64>, %u: tensor<301x20xf32>) -> (tensor<9x20xf32>) {
  %r = nvprims.scatter %a[%i], %u dim 0 accumulate : tensor<9x20xf32>, tensor<301x20xi64>, tensor<301x20xf32>
  return %r : tensor<9x20xf32>
}

// CHECK: #nvprims.schedule<pointwise, lanes = 4, unroll = 4, block = 128>
func.func @whole_rows_are_added_in_vectors(%a: tensor<9x20xf32>, %i: tensor<301xi64>, %u: tensor<301x20xf32>) -> (tensor<9x20xf32>) {
  %rows = nvprims.broadcast_in_dim %i dims [0] : tensor<301xi64> -> tensor<301x20xi64>
  %r = nvprims.scatter %a[%rows], %u dim 0 accumulate : tensor<9x20xf32>, tensor<301x20xi64>, tensor<301x20xf32>
  return %r : tensor<9x20xf32>
}

// CHECK: #nvprims.schedule<serial, lanes = 4, threads = 32, unroll = 1, block = 128>
func.func @scan_by_a_warp(%a: tensor<7x100xf32>) -> (tensor<7x100xf32>) {
  %r = nvprims.cumsum %a dim 1 : tensor<7x100xf32>
  return %r : tensor<7x100xf32>
}

// CHECK: #nvprims.schedule<serial, lanes = 1, threads = 512, unroll = 4, block = 512>
func.func @scan_by_a_block(%a: tensor<3x5001xi32>) -> (tensor<3x5001xi32>) {
  %r = nvprims.cumsum %a dim 1 : tensor<3x5001xi32>
  return %r : tensor<3x5001xi32>
}

// CHECK: #nvprims.schedule<serial, lanes = 2, threads = 512, split = true, splits = 8, unroll = 4, block = 512>
func.func @scan_by_several_blocks(%a: tensor<70002xi64>) -> (tensor<70002xi64>) {
  %r = nvprims.cumsum %a dim 0 : tensor<70002xi64>
  return %r : tensor<70002xi64>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 8, threads = 32, cached = true, peeled = true, unroll = 4, block = 128>
func.func @rows_that_start_anywhere(%a: tensor<9x1001xbf16>) -> (tensor<9x1001xbf16>) {
  %r = nvtensor.softmax %a dim 1 : tensor<9x1001xbf16>
  return %r : tensor<9x1001xbf16>
}

// CHECK: #nvprims.schedule<pointwise, lanes = 4, peeled = true, unroll = 1, block = 128>
func.func @odd_rows_with_a_factor_each(%a: tensor<5x301xf32>, %f: tensor<5xf32>) -> (tensor<5x301xf32>) {
  %b = nvprims.broadcast_in_dim %f dims [0] : tensor<5xf32> -> tensor<5x301xf32>
  %r = nvprims.mul %a, %b : tensor<5x301xf32>
  return %r : tensor<5x301xf32>
}

// CHECK: #nvprims.schedule<row_reduction, lanes = 4, threads = 256, split = true, online = true, splits = 32, unroll = 4, block = 256>
func.func @row_beyond_a_cluster(%a: tensor<1x270000xf32>) -> (tensor<1x270000xf32>) {
  %r = nvtensor.softmax %a dim 1 : tensor<1x270000xf32>
  return %r : tensor<1x270000xf32>
}

// Its axes are joined and then split anew, all before the schedule is chosen.
// CHECK: #nvprims.schedule<pointwise, lanes = 1,
func.func @reversed_and_reshaped(%a: tensor<64x3xf32>) -> (tensor<6x32xf32>) {
  %b = nvprims.reverse %a dims [0] : tensor<64x3xf32>
  %r = nvprims.view %b : tensor<64x3xf32> -> tensor<6x32xf32>
  return %r : tensor<6x32xf32>
}

// It needs no register, but is too long to be written out.
// CHECK: #nvprims.schedule<row_reduction
func.func @long_row_that_loads_nothing(%a: tensor<f64>) -> tensor<2x600001xf64> {
  %row = nvprims.broadcast_in_dim %a dims [] : tensor<f64> -> tensor<2x600001xf64>
  %r = nvtensor.softmax %row dim 1 : tensor<2x600001xf64>
  return %r : tensor<2x600001xf64>
}
