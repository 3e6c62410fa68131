//===- Passes.td - The graph rewrites -------------------------------------===//

include "mlir/Pass/PassBase.td"

class NVTensor_Pass<string name, string what> : Pass<"nvtensor-" # name> {
  let summary = what;
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect"];
}

def RemoveIdentityPass : NVTensor_Pass<"remove-identity",
    "Remove identity layers, and dropout that drops nothing">;

def LowerDropoutPass : NVTensor_Pass<"lower-dropout",
    "Turn dropout and rand_like into Philox seed and offset form">;
