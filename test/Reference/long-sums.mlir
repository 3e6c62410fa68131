// RUN: nvprims-run %s --function=main --target=reference --input=0.1 --input=6553.6 | FileCheck %s
// RUN: nvprims-run %s --function=main --target=reference --input=inf --input=inf | FileCheck %s

// A running sum of these tenths ends 6e-9 too high.
// CHECK: true
func.func @main(%x: tensor<65536xf64>, %expected: tensor<f64>) -> tensor<i1> {
  %sum = nvprims.sum %x dims [0] : tensor<65536xf64> -> tensor<f64>
  %same = nvprims.eq %sum, %expected : tensor<f64>
  return %same : tensor<i1>
}

// RUN: nvprims-run %s --function=complex --target=reference --input=0.1 | FileCheck %s --check-prefix=COMPLEX
// COMPLEX: 409.6{{[^0-9].*}}409.6{{[^0-9]}}
func.func @complex(%x: tensor<4096xf64>) -> tensor<complex<f64>> {
  %z = nvprims.complex %x, %x : tensor<4096xf64>
  %sum = nvprims.sum %z dims [0] : tensor<4096xcomplex<f64>> -> tensor<complex<f64>>
  return %sum : tensor<complex<f64>>
}
