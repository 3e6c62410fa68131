// RUN: nvprims-run %s --function=divide --input=3=7,-7,9 --input=3=2 | FileCheck %s
// CHECK: @divide result 0: tensor<3xi32>
// CHECK-NEXT: [3, -3, 4]

// RUN: nvprims-run %s --function=exp --seed=1 > %t.1
// RUN: nvprims-run %s --function=exp --seed=1 | diff - %t.1
// RUN: nvprims-run %s --function=exp --seed=2 | not diff - %t.1

// RUN: nvprims-run %s --function=exp --check --benchmark | FileCheck %s --check-prefix=TIMES
// TIMES: @exp on cpu: {{[0-9.]+}} ms
// TIMES: @exp on reference: {{[0-9.]+}} ms
// TIMES: @exp matches reference

// RUN: sed s/nvprims.exp/nvprims.sin/ %s > %t.other.mlir
// RUN: not nvprims-run %s --function=exp --check-against=%t.other.mlir 2> %t.log
// RUN: not nvprims-run %s --function=divide --input=1 --input=0 2>> %t.log
// RUN: not nvprims-run %s --function=divide --input=2=1 --input=3=1 2>> %t.log
// RUN: not nvprims-run %s --function=divide --input=0.5 2>> %t.log
// RUN: not nvprims-run %s --function=exp --input=1,2 2>> %t.log
// RUN: not nvprims-run %s --function=exp --input=1 --input=1 2>> %t.log
// RUN: not nvprims-run %s --function=missing 2>> %t.log
// RUN: not nvprims-run %s --target=tpu 2>> %t.log
// RUN: not nvprims-run %s --chip=pentium9 2>> %t.log
// RUN: not nvprims-run %t.missing.mlir 2>> %t.log
// RUN: not nvprims-run %s --fast 2>> %t.log
// RUN: FileCheck %s --check-prefix=ERROR < %t.log
// ERROR: error: result 0 of @exp does not match reference: 4 of 4 elements differ
// ERROR-NEXT: integer division by zero
// ERROR-NEXT: error: {{.*[23].*[23]}}
// ERROR-NEXT: '0.5' is not a value of i32
// ERROR-NEXT: tensor<4xf32> has 4 elements, but 2 were given
// ERROR-NEXT: --input was given 2 times, but @exp has 1 argument
// ERROR-NEXT: there is no function @missing; choose from @exp @divide
// ERROR-NEXT: unknown target 'tpu'
// ERROR-NEXT: unknown CPU 'pentium9'
// ERROR-NEXT: cannot read '{{.*}}missing.mlir': No such file
// ERROR-NEXT: Unknown command line argument '--fast'

// RUN: rm -rf %t.dump && env NVPRIMS_DUMP_DIR=%t.dump nvprims-run %s --function=exp
// RUN: find %t.dump -type f | FileCheck %s --check-prefix=DUMP
// DUMP-DAG: /input.mlir
// DUMP-DAG: _nvprims-fuse.mlir
// DUMP-DAG: /kernels-1.ll
// DUMP-DAG: /kernels-1.s

func.func @exp(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = nvprims.exp %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func @divide(%a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
  %q = nvprims.div %a, %b : tensor<?xi32>
  return %q : tensor<?xi32>
}
