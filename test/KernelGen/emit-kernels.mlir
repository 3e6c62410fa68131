// RUN: nvprims-opt %s --nvprims-choose-schedules --nvprims-emit-kernels | FileCheck %s --check-prefix=CPU
// RUN: nvprims-opt %s --nvprims-outline-kernels=target=cuda --nvprims-choose-schedules \
// RUN:   --nvprims-emit-kernels | FileCheck %s --check-prefix=GPU
// RUN: not nvprims-opt %s --nvprims-emit-kernels 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: nvprims-run %s --input=iota | FileCheck %s --check-prefix=VALUES
// RUN: nvprims-run %s --input=iota --target=cuda-sim | FileCheck %s --check-prefix=VALUES

// Each pass of a split is a run, and both share the partial results.
// CPU: %[[LEAST:.+]] = nvkernel.alloc
// CPU: nvkernel.run @nvprims_kernel_0_range(%{{.+}}, %arg0, %[[LEAST]]) count
// CPU: nvkernel.run @nvprims_kernel_1_range(%{{.+}}, %arg0, %[[LEAST]]) count
// CPU: nvkernel.free %[[LEAST]]
// CPU: llvm.func @nvprims_kernel_0_range({{.*}}#nvprims.schedule<row_reduction, lanes = 4, split = true, splits = 3
// CPU: arith.cmpf {{.*}} : vector<4xf32>

// GPU: nvkernel.address %arg0
// GPU: nvkernel.run @nvprims_kernels::@nvprims_kernel_0_range({{.*}} if %{{.+}} else @nvprims_kernels::@{{.*}}_unaligned
// GPU: gpu.func @nvprims_kernel_0_range({{.*}}#nvprims.schedule<row_reduction, lanes = 4, split = true, splits = 3

// EARLY: needs --nvprims-choose-schedules first
// VALUES: 999, 2999

nvkernel.host @main(%x: !nvkernel.memory) attributes {signature = (tensor<2x1000xf32>) -> tensor<2xf32>} {
  %out = nvkernel.result 0
  nvkernel.launch @range(%out, %x)
  nvkernel.return
}

// The least plus the greatest of each row, by a combiner that no primitive has.
nvkernel.kernel @range(%out: memref<2xf32>, %x: memref<2000xf32>)
    attributes {schedule = #nvprims.schedule<row_reduction, lanes = 4, split = true, splits = 3>} {
  %i = nvkernel.axis parallel [2]
  %r = nvkernel.axis reduced [1000]
  %0 = nvkernel.load %x[%i * 1000 + %r] : memref<2000xf32>
  %1:2 = nvkernel.reduce(%0, %0) over(%r) from [0x7F800000 : f32, 0xFF800000 : f32] : f32, f32 {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32):
    %least = nvkernel.apply minimum(%a, %c) : f32
    %greatest = nvkernel.apply maximum(%b, %d) : f32
    nvkernel.yield %least, %greatest : f32, f32
  }
  %2 = nvkernel.apply add(%1#0, %1#1) : f32
  nvkernel.store %2, %out[%i] per row : memref<2xf32>
}
