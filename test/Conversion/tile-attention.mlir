// RUN: nvprims-opt %s --nvprims-tile-attention --canonicalize --cse | FileCheck %s
// RUN: nvprims-opt %s --nvprims-kernel-pipeline | FileCheck %s --check-prefix=KERNELS
// RUN: nvprims-run %s --check --dynamic-size=70
// RUN: nvprims-run %s --check --dynamic-size=0
// RUN: nvprims-opt %s --nvprims-kernel-pipeline=vector-bits=512 | nvprims-run --check-against=%s --dynamic-size=3

// With so few keys, the maxima are a kernel of their own.
// CHECK-LABEL: func @each_task_has_a_tile_of_scores
// CHECK: scf.forall ({{.*}}) in (2, 3, 2)
// CHECK: nvprims.dot {{.*}} -> tensor<100x90xf32>
// CHECK: nvprims.materialize {{.*}} -> tensor<100xf32>
// CHECK: nvprims.dot {{.*}} -> tensor<100x24xf32>
// CHECK: tensor.parallel_insert_slice
// KERNELS-LABEL: host @each_task_has_a_tile_of_scores(
// KERNELS: nvkernel.tasks
// KERNELS-COUNT-4: nvkernel.launch
// KERNELS-NOT: nvkernel.launch
// KERNELS: nvkernel.return
func.func @each_task_has_a_tile_of_scores(%q: tensor<2x3x200x16xf32>, %k: tensor<2x3x90x16xf32>,
                                          %v: tensor<2x3x90x24xf32>) -> tensor<2x3x200x24xf32> {
  %r = nvtensor.attention %q, %k, %v scale 0.25
      : tensor<2x3x200x16xf32>, tensor<2x3x90x16xf32>, tensor<2x3x90x24xf32> -> tensor<2x3x200x24xf32>
  return %r : tensor<2x3x200x24xf32>
}

// CHECK-LABEL: func @causal_tiles_end_at_the_diagonal
// CHECK: scf.forall
// CHECK: %[[END:.+]] = arith.addi
// CHECK: %[[KEYS:.+]] = arith.minsi %{{.+}}, %[[END]]
// CHECK: nvprims.slice %arg1{{.*}} [1, %[[KEYS]], 20]
// CHECK-NOT: nvprims.materialize {{.*}} -> tensor<?xf32>
func.func @causal_tiles_end_at_the_diagonal(%q: tensor<?x?x20xbf16>, %k: tensor<?x?x20xbf16>) -> tensor<?x?x20xbf16> {
  %r = nvtensor.attention %q, %k, %k scale 0.25 causal
      : tensor<?x?x20xbf16>, tensor<?x?x20xbf16>, tensor<?x?x20xbf16> -> tensor<?x?x20xbf16>
  return %r : tensor<?x?x20xbf16>
}

// Each query sees the keys from 140 to 100 places before it, so the first tile has none.
// CHECK-LABEL: func @masked_keys_are_skipped
// CHECK: scf.forall
// CHECK-COUNT-2: tensor.extract
// CHECK: nvprims.dot {{.*}} -> tensor<50x?xf32>
// CHECK: scf.forall
// CHECK: scf.for
// CHECK-COUNT-5: nvprims.dot
!rows = tensor<250x16xf32>
!grid = tensor<250x250xi64>
!mask = tensor<250x250xf32>
func.func @masked_keys_are_skipped(%q: !rows, %k: !rows, %v: !rows, %g: !rows, %bias: !mask)
    -> (!rows, !rows, !rows, !rows) {
  %i = nvprims.iota dim 0 : !grid
  %j = nvprims.iota dim 1 : !grid
  %back = nvprims.sub %i, %j : !grid
  %least = nvprims.full(100 : i64) : !grid
  %most = nvprims.full(140 : i64) : !grid
  %late = nvprims.lt %back, %least : !grid
  %early = nvprims.gt %back, %most : !grid
  %hidden = nvprims.bitwise_or %late, %early : tensor<250x250xi1>
  %never = nvprims.full(0xFF800000 : f32) : !mask
  %m = nvprims.where %hidden, %never, %bias : !mask
  %r = nvtensor.attention %q, %k, %v mask(%m : !mask) scale 0.25 causal : !rows, !rows, !rows -> !rows
  %d:3 = nvtensor.attention_backward %g, %q, %k, %v mask(%m : !mask) scale 0.25 causal : !rows, !rows, !rows, !rows
  return %r, %d#0, %d#1, %d#2 : !rows, !rows, !rows, !rows
}

