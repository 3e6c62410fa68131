// RUN: toy-opt %s --toy-pipeline | FileCheck %s
// CHECK: nvprims.fusion
// CHECK-COUNT-2: nvprims.mul
// CHECK: nvprims.sqrt
// CHECK-NOT: nvprims.fusion

// RUN: toy-opt %s --toy-pipeline | nvprims-run --input=3,5 --input=4,12 | FileCheck %s --check-prefix=VALUES
// VALUES: [5, 13]

func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>) -> tensor<2xf32> {
  %r = toy.hypot %a, %b : tensor<2xf32>
  return %r : tensor<2xf32>
}
