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

def FuseTransposePass : NVTensor_Pass<"fuse-transpose",
    "Turn transposes before or after matmul and linear into their flags">;

def FoldBatchNormPass : NVTensor_Pass<"fold-batch-norm",
    "Fold inference batch norm into the conv or linear before it">;

def SinkCatPass : NVTensor_Pass<"sink-cat",
    "Move pointwise ops from after a cat onto its inputs">;

def FuseEpiloguePass : NVTensor_Pass<"fuse-epilogue",
    "Fuse bias, residual and activation into conv and matmul">;

def ChannelsLastPass : NVTensor_Pass<"channels-last",
    "Mark the convolutions that run faster with channels innermost">;

def ChooseFormPass : NVTensor_Pass<"choose-form",
    "Choose between a layer and the kernel that the host offers for it"> {
  let options = [
    Option<"bf16Tiles", "bf16-tiles", "bool", "false",
           "Whether the CPU multiplies whole tiles of bf16, which only the host does">
  ];
}
