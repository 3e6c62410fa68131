// The axes beside an empty one take no time, however long they are.
// DEFINE: %{run} = timeout 60 nvprims-run %s --input=700001x700001x0=0
// RUN: %{run} --function=fixed --target=reference | FileCheck %s
// RUN: %{run} --function=fixed --target=cpu | FileCheck %s
// RUN: %{run} --function=fixed --target=cuda-sim | FileCheck %s
// RUN: %{run} --function=dynamic --target=reference | FileCheck %s
// RUN: %{run} --function=dynamic --target=cpu | FileCheck %s
// RUN: %{run} --function=dynamic --target=cuda-sim | FileCheck %s

// The reference would store each row's maximum, which no memory holds.
// RUN: %{run} --function=rows --target=cpu | FileCheck %s
// RUN: %{run} --function=rows --target=cuda-sim | FileCheck %s

// CHECK-COUNT-2: result {{.}}: tensor<700001x700001x0xf32>
!fixed = tensor<700001x700001x0xf32>
func.func @fixed(%x: !fixed) -> (!fixed, !fixed) {
  %a = nvprims.cumsum %x dim 2 : !fixed
  %b = nvtensor.softmax %x dim 2 : !fixed
  return %a, %b : !fixed, !fixed
}

!dynamic = tensor<?x?x?xf32>
func.func @dynamic(%x: !dynamic) -> (!dynamic, !dynamic) {
  %a = nvprims.exp %x : !dynamic
  %b = nvprims.cumsum %x dim 2 : !dynamic
  return %a, %b : !dynamic, !dynamic
}

func.func @rows(%x: !dynamic) -> (!dynamic, !dynamic) {
  %a = nvprims.exp %x : !dynamic
  %b = nvtensor.softmax %a dim 2 : !dynamic
  return %a, %b : !dynamic, !dynamic
}
