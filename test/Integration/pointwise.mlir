// RUN: nvprims-run %s --check --rtol=0 --atol=0
// RUN: nvprims-run %s --check --target=cuda-sim
// RUN: nvprims-run %s --check --rtol=0 --atol=0 --chip=x86-64-v2 --dynamic-size=67

func.func @whole_vectors(%a: tensor<4x64xf32>, %b: tensor<4x64xf32>) -> tensor<4x64xf32> {
  %0 = nvprims.mul %a, %b : tensor<4x64xf32>
  %1 = nvprims.add %0, %a : tensor<4x64xf32>
  return %1 : tensor<4x64xf32>
}

func.func @tail_after_several_tiles(%a: tensor<9001xbf16>, %b: tensor<9001xbf16>) -> (tensor<9001xbf16>, tensor<9001xi1>) {
  %0 = nvprims.mul %a, %b : tensor<9001xbf16>
  %1 = nvprims.add %0, %a : tensor<9001xbf16>
  %2 = nvprims.gt %1, %b : tensor<9001xbf16>
  return %1, %2 : tensor<9001xbf16>, tensor<9001xi1>
}

func.func @dynamic_broadcast(%a: tensor<?x?xf32>, %b: tensor<?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %a, %c0 : tensor<?x?xf32>
  %n = tensor.dim %a, %c1 : tensor<?x?xf32>
  %0 = nvprims.broadcast_in_dim %b dims [1] sizes(%m, %n) : tensor<?xf32> -> tensor<?x?xf32>
  %1 = nvprims.sub %a, %0 : tensor<?x?xf32>
  return %1 : tensor<?x?xf32>
}

func.func @transposed_tiles(%a: tensor<3x70x131xf32>, %b: tensor<3x131x70xf32>) -> tensor<3x70x131xf32> {
  %0 = nvprims.transpose %b [0, 2, 1] : tensor<3x131x70xf32> -> tensor<3x70x131xf32>
  %1 = nvprims.add %a, %0 : tensor<3x70x131xf32>
  return %1 : tensor<3x70x131xf32>
}

func.func @views_that_do_not_nest(%a: tensor<6x10xi32>) -> tensor<15x4xi32> {
  %0 = nvprims.transpose %a [1, 0] : tensor<6x10xi32> -> tensor<10x6xi32>
  %1 = nvprims.view %0 : tensor<10x6xi32> -> tensor<4x15xi32>
  %2 = nvprims.transpose %1 [1, 0] : tensor<4x15xi32> -> tensor<15x4xi32>
  %3 = nvprims.reverse %2 dims [0] : tensor<15x4xi32>
  return %3 : tensor<15x4xi32>
}

func.func @steps_and_reversal(%a: tensor<2x100xf64>) -> tensor<2x33xf64> {
  %0 = nvprims.slice %a[0, 1] [2, 33] [1, 3] : tensor<2x100xf64> -> tensor<2x33xf64>
  %1 = nvprims.slice %a[0, 5] [2, 33] [1, 1] : tensor<2x100xf64> -> tensor<2x33xf64>
  %2 = nvprims.reverse %1 dims [1] : tensor<2x33xf64>
  %3 = nvprims.add %0, %2 : tensor<2x33xf64>
  return %3 : tensor<2x33xf64>
}

func.func @pad_and_cat(%a: tensor<3x10xf32>, %b: tensor<3x23xf32>, %v: tensor<f32>) -> tensor<3x45xf32> {
  %0 = nvprims.pad %a, %v low [0, 2] high [0, 1] interior [0, 1] : tensor<3x10xf32>, tensor<f32> -> tensor<3x22xf32>
  %1 = nvprims.cat %0, %b dim 1 : tensor<3x22xf32>, tensor<3x23xf32> -> tensor<3x45xf32>
  %2 = nvprims.mul %1, %1 : tensor<3x45xf32>
  return %2 : tensor<3x45xf32>
}

