//===- Passes.td - Kernel and host code generation ------------------------===//

include "mlir/Pass/PassBase.td"

def ConvertNVPrimsToVectorPass
    : Pass<"convert-nvprims-to-vector", "::mlir::ModuleOp"> {
  let summary = "Generate vector kernels, and a host function that runs them";
  let description = [{
    Takes functions of fusions, library ops and shape ops. A primitive outside a
    fusion becomes a kernel of its own.
  }];
  let options = [
    Option<"vectorBits", "vector-bits", "unsigned", "0",
           "The width of a vector register, or 0 for the host's">,
  ];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect",
    "::mlir::nvprims::NVPrimsDialect",
    "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def LowerToLLVMPass : Pass<"nvprims-lower-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Finish host functions and CPU kernels in the LLVM dialect";
  let description = [{
    Applies upstream's patterns for scf, cf, arith, math and 1-d vectors in one
    conversion, which is quicker than their passes in turn.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::cf::ControlFlowDialect",
  ];
}
