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

def ExpandFewRowsPass : Pass<"nvprims-expand-few-rows"> {
  let summary = "Write a matmul of up to four rows as sums, which fuse with its neighbours";
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect"];
}

def UnfoldConvsPass : Pass<"nvprims-unfold-convs"> {
  let summary = "Write as matmuls the convolutions whose weights outweigh their input";
  let description = [{
    Takes a static, ungrouped f32 convolution or one of its gradients, where the
    weights are not constant and there are at least twice as many filters as
    positions in the whole batch.
  }];
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect"];
}

def TileAttentionPass : Pass<"nvprims-tile-attention"> {
  let summary = "Compute attention and its gradients in tiles whose scores stay in a CPU's cache";
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect", "::mlir::scf::SCFDialect",
                           "::mlir::cf::ControlFlowDialect"];
}

def TileScoresPass : Pass<"nvprims-tile-scores"> {
  let summary = "Compute in tiles the attention that is written out as two matmuls";
  let options = [
    Option<"bf16Tiles", "bf16-tiles", "bool", "false",
           "Whether the CPU multiplies whole tiles of bf16, which only the library does">
  ];
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect", "::mlir::scf::SCFDialect",
                           "::mlir::cf::ControlFlowDialect"];
}

def TileConvsPass : Pass<"nvprims-tile-convs"> {
  let summary = "Take bands of rows through a depthwise convolution and its 1 x 1 neighbours";
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect", "::mlir::scf::SCFDialect",
                           "::mlir::cf::ControlFlowDialect"];
}

def GenerateMatmulsPass : Pass<"nvprims-generate-matmuls"> {
  let summary = "Write as dots the matmuls and convolutions that a CPU kernel does best";
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "512",
           "The width of the CPU's vector registers">,
    Option<"bf16Pairs", "bf16-pairs", "bool", "true",
           "Whether the CPU multiplies pairs of bf16 in one instruction">,
    Option<"bf16Tiles", "bf16-tiles", "bool", "false",
           "Whether the CPU multiplies whole tiles of bf16, which only the library does">
  ];
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect"];
}

def GenerateByteMatmulsPass : Pass<"nvprims-generate-byte-matmuls"> {
  let summary = "Write as dots the matmuls that sum products of bytes in i32";
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "512",
           "The width of the CPU's vector registers">
  ];
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect",
                           "::mlir::cf::ControlFlowDialect"];
}

def ExpandWinogradPass : Pass<"nvprims-expand-winograd"> {
  let summary = "Compute 3 x 3 convolutions by Winograd's method, where that is safe";
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "512",
           "The width of the CPU's vector registers">
  ];
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect", "::mlir::scf::SCFDialect",
                           "::mlir::cf::ControlFlowDialect"];
}

def SplitActivationsPass : Pass<"nvprims-split-activations"> {
  let summary = "Compute the activations of library calls in kernels of our own";
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect",
                           "::mlir::cf::ControlFlowDialect"];
}

def WidenLibraryCallsPass : Pass<"nvprims-widen-library-calls"> {
  let summary = "Convert to f32 the operands of matmuls and convolutions that the CPU cannot multiply";
  let options = [
    Option<"bf16Pairs", "bf16-pairs", "bool", "true",
           "Whether the CPU multiplies pairs of bf16 in one instruction">
  ];
  let dependentDialects = ["::mlir::nvtensor::NVTensorDialect"];
}
