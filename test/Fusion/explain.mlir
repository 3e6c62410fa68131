// RUN: nvprims-opt %s --nvprims-fuse=explain --verify-diagnostics -o /dev/null

func.func @says_why(%a: tensor<20x20xf32>) -> tensor<20x20xf32> {
  // expected-remark @below {{'nvprims.sum' is not fused into 'nvprims.sub': it is broadcast along axes that its kernel does not reduce}}
  %0 = nvprims.sum %a dims [1] : tensor<20x20xf32> -> tensor<20xf32>
  %1 = nvprims.broadcast_in_dim %0 dims [1] : tensor<20xf32> -> tensor<20x20xf32>
  %2 = nvprims.sub %a, %1 : tensor<20x20xf32>
  return %2 : tensor<20x20xf32>
}
