// A failed check ends the call with an error. It never aborts the process.

// RUN: not nvprims-run %s --target=reference --function=gather --input=iota --input=0,4 2>&1 | FileCheck %s --check-prefix=INDEX
// RUN: not nvprims-run %s --target=reference --function=gather --input=iota --input=-1,0 2>&1 | FileCheck %s --check-prefix=INDEX
// INDEX: index out of range
func.func @gather(%a: tensor<4xf32>, %i: tensor<2xi64>) -> tensor<2xf32> {
  %r = nvprims.gather %a[%i] dim 0 : tensor<4xf32>, tensor<2xi64> -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// RUN: not nvprims-run %s --target=reference --function=add --input=3=iota --input=5=iota 2>&1 | FileCheck %s --check-prefix=SIZE
// SIZE: failures.mlir:[[@LINE+2]]:{{.*}} 'nvprims.add' op needs size 3 in its other operand, but it has size 5
func.func @add(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %r = nvprims.add %a, %b : tensor<?xf32>
  return %r : tensor<?xf32>
}

// RUN: not nvprims-run %s --target=reference --function=huge --input=1152921504606846975 2>&1 | FileCheck %s --check-prefix=MEMORY
// MEMORY: out of memory
func.func @huge(%n: index) -> tensor<f32> {
  %ones = nvprims.full(1.0 : f32) sizes(%n) : tensor<?xf32>
  %r = nvprims.sum %ones dims [0] : tensor<?xf32> -> tensor<f32>
  return %r : tensor<f32>
}
