// Each run damages the generated kernel in one way, and the simulator must say so.

// RUN: nvprims-opt %s --convert-nvtensor-to-nvprims --nvprims-fuse --convert-nvprims-to-gpu -o %t
// RUN: nvprims-run %t --target=cuda-sim --check-against=%s | FileCheck %s --check-prefix=INTACT
// INTACT: matches

// RUN: sed '/gpu.barrier/d' %t | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=REMOVED
// REMOVED: cannot run nvprims_kernel_0_{{.*}}: missing barrier{{.*}} in thread {{[0-9]+}} of block

// The second reduction takes the memory of the first, which some still read.
// RUN: sed '/addressof/s/_shared1/_shared0/' %t | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=RACE
// RACE: missing barrier: a 4-byte write of shared memory races with another thread

// A barrier is added to the branch that only the first lane of each warp takes.
// RUN: sed '/llvm.store .*!llvm.ptr<3>/a gpu.barrier' %t | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=DIVERGENT
// DIVERGENT: divergent barrier

// Elements become twice as far apart.
// RUN: sed '/llvm.getelementptr/s/-> !llvm.ptr, f32/-> !llvm.ptr, f64/' %t | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=STRAY
// STRAY: stray 16-byte {{read|write}} outside every buffer of the launch

// RUN: sed '/llvm.getelementptr/s/-> !llvm.ptr, f32/-> !llvm.ptr, i8/' %t | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=MISALIGNED
// MISALIGNED: misaligned 16-byte read: its address is {{4|8|12}} past a multiple of 16

// RUN: sed 's/array<32 x i8>/array<8 x i8>/' %t | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=SHARED
// SHARED: stray 4-byte write outside shared memory

// RUN: sed 's/array<32 x i8>/array<25008 x i8>/' %t | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=TOO-BIG
// TOO-BIG: launch past a limit: 50016 bytes of shared memory, where the most is 49152

// RUN: sed 's/array<i32: 256, 1, 1>/array<i32: 64, 1, 1>/' %t | not nvprims-run --target=cuda-sim 2>&1 | FileCheck %s --check-prefix=TOO-MANY
// TOO-MANY: launch past a limit: 256 threads per block, where the most is 64

func.func @main(%x: tensor<3x4096xf32>) -> tensor<3x4096xf32> {
  %y = nvtensor.softmax %x dim 1 : tensor<3x4096xf32>
  return %y : tensor<3x4096xf32>
}
