func.func @main(%a: tensor<4x32xbf16>, %b: tensor<32x4xbf16>) -> tensor<4xf32> {
  %0 = nvprims.transpose %b [1, 0] : tensor<32x4xbf16> -> tensor<4x32xbf16>
  %1 = nvprims.materialize %0 : tensor<4x32xbf16> -> tensor<4x32xbf16>
  %2 = nvprims.dot %a, %1 : tensor<4x32xbf16>, tensor<4x32xbf16> -> tensor<4xf32>
  return %2 : tensor<4xf32>
}
