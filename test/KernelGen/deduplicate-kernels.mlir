// RUN: nvprims-opt %s --nvprims-deduplicate-kernels | FileCheck %s --implicit-check-not=@same

// CHECK-COUNT-2: nvkernel.launch @first
// CHECK: nvkernel.launch @other_number
// CHECK: nvkernel.launch @other_schedule
nvkernel.host @main() attributes {signature = () -> tensor<8xf32>} {
  %out = nvkernel.result 0
  nvkernel.launch @first(%out)
  nvkernel.launch @same(%out)
  nvkernel.launch @other_number(%out)
  nvkernel.launch @other_schedule(%out)
  nvkernel.return
}

nvkernel.kernel @first(%out: memref<8xf32>) {
  %i = nvkernel.axis parallel [8]
  %0 = nvkernel.constant 1.0 : f32
  nvkernel.store %0, %out[%i] : memref<8xf32>
}

nvkernel.kernel @same(%out: memref<8xf32>) {
  %i = nvkernel.axis parallel [8]
  %0 = nvkernel.constant 1.0 : f32
  nvkernel.store %0, %out[%i] : memref<8xf32>
}

nvkernel.kernel @other_number(%out: memref<8xf32>) {
  %i = nvkernel.axis parallel [8]
  %0 = nvkernel.constant 2.0 : f32
  nvkernel.store %0, %out[%i] : memref<8xf32>
}

nvkernel.kernel @other_schedule(%out: memref<8xf32>)
    attributes {schedule = #nvprims.schedule<pointwise, lanes = 2>} {
  %i = nvkernel.axis parallel [8]
  %0 = nvkernel.constant 1.0 : f32
  nvkernel.store %0, %out[%i] : memref<8xf32>
}
