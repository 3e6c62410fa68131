// RUN: nvprims-run %s --check
// RUN: nvprims-run %s --check --target=cuda-sim
// RUN: nvprims-run %s --check --chip=x86-64-v2 --dynamic-size=150

func.func @softmax(%a: tensor<7x203xf32>) -> tensor<7x203xf32> {
  %0 = nvtensor.softmax %a dim 1 : tensor<7x203xf32>
  return %0 : tensor<7x203xf32>
}

func.func @softmax_over_columns(%a: tensor<2x150x700xf32>) -> tensor<2x150x700xf32> {
  %0 = nvtensor.softmax %a dim 1 : tensor<2x150x700xf32>
  return %0 : tensor<2x150x700xf32>
}

func.func @dynamic_softmax(%a: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?x?xf32>) {
  %0 = nvtensor.softmax %a dim 1 : tensor<?x?xf32>
  %1 = nvtensor.softmax %a dim 0 log : tensor<?x?xf32>
  return %0, %1 : tensor<?x?xf32>, tensor<?x?xf32>
}

func.func @layer_norm(%a: tensor<3x5x128xf32>, %w: tensor<128xf32>) -> (tensor<3x5x128xf32>, tensor<3x5xf32>) {
  %0 = nvprims.mul %a, %a : tensor<3x5x128xf32>
  %1, %mean, %invstd = nvtensor.layer_norm %0 weight(%w : tensor<128xf32>) dim 2 eps 1.0e-5 : tensor<3x5x128xf32>
  return %1, %invstd : tensor<3x5x128xf32>, tensor<3x5xf32>
}

func.func @batch_norm(%a: tensor<4x9x7x7xf32>, %b: tensor<64x20x8x8xf32> {nvprims.layout = affine_map<(n, c, h, w) -> (n, h, w, c)>})
    -> (tensor<4x9x7x7xf32>, tensor<64x20x8x8xf32> {nvprims.layout = affine_map<(n, c, h, w) -> (n, h, w, c)>}, tensor<20xf32>) {
  %0:3 = nvprims.native_batch_norm %a training eps 1.0e-5 : tensor<4x9x7x7xf32>
  %1:3 = nvprims.native_batch_norm %b training eps 1.0e-5 : tensor<64x20x8x8xf32>
  return %0#0, %1#0, %1#2 : tensor<4x9x7x7xf32>, tensor<64x20x8x8xf32>, tensor<20xf32>
}

func.func @one_long_row(%a: tensor<100003xf64>) -> (tensor<f64>, tensor<i64>) {
  %0 = nvprims.var %a dims [0] correction 1.0 : tensor<100003xf64> -> tensor<f64>
  %1 = nvprims.argmax %a dim 0 : tensor<100003xf64> -> tensor<i64>
  return %0, %1 : tensor<f64>, tensor<i64>
}

func.func @middle_axis(%a: tensor<3x300x70xi8>) -> (tensor<3x70xi8>, tensor<3x70xi64>) {
  %0 = nvprims.amin %a dims [1] : tensor<3x300x70xi8> -> tensor<3x70xi8>
  %1 = nvprims.argmax %a dim 1 : tensor<3x300x70xi8> -> tensor<3x70xi64>
  return %0, %1 : tensor<3x70xi8>, tensor<3x70xi64>
}

func.func @rows_and_columns(%a: tensor<100x75xf64>) -> (tensor<100x75xf64>, tensor<75xf64>, tensor<75xf64>) {
  %0 = nvtensor.softmax %a dim 1 : tensor<100x75xf64>
  %1 = nvprims.sum %0 dims [0] : tensor<100x75xf64> -> tensor<75xf64>
  %2 = nvprims.sum %a dims [0] : tensor<100x75xf64> -> tensor<75xf64>
  return %0, %1, %2 : tensor<100x75xf64>, tensor<75xf64>, tensor<75xf64>
}

func.func @empty_axis(%a: tensor<4x0xf32>) -> (tensor<4xf32>, tensor<0xf32>) {
  %0 = nvprims.prod %a dims [1] : tensor<4x0xf32> -> tensor<4xf32>
  %1 = nvprims.sum %a dims [0] : tensor<4x0xf32> -> tensor<0xf32>
  return %0, %1 : tensor<4xf32>, tensor<0xf32>
}

func.func @scans(%a: tensor<200x?xi64>) -> (tensor<200x?xi64>, tensor<200x?xi64>) {
  %0 = nvprims.cumsum %a dim 0 : tensor<200x?xi64>
  %1 = nvprims.cumsum %a dim 1 : tensor<200x?xi64>
  return %0, %1 : tensor<200x?xi64>, tensor<200x?xi64>
}

func.func @scatters(%a: tensor<8x37xf32>, %i: tensor<20xi64>, %j: tensor<20x37xi64>, %u: tensor<20x37xf32>) -> (tensor<8x37xf32>, tensor<8x37xf32>) {
  %0 = nvprims.broadcast_in_dim %i dims [0] : tensor<20xi64> -> tensor<20x37xi64>
  %1 = nvprims.scatter %a[%0], %u dim 0 accumulate : tensor<8x37xf32>, tensor<20x37xi64>, tensor<20x37xf32>
  %2 = nvprims.neg %a : tensor<8x37xf32>
  %3 = nvprims.scatter %2[%j], %u dim 0 : tensor<8x37xf32>, tensor<20x37xi64>, tensor<20x37xf32>
  return %1, %3 : tensor<8x37xf32>, tensor<8x37xf32>
}

func.func @scatters_its_own_input(%a: tensor<8xf32>, %i: tensor<8xi64>) -> tensor<8xf32> {
  %0 = nvprims.exp %a : tensor<8xf32>
  %1 = nvprims.scatter %0[%i], %0 dim 0 accumulate : tensor<8xf32>, tensor<8xi64>, tensor<8xf32>
  return %1 : tensor<8xf32>
}
