// RUN: nvprims-run %s --check
// RUN: nvprims-run %s --check --target=cuda-sim
// RUN: nvprims-run %s --check --seed=3

func.func @branch(%a: tensor<?xf32>, %limit: tensor<f32>) -> tensor<?xf32> {
  %sum = nvprims.sum %a dims [0] : tensor<?xf32> -> tensor<f32>
  %above = nvprims.gt %sum, %limit : tensor<f32>
  %flag = tensor.extract %above[] : tensor<i1>
  %squares = nvprims.mul %a, %a : tensor<?xf32>
  %0 = scf.if %flag -> tensor<?xf32> {
    scf.yield %squares : tensor<?xf32>
  } else {
    %1 = nvprims.cat %a, %squares dim 0 : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
    scf.yield %1 : tensor<?xf32>
  }
  %2 = nvprims.exp %0 : tensor<?xf32>
  return %2 : tensor<?xf32>
}

func.func @loop(%a: tensor<4x4xf32>, %w: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %0:2 = scf.while (%i = %c0, %x = %a) : (index, tensor<4x4xf32>) -> (index, tensor<4x4xf32>) {
    %more = arith.cmpi slt, %i, %c5 : index
    scf.condition(%more) %i, %x : index, tensor<4x4xf32>
  } do {
  ^bb0(%i: index, %x: tensor<4x4xf32>):
    %1 = nvtensor.matmul %x, %w : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
    %2 = nvprims.tanh %1 : tensor<4x4xf32>
    %next = arith.addi %i, %c1 : index
    scf.yield %next, %2 : index, tensor<4x4xf32>
  }
  return %0#1 : tensor<4x4xf32>
}

func.func @branch_that_only_picks(%flag: i1, %a: tensor<?xf32>) -> tensor<?xf32> {
  %longer = nvprims.cat %a, %a dim 0 : tensor<?xf32>, tensor<?xf32> -> tensor<?xf32>
  %0 = scf.if %flag -> tensor<?xf32> {
    scf.yield %a : tensor<?xf32>
  } else {
    scf.yield %longer : tensor<?xf32>
  }
  return %0 : tensor<?xf32>
}
