//===- ShapeFolders.cpp - Shape ops that cancel or compose ----------------===//

#include "Canonicalization.h"
#include "Dialect/NVPrims/IR/SizeOrigin.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::nvprims;

static bool allAre(ArrayRef<int64_t> list, int64_t value) {
  return llvm::all_of(list, [&](int64_t entry) { return entry == value; });
}

/// Folds `op` to its first operand if `condition` holds and the types agree.
static OpFoldResult foldToInputIf(Operation *op, bool condition) {
  Value input = op->getOperand(0);
  return condition && input.getType() == op->getResult(0).getType() ? input
                                                                    : Value();
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

/// Whether `op` gives its operand's elements, in order, in another shape.
static bool isReshape(Operation *op) {
  auto broadcast = dyn_cast_if_present<BroadcastInDimOp>(op);
  if (!broadcast)
    return isa_and_present<ViewOp, SqueezeOp>(op);
  SmallVector<int64_t> sizes(broadcast.getType().getRank(), 1);
  for (auto [axis, size] : llvm::zip(broadcast.getDims(),
                                     broadcast.getInput().getType().getShape()))
    sizes[axis] = size;
  return broadcast.getType().getShape() == ArrayRef(sizes);
}

/// view(view(x)) -> view(x), and likewise for other reshapes.
template <typename OpTy>
static LogicalResult composeReshapes(OpTy op, PatternRewriter &rewriter) {
  Operation *inner = op.getInput().getDefiningOp();
  if (!isReshape(inner))
    return moveViewBeforeBroadcast(op, rewriter);
  Value input = inner->getOperand(0);
  RankedTensorType from = getTensorType(input), to = op.getType();
  if (from.hasStaticShape() && to.hasStaticShape() &&
      from.getNumElements() != to.getNumElements())
    return rewriter.notifyMatchFailure(op, "will fail its size check");
  rewriter.replaceOp(op, createView(rewriter, op.getLoc(), input,
                                    buildResultSizes(rewriter, op)));
  return success();
}

OpFoldResult ViewOp::fold(FoldAdaptor) {
  return foldToInputIf(
      *this, getInput().getType() == getType() &&
                 haveSameFactors(getInput(), getResult(), getType().getRank()));
}

void ViewOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                         MLIRContext *) {
  patterns.add(composeReshapes<ViewOp>);
}

OpFoldResult SqueezeOp::fold(FoldAdaptor) {
  return foldToInputIf(*this, getDims().empty());
}

void SqueezeOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                            MLIRContext *) {
  patterns.add(composeReshapes<SqueezeOp>);
}

OpFoldResult ViewOfOp::fold(FoldAdaptor) { return getInput(); }

//===----------------------------------------------------------------------===//
// Transposes and reversals
//===----------------------------------------------------------------------===//

/// transpose(transpose(x, p), q) -> transpose(x, p[q])
static LogicalResult composeTransposes(TransposeOp op,
                                       PatternRewriter &rewriter) {
  auto inner = op.getInput().getDefiningOp<TransposeOp>();
  if (!inner)
    return rewriter.notifyMatchFailure(op, "follows no transpose");
  SmallVector<int64_t> permutation =
      applyPermutation(inner.getPermutation(), op.getPermutation());
  if (failed(verifyCompatibleShape(
          applyPermutation(inner.getInput().getType().getShape(), permutation),
          op.getType().getShape())))
    return rewriter.notifyMatchFailure(op, "will fail its size check");
  replaceWithCast(
      rewriter, op,
      createTranspose(rewriter, op.getLoc(), inner.getInput(), permutation));
  return success();
}

OpFoldResult TransposeOp::fold(FoldAdaptor) {
  return foldToInputIf(*this, isIdentityPermutation(getPermutation()));
}

void TransposeOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                              MLIRContext *) {
  patterns.add(composeTransposes);
  patterns.add(moveTransposeBeforeBroadcast);
}

OpFoldResult ReverseOp::fold(FoldAdaptor) {
  auto inner = getInput().getDefiningOp<ReverseOp>();
  if (inner && inner.getDims() == getDims())
    return inner.getInput();
  return foldToInputIf(*this, llvm::all_of(getDims(), [&](int64_t axis) {
    return getType().getDimSize(axis) == 1;
  }));
}

//===----------------------------------------------------------------------===//
// Slices, padding and concatenation
//===----------------------------------------------------------------------===//

/// Whether `op` takes all of every axis but `except`.
static bool takesWholeAxes(SliceOp op, int64_t except = -1) {
  return llvm::all_of(llvm::seq(op.getType().getRank()), [&](int64_t axis) {
    return axis == except ||
           (op.getStaticOffsets()[axis] == 0 && op.getSteps()[axis] == 1 &&
            haveSameSize(op.getInput(), axis, op.getResult(), axis));
  });
}

static bool hasStaticRange(SliceOp op, int64_t axis) {
  return ShapedType::isStatic(op.getStaticOffsets()[axis]) &&
         ShapedType::isStatic(op.getStaticSizes()[axis]) &&
         op.getSteps()[axis] == 1;
}

