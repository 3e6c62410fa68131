// RUN: nvprims-opt %s --nvprims-order-axes | FileCheck %s

// CHECK-LABEL: @joins_dense_axes
// CHECK-NEXT: %[[I:.+]] = nvkernel.axis parallel [symbol(%{{.+}}) * 8]
// CHECK-NEXT: nvkernel.load %{{.+}}[%[[I]]]
nvkernel.kernel @joins_dense_axes(%out: memref<?xf32>, %x: memref<?xf32>, %n: index)
    attributes {spans = affine_map<()[n] -> (n * 8, n * 8)>} {
  %i = nvkernel.axis parallel [symbol(%n)]
  %j = nvkernel.axis parallel [8]
  %0 = nvkernel.load %x[%i * 8 + %j] : memref<?xf32>
  nvkernel.store %0, %out[%i * 8 + %j] : memref<?xf32>
}

// CHECK-LABEL: @keeps_axes_that_one_access_tells_apart
// CHECK-NEXT: nvkernel.axis parallel [4]
// CHECK-NEXT: nvkernel.axis parallel [8]
nvkernel.kernel @keeps_axes_that_one_access_tells_apart(%out: memref<32xf32>, %x: memref<8xf32>) {
  %i = nvkernel.axis parallel [4]
  %j = nvkernel.axis parallel [8]
  %0 = nvkernel.load %x[%j] : memref<8xf32>
  nvkernel.store %0, %out[%i * 8 + %j] : memref<32xf32>
}

// CHECK-LABEL: @sorts_by_the_strides_of_what_is_reduced
// CHECK-NEXT: nvkernel.axis parallel [8]
// CHECK-NEXT: %[[R:.+]] = nvkernel.axis reduced [20]
// CHECK: nvkernel.reduce({{.+}}) over(%[[R]])
nvkernel.kernel @sorts_by_the_strides_of_what_is_reduced(%out: memref<8xf32>, %x: memref<160xf32>) {
  %r = nvkernel.axis reduced [4]
  %s = nvkernel.axis reduced [5]
  %i = nvkernel.axis parallel [8]
  %0 = nvkernel.load %x[%i * 20 + %r * 5 + %s] : memref<160xf32>
  %1 = nvkernel.reduce(%0) over(%r, %s) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply add(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  nvkernel.store %1, %out[%i] per row : memref<8xf32>
}

// CHECK-LABEL: @splits_an_axis_to_remove_a_division
// CHECK-NEXT: %[[I:.+]] = nvkernel.axis parallel [4]
// CHECK-NEXT: %[[J:.+]] = nvkernel.axis parallel [8]
// CHECK-NEXT: nvkernel.load %{{.+}}[%[[I]] * 100 + %[[J]]]
nvkernel.kernel @splits_an_axis_to_remove_a_division(%out: memref<32xf32>, %x: memref<308xf32>) {
  %i = nvkernel.axis parallel [32]
  %0 = nvkernel.load %x[(%i floordiv 8) * 100 + %i mod 8] : memref<308xf32>
  nvkernel.store %0, %out[%i] : memref<32xf32>
}

// CHECK-LABEL: @keeps_the_order_of_serial_axes
// CHECK: nvkernel.axis serial [4]
// CHECK: nvkernel.axis serial [5]
nvkernel.kernel @keeps_the_order_of_serial_axes(%out: memref<20xf32>, %x: memref<20xf32>) {
  %i = nvkernel.axis parallel [1]
  %r = nvkernel.axis serial [4]
  %s = nvkernel.axis serial [5]
  %0 = nvkernel.load %x[%s * 4 + %r] : memref<20xf32>
  %1 = nvkernel.scan(%0) over(%r, %s) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply add(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  nvkernel.store %1, %out[%s * 4 + %r] : memref<20xf32>
}
