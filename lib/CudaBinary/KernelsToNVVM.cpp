//===- KernelsToNVVM.cpp - Lowers kernels to the LLVM and NVVM dialects ---===//

#include "Conversion/Elementwise/Elementwise.h"
#include "Conversion/Elementwise/Lanes.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/DialectConversion.h"
#include "nvprims/CudaBinary/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_KERNELSTONVVMPASS
#include "nvprims/CudaBinary/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using nvprims::Lanes;

constexpr StringLiteral kReciprocal = "llvm.nvvm.rcp.approx.ftz.f";

/// Applies an intrinsic of one f32 to each lane.
static Lanes callForEachLane(StringRef intrinsic, Lanes x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  auto vector = dyn_cast<VectorType>(x.getType());
  if (!vector)
    return x.wrap(LLVM::CallIntrinsicOp::create(
                      b, x.getType(), b.getStringAttr(intrinsic), Value(x))
                      .getResult(0));
  SmallVector<Value> lanes;
  for (int64_t lane : llvm::seq(vector.getNumElements()))
    lanes.push_back(callForEachLane(
        intrinsic, x.wrap(vector::ExtractOp::create(b, x, lane))));
  return x.wrap(vector::FromElementsOp::create(b, vector, lanes));
}

/// Gives the ops that short forms rest on to the special function units.
static void lowerShortForm(Operation *op) {
  if (!nvprims::isShortForm(op))
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Lanes x(b, op->getOperand(0));
  Value result;
  if (isa<math::Exp2Op>(op)) {
    result = callForEachLane("llvm.nvvm.ex2.approx.ftz", x);
  } else if (bitEnumContainsAll(cast<arith::DivFOp>(op).getFastmath(),
                                arith::FastMathFlags::arcp)) {
    result = x * callForEachLane(kReciprocal, x.wrap(op->getOperand(1)));
  } else {
    // The reciprocal of the largest numbers would be flushed.
    Lanes quarter = x.wrap(op->getOperand(1)) * 0.25;
    result = callForEachLane(kReciprocal, quarter) * 0.25 * x;
  }
  op->getResult(0).replaceAllUsesWith(result);
  op->erase();
}

namespace {
struct KernelsToNVVM : nvprims::impl::KernelsToNVVMPassBase<KernelsToNVVM> {
  /// The simulator translates the result outside any pass.
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registerGPUDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }

  void runOnOperation() override {
    MLIRContext *context = &getContext();
    LLVMTypeConverter converter(context);
    configureGpuToNVVMTypeConverter(converter);

    RewritePatternSet patterns(context);
    populateSCFToControlFlowConversionPatterns(patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(converter, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
    ub::populateUBToLLVMConversionPatterns(converter, patterns);
    populateVectorToLLVMConversionPatterns(converter, patterns);
    populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/2);
    // The exact functions are one instruction each. libdevice's square root
    // would be the approximate one.
    patterns.add<ExactMath<math::SqrtOp, LLVM::SqrtOp>,
                 ExactMath<math::AbsFOp, LLVM::FAbsOp>,
                 ExactMath<math::FmaOp, LLVM::FMAOp>>(context, /*benefit=*/3);
    populateMathToLLVMConversionPatterns(converter, patterns,
                                         /*approximateLog1p=*/false);
    FrozenRewritePatternSet frozen(std::move(patterns));

    ConversionTarget target(*context);
    configureGpuToNVVMConversionLegality(target);
    target.addLegalOp<LLVM::SqrtOp, LLVM::FAbsOp, LLVM::FMAOp>();
    ConversionConfig config;
    config.foldingMode = DialectConversionFoldingMode::Never;
    for (auto kernels : getOperation().getOps<gpu::GPUModuleOp>()) {
      kernels.walk(lowerShortForm);
      kernels.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
        if (op->getNumResults() != 0 && isOpTriviallyDead(op))
          op->erase();
      });
      if (failed(applyFullConversion(kernels, target, frozen, config)))
        return signalPassFailure();
      SmallVector<UnrealizedConversionCastOp> casts;
      kernels.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
      reconcileUnrealizedCasts(casts);
    }
  }

  template <typename From, typename To>
  struct ExactMath : OpConversionPattern<From> {
    using OpConversionPattern<From>::OpConversionPattern;
    LogicalResult
    matchAndRewrite(From op, typename From::Adaptor adaptor,
                    ConversionPatternRewriter &rewriter) const override {
      rewriter.replaceOpWithNewOp<To>(op, TypeRange(op.getType()),
                                      adaptor.getOperands());
      return success();
    }
  };
};
} // namespace
