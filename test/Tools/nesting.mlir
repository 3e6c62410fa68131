// RUN: not nvprims-opt %s --nvprims-cpu-pipeline 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: not nvprims-opt %s --nvprims-cuda-pipeline 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: not nvprims-opt %s --nvprims-reference-pipeline 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: not nvprims-opt %s --nvprims-partition 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: error: nvprims does not look inside a nested module

// RUN: nvprims-opt %s --pass-pipeline='builtin.module(builtin.module(func.func(nvtensor-lower-dropout,nvtensor-channels-last)))' | FileCheck %s
// RUN: nvprims-opt %s --nvtensor-lower-dropout --nvtensor-channels-last | FileCheck %s
// CHECK: nvtensor.conv {{.*}}channels_last
// CHECK: nvprims.philox_rand_like

!map = tensor<2x16x8x8xf32>
!weight = tensor<16x16x3x3xf32>
module {
  module @inner {
    func.func @main(%x: !map, %w: !weight) -> !map {
      %0 = nvtensor.conv %x, %w stride [1, 1] padding [1, 1] dilation [1, 1] : !map, !weight -> !map
      %1 = nvtensor.conv %0, %w stride [1, 1] padding [1, 1] dilation [1, 1] : !map, !weight -> !map
      %y, %mask = nvtensor.dropout %1 p 0.5 training : !map
      return %y : !map
    }
  }
}