// CHECK-LABEL: func @gradients_of_any_size
// CHECK: cf.assert
// CHECK: scf.forall
!any = tensor<2x?x12xf16>
func.func @gradients_of_any_size(%g: !any, %q: !any, %k: !any, %v: !any) -> (!any, !any, !any) {
  %d:3 = nvtensor.attention_backward %g, %q, %k, %v scale 0.25 : !any, !any, !any, !any
  return %d#0, %d#1, %d#2 : !any, !any, !any
}

// CHECK-LABEL: func @heads_that_share_keys_share_a_tile
// CHECK: scf.forall ({{.*}}) in (%{{.+}}, 2)
// CHECK: nvprims.dot {{.*}} -> tensor<3x40xf32>
func.func @heads_that_share_keys_share_a_tile(%q: tensor<?x6x1x16xf32>, %cache: tensor<?x2x40x16xf32>,
                                              %m: tensor<?x6x1x40xf32>) -> tensor<?x6x1x16xf32> {
  %zero = arith.constant 0 : index
  %n = tensor.dim %cache, %zero : tensor<?x2x40x16xf32>
  %0 = nvprims.broadcast_in_dim %cache dims [0, 1, 3, 4] sizes(%n) : tensor<?x2x40x16xf32> -> tensor<?x2x3x40x16xf32>
  %k = nvprims.view %0 sizes(%n) : tensor<?x2x3x40x16xf32> -> tensor<?x6x40x16xf32>
  %r = nvtensor.attention %q, %k, %k mask(%m : tensor<?x6x1x40xf32>) scale 0.25
      : tensor<?x6x1x16xf32>, tensor<?x6x40x16xf32>, tensor<?x6x40x16xf32> -> tensor<?x6x1x16xf32>
  return %r : tensor<?x6x1x16xf32>
}

// CHECK-LABEL: func @keeps_f64
// CHECK: nvtensor.attention
func.func @keeps_f64(%x: tensor<5x4xf64>) -> tensor<5x4xf64> {
  %r = nvtensor.attention %x, %x, %x scale 0.5 : tensor<5x4xf64>, tensor<5x4xf64>, tensor<5x4xf64> -> tensor<5x4xf64>
  return %r : tensor<5x4xf64>
}

// CHECK-LABEL: func @dropout_cuts_its_mask
// CHECK: scf.forall
// CHECK: nvprims.slice %arg3
// CHECK: scf.forall
// CHECK: nvprims.slice %arg3
// CHECK-NOT: nvtensor.dropout_attention
func.func @dropout_cuts_its_mask(%q: tensor<2x140x16xf32>, %k: tensor<2x?x16xf32>, %v: tensor<2x?x16xf32>,
                                 %keep: tensor<2x140x?xi1>) -> (tensor<2x140x16xf32>, tensor<2x140x16xf32>, tensor<2x?x16xf32>, tensor<2x?x16xf32>) {
  %r = nvtensor.dropout_attention %q, %k, %v, %keep factor 2.0 scale 0.25 causal
      : tensor<2x140x16xf32>, tensor<2x?x16xf32>, tensor<2x?x16xf32>, tensor<2x140x?xi1> -> tensor<2x140x16xf32>
  %dq, %dk, %dv = nvtensor.dropout_attention_backward %r, %q, %k, %v, %keep factor 2.0 scale 0.25 causal
      : tensor<2x140x16xf32>, tensor<2x140x16xf32>, tensor<2x?x16xf32>, tensor<2x?x16xf32>, tensor<2x140x?xi1>
  return %r, %dq, %dk, %dv : tensor<2x140x16xf32>, tensor<2x140x16xf32>, tensor<2x?x16xf32>, tensor<2x?x16xf32>
}
