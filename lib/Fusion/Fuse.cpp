//===- Fuse.cpp - The fusion pass -----------------------------------------===//

#include "Dialect/NVPrims/IR/Builders.h"
#include "Fusion/FusionPlan.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "nvprims/Fusion/Passes.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_FUSEPASS
#include "nvprims/Fusion/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;

/// A constant of one repeated number needs no memory.
static void replaceSplat(ConstantOp constant) {
  auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
  if (!splat || isa<ComplexType>(splat.getElementType()))
    return;
  OpBuilder builder(constant);
  constant->replaceAllUsesWith(
      FullOp::create(builder, constant.getLoc(), constant.getType(),
                     splat.getSplatValue<TypedAttr>(), ValueRange()));
  constant.erase();
}

/// Kernels take in only the ops of their own block. One in a loop would read a
/// fill from memory, and know nothing of its value.
static void copyIntoRegions(FullOp full) {
  DenseMap<Block *, Operation *> copies;
  for (OpOperand &use : llvm::make_early_inc_range(full->getUses())) {
    Block *block = use.getOwner()->getBlock();
    if (block == full->getBlock() ||
        !isa_and_nonnull<NVPrimsDialect>(use.getOwner()->getDialect()))
      continue;
    Operation *&copy = copies[block];
    if (!copy)
      copy = OpBuilder::atBlockBegin(block).clone(*full);
    use.set(copy->getResult(0));
  }
}

/// Nothing computes an empty tensor, so no kernel has to order its elements.
static void replaceEmptyResults(SizeRuleOpInterface op) {
  if (isa<FullOp>(op) || isa<FusionOp>(op->getParentOp()))
    return;
  OpBuilder builder(op);
  for (OpResult result : op->getResults()) {
    RankedTensorType type = getTensorType(result);
    ReifiedRankedShapedTypeDims shapes;
    if (llvm::is_contained(type.getShape(), 0) &&
        !isa<ComplexType>(type.getElementType()) &&
        succeeded(reifyResultShapes(builder, op, shapes)))
      result.replaceAllUsesWith(createFull(
          builder, op->getLoc(), getElementAttr(type.getElementType(), 0),
          shapes[result.getResultNumber()]));
  }
  if (isOpTriviallyDead(op))
    op->erase();
}

/// Canonicalisation turns a branch that only picks a tensor into a select. Its
/// two sides may differ in size, so it is no nvprims.where.
static void restoreBranch(arith::SelectOp select) {
  if (!isa<TensorType>(select.getType()) ||
      !select.getCondition().getType().isInteger())
    return;
  auto yield = [](Value value) {
    return [=](OpBuilder &b, Location loc) {
      scf::YieldOp::create(b, loc, value);
    };
  };
  OpBuilder builder(select);
  select->replaceAllUsesWith(scf::IfOp::create(
      builder, select.getLoc(), select.getCondition(),
      yield(select.getTrueValue()), yield(select.getFalseValue())));
  select.erase();
}

namespace {
struct FusePass : nvprims::impl::FusePassBase<FusePass> {
  using Base::Base;

  void runOnOperation() override {
    getOperation()->walk(replaceSplat);
    getOperation()->walk(restoreBranch);
    getOperation()->walk(replaceEmptyResults);
    getOperation()->walk(copyIntoRegions);
    getOperation()->walk<WalkOrder::PreOrder>(
        [&](FunctionOpInterface function) {
          fuse(function);
          return WalkResult::skip();
        });
  }

  void fuse(FunctionOpInterface function) {
    // All blocks are planned first, while the analysis still fits the ops.
    SizeAnalysis sizes(function);
    SmallVector<std::pair<Block *, FusionPlan>> plans;
    function->walk([&](Block *block) {
      if (!isa<FusionOp, scf::InParallelOp>(block->getParentOp()) &&
          !block->getParentOp()->hasTrait<Combines>() &&
          block->getParent()->hasOneBlock() && block->mightHaveTerminator())
        plans.emplace_back(block, planFusion(*block, sizes));
    });
    if (explain || getContext().getRemarkEngine())
      for (auto &[block, plan] : plans)
        for (const FusionPlan::Refusal &refusal : plan.refusals)
          report(refusal);
    for (auto &[block, plan] : plans)
      applyFusionPlan(*block, plan);
  }

  void report(const FusionPlan::Refusal &refusal) {
    auto [producer, user, notMerged, notInlined] = refusal;
    StringRef from = producer->getName().getStringRef();
    StringRef into = user->getName().getStringRef();
    std::string reason = (notMerged + ", and " + notInlined).str();
    remark::missed(producer->getLoc(),
                   remark::RemarkOpts::name("NotFused").category(getArgument()))
        << remark::metric("Producer", from) << remark::metric("User", into)
        << remark::reason("{0}", reason);
    if (explain)
      emitRemark(producer->getLoc())
          << "'" << from << "' is not fused into '" << into << "': " << reason;
  }
};
} // namespace
