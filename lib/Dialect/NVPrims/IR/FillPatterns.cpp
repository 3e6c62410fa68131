//===- FillPatterns.cpp - Tensors of one number become nvprims.full -------===//

#include "Canonicalization.h"

using namespace mlir;
using namespace mlir::nvprims;

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

OpFoldResult FromIndexOp::fold(FoldAdaptor adaptor) {
  auto size = dyn_cast_if_present<IntegerAttr>(adaptor.getInput());
  if (!size)
    return {};
  return DenseElementsAttr::get(cast<ShapedType>(getType()), size.getInt());
}

/// constant dense<c> -> full(c)
static LogicalResult replaceSplat(ConstantOp op, PatternRewriter &rewriter) {
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  if (!splat || splat.empty() || !splat.getElementType().isIntOrFloat())
    return rewriter.notifyMatchFailure(op, "is not one real number");
  rewriter.replaceOpWithNewOp<FullOp>(
      op, op.getType(), cast<TypedAttr>(splat.getSplatValue<Attribute>()),
      ValueRange());
  return success();
}

/// Returns the number that fills the result of `op`, or null.
static TypedAttr getResultFill(Operation *op) {
  SmallVector<TypedAttr, 3> fills;
  for (Value operand : op->getOperands()) {
    if (operand.getType().isIndex())
      continue;
    if (!fills.emplace_back(getFill(operand)))
      return {};
  }
  if (op->hasTrait<Pointwise>())
    return evaluate(op, fills);
  return llvm::all_equal(fills) ? fills.front() : TypedAttr();
}

namespace {
/// op(full(a), ...) -> full(op(a, ...)), for pointwise and shape ops.
struct PropagateFill : RewritePattern {
  explicit PropagateFill(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/2, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!op->hasTrait<Pointwise>() && !op->hasTrait<Rearranges>() &&
        !isa<CatOp, PadOp>(op))
      return rewriter.notifyMatchFailure(op, "is no pointwise or shape op");
    TypedAttr fill = getResultFill(op);
    if (!fill)
      return rewriter.notifyMatchFailure(op, "gives no known number");
    rewriter.replaceOp(op, createFull(rewriter, op->getLoc(), fill,
                                      buildResultSizes(rewriter, op)));
    return success();
  }
};
} // namespace

void nvprims::populateFillPatterns(RewritePatternSet &patterns) {
  patterns.add(replaceSplat);
  patterns.add<PropagateFill>(patterns.getContext());
}

/// philox_rand_like(x) -> philox_rand_like(full), so that x need not exist.
static LogicalResult releaseLike(PhiloxRandLikeOp op,
                                 PatternRewriter &rewriter) {
  if (getFill(op.getLike()))
    return rewriter.notifyMatchFailure(op, "keeps no tensor alive");
  Value like = createFullLike(rewriter, op.getLoc(), op.getLike(), 0);
  rewriter.modifyOpInPlace(op, [&] { op.getLikeMutable().assign(like); });
  return success();
}

void PhiloxRandLikeOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                                   MLIRContext *) {
  patterns.add(releaseLike);
}
