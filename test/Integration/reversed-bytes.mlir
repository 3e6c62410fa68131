// A row's last vector is partly used, which LLVM never finishes lowering if it may use VBMI.
// RUN: %capped nvprims-compile %s --chip=icelake-server -o %t.so
// RUN: %capped nvprims-run %s --check

func.func @main(%x: tensor<200xui8>, %y: tensor<3x83xi8>, %z: tensor<113xi1>)
    -> (tensor<200xui8>, tensor<3x83xi8>, tensor<113xi1>) {
  %0 = nvprims.reverse %x dims [0] : tensor<200xui8>
  %1 = nvprims.bitwise_not %0 : tensor<200xui8>
  %2 = nvprims.reverse %y dims [1] : tensor<3x83xi8>
  %3 = nvprims.add %2, %2 : tensor<3x83xi8>
  %4 = nvprims.reverse %z dims [0] : tensor<113xi1>
  %5 = nvprims.bitwise_not %4 : tensor<113xi1>
  return %1, %3, %5 : tensor<200xui8>, tensor<3x83xi8>, tensor<113xi1>
}
