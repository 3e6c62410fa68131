//===- NVTensorBase.td - The dialect and its enums ------------------------===//

#ifndef NVTENSOR_BASE_TD
#define NVTENSOR_BASE_TD

include "mlir/IR/EnumAttr.td"
include "nvprims/Dialect/NVPrims/IR/NVPrimsBase.td"

def NVTensor_Dialect : Dialect {
  let name = "nvtensor";
  let cppNamespace = "::mlir::nvtensor";
  let summary = "Neural network ops that a rewrite or a library must see whole";
  let description = [{
    The ops follow their PyTorch namesakes, on the types of the `nvprims`
    dialect. On 16-bit floats each computes in f32 and rounds once.
  }];
  let dependentDialects = ["::mlir::nvprims::NVPrimsDialect"];
  let hasConstantMaterializer = 1;
}

class NVTensor_Op<string mnemonic, list<Trait> traits = []>
    : Op<NVTensor_Dialect, mnemonic, traits>;

def NVTensor_Activation : I32EnumAttr<"Activation", "activation function", [
  I32EnumAttrCase<"None", 0, "none">,
  I32EnumAttrCase<"Relu", 1, "relu">,
  I32EnumAttrCase<"Relu6", 2, "relu6">,
  I32EnumAttrCase<"Gelu", 3, "gelu">,
  I32EnumAttrCase<"GeluTanh", 4, "gelu_tanh">,
  I32EnumAttrCase<"Silu", 5, "silu">,
  I32EnumAttrCase<"Sigmoid", 6, "sigmoid">,
  I32EnumAttrCase<"Tanh", 7, "tanh">,
  I32EnumAttrCase<"HardSwish", 8, "hardswish">,
  I32EnumAttrCase<"HardSigmoid", 9, "hardsigmoid">,
]> {
  let cppNamespace = "::mlir::nvtensor";
}

#endif // NVTENSOR_BASE_TD
