// RUN: nvprims-opt %s --nvprims-lower-host | FileCheck %s
// RUN: nvprims-run %s --input=2x2=1,2,3,4 | FileCheck %s --check-prefix=VALUES
// RUN: not nvprims-run %s --input=0x2=iota 2>&1 | FileCheck %s --check-prefix=EMPTY

// CHECK-LABEL: llvm.func @nvprims_fn_main(%arg0: !llvm.ptr, %arg1: !llvm.ptr)
// CHECK: llvm.call @nvprimsRtCheck(%arg0,
// CHECK: llvm.call @nvprimsRtResult(%arg0,
// CHECK: llvm.call @nvprimsRtCall(%arg0,
// CHECK-NOT: nvkernel
// VALUES: 10, 14
// VALUES-NEXT: 14, 20
// EMPTY: needs rows, but has 0

nvkernel.host @main(%x: !nvkernel.memory, %n: i64)
    attributes {signature = (tensor<?x2xf32>) -> (tensor<2x2xf32>, index)} {
  %zero = arith.constant 0 : i64
  %some = arith.cmpi sgt, %n, %zero : i64
  nvkernel.check %some, "needs rows, but has {0}"(%n)
  %out = nvkernel.result 0
  %lhs = nvkernel.view %x sizes(%n) : memref<2x?xf32, strided<[1, 2]>>
  %rhs = nvkernel.view %x sizes(%n) : memref<?x2xf32>
  %product = nvkernel.view %out : memref<2x2xf32>
  nvkernel.library matmul(%lhs, %rhs) into %product
  nvkernel.return %n
}
