func.func @main(%q: tensor<4x16xf32>, %k: tensor<6x16xf32>, %keep: tensor<4x6xi1>, %mask: tensor<4x6xf32>)
    -> (tensor<4x16xf32>, tensor<6x16xf32>, tensor<6x16xf32>) {
  %r = nvtensor.dropout_attention %q, %k, %k, %keep factor 2.0 scale 0.25 causal
      : tensor<4x16xf32>, tensor<6x16xf32>, tensor<6x16xf32>, tensor<4x6xi1> -> tensor<4x16xf32>
  %dq, %dk, %dv = nvtensor.dropout_attention_backward %r, %q, %k, %k, %keep mask(%mask : tensor<4x6xf32>) factor 2.0 scale 0.25
      : tensor<4x16xf32>, tensor<4x16xf32>, tensor<6x16xf32>, tensor<6x16xf32>, tensor<4x6xi1>
  return %dq, %dk, %dv : tensor<4x16xf32>, tensor<6x16xf32>, tensor<6x16xf32>
}
