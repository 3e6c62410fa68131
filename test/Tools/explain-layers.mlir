// RUN: nvprims-run %s --explain --explain-svg=%t.svg | FileCheck %s
// RUN: FileCheck %s --check-prefix=SVG < %t.svg

// CHECK: @main: 3 kernels, 4 library calls
// CHECK-NEXT: 1 library call: matmul
// CHECK: in layers.0
// CHECK: 2 kernel: exp
// CHECK: 3 repeat: steps 1 to 2, 2 more times
// CHECK-NEXT: 160.0 KiB moved, reads 2
// CHECK-NEXT: in layers.1 to layers.2
// CHECK-NEXT: 4 library call
// CHECK-NEXT: reads 3

// SVG: steps 1 to 2, 2 more times
!m = tensor<64x64xf32>
#first = loc(fused<"layers.0">["model.py":3:0])
#second = loc(fused<"layers.1">["model.py":3:0])
#third = loc(fused<"layers.2">["model.py":3:0])
func.func @main(%x: !m, %w: !m) -> !m {
  %0 = nvtensor.matmul %x, %w transpose_lhs : !m, !m -> !m loc(#first)
  %1 = nvprims.exp %0 : !m loc(#first)
  %2 = nvtensor.matmul %1, %w transpose_lhs : !m, !m -> !m loc(#second)
  %3 = nvprims.exp %2 : !m loc(#second)
  %4 = nvtensor.matmul %3, %w transpose_lhs : !m, !m -> !m loc(#third)
  %5 = nvprims.exp %4 : !m loc(#third)
  %r = nvtensor.matmul %w, %5 transpose_lhs : !m, !m -> !m
  return %r : !m
}
