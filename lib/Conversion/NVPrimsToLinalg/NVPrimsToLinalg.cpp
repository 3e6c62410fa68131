//===- NVPrimsToLinalg.cpp - The exit to upstream dialects ----------------===//

#include "Conversion/ExpandComplex/ExpandComplex.h"
#include "Conversion/NVTensorToNVPrims/Decompositions.h"
#include "Conversion/NVTensorToNVPrims/SizeChecks.h"
#include "Dialect/NVPrims/IR/Combiners.h"
#include "Dialect/NVPrims/IR/FunctionAttributes.h"
#include "Lowerings.h"
#include "Preparation.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Approximation.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "nvprims/Conversion/NVPrimsToLinalg/Passes.h"
#include "nvprims/Dialect/NVPrims/Transforms/Passes.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_CONVERTNVPRIMSTOLINALGPASS
#include "nvprims/Conversion/NVPrimsToLinalg/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;

static constexpr StringLiteral kSeedCounter = "nvprims_next_seed";

static bool isOurs(Operation *op) {
  return isa_and_nonnull<NVPrimsDialect, nvtensor::NVTensorDialect>(
      op->getDialect());
}

static Value drawSeed(LinalgBuilder &b, Operation *op) {
  auto type = MemRefType::get({}, b.getI64Type());
  Operation *module = SymbolTable::getNearestSymbolTable(op);
  if (!SymbolTable::lookupSymbolIn(module, kSeedCounter)) {
    auto top = OpBuilder::atBlockBegin(&module->getRegion(0).front());
    auto zero = DenseIntElementsAttr::get(
        RankedTensorType::get({}, b.getI64Type()), int64_t{0});
    memref::GlobalOp::create(top, module->getLoc(), kSeedCounter, StringAttr(),
                             type, zero, /*constant=*/false, IntegerAttr());
  }
  Value counter = memref::GetGlobalOp::create(b, type, kSeedCounter);
  Lanes seed(b, memref::LoadOp::create(b, counter));
  memref::StoreOp::create(b, seed + 1, counter);
  return b.createFilled({}, seed);
}

/// The draws of a function count up from its new argument.
static WalkResult addSeedArgument(func::FuncOp function) {
  SmallVector<PhiloxSeedLikeOp> draws;
  function.walk([&](PhiloxSeedLikeOp op) { draws.push_back(op); });
  if (draws.empty())
    return WalkResult::advance();
  if (!function.symbolKnownUseEmpty(function->getParentOp()))
    return function.emitOpError(
        "is called, so it cannot take a seed argument: run --inline first");
  unsigned last = function.getNumArguments();
  (void)function.insertArgument(last, draws[0].getType(), {},
                                function.getLoc());
  for (auto [number, op] : llvm::enumerate(draws)) {
    if (op->getParentOfType<LoopLikeOpInterface>())
      return op.emitOpError(
          "is in a loop, which one seed argument cannot serve");
    IRRewriter rewriter(op);
    PrimBuilder b(rewriter, op.getLoc());
    rewriter.replaceOp(
        op, b.add(function.getArgument(last), static_cast<double>(number)));
  }
  return WalkResult::advance();
}

static bool needsComplexExpansion(Operation *op) {
  if (!isa<NVPrimsDialect>(op->getDialect()) || op->getNumOperands() == 0 ||
      !isa<ComplexType>(getElementTypeOrSelf(op->getOperand(0))))
    return false;
  return op->hasTrait<Pointwise>() ? !acceptsComplex(op->getName())
                                   : isa<VarOp, VarMeanOp>(op);
}

static bool isEmpty(Type type) {
  return llvm::is_contained(cast<ShapedType>(type).getShape(), 0);
}

