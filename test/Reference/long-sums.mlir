// RUN: nvprims-run %s --target=reference --input=0.1 --input=6553.6 | FileCheck %s
// RUN: nvprims-run %s --target=reference --input=inf --input=inf | FileCheck %s

// A running sum of these tenths ends 6e-9 too high.
// CHECK: true
func.func @main(%x: tensor<65536xf64>, %expected: tensor<f64>) -> tensor<i1> {
  %sum = nvprims.sum %x dims [0] : tensor<65536xf64> -> tensor<f64>
  %same = nvprims.eq %sum, %expected : tensor<f64>
  return %same : tensor<i1>
}
