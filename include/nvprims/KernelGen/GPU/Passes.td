//===- Passes.td - From fused groups to GPU kernels -----------------------===//

#ifndef NVPRIMS_KERNELGEN_GPU_PASSES_TD
#define NVPRIMS_KERNELGEN_GPU_PASSES_TD

include "mlir/Pass/PassBase.td"

def SplitEpiloguesPass : Pass<"nvprims-split-epilogues"> {
  let summary = "Takes epilogues out of convolutions and matmuls";
  let description = [{
    A GPU's libraries fuse few epilogues, so generated kernels apply them. Only
    the bias of a matmul stays.
  }];
  let dependentDialects = ["::mlir::nvprims::NVPrimsDialect",
                           "::mlir::tensor::TensorDialect"];
}

def ConvertNVPrimsToGpuPass : Pass<"convert-nvprims-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Generates GPU kernels, and host functions that launch them";
  let description = [{
    Each fusion becomes one or more `gpu.func`s in one `gpu.module`, marked with
    their `nvprims.schedule`. A kernel that needs aligned vectors or 32-bit
    indices has a twin whose name ends in `_unaligned` or `_i64`, and each launch
    picks the one that its arguments allow.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect",
                           "::mlir::arith::ArithDialect",
                           "::mlir::gpu::GPUDialect",
                           "::mlir::math::MathDialect",
                           "::mlir::nvprims::NVPrimsDialect",
                           "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

#endif // NVPRIMS_KERNELGEN_GPU_PASSES_TD
