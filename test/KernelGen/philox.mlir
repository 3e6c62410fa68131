// RUN: nvprims-run %s --target=cuda-sim | FileCheck %s
// RUN: nvprims-run %s --target=cpu | FileCheck %s
// RUN: nvprims-run %s --target=cuda-sim --function=masks --seed=7 --check --rtol=0 --atol=0
// RUN: nvprims-run %s --target=cpu --function=masks --seed=7 --check --rtol=0 --atol=0

// The known answers of Philox4x32-10. An f32 uniform holds a word's top 24 bits.

// CHECK-LABEL: @zeros result
// 6627e8d5 e169c58d bc57ac4c 9b00dbd8
// CHECK: 6694888, 14772677, 12343212, 10158299
func.func @zeros() -> tensor<4xi32> {
  %like = nvprims.full(0.0 : f32) : tensor<4xf32>
  %seed = nvprims.constant dense<0> : tensor<i64>
  %all = nvprims.philox_rand_like %like, %seed offset 0 : tensor<4xf32>
  %block = nvprims.slice %all[0] [4] [1] : tensor<4xf32> -> tensor<4xf32>
  %scale = nvprims.full(16777216.0 : f32) : tensor<4xf32>
  %scaled = nvprims.mul %block, %scale : tensor<4xf32>
  %bits = nvprims.convert_element_type %scaled : tensor<4xf32> -> tensor<4xi32>
  return %bits : tensor<4xi32>
}

// CHECK-LABEL: @second_block result
// 02933769 2051e913 3b68b038 b62c409c
// CHECK: 168759, 2118121, 3893424, 11938880
func.func @second_block() -> tensor<4xi32> {
  %like = nvprims.full(0.0 : f32) : tensor<8xf32>
  %seed = nvprims.constant dense<42> : tensor<i64>
  %all = nvprims.philox_rand_like %like, %seed offset 0 : tensor<8xf32>
  %block = nvprims.slice %all[4] [4] [1] : tensor<8xf32> -> tensor<4xf32>
  %scale = nvprims.full(16777216.0 : f32) : tensor<4xf32>
  %scaled = nvprims.mul %block, %scale : tensor<4xf32>
  %bits = nvprims.convert_element_type %scaled : tensor<4xf32> -> tensor<4xi32>
  return %bits : tensor<4xi32>
}

// CHECK-LABEL: @second_offset result
// fcdb2127 53ba6cfd 838f5a6e 744e06fb
// CHECK: 16571169, 5487212, 8621914, 7622150
func.func @second_offset() -> tensor<4xi32> {
  %like = nvprims.full(0.0 : f32) : tensor<4xf32>
  %seed = nvprims.constant dense<42> : tensor<i64>
  %all = nvprims.philox_rand_like %like, %seed offset 1 : tensor<4xf32>
  %block = nvprims.slice %all[0] [4] [1] : tensor<4xf32> -> tensor<4xf32>
  %scale = nvprims.full(16777216.0 : f32) : tensor<4xf32>
  %scaled = nvprims.mul %block, %scale : tensor<4xf32>
  %bits = nvprims.convert_element_type %scaled : tensor<4xf32> -> tensor<4xi32>
  return %bits : tensor<4xi32>
}

// CHECK-LABEL: @wide_counter result
// f0b660ef bd105b8c 4eeade4a 5d02071d
// CHECK: 15775328, 12390491, 5171934, 6095367
func.func @wide_counter() -> tensor<4xi32> {
  %like = nvprims.full(0.0 : f32) : tensor<34359738400xf32>
  %seed = nvprims.constant dense<81985529216486895> : tensor<i64>
  %all = nvprims.philox_rand_like %like, %seed offset 4294967301 : tensor<34359738400xf32>
  %block = nvprims.slice %all[34359738396] [4] [1] : tensor<34359738400xf32> -> tensor<4xf32>
  %scale = nvprims.full(16777216.0 : f32) : tensor<4xf32>
  %scaled = nvprims.mul %block, %scale : tensor<4xf32>
  %bits = nvprims.convert_element_type %scaled : tensor<4xf32> -> tensor<4xi32>
  return %bits : tensor<4xi32>
}

// Whole blocks, rows that start inside a block, and a mask in a reduction.
func.func @masks(%a: tensor<9x64xf32>, %b: tensor<7x13xbf16>)
    -> (tensor<9x64xi1>, tensor<13x7xi1>, tensor<9xf32>) {
  %x, %kept = nvtensor.dropout %a p 0.25 training : tensor<9x64xf32>
  %y, %odd = nvtensor.dropout %b p 0.5 training : tensor<7x13xbf16>
  %turned = nvprims.transpose %odd [1, 0] : tensor<7x13xi1> -> tensor<13x7xi1>
  %largest = nvprims.amax %x dims [1] : tensor<9x64xf32> -> tensor<9xf32>
  return %kept, %turned, %largest : tensor<9x64xi1>, tensor<13x7xi1>, tensor<9xf32>
}
