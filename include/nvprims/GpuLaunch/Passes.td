//===- Passes.td - The exit for other GPU runtimes ------------------------===//

include "mlir/Pass/PassBase.td"

def ConvertNVKernelToGpuPass : Pass<"convert-nvkernel-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Turns host programs into `gpu.launch_func` on memrefs";
  let description = [{
    Takes the place of `--nvprims-lower-host` for a host with
    [its own runtime](embedding.md#your-own-gpu-runtime).
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::func::FuncDialect",
    "::mlir::gpu::GPUDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect"];
}
