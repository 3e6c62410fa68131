// RUN: nvprims-run %s --explain --explain-svg=%t.svg | FileCheck %s
// RUN: nvprims-run %s --explain --target=cuda-sim | FileCheck %s
// RUN: FileCheck %s --check-prefix=SVG < %t.svg
// RUN: not nvprims-run %s --explain --target=reference 2>&1 | FileCheck %s --check-prefix=ERROR

// CHECK: @main: 2 kernels, 1 library call, {{[0-9.]+}} KiB moved
// CHECK-NEXT: 1 library call: matmul -> 64x64xf32
// CHECK-NEXT: 48.0 KiB moved
// CHECK: 2 kernel: amax sub exp sum
// CHECK-NEXT: KiB moved, reads 1
// CHECK-NEXT: schedule row_reduction
// CHECK-NEXT: from explain.mlir:
// CHECK-NEXT: is not fused into {{.*}} the two reduce different axes
// CHECK: 3 kernel: {{.*}}amax -> 64xf32
// CHECK: schedule column_reduction
// CHECK: Rewrites that fired
// CHECK: nvtensor-fuse-transpose: -1 transpose
// CHECK: Compile time
// CHECK: ms nvprims-fuse
// CHECK: ms machine code

// SVG: class="library"
// SVG: class="kernel"
// SVG: class="reduces"
// SVG-NEXT: >amax</text>
// SVG: class="edge"

// ERROR: the reference target has no kernels to explain
func.func @main(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>) -> tensor<64xf32> {
  %t = nvprims.transpose %b [1, 0] : tensor<64x64xf32> -> tensor<64x64xf32>
  %p = nvtensor.matmul %t, %a : tensor<64x64xf32>, tensor<64x64xf32> -> tensor<64x64xf32>
  %s = nvtensor.softmax %p dim 1 : tensor<64x64xf32>
  %r = nvprims.amax %s dims [0] : tensor<64x64xf32> -> tensor<64xf32>
  return %r : tensor<64xf32>
}