static Values lower(LinalgBuilder &b, Operation *op, bool scalarLoops) {
  if (auto call = dyn_cast<CallOnceOp>(op))
    return func::CallOp::create(b, call.getCalleeAttr(), call.getResultTypes(),
                                call.getInputs())
        .getResults();
  if (isa<PhiloxSeedLikeOp>(op))
    return {drawSeed(b, op)};
  if (op->getNumResults() == 1 && isEmpty(op->getResult(0).getType()))
    return {b.createEmpty(b.getResultSizes(),
                          getElementTypeOrSelf(op->getResult(0)))};
  if (needsComplexExpansion(op))
    return expandComplex(b, op);
  if (isa<CumsumOp, ScanOp>(op))
    return lowerScan(b, op, scalarLoops);
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return {lowerScatter(b, scatter, scalarLoops)};
  for (auto family :
       {lowerElementOp, lowerReduction, lowerContraction, lowerLayer})
    if (Values values = family(b, op); !values.empty())
      return values;
  llvm_unreachable("every op has a lowering");
}

/// The ops of a combiner stay until their parent is lowered.
static void expandInCombiner(Operation *op) {
  IRRewriter rewriter(op);
  if (needsComplexExpansion(op))
    rewriter.replaceOp(op, expandComplex(rewriter, op));
}

/// Casts `value` to `type`, which may be unsigned, or more or less static.
static Value castTo(LinalgBuilder &b, Value value, Type type) {
  Type shaped = cast<ShapedType>(type).clone(getElementTypeOrSelf(value));
  if (value.getType() != shaped)
    value = tensor::CastOp::create(b, shaped, value);
  if (shaped == type)
    return value;
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

/// Makes integers signless in the upstream ops that only pass tensors on. Where
/// a foreign op takes or gives unsigned ones, a `tensor.bitcast` keeps them so.
static void makeSignless(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](IntegerType type) -> Type {
    return type.isUnsigned() ? getRegisterType(type) : type;
  });
  DenseMap<Value, Type> unsignedTypes;
  auto retype = [&](ValueRange values) {
    for (Value value : values) {
      Type type = replacer.replace(value.getType());
      if (type != value.getType())
        unsignedTypes[value] = value.getType();
      value.setType(type);
    }
  };
  auto passesOn = [](Operation *op) {
    return isa_and_nonnull<func::FuncDialect, scf::SCFDialect,
                           cf::ControlFlowDialect, tensor::TensorDialect>(
               op->getDialect()) ||
           isa<UnrealizedConversionCastOp>(op);
  };
  module.walk([&](Operation *op) {
    if (!passesOn(op))
      return;
    if (auto function = dyn_cast<func::FuncOp>(op))
      function.setType(replacer.replace(function.getFunctionType()));
    retype(op->getResults());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        retype(block.getArguments());
  });

  module.walk([&](Operation *op) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    for (OpOperand &operand : op->getOpOperands()) {
      Value value = operand.get();
      Type type = passesOn(op) ? replacer.replace(value.getType())
                               : unsignedTypes.lookup(value);
      if (!type || type == value.getType())
        continue;
      if (isa<TensorType>(type))
        operand.set(tensor::BitcastOp::create(b, type, value));
      else
        operand.set(
            UnrealizedConversionCastOp::create(b, type, value).getResult(0));
    }
  });
}

static void dropBufferAttributes(FunctionOpInterface function) {
  for (StringRef name :
       {NVPrimsDialect::kLayoutAttrName, NVPrimsDialect::kConstantAttrName,
        NVPrimsDialect::kOverwritesAttrName, kLikelySizesAttrName,
        kReleasedAttrName, kWeightAttrName}) {
    for (unsigned i : llvm::seq(function.getNumArguments()))
      function.removeArgAttr(i, name);
    for (unsigned i : llvm::seq(function.getNumResults()))
      function.removeResultAttr(i, name);
  }
}

/// Makes a loop of steady sizes yield the tensors that it got, which one-shot
/// bufferization asks for by default.
static void yieldInPlace(scf::WhileOp loop) {
  scf::YieldOp yield = loop.getYieldOp();
  ImplicitLocOpBuilder b(loop.getLoc(), yield);
  for (auto [next, old] :
       llvm::zip(yield->getOpOperands(), loop.getAfterArguments()))
    if (isa<TensorType>(old.getType()))
      next.set(linalg::CopyOp::create(b, next.get(), old).getResult(0));
}

