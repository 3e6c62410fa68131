//===- TensorDialectPatterns.cpp - tensor.dim and tensor.cast -------------===//

#include "Canonicalization.h"
#include "Dialect/NVPrims/IR/SizeOrigin.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::nvprims;

PrimBuilder::Sizes nvprims::buildResultSizes(OpBuilder &builder,
                                             Operation *op) {
  if (getTensorType(op->getResult(0)).hasStaticShape())
    return createSizes(builder, op->getLoc(), op->getResult(0));
  ReifiedRankedShapedTypeDims shapes;
  (void)nvprims::detail::reifySizes(op, builder, shapes);
  return shapes.front();
}

/// dim(op(x)) -> the size in terms of x, so that a size keeps no tensor alive.
static LogicalResult resolveDim(tensor::DimOp op, PatternRewriter &rewriter) {
  if (!op.getSource().getDefiningOp<SizeRuleOpInterface>())
    return rewriter.notifyMatchFailure(op, "follows no op with a size rule");
  auto [value, axis] = getSizeOrigin({op, SizeRule::Symbol::kWholeValue});
  if (value == op.getResult())
    return rewriter.notifyMatchFailure(op, "names no known axis");

  if (axis == SizeRule::Symbol::kWholeValue) {
    rewriter.replaceOp(op, value);
  } else if (auto producer = value.getDefiningOp<SizeRuleOpInterface>()) {
    ReifiedRankedShapedTypeDims shapes;
    (void)nvprims::detail::reifySizes(producer, rewriter, shapes);
    OpFoldResult size = shapes[cast<OpResult>(value).getResultNumber()][axis];
    rewriter.replaceOp(
        op, getValueOrCreateConstantIndexOp(rewriter, op.getLoc(), size));
  } else {
    rewriter.replaceOpWithNewOp<tensor::DimOp>(op, value, axis);
  }
  return success();
}

/// tensor.cast -> view, next to this project's ops only: the pattern is also at
/// hand when another compiler canonicalises its own.
static LogicalResult replaceCast(tensor::CastOp op, PatternRewriter &rewriter) {
  auto isPlain = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && !tensor.getEncoding();
  };
  if (!isPlain(op.getType()) || !isPlain(op.getSource().getType()))
    return rewriter.notifyMatchFailure(op, "is unranked or has an encoding");
  if (!op.getSource().getDefiningOp<SizeRuleOpInterface>() &&
      llvm::none_of(op->getUsers(), llvm::IsaPred<SizeRuleOpInterface>))
    return rewriter.notifyMatchFailure(op, "is next to no primitive");
  replaceWithCast(rewriter, op, op.getSource());
  return success();
}

void nvprims::populateCastPatterns(RewritePatternSet &patterns) {
  patterns.add(replaceCast);
}

void nvprims::populateResolveSizePatterns(RewritePatternSet &patterns) {
  patterns.add(resolveDim);
}
