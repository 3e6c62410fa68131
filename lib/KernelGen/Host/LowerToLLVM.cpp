//===- LowerToLLVM.cpp - Finishes generated code in the LLVM dialect ------===//

#include "Dialect/NVPrims/IR/Builders.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Threading.h"
#include "mlir/Transforms/DialectConversion.h"

#include "nvprims/KernelGen/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_LOWERTOLLVMPASS
#include "nvprims/KernelGen/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;

namespace {
struct LowerToLLVMPass : nvprims::impl::LowerToLLVMPassBase<LowerToLLVMPass> {
  void runOnOperation() override {
    LLVMTypeConverter converter(&getContext());
    RewritePatternSet patterns(&getContext());
    populateSCFToControlFlowConversionPatterns(patterns);
    cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(converter, patterns);
    populateMathToLLVMConversionPatterns(converter, patterns);
    populateVectorToLLVMConversionPatterns(converter, patterns);
    ub::populateUBToLLVMConversionPatterns(converter, patterns);
    FrozenRewritePatternSet frozen(std::move(patterns));

    ConversionTarget target(getContext());
    target.addLegalDialect<LLVM::LLVMDialect>();
    ConversionConfig config;
    config.foldingMode = DialectConversionFoldingMode::Never;
    auto functions = llvm::to_vector(getOperation().getOps<LLVM::LLVMFuncOp>());
    auto lower = [&](LLVM::LLVMFuncOp function) {
      function->removeDiscardableAttr("nvprims.schedule");
      // The emitters fold as they go and leave many constants unused.
      nvprims::eraseDeadOps(function);
      return applyFullConversion(function, target, frozen, config);
    };
    if (failed(failableParallelForEach(&getContext(), functions, lower)))
      signalPassFailure();
  }
};
} // namespace
