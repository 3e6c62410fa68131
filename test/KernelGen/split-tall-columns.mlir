// RUN: nvprims-opt %s --nvprims-graph-pipeline --nvprims-assign-layouts -o %t
// RUN: nvprims-opt %t --nvprims-outline-kernels --nvprims-order-axes --nvprims-split-tall-columns | FileCheck %s
// RUN: nvprims-opt %t --nvprims-outline-kernels=target=cuda --nvprims-order-axes --nvprims-split-tall-columns \
// RUN:   | FileCheck %s --check-prefix=GPU
// RUN: nvprims-run %s --check > %t.out

// GPU-NOT: amax_sub.apply

// CHECK-LABEL: host @splits
// CHECK: %[[TOP:.+]] = nvkernel.alloc %c520_i64
// CHECK-NEXT: nvkernel.launch @amax_sub.reduce(%arg0, %[[TOP]])
// CHECK-NEXT: nvkernel.launch @amax_sub.apply(%{{.+}}, %arg0, %[[TOP]])
// CHECK-NEXT: nvkernel.free %[[TOP]]
func.func @splits(%x: tensor<1100x130xf32>) -> tensor<1100x130xf32> {
  %0 = nvprims.amax %x dims [0] : tensor<1100x130xf32> -> tensor<130xf32>
  %1 = nvprims.broadcast_in_dim %0 dims [1] : tensor<130xf32> -> tensor<1100x130xf32>
  %y = nvprims.sub %x, %1 : tensor<1100x130xf32>
  return %y : tensor<1100x130xf32>
}

// The old `%w` reaches the second kernel, though the first overwrites it.
// CHECK-LABEL: host @hands_over_loads
// CHECK: nvkernel.launch @{{.+}}.reduce(
// CHECK-NEXT: nvkernel.launch @{{.+}}.apply(
func.func @hands_over_loads(%x: tensor<1100x130xf32>, %w: tensor<130xf32>)
    -> (tensor<1100x130xf32> {nvprims.overwrites = 0}, tensor<130xf32> {nvprims.overwrites = 1}) {
  %0 = nvprims.amax %x dims [0] : tensor<1100x130xf32> -> tensor<130xf32>
  %1 = nvprims.broadcast_in_dim %0 dims [1] : tensor<130xf32> -> tensor<1100x130xf32>
  %2 = nvprims.broadcast_in_dim %w dims [1] : tensor<130xf32> -> tensor<1100x130xf32>
  %3 = nvprims.sub %x, %1 : tensor<1100x130xf32>
  %y = nvprims.mul %3, %2 : tensor<1100x130xf32>
  %new = nvprims.add %w, %0 : tensor<130xf32>
  return %y, %new : tensor<1100x130xf32>, tensor<130xf32>
}

// CHECK-LABEL: host @keeps_short_columns
// CHECK: nvkernel.launch
// CHECK-NOT: nvkernel.launch
// CHECK: nvkernel.return
func.func @keeps_short_columns(%x: tensor<1024x130xf32>) -> tensor<1024x130xf32> {
  %0 = nvprims.amax %x dims [0] : tensor<1024x130xf32> -> tensor<130xf32>
  %1 = nvprims.broadcast_in_dim %0 dims [1] : tensor<130xf32> -> tensor<1024x130xf32>
  %y = nvprims.sub %x, %1 : tensor<1024x130xf32>
  return %y : tensor<1024x130xf32>
}

// CHECK-LABEL: host @keeps_one_strip
// CHECK: nvkernel.launch
// CHECK-NOT: nvkernel.launch
// CHECK: nvkernel.return
func.func @keeps_one_strip(%x: tensor<2100x64xf32>) -> tensor<2100x64xf32> {
  %0 = nvprims.amax %x dims [0] : tensor<2100x64xf32> -> tensor<64xf32>
  %1 = nvprims.broadcast_in_dim %0 dims [1] : tensor<64xf32> -> tensor<2100x64xf32>
  %y = nvprims.sub %x, %1 : tensor<2100x64xf32>
  return %y : tensor<2100x64xf32>
}

// CHECK-LABEL: host @keeps_exponentials
// CHECK: nvkernel.launch
// CHECK-NOT: nvkernel.launch
// CHECK: nvkernel.return
func.func @keeps_exponentials(%x: tensor<1100x130xf32>) -> tensor<1100x130xf32> {
  %y = nvtensor.softmax %x dim 0 : tensor<1100x130xf32>
  return %y : tensor<1100x130xf32>
}

// CHECK: nvkernel.kernel @amax_sub.reduce(
// CHECK: nvkernel.store {{.*}} per row : memref<130xf32>
// CHECK-NEXT: }
// CHECK: nvkernel.kernel @amax_sub.apply(
// CHECK-NEXT: nvkernel.axis parallel [1100]
// CHECK-NEXT: nvkernel.axis parallel [130]
