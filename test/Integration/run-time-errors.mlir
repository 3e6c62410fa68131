// RUN: not nvprims-run %s --function=sizes --input=3=1 --input=4=1 2>&1 | FileCheck %s --check-prefix=SIZES
// RUN: not nvprims-run %s --function=index --input=iota --input=0,4,1 2>&1 | FileCheck %s --check-prefix=INDEX
// RUN: not nvprims-run %s --target=cuda-sim --function=index --input=iota --input=0,4,1 2>&1 | FileCheck %s --check-prefix=INDEX
// RUN: not nvprims-run %s --function=index --input=iota --input=0,-1,1 2>&1 | FileCheck %s --check-prefix=INDEX
// RUN: not nvprims-run %s --target=cuda-sim --function=index --input=iota --input=0,-1,1 2>&1 | FileCheck %s --check-prefix=INDEX
// RUN: not nvprims-run %s --function=divide --input=7 --input=1,0,1 2>&1 | FileCheck %s --check-prefix=ZERO
// RUN: not nvprims-run %s --target=cuda-sim --function=divide --input=7 --input=1,0,1 2>&1 | FileCheck %s --check-prefix=ZERO
// RUN: nvprims-run %s --function=divide --input=7 --input=1,2,-3 | FileCheck %s --check-prefix=IDLE

// SIZES: run-time-errors.mlir:[[@LINE+2]]:{{.*}}'nvprims.add' op needs size 3 in its other operand, but it has size 4
func.func @sizes(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %0 = nvprims.add %a, %b : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// INDEX: out of range
func.func @index(%a: tensor<4xf32>, %i: tensor<3xi64>) -> tensor<3xf32> {
  %0 = nvprims.gather %a[%i] dim 0 : tensor<4xf32>, tensor<3xi64> -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// The zero in the idle fourth lane is no error.
// ZERO: {{[Dd]}}ivision
// IDLE: [7, 3, -2]
func.func @divide(%a: tensor<3xi32>, %b: tensor<3xi32>) -> tensor<3xi32> {
  %0 = nvprims.div %a, %b : tensor<3xi32>
  return %0 : tensor<3xi32>
}
