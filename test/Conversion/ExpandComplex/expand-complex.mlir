// RUN: nvprims-opt %s --nvprims-expand-complex --cse -o %t.mlir
// RUN: FileCheck %s --input-file=%t.mlir
// RUN: nvprims-run %t.mlir --target=reference --check-against=%s

!c = tensor<2x2xcomplex<f32>>

// CHECK-LABEL: func @parts_meet_only_at_the_end
// CHECK: nvprims.real %arg0
// CHECK: nvprims.imag %arg0
// CHECK-NOT: {{nvprims.(constant|transpose|mul|cumsum).*complex}}
// CHECK: %[[Z:.+]] = nvprims.complex
// CHECK-NEXT: return %[[Z]]
func.func @parts_meet_only_at_the_end(%a: !c) -> !c {
  %k = nvprims.constant dense<[[(1.0, 2.0), (3.0, 4.0)], [(0.0, 1.0), (2.0, 0.0)]]> : !c
  %t = nvprims.transpose %a [1, 0] : !c -> !c
  %m = nvprims.mul %t, %k : !c
  %s = nvprims.cumsum %m dim 0 : !c
  return %s : !c
}

// CHECK-LABEL: func @real_ends_leave_nothing_complex
// CHECK-NOT: complex<
// CHECK: return
func.func @real_ends_leave_nothing_complex(%x: tensor<?xf32>) -> (tensor<?xf32>, index) {
  %z = nvprims.convert_element_type %x : tensor<?xf32> -> tensor<?xcomplex<f32>>
  %root = nvprims.sqrt %z : tensor<?xcomplex<f32>>
  %r = nvprims.imag %root : tensor<?xcomplex<f32>>
  %axis = arith.constant 0 : index
  %size = tensor.dim %root, %axis : tensor<?xcomplex<f32>>
  return %r, %size : tensor<?xf32>, index
}

// CHECK-LABEL: func @matmul_becomes_four
// CHECK-COUNT-4: nvtensor.matmul {{.*}} -> tensor<2x2xf32>
func.func @matmul_becomes_four(%a: !c, %b: !c, %c: !c) -> !c {
  %r = nvtensor.matmul %a, %b residual(%c : !c) : !c, !c -> !c
  return %r : !c
}

// CHECK-LABEL: func @product_is_polar
// CHECK: nvprims.prod {{.*}} -> tensor<2xf64>
// CHECK: nvprims.sum {{.*}} -> tensor<2xf64>
func.func @product_is_polar(%a: !c) -> tensor<2xcomplex<f32>> {
  %r = nvprims.prod %a dims [1] : !c -> tensor<2xcomplex<f32>>
  return %r : tensor<2xcomplex<f32>>
}

// CHECK-LABEL: func @regions_pass_whole_numbers
// CHECK: %[[Z:.+]] = scf.if
// CHECK: %[[NEGATED:.+]] = nvprims.complex
// CHECK: scf.yield %[[NEGATED]]
// CHECK: nvprims.real %[[Z]]
func.func @regions_pass_whole_numbers(%c: i1, %a: !c) -> tensor<2x2xf32> {
  %z = scf.if %c -> !c {
    %n = nvprims.neg %a : !c
    scf.yield %n : !c
  } else {
    scf.yield %a : !c
  }
  %r = nvprims.abs %z : !c
  return %r : tensor<2x2xf32>
}
