// RUN: nvprims-run %s --function=chain --input=iota --check
// RUN: nvprims-run %s --function=chain --input=iota --target=cuda-sim --check
// RUN: nvprims-run %s --function=at --input=iota --input=2 | FileCheck %s
// RUN: not nvprims-run %s --function=at --input=iota --input=3 2>&1 | FileCheck %s --check-prefix=PAST

// The first slice overlaps its own place, and the first result is read after the second is made.
func.func @chain(%x: tensor<4x6xf32>) -> (tensor<4x6xf32> {nvprims.overwrites = 0}, tensor<4x6xf32>) {
  %rows = nvprims.slice %x[0, 0] [2, 3] [1, 1] : tensor<4x6xf32> -> tensor<2x3xf32>
  %0 = tensor.insert_slice %rows into %x[1, 1] [2, 3] [1, 2] : tensor<2x3xf32> into tensor<4x6xf32>
  %negated = nvprims.neg %rows : tensor<2x3xf32>
  %1 = tensor.insert_slice %negated into %0[2, 0] [2, 3] [1, 1] : tensor<2x3xf32> into tensor<4x6xf32>
  %sum = nvprims.add %0, %1 : tensor<4x6xf32>
  return %1, %sum : tensor<4x6xf32>, tensor<4x6xf32>
}

// CHECK: [0, 1, 9, 9]
// PAST: needs 5 elements along an axis of size 4
func.func @at(%x: tensor<4xi32>, %offset: index) -> tensor<4xi32> {
  %nines = nvprims.full(9 : i32) : tensor<2xi32>
  %0 = tensor.insert_slice %nines into %x[%offset] [2] [1] : tensor<2xi32> into tensor<4xi32>
  return %0 : tensor<4xi32>
}
