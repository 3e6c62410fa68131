// RUN: toy-opt %s --toy-pipeline | FileCheck %s
// CHECK: %[[R:.+]] = nvprims.fusion
// CHECK: toy.print %[[R]]

func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  %r = toy.hypot %a, %b : tensor<2xf32>
  toy.print %r : tensor<2xf32>
  return
}
