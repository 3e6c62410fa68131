// RUN: nvprims-opt %s --nvtensor-choose-form | FileCheck %s --check-prefixes=CHECK,PLAIN
// RUN: nvprims-opt %s --nvtensor-choose-form=bf16-tiles | FileCheck %s --check-prefixes=CHECK,TILES

// CHECK-LABEL: func @unknown_lengths
// CHECK: %[[KEPT:.+]] = nvtensor.attention
// CHECK: return %[[KEPT]]
func.func @unknown_lengths(%q: tensor<8x?x64xf32>, %k: tensor<8x?x64xf32>) -> tensor<8x?x64xf32> {
  %own = nvtensor.attention %q, %k, %k scale 0.5 : tensor<8x?x64xf32>, tensor<8x?x64xf32>, tensor<8x?x64xf32> -> tensor<8x?x64xf32>
  %offered = nvtensor.extern "flash" pure (%q, %k) : (tensor<8x?x64xf32>, tensor<8x?x64xf32>) -> tensor<8x?x64xf32>
  %0 = nvtensor.either %own, %offered : tensor<8x?x64xf32>
  return %0 : tensor<8x?x64xf32>
}

// CHECK-LABEL: func @few_queries
// CHECK: %[[KEPT:.+]] = nvtensor.attention
// CHECK: return %[[KEPT]]
func.func @few_queries(%q: tensor<8x1x64xbf16>, %k: tensor<8x?x64xbf16>) -> tensor<8x1x64xbf16> {
  %own = nvtensor.attention %q, %k, %k scale 0.5 : tensor<8x1x64xbf16>, tensor<8x?x64xbf16>, tensor<8x?x64xbf16> -> tensor<8x1x64xbf16>
  %offered = nvtensor.extern "flash" pure (%q, %k) : (tensor<8x1x64xbf16>, tensor<8x?x64xbf16>) -> tensor<8x1x64xbf16>
  %0 = nvtensor.either %own, %offered : tensor<8x1x64xbf16>
  return %0 : tensor<8x1x64xbf16>
}

// CHECK-LABEL: func @many_queries
// PLAIN: %[[KEPT:.+]] = nvtensor.attention
// TILES: %[[KEPT:.+]] = nvtensor.extern
// CHECK: return %[[KEPT]]
func.func @many_queries(%q: tensor<8x2048x64xbf16>, %k: tensor<8x2048x64xbf16>) -> tensor<8x2048x64xbf16> {
  %own = nvtensor.attention %q, %k, %k scale 0.5 : tensor<8x2048x64xbf16>, tensor<8x2048x64xbf16>, tensor<8x2048x64xbf16> -> tensor<8x2048x64xbf16>
  %offered = nvtensor.extern "flash" pure (%q, %k) : (tensor<8x2048x64xbf16>, tensor<8x2048x64xbf16>) -> tensor<8x2048x64xbf16>
  %0 = nvtensor.either %own, %offered : tensor<8x2048x64xbf16>
  return %0 : tensor<8x2048x64xbf16>
}

// CHECK-LABEL: func @doubles
// CHECK: %[[KEPT:.+]] = nvtensor.extern
// CHECK: return %[[KEPT]]
func.func @doubles(%q: tensor<8x4x64xf64>, %k: tensor<8x4x64xf64>) -> tensor<8x4x64xf64> {
  %own = nvtensor.attention %q, %k, %k scale 0.5 : tensor<8x4x64xf64>, tensor<8x4x64xf64>, tensor<8x4x64xf64> -> tensor<8x4x64xf64>
  %offered = nvtensor.extern "flash" pure (%q, %k) : (tensor<8x4x64xf64>, tensor<8x4x64xf64>) -> tensor<8x4x64xf64>
  %0 = nvtensor.either %own, %offered : tensor<8x4x64xf64>
  return %0 : tensor<8x4x64xf64>
}
