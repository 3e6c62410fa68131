//===- BroadcastPatterns.cpp - Broadcasts come as late as they can --------===//

#include "Canonicalization.h"
#include "Dialect/NVPrims/IR/SizeOrigin.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"

using namespace mlir;
using namespace mlir::nvprims;
using Axes = SmallVector<int64_t>;

/// Returns the axes whose size is not statically 1.
static Axes getLongAxes(Value tensor) {
  Axes axes;
  for (auto [axis, size] : llvm::enumerate(getTensorType(tensor).getShape()))
    if (size != 1)
      axes.push_back(static_cast<int64_t>(axis));
  return axes;
}

/// Replaces `op` by a broadcast of `input` whose long axes go to `targets`, in
/// any order.
static LogicalResult replaceWithBroadcast(PatternRewriter &rewriter,
                                          Operation *op, Value input,
                                          Axes targets) {
  Axes axes = getLongAxes(input);
  for (auto [axis, target] : llvm::zip_equal(axes, targets))
    if (failed(verifyCompatibleDims(
            {getTensorType(input).getDimSize(axis),
             getTensorType(op->getResult(0)).getDimSize(target)})))
      return rewriter.notifyMatchFailure(op, "will fail its size check");

  PrimBuilder b(rewriter, op->getLoc());
  if (std::ssize(axes) != getRank(input)) {
    PrimBuilder::Sizes sizes = b.sizes(input);
    input = b.view(input, llvm::map_to_vector(
                              axes, [&](int64_t axis) { return sizes[axis]; }));
  }
  Axes order = getAxes(0, std::ssize(targets));
  llvm::sort(order,
             [&](int64_t i, int64_t j) { return targets[i] < targets[j]; });
  input = b.transpose(input, order);
  llvm::sort(targets);
  rewriter.replaceOp(
      op, b.broadcast(input, targets, buildResultSizes(rewriter, op)));
  return success();
}

/// transpose(broadcast(x)) -> broadcast(transpose(x))
LogicalResult nvprims::moveTransposeBeforeBroadcast(TransposeOp op,
                                                    PatternRewriter &rewriter) {
  auto broadcast = op.getInput().getDefiningOp<BroadcastInDimOp>();
  if (!broadcast)
    return rewriter.notifyMatchFailure(op, "follows no broadcast");
  Axes inverse = invertPermutationVector(op.getPermutation()), targets;
  for (int64_t axis : getLongAxes(broadcast.getInput()))
    targets.push_back(inverse[broadcast.getDims()[axis]]);
  return replaceWithBroadcast(rewriter, op, broadcast.getInput(), targets);
}

/// Returns the axis of `to` that walks through the same elements as `axis` of
/// `from`, when one is a view of the other.
static std::optional<int64_t> findSameAxis(Value from, int64_t axis, Value to) {
  // The number of elements before or after an axis, if it is static.
  auto count = [](ArrayRef<int64_t> sizes) -> std::optional<int64_t> {
    if (ShapedType::isDynamicShape(sizes) || llvm::is_contained(sizes, 0))
      return std::nullopt;
    return ShapedType::getNumElements(sizes);
  };
  ArrayRef<int64_t> shape = getTensorType(from).getShape();
  ArrayRef<int64_t> other = getTensorType(to).getShape();
  std::optional<int64_t> before = count(shape.take_front(axis));
  std::optional<int64_t> after = count(shape.drop_front(axis + 1));
  for (int64_t candidate : getLongAxes(to)) {
    bool sameBefore = before && before == count(other.take_front(candidate));
    bool sameAfter = after && after == count(other.drop_front(candidate + 1));
    if ((sameBefore && sameAfter) ||
        ((sameBefore || sameAfter) && haveSameSize(from, axis, to, candidate)))
      return candidate;
  }
  return std::nullopt;
}

/// view(broadcast(x)) -> broadcast(x), where the view leaves x's axes whole.
LogicalResult nvprims::moveViewBeforeBroadcast(Operation *op,
                                               PatternRewriter &rewriter) {
  auto broadcast = op->getOperand(0).getDefiningOp<BroadcastInDimOp>();
  if (!broadcast)
    return rewriter.notifyMatchFailure(op, "follows no broadcast");
  Axes targets;
  for (int64_t axis : getLongAxes(broadcast.getInput())) {
    std::optional<int64_t> target =
        findSameAxis(broadcast, broadcast.getDims()[axis], op->getResult(0));
    if (!target || llvm::is_contained(targets, *target))
      return rewriter.notifyMatchFailure(op, "splits or merges an axis");
    targets.push_back(*target);
  }
  return replaceWithBroadcast(rewriter, op, broadcast.getInput(), targets);
}

