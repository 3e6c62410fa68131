// A small classifier: conv, batch norm, ReLU, a transposed matmul, dropout and softmax.
func.func @main(%images: tensor<16x8x32x32xf32>,
                %filters: tensor<16x8x3x3xf32> {nvprims.constant},
                %scale: tensor<16xf32> {nvprims.constant},
                %shift: tensor<16xf32> {nvprims.constant},
                %mean: tensor<16xf32> {nvprims.constant},
                %log_variance: tensor<16xf32> {nvprims.constant},
                %weights: tensor<10x4096xf32> {nvprims.constant}) -> tensor<16x10xf32> {
  %conv = nvtensor.conv %images, %filters stride [2, 2] padding [1, 1] dilation [1, 1]
      : tensor<16x8x32x32xf32>, tensor<16x8x3x3xf32> -> tensor<16x16x16x16xf32>
  %variance = nvprims.exp %log_variance : tensor<16xf32>
  %normed, %batch_mean, %batch_invstd = nvprims.native_batch_norm %conv
      weight(%scale : tensor<16xf32>) bias(%shift : tensor<16xf32>)
      running_mean(%mean : tensor<16xf32>) running_var(%variance : tensor<16xf32>)
      eps 1.0e-5 : tensor<16x16x16x16xf32>
  %active = nvtensor.activation relu %normed : tensor<16x16x16x16xf32>
  %features = nvprims.view %active : tensor<16x16x16x16xf32> -> tensor<16x4096xf32>
  %columns = nvprims.transpose %weights [1, 0] : tensor<10x4096xf32> -> tensor<4096x10xf32>
  %logits = nvtensor.matmul %features, %columns
      : tensor<16x4096xf32>, tensor<4096x10xf32> -> tensor<16x10xf32>
  %kept, %mask = nvtensor.dropout %logits p 0.1 training : tensor<16x10xf32>
  %probabilities = nvtensor.softmax %kept dim 1 : tensor<16x10xf32>
  return %probabilities : tensor<16x10xf32>
}