func.func @pieces_written_in_place(%a: tensor<3x?xf32>, %b: tensor<3x5xf32>) -> (tensor<3x?xf32>, tensor<3x5xf32>) {
  %0 = nvprims.neg %a : tensor<3x?xf32>
  %1 = nvprims.abs %b : tensor<3x5xf32>
  %2 = nvprims.cat %0, %1, %a, %1 dim 1 : tensor<3x?xf32>, tensor<3x5xf32>, tensor<3x?xf32>, tensor<3x5xf32> -> tensor<3x?xf32>
  return %2, %1 : tensor<3x?xf32>, tensor<3x5xf32>
}

func.func @gathers_rows_and_elements(%a: tensor<8x37xf32>, %i: tensor<5xi64>, %j: tensor<5x37xi32>) -> tensor<5x37xf32> {
  %0 = nvprims.broadcast_in_dim %i dims [0] : tensor<5xi64> -> tensor<5x37xi64>
  %1 = nvprims.gather %a[%0] dim 0 : tensor<8x37xf32>, tensor<5x37xi64> -> tensor<5x37xf32>
  %2 = nvprims.gather %a[%j] dim 0 : tensor<8x37xf32>, tensor<5x37xi32> -> tensor<5x37xf32>
  %3 = nvprims.add %1, %2 : tensor<5x37xf32>
  return %3 : tensor<5x37xf32>
}

func.func @max_pool(%a: tensor<2x3x9x37xf32>) -> (tensor<2x3x5x19xf32>, tensor<2x3x5x19xi64>) {
  %0, %1 = nvtensor.max_pool %a kernel [3, 3] stride [2, 2] padding [1, 1] dilation [1, 1] : tensor<2x3x9x37xf32> -> tensor<2x3x5x19xf32>, tensor<2x3x5x19xi64>
  return %0, %1 : tensor<2x3x5x19xf32>, tensor<2x3x5x19xi64>
}

func.func @dropout(%a: tensor<5x128xf32>, %b: tensor<7x33xf64>) -> (tensor<5x128xf32>, tensor<7x33xf64>) {
  %0, %mask = nvtensor.dropout %a p 0.5 training : tensor<5x128xf32>
  %1 = nvprims.rand_like %b : tensor<7x33xf64>
  return %0, %1 : tensor<5x128xf32>, tensor<7x33xf64>
}

func.func @dropout_on_rows_that_start_within_a_block(%a: tensor<9x131xf32>, %b: tensor<131xf32>) -> tensor<9x131xf32> {
  %0 = nvprims.broadcast_in_dim %b dims [1] : tensor<131xf32> -> tensor<9x131xf32>
  %1, %mask = nvtensor.dropout %a p 0.5 training : tensor<9x131xf32>
  %2 = nvprims.add %0, %1 : tensor<9x131xf32>
  return %2 : tensor<9x131xf32>
}

func.func @layouts(%a: tensor<4x20x9xf32> {nvprims.layout = affine_map<(n, c, w) -> (n, w, c)>},
                   %b: tensor<4x20x9xf32> {nvprims.layout = strided<[400, 19, 2]>})
    -> (tensor<4x20x9xf32> {nvprims.layout = affine_map<(n, c, w) -> (w, n, c)>}) {
  %0 = nvprims.add %a, %b : tensor<4x20x9xf32>
  return %0 : tensor<4x20x9xf32>
}

func.func @overwrites(%a: tensor<40x40xf32>, %b: tensor<40x40xf32>, %c: tensor<40x40xf32>)
    -> (tensor<40x40xf32> {nvprims.overwrites = 0}, tensor<40x40xf32> {nvprims.overwrites = 1},
        tensor<40x40xf32> {nvprims.overwrites = 2}) {
  %0 = nvprims.transpose %a [1, 0] : tensor<40x40xf32> -> tensor<40x40xf32>
  %1 = nvprims.add %a, %0 : tensor<40x40xf32>
  %2 = nvprims.mul %b, %c : tensor<40x40xf32>
  return %1, %2, %b : tensor<40x40xf32>, tensor<40x40xf32>, tensor<40x40xf32>
}
