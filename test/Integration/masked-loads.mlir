// A row's mask is partly constant here, which LLVM miscompiles for AVX2 if it can see so.
// RUN: nvprims-run %s --check --rtol=0 --atol=0
// RUN: %if avx2 %{ nvprims-run %s --check --rtol=0 --atol=0 --chip=x86-64-v3 %}

func.func @pad_f64(%x: tensor<3x4xf64>, %fill: tensor<f64>) -> tensor<6x6xf64> {
  %y = nvprims.pad %x, %fill low [1, 0] high [0, 2] interior [1, 0]
      : tensor<3x4xf64>, tensor<f64> -> tensor<6x6xf64>
  return %y : tensor<6x6xf64>
}

func.func @pad_i32(%x: tensor<2x65x4xi32>, %fill: tensor<i32>) -> tensor<9x67x9xi32> {
  %y = nvprims.pad %x, %fill low [1, 2, 0] high [5, 0, 5] interior [1, 0, 0]
      : tensor<2x65x4xi32>, tensor<i32> -> tensor<9x67x9xi32>
  return %y : tensor<9x67x9xi32>
}
