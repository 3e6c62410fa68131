// RUN: nvprims-opt %s --nvtensor-remove-identity | FileCheck %s

// CHECK-LABEL: func @layers_that_change_nothing
// CHECK-NEXT: return %arg0
func.func @layers_that_change_nothing(%x: tensor<8xf32>) -> tensor<8xf32> {
  %a = nvtensor.identity %x : tensor<8xf32>
  %b = nvtensor.activation none %a : tensor<8xf32>
  %c, %mask = nvtensor.dropout %b p 0.5 : tensor<8xf32>
  return %c : tensor<8xf32>
}

// CHECK-LABEL: func @dropout_at_probability_zero_keeps_all
// CHECK: %[[MASK:.+]] = nvprims.full(true) sizes
// CHECK: return %arg0, %[[MASK]]
func.func @dropout_at_probability_zero_keeps_all(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xi1>) {
  %y, %mask = nvtensor.dropout %x p 0.0 training : tensor<?xf32>
  return %y, %mask : tensor<?xf32>, tensor<?xi1>
}

// CHECK-LABEL: func @keeps_layers_that_change_something
// CHECK: nvtensor.activation relu
// CHECK: nvtensor.dropout
func.func @keeps_layers_that_change_something(%x: tensor<8xf32>) -> tensor<8xf32> {
  %a = nvtensor.activation relu %x : tensor<8xf32>
  %y, %mask = nvtensor.dropout %a p 1.0e-9 training : tensor<8xf32>
  return %y : tensor<8xf32>
}

// CHECK-LABEL: func @inside_a_branch
// CHECK-NOT: nvtensor.identity
// CHECK: scf.yield %arg1
func.func @inside_a_branch(%c: i1, %x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xf32> {
  %r = scf.if %c -> tensor<8xf32> {
    %a = nvtensor.identity %x : tensor<8xf32>
    scf.yield %a : tensor<8xf32>
  } else {
    scf.yield %y : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}
