// Rows that wait in shared memory.

// RUN: nvprims-opt %s --nvprims-kernel-pipeline="target=cuda sm=80" --mlir-print-local-scope -o %t.80
// RUN: nvprims-opt %s --nvprims-kernel-pipeline="target=cuda sm=90" --mlir-print-local-scope -o %t.90
// RUN: FileCheck %s --check-prefixes=CHECK,SM80 < %t.80
// RUN: FileCheck %s --check-prefixes=CHECK,SM90 < %t.90
// RUN: nvprims-opt %s --nvprims-kernel-pipeline="target=cuda sm=75" | not grep staged
// RUN: nvprims-run %t.80 --target=cuda-sim --check-against=%s --profile | FileCheck %s --check-prefix=ONCE
// RUN: nvprims-run %t.90 --target=cuda-sim --check-against=%s > %t
// RUN: not nvprims-opt %t.80 --nvprims-choose-schedules=sm=75 2>&1 | FileCheck %s --check-prefix=TURING
// TURING: staged needs sm_80 or later

// Each of these runs damages the kernels in one way, and the simulator must say so.
// RUN: nvprims-opt %t.80 --nvprims-emit-kernels -o %t.gpu
// RUN: sed '/cp.async.wait/d' %t.gpu | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=NO-WAIT
// RUN: sed '/cp.async.commit/d' %t.gpu | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=NO-WAIT
// RUN: sed 's/wait.group 0/wait.group 1/' %t.gpu | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=NO-WAIT
// NO-WAIT: missing wait: a 16-byte read of shared memory races with an asynchronous copy
// RUN: sed 's/shared_bytes = [0-9]*/shared_bytes = 4096/' %t.gpu | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=SMALL
// SMALL: stray 16-byte write outside shared memory
// RUN: sed 's/shared_bytes = [0-9]*/shared_bytes = 102400/' %t.gpu | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=LARGE
// LARGE: some chips have less than {{[0-9]+}} bytes of shared memory

// SM80: #nvprims.schedule<row_reduction, lanes = 8, threads = 512, peeled = true, staged = true, unroll
// SM90: #nvprims.schedule<row_reduction, {{.*}} cached = true, peeled = true, cluster
// The row has 100,514 bytes. Only its ends are read again.
// ONCE: 3 x 512 threads, 30{{[12][0-9][0-9][0-9]}} bytes read
func.func @vocabulary_fits_without_a_cluster(%x: tensor<3x50257xbf16>) -> tensor<3x50257xbf16> {
  %r = nvtensor.softmax %x dim 1 : tensor<3x50257xbf16>
  return %r : tensor<3x50257xbf16>
}

// SM80: #nvprims.schedule<row_reduction, {{.*}} split = true, online = true
// SM90: #nvprims.schedule<row_reduction, lanes = 8, threads = 512, staged = true, cluster = 7, unroll
func.func @row_beyond_the_registers_of_a_cluster(%x: tensor<2x300008xbf16>) -> tensor<2x300008xbf16> {
  %r = nvtensor.softmax %x dim 1 : tensor<2x300008xbf16>
  return %r : tensor<2x300008xbf16>
}

// CHECK: #nvprims.schedule<row_reduction
// CHECK-NOT: staged
// CHECK-SAME: block
func.func @one_pass_needs_no_copy(%x: tensor<2x20000xf32>) -> tensor<2xf32> {
  %r = nvprims.sum %x dims [1] : tensor<2x20000xf32> -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// The last block runs out of rows first, and the last vector of a row is not everyone's.
// CHECK: #nvprims.schedule<row_and_column, lanes = 4, threads = 32, cached = true, staged = true
func.func @next_row_arrives_meanwhile(%x: tensor<37x328xf32>, %g: tensor<37x328xf32>)
    -> (tensor<37x328xf32>, tensor<328xf32>) {
  %p = nvprims.mul %x, %g : tensor<37x328xf32>
  %s = nvprims.sum %p dims [1] : tensor<37x328xf32> -> tensor<37xf32>
  %b = nvprims.broadcast_in_dim %s dims [0] : tensor<37xf32> -> tensor<37x328xf32>
  %d = nvprims.sub %g, %b : tensor<37x328xf32>
  %w = nvprims.sum %p dims [0] : tensor<37x328xf32> -> tensor<328xf32>
  return %d, %w : tensor<37x328xf32>, tensor<328xf32>
}
