// RUN: split-file %s %t
// RUN: nvprims-opt %t/rows.mlir --nvprims-kernel-pipeline --nvprims-emit-kernels --nvprims-plan-memory | FileCheck %s
// RUN: nvprims-run %t/rows.mlir --input=iota --input=2,0,1 --print-all | FileCheck %s --check-prefix=RESULT
// RUN: not nvprims-run %t/rows.mlir --input=iota --input=2,3,1 2>&1 | FileCheck %s --check-prefix=FAULT
// RUN: not nvprims-run %t/rows.mlir --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=GPU
// RUN: not nvprims-run %t/library.mlir 2>&1 | FileCheck %s --check-prefix=LIBRARY
// RUN: not nvprims-run %t/attention.mlir --input=3x4=random --input=5x4=random 2>&1 | FileCheck %s --check-prefix=SIZES

// Each task has an arena of its own.
// CHECK: nvkernel.tasks
// CHECK: %[[ARENA:.+]] = nvkernel.alloc
// CHECK: nvkernel.free %[[ARENA]]
// CHECK-NEXT: }
// RESULT: [-4, -5],
// RESULT-NEXT: [-0, -1],
// RESULT-NEXT: [-2, -3]
// FAULT: rows.mlir:5:12: nvprims.gather: index out of range
// GPU: can be compiled only for the CPU
// LIBRARY: needs the calling thread, and so cannot be in a task
// SIZES: 'nvtensor.attention' op

//--- rows.mlir
func.func @main(%x: tensor<3x2xf32>, %picks: tensor<3xi64>) -> tensor<3x2xf32> {
  %r = scf.forall (%i) in (3) shared_outs(%out = %x) -> tensor<3x2xf32> {
    %pick = nvprims.slice %picks[%i] [1] [1] : tensor<3xi64> -> tensor<1xi64>
    %index = nvprims.broadcast_in_dim %pick dims [0] : tensor<1xi64> -> tensor<1x2xi64>
    %row = nvprims.gather %x[%index] dim 0 : tensor<3x2xf32>, tensor<1x2xi64> -> tensor<1x2xf32>
    %stored = nvprims.materialize %row : tensor<1x2xf32> -> tensor<1x2xf32>
    %y = nvprims.neg %stored : tensor<1x2xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %y into %out[%i, 0] [1, 2] [1, 1] : tensor<1x2xf32> into tensor<3x2xf32>
    }
  }
  return %r : tensor<3x2xf32>
}

//--- library.mlir
func.func @main(%x: tensor<32x16xf32>) -> tensor<32x16xf32> {
  %r = scf.forall (%i) in (2) shared_outs(%out = %x) -> tensor<32x16xf32> {
    %first = affine.apply affine_map<(i) -> (16 * i)>(%i)
    %part = nvprims.slice %x[%first, 0] [16, 16] [1, 1] : tensor<32x16xf32> -> tensor<16x16xf32>
    %y = nvtensor.matmul %part, %part transpose_lhs : tensor<16x16xf32>, tensor<16x16xf32> -> tensor<16x16xf32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %y into %out[%first, 0] [16, 16] [1, 1] : tensor<16x16xf32> into tensor<32x16xf32>
    }
  }
  return %r : tensor<32x16xf32>
}

//--- attention.mlir
func.func @main(%k: tensor<?x4xf32>, %v: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %r = nvtensor.attention %k, %k, %v scale 0.5 : tensor<?x4xf32>, tensor<?x4xf32>, tensor<?x4xf32> -> tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}