/// broadcast(broadcast(x)) -> broadcast(x)
static LogicalResult composeBroadcasts(BroadcastInDimOp op,
                                       PatternRewriter &rewriter) {
  auto inner = op.getInput().getDefiningOp<BroadcastInDimOp>();
  if (!inner)
    return rewriter.notifyMatchFailure(op, "follows no broadcast");
  Axes dims;
  for (auto [size, axis] :
       llvm::zip(inner.getInput().getType().getShape(), inner.getDims())) {
    dims.push_back(op.getDims()[axis]);
    if (size != 1 && size != inner.getType().getDimSize(axis))
      return rewriter.notifyMatchFailure(op, "follows a change of type");
  }
  rewriter.replaceOpWithNewOp<BroadcastInDimOp>(
      op, op.getType(), inner.getInput(), dims, op.getSizes());
  return success();
}

/// broadcast(view(x)) -> broadcast(x), where the view only adds axes of size 1.
static LogicalResult absorbUnsqueeze(BroadcastInDimOp op,
                                     PatternRewriter &rewriter) {
  auto view = op.getInput().getDefiningOp<ViewOp>();
  if (!view)
    return rewriter.notifyMatchFailure(op, "follows no view");
  RankedTensorType from = view.getInput().getType();
  bool countFixesSize =
      from.getNumDynamicDims() == 1 && !llvm::is_contained(from.getShape(), 0);
  Axes dims;
  for (auto [axis, size] : llvm::enumerate(view.getType().getShape())) {
    int64_t next = std::ssize(dims);
    if (next < from.getRank() && from.getDimSize(next) == size &&
        (countFixesSize ||
         haveSameSize(view.getInput(), next, view, static_cast<int64_t>(axis))))
      dims.push_back(op.getDims()[axis]);
    else if (size != 1)
      return rewriter.notifyMatchFailure(op, "follows a change of shape");
  }
  if (std::ssize(dims) != from.getRank())
    return rewriter.notifyMatchFailure(op, "follows a view that drops an axis");
  rewriter.replaceOpWithNewOp<BroadcastInDimOp>(
      op, op.getType(), view.getInput(), dims, op.getSizes());
  return success();
}

namespace {
/// op(broadcast(x), broadcast(y), full(c)) -> broadcast(op(x, y, full(c)))
struct MovePointwiseBeforeBroadcast : OpTraitRewritePattern<Pointwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    BroadcastInDimOp model;
    for (Value operand : op->getOperands()) {
      if (getFill(operand))
        continue;
      auto broadcast = operand.getDefiningOp<BroadcastInDimOp>();
      if (!broadcast)
        return rewriter.notifyMatchFailure(op, "has an operand of full size");
      if (!model)
        model = broadcast;
      if (broadcast.getDims() != model.getDims() ||
          broadcast.getInput().getType().getShape() !=
              model.getInput().getType().getShape())
        return rewriter.notifyMatchFailure(op, "has unlike broadcasts");
    }
    if (!model)
      return rewriter.notifyMatchFailure(op, "has no broadcast operand");
    RankedTensorType type = getTensorType(op->getResult(0));
    if (isa<DivOp, FmodOp, RemainderOp>(op) &&
        isa<IntegerType>(type.getElementType()))
      return rewriter.notifyMatchFailure(op, "may fail, unless it is empty");

    PrimBuilder b(rewriter, op->getLoc());
    SmallVector<Value> operands;
    for (Value operand : op->getOperands()) {
      if (TypedAttr fill = getFill(operand))
        operands.push_back(
            createFull(rewriter, b.loc, fill, b.sizes(model.getInput())));
      else
        operands.push_back(operand.getDefiningOp()->getOperand(0));
    }
    Operation *small = clone(
        rewriter, op, model.getInput().getType().clone(type.getElementType()),
        operands);
    rewriter.replaceOpWithNewOp<BroadcastInDimOp>(
        op, type, small->getResult(0), model.getDims(), model.getSizes());
    return success();
  }
};
} // namespace

OpFoldResult BroadcastInDimOp::fold(FoldAdaptor) {
  return getInput().getType() == getType() ? getInput() : Value();
}

void BroadcastInDimOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                                   MLIRContext *context) {
  patterns.add(absorbUnsqueeze);
  patterns.add(composeBroadcasts);
  patterns.add<MovePointwiseBeforeBroadcast>(context);
  populateFillPatterns(patterns);
  populateCastPatterns(patterns);
  populateResolveSizePatterns(patterns);
}
