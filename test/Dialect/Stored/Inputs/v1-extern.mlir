func.func @nvtensor_extern(%a: tensor<8xf32>) -> (tensor<8xf32>) {
  %r = nvtensor.extern "aten.sort" pure (%a) : (tensor<8xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}
