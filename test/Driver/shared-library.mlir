// RUN: rm -rf %t && split-file %s %t && cd %t
// RUN: nvprims-compile scale.mlir --chip=x86-64-v2 -o scale.so
// RUN: %cc -I. %S/Inputs/call_library.c scale.so -lNVPrimsRuntime -Wl,-rpath,%t -o call
// RUN: ./call | FileCheck %s
// CHECK: 2 20
// CHECK-NEXT: 2 20 6 40

// RUN: ldd call | FileCheck %s --check-prefix=NEEDS --implicit-check-not=LLVM
// NEEDS: libNVPrimsRuntime.so

// RUN: FileCheck %s --check-prefix=HEADER < scale.h
// HEADER: arguments[0]: tensor<?x2xf32>

// RUN: cp scale.so kept.so
// RUN: not nvprims-compile extern.mlir -o kept.so 2> log
// RUN: cmp scale.so kept.so
// RUN: not nvprims-compile scale.mlir -o missing/scale.so 2>> log
// RUN: not nvprims-run scale.so --input=2x3=1 2>> log
// RUN: head -c 2000 scale.so > cut.so && not nvprims-run cut.so 2>> log
// RUN: not nvprims-run %build/lib/libNVPrimsRuntime.so 2>> log
// No CPU since 2015 has this chip's XOP.
// RUN: nvprims-compile scale.mlir --chip=bdver2 -o old.so && not nvprims-run old.so 2>> log
// RUN: FileCheck %s --check-prefix=ERROR < log
// ERROR: error: a library cannot hold 'aten.sort', which only a host framework can run
// ERROR: 'missing/scale.so': No such file
// ERROR: argument 0 of @main is tensor<2x3xf32>, but must be tensor<?x2xf32>
// ERROR: cannot load 'cut.so': it is cut short
// ERROR: the library was not compiled by nvprims
// ERROR: the library was compiled for bdver2, and this CPU lacks {{.*}}xop

//--- scale.mlir
func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %w = nvprims.constant dense_resource<w> : tensor<2x2xf32>
  %y = nvtensor.matmul %x, %w : tensor<?x2xf32>, tensor<2x2xf32> -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}
// [[2, 0], [0, 10]]
{-# dialect_resources: {builtin: {w: "0x0400000000000040000000000000000000002041"}} #-}

//--- extern.mlir
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = nvtensor.extern "aten.sort" pure (%x) : (tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