/// slice(slice(x)) -> slice(x)
static LogicalResult composeSlices(SliceOp op, PatternRewriter &rewriter) {
  auto inner = op.getInput().getDefiningOp<SliceOp>();
  if (!inner)
    return rewriter.notifyMatchFailure(op, "follows no slice");
  // Static sizes have been checked, so no check is lost with the inner slice.
  if (op->getNumOperands() != 1 || inner->getNumOperands() != 1 ||
      !inner.getType().hasStaticShape() ||
      llvm::is_contained(op.getStaticSizes(), 0))
    return rewriter.notifyMatchFailure(op, "is dynamic or empty");
  SmallVector<int64_t> offsets, steps;
  for (auto [axis, size] : llvm::enumerate(op.getStaticSizes())) {
    int64_t step = inner.getSteps()[axis];
    offsets.push_back(inner.getStaticOffsets()[axis] +
                      op.getStaticOffsets()[axis] * step);
    steps.push_back(size == 1 ? 1 : op.getSteps()[axis] * step);
  }
  rewriter.replaceOpWithNewOp<SliceOp>(op, op.getType(), inner.getInput(),
                                       ValueRange(), ValueRange(), offsets,
                                       op.getStaticSizes(), steps);
  return success();
}

/// slice(cat(..., x, ...)) -> slice(x), where the slice lies within x.
static LogicalResult sliceOneOperand(SliceOp op, PatternRewriter &rewriter) {
  auto cat = op.getInput().getDefiningOp<CatOp>();
  if (!cat)
    return rewriter.notifyMatchFailure(op, "follows no cat");
  int64_t axis = cat.getDimAttr().getInt();
  if (!hasStaticRange(op, axis))
    return rewriter.notifyMatchFailure(op, "has a dynamic or spaced range");
  int64_t offset = op.getStaticOffsets()[axis];
  for (Value input : cat.getInputs()) {
    RankedTensorType type = getTensorType(input);
    int64_t size = type.getDimSize(axis);
    if (ShapedType::isDynamic(size) || offset < 0)
      break;
    if (offset + op.getStaticSizes()[axis] > size) {
      offset -= size;
      continue;
    }
    SmallVector<int64_t> shape(cat.getType().getShape());
    shape[axis] = size;
    if (type.getShape() != ArrayRef(shape))
      break;
    SmallVector<int64_t> offsets(op.getStaticOffsets());
    offsets[axis] = offset;
    rewriter.modifyOpInPlace(op, [&] {
      op.getInputMutable().assign(input);
      op.setStaticOffsets(offsets);
    });
    return success();
  }
  return rewriter.notifyMatchFailure(op, "lies within no one operand");
}

OpFoldResult SliceOp::fold(FoldAdaptor) {
  return foldToInputIf(*this, getInput().getType() == getType() &&
                                  takesWholeAxes(*this));
}

void SliceOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                          MLIRContext *) {
  patterns.add(composeSlices);
  patterns.add(sliceOneOperand);
}

OpFoldResult PadOp::fold(FoldAdaptor) {
  return foldToInputIf(*this, allAre(getStaticLow(), 0) &&
                                  allAre(getStaticHigh(), 0) &&
                                  allAre(getInterior(), 0));
}

/// cat(cat(a, b), empty, c) -> cat(a, b, c)
static LogicalResult flattenCat(CatOp op, PatternRewriter &rewriter) {
  SmallVector<Value> inputs;
  for (Value input : op.getInputs()) {
    auto inner = input.getDefiningOp<CatOp>();
    if (inner && inner.getDim() == op.getDim() && inner->hasOneUse() &&
        inner.getType().hasStaticShape() && inner->getBlock() == op->getBlock())
      llvm::append_range(inputs, inner.getInputs());
    else if (getTensorType(input).getDimSize(op.getDim()) != 0)
      inputs.push_back(input);
  }
  if (inputs.empty() || llvm::equal(inputs, op.getInputs()))
    return rewriter.notifyMatchFailure(op, "has no operand to merge or drop");
  rewriter.replaceOpWithNewOp<CatOp>(op, op.getType(), inputs, op.getDim());
  return success();
}

/// Also folds the pieces of a tensor, in their order, to that tensor.
OpFoldResult CatOp::fold(FoldAdaptor) {
  if (getInputs().size() == 1)
    return foldToInputIf(*this, true);
  auto first = getInputs().front().getDefiningOp<SliceOp>();
  if (!first || first.getInput().getType() != getType())
    return {};
  int64_t axis = getDimAttr().getInt(), end = 0;
  for (Value input : getInputs()) {
    auto slice = input.getDefiningOp<SliceOp>();
    if (!slice || slice.getInput() != first.getInput() ||
        !hasStaticRange(slice, axis) || slice.getStaticOffsets()[axis] != end ||
        !takesWholeAxes(slice, axis))
      return {};
    end += slice.getStaticSizes()[axis];
  }
  return end == getType().getDimSize(axis) ? first.getInput() : Value();
}

void CatOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                        MLIRContext *) {
  patterns.add(flattenCat);
}

//===----------------------------------------------------------------------===//
// Reductions over no axis
//===----------------------------------------------------------------------===//

OpFoldResult AmaxOp::fold(FoldAdaptor) {
  return foldToInputIf(*this, getDims().empty());
}

OpFoldResult AminOp::fold(FoldAdaptor) {
  return foldToInputIf(*this, getDims().empty());
}

OpFoldResult ProdOp::fold(FoldAdaptor) {
  return foldToInputIf(*this, getDims().empty() &&
                                  getType().getElementType().isIntOrFloat());
}

/// A float sum starts from +0, and so changes -0.
OpFoldResult SumOp::fold(FoldAdaptor) {
  return foldToInputIf(*this, getDims().empty() &&
                                  getType().getElementType().isInteger());
}
