// RUN: nvprims-run %s | FileCheck %s
// RUN: nvprims-run %s --target=cuda-sim | FileCheck %s

// The sum is 4,000,000 * 0.10009765625. In f32 the later terms would round to 3/32.
// CHECK: 401408
func.func @main() -> tensor<1xbf16> {
  %x = nvprims.full(0.1 : bf16) : tensor<4000000xbf16>
  %sums = nvprims.cumsum %x dim 0 : tensor<4000000xbf16>
  %last = nvprims.slice %sums[3999999] [1] [1] : tensor<4000000xbf16> -> tensor<1xbf16>
  return %last : tensor<1xbf16>
}
