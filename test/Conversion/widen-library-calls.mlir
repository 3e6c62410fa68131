// RUN: nvprims-opt %s --nvprims-widen-library-calls=bf16-pairs=false | FileCheck %s --check-prefixes=CHECK,PLAIN
// RUN: nvprims-opt %s --nvprims-widen-library-calls | FileCheck %s --check-prefixes=CHECK,PAIRS
// RUN: nvprims-run %s --check

// CHECK-LABEL: func @rounds_once_after_the_epilogue
// CHECK-COUNT-3: nvprims.convert_element_type {{.*}}xf32>
// CHECK: %[[WIDE:.+]] = nvtensor.conv {{.*}} activation relu {{.*}} -> tensor<?x4x5x5xf32>
// CHECK: nvprims.convert_element_type %[[WIDE]]
func.func @rounds_once_after_the_epilogue(%x: tensor<?x3x7x7xf16>, %w: tensor<4x3x3x3xf16>, %b: tensor<4xf16>)
    -> tensor<?x4x5x5xf16> {
  %y = nvtensor.conv %x, %w bias(%b : tensor<4xf16>) activation relu stride [1, 1] padding [0, 0] dilation [1, 1]
      : tensor<?x3x7x7xf16>, tensor<4x3x3x3xf16> -> tensor<?x4x5x5xf16>
  return %y : tensor<?x4x5x5xf16>
}

// CHECK-LABEL: func @bf16_depends_on_the_cpu
// PLAIN: nvtensor.matmul {{.*}} -> tensor<32x64xf32>
// PAIRS: nvtensor.matmul {{.*}} -> tensor<32x64xbf16>
func.func @bf16_depends_on_the_cpu(%x: tensor<20x32xbf16>, %g: tensor<20x64xbf16>) -> tensor<32x64xbf16> {
  %y = nvtensor.matmul %x, %g transpose_lhs : tensor<20x32xbf16>, tensor<20x64xbf16> -> tensor<32x64xbf16>
  return %y : tensor<32x64xbf16>
}
