// RUN: nvprims-opt %s --split-input-file --nvprims-choose-schedules --verify-diagnostics

// expected-error @below {{a scan must be over all serial axes}}
nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %r = nvkernel.axis reduced [4]
  %v = nvkernel.load %x[%i] : memref<8xf32>
  %s = nvkernel.scan(%v) over(%r) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    nvkernel.yield %a : f32
  }
}

// -----

// expected-error @below {{a reduction over all reduced axes or all parallel ones}}
nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %r = nvkernel.axis reduced [4]
  %v = nvkernel.load %x[%i] : memref<8xf32>
  %s = nvkernel.reduce(%v) over(%i, %r) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    nvkernel.yield %a : f32
  }
}

// -----

// expected-error @below {{is stored per column}}
nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %r = nvkernel.axis reduced [4]
  %v = nvkernel.load %x[%i] : memref<8xf32>
  %s = nvkernel.reduce(%v) over(%i) from [0.0 : f32] : f32 {
  ^bb0(%a: f32, %b: f32):
    nvkernel.yield %a : f32
  }
  nvkernel.store %s, %x[%i] : memref<8xf32>
}

// -----

// expected-error @below {{may accumulate}}
nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %s = nvkernel.load %x[%i] : memref<8xf32>
  nvkernel.store %s, %x[%i] accumulate : memref<8xf32>
}

// -----

// expected-error @below {{a store per row}}
nvkernel.kernel @k(%x: memref<8xf32>, %n: index) {
  %i = nvkernel.axis parallel [8]
  %r = nvkernel.axis reduced [4]
  %s = nvkernel.load %x[%r] : memref<8xf32>
  nvkernel.store %s, %x[%i] per row : memref<8xf32>
}