/// log10(x) -> log(x) / log(10)
static LogicalResult expandLog10(math::Log10Op op, PatternRewriter &rewriter) {
  auto type = dyn_cast<FloatType>(op.getType());
  if (!type)
    return rewriter.notifyMatchFailure(op, "is not on scalars");
  Value log = math::LogOp::create(rewriter, op.getLoc(), op.getOperand());
  Value base = arith::ConstantOp::create(
      rewriter, op.getLoc(), rewriter.getFloatAttr(type, llvm::numbers::ln10));
  rewriter.replaceOpWithNewOp<arith::DivFOp>(op, log, base);
  return success();
}

namespace {
struct ConvertToLinalg
    : nvprims::impl::ConvertNVPrimsToLinalgPassBase<ConvertToLinalg> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    DenseSet<Operation *> usersLoops;
    module.walk([&](scf::WhileOp loop) { usersLoops.insert(loop); });
    module.walk(inlineFusion);
    module.walk(expandDot);
    RewritePatternSet patterns(&getContext());
    nvtensor::populateChooseFormPatterns(patterns);
    nvtensor::populateLowerDropoutPatterns(patterns);
    populateTrainingAttentionPatterns(patterns);
    populateDerivedNormPatterns(patterns);
    populateWideMatmulPatterns(patterns);
    populateFlattenIndexingPatterns(patterns);
    walkAndApplyPatterns(module, std::move(patterns));
    expandSorts();
    RewritePatternSet float8(&getContext());
    populateExpandFloat8Patterns(float8);
    walkAndApplyPatterns(module, std::move(float8));
    if (module.walk(refuseUnlowerable).wasInterrupted() ||
        (seedArgument && module.walk(addSeedArgument).wasInterrupted()))
      return signalPassFailure();

    module.walk([](Operation *op) {
      insertSizeChecks(op, /*keepPlaceholders=*/false);
    });
    // A scatter looks at what makes its index, and may bring a sort.
    lowerOnce(
        [](Operation *op) { return isa<ScatterOp>(op) || isInCombiner(op); });
    expandSorts();
    while (lowerOnce(isOurs))
      ;
    module.walk([&](scf::WhileOp loop) {
      if (!usersLoops.contains(loop))
        yieldInPlace(loop);
    });
    if (commonMath) {
      RewritePatternSet rare(&getContext());
      rare.add(expandLog10)
          .add<math::ErfcPolynomialApproximation>(&getContext());
      walkAndApplyPatterns(module, std::move(rare));
    }
    module.walk(dropBufferAttributes);
    makeSignless(module);
    module.walk([](UnrealizedConversionCastOp op) {
      if (!llvm::equal(op.getOperandTypes(), op.getResultTypes()))
        return;
      op.replaceAllUsesWith(op.getOperands());
      op.erase();
    });
  }

  static WalkResult refuseUnlowerable(Operation *op) {
    if (auto call = dyn_cast<nvtensor::ExternOp>(op))
      return op->emitOpError("has no linalg form: only the host can run ")
             << call.getTargetAttr();
    if (isa<nvtensor::DropoutOp, RandLikeOp>(op))
      return op->emitOpError("has no linalg form outside a function");
    return WalkResult::advance();
  }

  void expandSorts() {
    RewritePatternSet patterns(&getContext());
    // IREE 3.14 mixes up the keys and the positions where a loop carries both.
    populateExpandSortsPatterns(patterns, /*useLibrary=*/false,
                                /*carriesKeys=*/false);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }

  /// Returns whether there was an op to lower.
  bool lowerOnce(function_ref<bool(Operation *)> isDue) {
    bool found = false;
    getOperation().walk([&](Operation *op) {
      if (!isDue(op))
        return;
      if (isInCombiner(op))
        return expandInCombiner(op);
      found = true;
      LinalgBuilder b(op, accumulateInF64);
      Values values = lower(b, op, scalarLoops);
      for (auto [result, value] : llvm::zip_equal(op->getResults(), values))
        result.replaceAllUsesWith(castTo(b, value, result.getType()));
      op->erase();
    });
    return found;
  }
};
} // namespace
