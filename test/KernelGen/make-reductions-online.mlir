// RUN: nvprims-opt %s --nvprims-make-reductions-online | FileCheck %s --implicit-check-not=nvkernel.reduce

// CHECK-LABEL: @softmax
// CHECK: %[[X:.+]] = nvkernel.load
// CHECK: nvkernel.reduce(%[[X]], %{{.+}}) over(%r) from [0xFF800000 : f32, 0.000000e+00 : f32]
nvkernel.kernel @softmax(%out: memref<1xf32>, %x: memref<99xf32>)
    attributes {schedule = #nvprims.schedule<row_reduction, online = true>} {
  %i = nvkernel.axis parallel [1]
  %r = nvkernel.axis reduced [99]
  %x0 = nvkernel.load %x[%r] : memref<99xf32>
  %max = nvkernel.reduce(%x0) over(%r) from [0xFF800000 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply maximum(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  %d = nvkernel.apply sub(%x0, %max) : f32
  %term = nvkernel.apply exp(%d) : f32
  %sum = nvkernel.reduce(%term) over(%r) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply add(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  nvkernel.store %sum, %out[0] per row : memref<1xf32>
}

// The plain sum stays, as it alone is right about infinities.
// CHECK-LABEL: @variance
// CHECK: %[[X:.+]] = nvkernel.load
// CHECK: nvkernel.reduce(%{{.+}}, %[[X]], %{{.+}}) over(%r)
// CHECK: nvkernel.reduce(%[[X]]) over(%r)
nvkernel.kernel @variance(%out: memref<1xf32>, %x: memref<99xf32>)
    attributes {schedule = #nvprims.schedule<row_reduction, online = true>} {
  %i = nvkernel.axis parallel [1]
  %r = nvkernel.axis reduced [99]
  %x0 = nvkernel.load %x[%r] : memref<99xf32>
  %total = nvkernel.reduce(%x0) over(%r) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply add(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  %n = nvkernel.constant 99.0 : f32
  %mean = nvkernel.apply div(%total, %n) : f32
  %d = nvkernel.apply sub(%x0, %mean) : f32
  %term = nvkernel.apply mul(%d, %d) : f32
  %sum = nvkernel.reduce(%term) over(%r) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply add(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  nvkernel.store %sum, %out[0] per row : memref<1xf32>
}

// CHECK-LABEL: @schedule_is_not_online
// CHECK-COUNT-2: nvkernel.reduce(%{{[^,]+}}) over
nvkernel.kernel @schedule_is_not_online(%out: memref<1xf32>, %x: memref<99xf32>)
    attributes {schedule = #nvprims.schedule<row_reduction>} {
  %i = nvkernel.axis parallel [1]
  %r = nvkernel.axis reduced [99]
  %x0 = nvkernel.load %x[%r] : memref<99xf32>
  %max = nvkernel.reduce(%x0) over(%r) from [0xFF800000 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply maximum(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  %d = nvkernel.apply sub(%x0, %max) : f32
  %term = nvkernel.apply exp(%d) : f32
  %sum = nvkernel.reduce(%term) over(%r) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply add(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  nvkernel.store %sum, %out[0] per row : memref<1xf32>
}

// CHECK-LABEL: @sum_cannot_be_corrected
// CHECK-COUNT-2: nvkernel.reduce(%{{[^,]+}}) over
nvkernel.kernel @sum_cannot_be_corrected(%out: memref<1xf32>, %x: memref<99xf32>)
    attributes {schedule = #nvprims.schedule<row_reduction, online = true>} {
  %i = nvkernel.axis parallel [1]
  %r = nvkernel.axis reduced [99]
  %x0 = nvkernel.load %x[%r] : memref<99xf32>
  %max = nvkernel.reduce(%x0) over(%r) from [0xFF800000 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply maximum(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  %d = nvkernel.apply sub(%x0, %max) : f32
  %term = nvkernel.apply tanh(%d) : f32
  %sum = nvkernel.reduce(%term) over(%r) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    %c = nvkernel.apply add(%a, %b) : f32
    nvkernel.yield %c : f32
  }
  nvkernel.store %sum, %out[0] per row : memref<1xf32>
}
