//===- Passes.td - Decomposition of layers --------------------------------===//

include "mlir/Pass/PassBase.td"

def ConvertNVTensorToNVPrimsPass : Pass<"convert-nvtensor-to-nvprims"> {
  let summary = "Decompose all but library ops into primitives";
  let description = [{
    Leaves `nvtensor.extern`, and matmul, conv and its gradients on f16, bf16
    and f32. `nvprims.native_batch_norm` and `nvprims.rand_like` go too.
  }];
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect"];
}
