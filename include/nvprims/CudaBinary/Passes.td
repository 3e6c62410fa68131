//===- Passes.td - From GPU kernels to CUDA binaries ----------------------===//

#ifndef NVPRIMS_CUDABINARY_PASSES_TD
#define NVPRIMS_CUDABINARY_PASSES_TD

include "mlir/Pass/PassBase.td"

def KernelsToNVVMPass : Pass<"nvprims-kernels-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Lowers each `gpu.module` to the LLVM and NVVM dialects";
  let description = [{
    Math functions become calls of libdevice. The result is also what the
    `cuda-sim` target runs.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect",
                           "::mlir::NVVM::NVVMDialect",
                           "::mlir::cf::ControlFlowDialect",
                           "::mlir::vector::VectorDialect"];
}

def KernelsToBinaryPass : Pass<"nvprims-kernels-to-binary", "::mlir::ModuleOp"> {
  let summary = "Compiles each lowered `gpu.module` into a `gpu.binary`";
  let description = [{
    The binary holds a cubin and the PTX that it came from. It holds only the
    PTX, which the driver then compiles, where there is no `ptxas` or the chip is
    newer than LLVM or `ptxas`. No multiply and add are contracted.

    `ptxas` and libdevice come from `toolkit` if that is given. Otherwise they
    are looked for under `CUDA_HOME`, `CUDA_PATH`, the folders of `PATH`,
    `/usr/local/cuda` and `NVPRIMS_FALLBACK_TOOLKIT`, in that order.
  }];
  let options = [
    Option<"chip", "chip", "std::string", [{"sm_90"}],
           "The GPU to compile for: sm_75 or later">,
    Option<"toolkit", "toolkit", "std::string", [{""}],
           "The folder of the CUDA toolkit">,
    Option<"report", "report", "bool", "false",
           "Give the binary's size and each kernel's resources as remarks">,
  ];
  let dependentDialects = ["::mlir::NVVM::NVVMDialect"];
}

#endif // NVPRIMS_CUDABINARY_PASSES_TD
