// RUN: nvprims-opt %s --nvprims-tile-convs | FileCheck %s
// RUN: nvprims-opt %s --nvprims-kernel-pipeline="target=cpu" | FileCheck %s --check-prefix=KERNELS
// RUN: nvprims-run %s --check --dynamic-size=2
// RUN: nvprims-run %s --check --dynamic-size=2 --chip=x86-64-v2

!narrow = tensor<1x16x48x48xf32>
!wide = tensor<1x64x48x48xf32>
!widen = tensor<64x16x1x1xf32>
!filter = tensor<64x1x3x3xf32>
!shrink = tensor<16x64x1x1xf32>

// CHECK-LABEL: func @bands_go_through_all_three_steps
// CHECK-NOT: nvtensor.conv
// CHECK: scf.forall ({{.*}}) in (1, 8)
// CHECK: nvtensor.conv {{.*}} -> tensor<1x64x8x48xf32>
// CHECK: nvtensor.conv {{.*}} padding [0, 1] {{.*}} -> tensor<1x64x6x48xf32>
// CHECK: nvtensor.conv {{.*}} residual{{.*}} -> tensor<1x16x6x48xf32>
// CHECK: nvprims.writes_all
// CHECK-NOT: nvtensor.conv
// KERNELS-LABEL: host @bands_go_through_all_three_steps(
// KERNELS-NOT: nvkernel.launch
// KERNELS: nvkernel.tasks
// KERNELS-COUNT-3: nvkernel.launch @{{.*}}dot
// KERNELS-NOT: nvkernel.launch
// KERNELS: nvkernel.return
func.func @bands_go_through_all_three_steps(
    %pixels: tensor<1x48x48x16xf32>, %a: !widen {nvprims.constant}, %d: !filter {nvprims.constant},
    %b: !shrink {nvprims.constant}) -> tensor<1x48x48x16xf32> {
  %x = nvprims.transpose %pixels [0, 3, 1, 2] : tensor<1x48x48x16xf32> -> !narrow
  %0 = nvtensor.conv %x, %a activation relu6 stride [1, 1] padding [0, 0] dilation [1, 1] channels_last
      : !narrow, !widen -> !wide
  %1 = nvtensor.conv %0, %d activation relu6 stride [1, 1] padding [1, 1] dilation [1, 1] groups 64 channels_last
      : !wide, !filter -> !wide
  %2 = nvtensor.conv %1, %b residual(%x : !narrow) stride [1, 1] padding [0, 0] dilation [1, 1] channels_last
      : !wide, !shrink -> !narrow
  %y = nvprims.transpose %2 [0, 2, 3, 1] : !narrow -> tensor<1x48x48x16xf32>
  return %y : tensor<1x48x48x16xf32>
}

// CHECK-LABEL: func @a_stride_and_any_batch
// CHECK: scf.forall
// CHECK: nvtensor.conv {{.*}} -> tensor<1x64x9x67xf32>
// CHECK: nvtensor.conv {{.*}} -> tensor<1x64x4x34xf32>
func.func @a_stride_and_any_batch(%x: tensor<?x16x63x67xf32>, %a: !widen {nvprims.constant},
                                  %d: !filter {nvprims.constant}) -> tensor<?x64x32x34xf32> {
  %0 = nvtensor.conv %x, %a stride [1, 1] padding [0, 0] dilation [1, 1] channels_last
      : tensor<?x16x63x67xf32>, !widen -> tensor<?x64x63x67xf32>
  %1 = nvtensor.conv %0, %d stride [2, 2] padding [1, 1] dilation [1, 1] groups 64 channels_last
      : tensor<?x64x63x67xf32>, !filter -> tensor<?x64x32x34xf32>
  return %1 : tensor<?x64x32x34xf32>
}

// CHECK-LABEL: func @keeps_wide_tensors_that_others_read
// CHECK-NOT: scf.forall
func.func @keeps_wide_tensors_that_others_read(
    %x: !narrow, %a: !widen {nvprims.constant}, %d: !filter {nvprims.constant},
    %b: !shrink {nvprims.constant}) -> (!wide, !wide, !narrow) {
  %0 = nvtensor.conv %x, %a stride [1, 1] padding [0, 0] dilation [1, 1] channels_last
      : !narrow, !widen -> !wide
  %1 = nvtensor.conv %0, %d stride [1, 1] padding [1, 1] dilation [1, 1] groups 64 channels_last
      : !wide, !filter -> !wide
  %2 = nvtensor.conv %1, %b stride [1, 1] padding [0, 0] dilation [1, 1] channels_last
      : !wide, !shrink -> !narrow
  return %0, %1, %2 : !wide, !wide, !narrow
}

// CHECK-LABEL: func @keeps_what_fits_in_the_cache
// CHECK-NOT: scf.forall
func.func @keeps_what_fits_in_the_cache(%x: !wide, %d: !filter {nvprims.constant},
                                        %b: !shrink {nvprims.constant}) -> !narrow {
  %0 = nvtensor.conv %x, %d stride [1, 1] padding [1, 1] dilation [1, 1] groups 64 channels_last
      : !wide, !filter -> !wide
  %1 = nvtensor.conv %0, %b stride [1, 1] padding [0, 0] dilation [1, 1] channels_last
      : !wide, !shrink -> !narrow
  return %1 : !narrow
}
