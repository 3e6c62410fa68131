// RUN: nvprims-opt %s --nvprims-gpu-launch-pipeline --mlir-print-local-scope -o %t.mlir
// RUN: FileCheck %s --implicit-check-not='{{nv(prims|tensor|kernel)\.}}' < %t.mlir
// RUN: nvprims-opt %S/../Integration/control-flow.mlir --nvprims-gpu-launch-pipeline -o %t.flow.mlir

// Stock passes leave nothing but LLVM, the launches and the binary.
// DEFINE: %{lower} = mlir-opt --gpu-lower-to-nvvm-pipeline="cubin-chip=sm_90 cubin-features=+ptx78 cubin-format=isa"
// RUN: %{lower} %t.mlir | mlir-translate --mlir-to-llvmir | FileCheck %s --check-prefix=LLVM
// RUN: %{lower} %t.flow.mlir | mlir-translate --mlir-to-llvmir | FileCheck %s --check-prefix=LLVM
// LLVM: ld.global
// LLVM: call void @mgpuLaunchKernel

// RUN: not nvprims-opt %s --nvprims-kernel-pipeline --convert-nvkernel-to-gpu 2>&1 | FileCheck %s --check-prefix=CPU
// CPU: needs host programs for the target cuda

// CHECK-LABEL: func.func @kernel(%arg0: memref<?x512xf32, strided<[?, 1]>>) -> memref<?xf32>
// CHECK: gpu.alloc
// CHECK: gpu.launch_func @nvprims_kernels::@nvprims_kernel_{{[0-9]+}}_sum
nvkernel.host @kernel(%x: !nvkernel.memory, %n: i64, %pitch: i64) attributes {
    signature = (tensor<?x512xf32>) -> tensor<?xf32>, arg_attrs = [{nvprims.layout = strided<[?, 1]>}]} {
  %out = nvkernel.result 0 sizes(%n)
  nvkernel.launch @sum(%out, %x) symbols(%n, %pitch)
  nvkernel.return
}

nvkernel.kernel @sum(%out: memref<?xf32>, %x: memref<?xf32>, %n: index, %pitch: index)
    attributes {spans = affine_map<()[n, pitch] -> (n, n * pitch)>} {
  %i = nvkernel.axis parallel [symbol(%n)]
  %r = nvkernel.axis reduced [512]
  %0 = nvkernel.load %x[%i * symbol(%pitch) + %r] : memref<?xf32>
  %1 = nvkernel.reduce(%0) over(%r) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %2 = nvkernel.apply add(%a, %b) : f32
    nvkernel.yield %2 : f32
  }
  nvkernel.store %1, %out[%i] per row : memref<?xf32>
}

// CHECK-LABEL: func.func @bad_index_is_asserted
// CHECK: gpu.launch_func
// CHECK: cf.assert %{{.+}}, "{{.*}}an index is out of range
func.func @bad_index_is_asserted(%x: tensor<8xf32>, %i: tensor<2xi64>) -> tensor<2xf32> {
  %y = nvprims.gather %x[%i] dim 0 : tensor<8xf32>, tensor<2xi64> -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: func.func @calls(
// CHECK-SAME: -> (memref<5x4xf32>, memref<?x2xf32>, index)
// CHECK: gpu.memcpy
// CHECK: call @nvprims_matmul_f32(
// CHECK: call @my.op({{.*}}) : (memref<*xf32>) -> (memref<?x2xf32>, index)
func.func @calls(%a: tensor<5x2xf32>) -> (tensor<5x4xf32>, tensor<?xcomplex<f32>>, index) {
  %w = nvprims.constant dense<[[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]> : tensor<2x4xf32>
  %0 = nvtensor.matmul %a, %w : tensor<5x2xf32>, tensor<2x4xf32> -> tensor<5x4xf32>
  %1:2 = nvtensor.extern "my.op" (%0) : (tensor<5x4xf32>) -> (tensor<?xcomplex<f32>>, index)
  return %0, %1#0, %1#1 : tensor<5x4xf32>, tensor<?xcomplex<f32>>, index
}
