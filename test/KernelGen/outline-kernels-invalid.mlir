// RUN: nvprims-opt %s --split-input-file --nvprims-outline-kernels --verify-diagnostics

func.func @layer(%a: tensor<4x8xf32>) -> tensor<4x8xf32> {
  // expected-error @below {{must be decomposed first}}
  %0 = nvtensor.softmax %a dim 1 : tensor<4x8xf32>
  return %0 : tensor<4x8xf32>
}

// -----

func.func @foreign_op(%a: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @below {{cannot be compiled by nvprims}}
  %0 = math.exp %a : tensor<8xf32>
  return %0 : tensor<8xf32>
}

// -----

// expected-error @below {{cannot compile a value of type 'tensor<8xi4>'}}
func.func @element_type(%a: tensor<8xi4>) -> tensor<8xi4> {
  return %a : tensor<8xi4>
}

// -----

func.func @fusion_that_is_no_kernel(%a: tensor<20x20xf32>) -> tensor<20x20xf32> {
  %0 = nvprims.fusion(%a) : (tensor<20x20xf32>) -> tensor<20x20xf32> {
  ^bb0(%x: tensor<20x20xf32>):
    // expected-error @below {{is used outside the row that it reduces}}
    %1 = nvprims.sum %x dims [1] : tensor<20x20xf32> -> tensor<20xf32>
    %2 = nvprims.broadcast_in_dim %1 dims [1] : tensor<20xf32> -> tensor<20x20xf32>
    nvprims.yield %2 : tensor<20x20xf32>
  }
  return %0 : tensor<20x20xf32>
}
