//===- SinkCat.cpp - Pointwise ops from after a cat to before it ----------===//

#include "ApplyPatterns.h"
#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "Dialect/NVPrims/IR/SizeOrigin.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"

namespace mlir::nvtensor {
#define GEN_PASS_DEF_SINKCATPASS
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h.inc"
} // namespace mlir::nvtensor

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvtensor;

/// Returns the one tensor that `op` reads besides fills, or null.
static Value getSoleInput(Operation *op) {
  Value input;
  for (Value operand : op->getOperands()) {
    if (operand == input || operand.getDefiningOp<FullOp>())
      continue;
    if (input)
      return {};
    input = operand;
  }
  return input;
}

static bool isUsedOnlyBy(Value value, Operation *user) {
  return value.getParentBlock() == user->getBlock() &&
         llvm::all_of(value.getUsers(),
                      [&](Operation *other) { return other == user; });
}

/// Builds `op` again on `operands`, in the shape of `like`.
static Value rebuild(OpBuilder &builder, Operation *op, ValueRange operands,
                     Value like, Type element) {
  return clone(builder, op, getTensorType(like).clone(element), operands)
      ->getResult(0);
}

namespace {
/// f(view(cat(a, b))) -> view(cat(f(a), f(b)))
struct SinkIntoCat : OpTraitRewritePattern<Pointwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    Value input = getSoleInput(op);
    if (!input)
      return rewriter.notifyMatchFailure(op, "is not unary");
    // The views between the two keep every element exactly once.
    SmallVector<Operation *> chain;
    Value source = input;
    Operation *user = op;
    while (isUsedOnlyBy(source, user) &&
           isa_and_present<ViewOp, ViewOfOp, SqueezeOp, TransposeOp, ReverseOp>(
               source.getDefiningOp())) {
      user = chain.emplace_back(source.getDefiningOp());
      source = user->getOperand(0);
    }
    auto cat = source.getDefiningOp<CatOp>();
    if (!cat || !isUsedOnlyBy(source, user))
      return rewriter.notifyMatchFailure(op, "is not the sole user of a cat");

    PrimBuilder b(rewriter, op->getLoc());
    Type element = getElementTypeOrSelf(op->getResult(0));
    SmallVector<Value> pieces;
    for (Value piece : cat.getInputs()) {
      auto operands =
          llvm::map_to_vector(op->getOperands(), [&](Value operand) {
            if (operand == input)
              return piece;
            return createFull(rewriter, b.loc,
                              operand.getDefiningOp<FullOp>().getValue(),
                              b.sizes(piece));
          });
      pieces.push_back(rebuild(rewriter, op, operands, piece, element));
    }
    Value result = rebuild(rewriter, cat, pieces, cat, element);
    for (Operation *view : llvm::reverse(chain)) {
      SmallVector<Value> operands = view->getOperands();
      operands.front() = result;
      result = rebuild(rewriter, view, operands, view->getResult(0), element);
    }
    rewriter.replaceOp(op, result);
    return success();
  }
};

struct SinkCat : nvtensor::impl::SinkCatPassBase<SinkCat> {
  void runOnOperation() override {
    applyPatterns(getOperation(), populateSinkCatPatterns);
  }
};
} // namespace

void nvtensor::populateSinkCatPatterns(RewritePatternSet &patterns) {
  patterns.add<SinkIntoCat>(patterns.getContext());
  populateResolveSizePatterns(patterns);
}
