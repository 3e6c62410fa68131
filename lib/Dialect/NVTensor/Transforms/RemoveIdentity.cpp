//===- RemoveIdentity.cpp - Layers that change nothing --------------------===//

#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h"

namespace mlir::nvtensor {
#define GEN_PASS_DEF_REMOVEIDENTITYPASS
#include "nvprims/Dialect/NVTensor/Transforms/Passes.h.inc"
} // namespace mlir::nvtensor

using namespace mlir;
using namespace mlir::nvtensor;

/// identity(x) -> x
static LogicalResult removeIdentity(IdentityOp op, PatternRewriter &rewriter) {
  rewriter.replaceOp(op, op.getInput());
  return success();
}

/// activation none x -> x
static LogicalResult removeActivation(ActivationOp op,
                                      PatternRewriter &rewriter) {
  if (op.getKind() != Activation::None)
    return rewriter.notifyMatchFailure(op, "changes its input");
  rewriter.replaceOp(op, op.getInput());
  return success();
}

/// dropout(x) -> x, full(true), in evaluation or where p is 0.
static LogicalResult removeDropout(DropoutOp op, PatternRewriter &rewriter) {
  if (op.getTraining() && !op.getP().isZero())
    return rewriter.notifyMatchFailure(op, "drops elements");
  nvprims::PrimBuilder b(rewriter, op.getLoc());
  Value mask;
  if (!op.getMask().use_empty())
    mask = b.full(rewriter.getI1Type(), 1, b.sizes(op.getInput()));
  nvprims::replaceWithCast(rewriter, op, {op.getInput(), mask});
  return success();
}

void nvtensor::populateRemoveIdentityPatterns(RewritePatternSet &patterns) {
  patterns.add(removeActivation);
  patterns.add(removeDropout);
  patterns.add(removeIdentity);
}

namespace {
struct RemoveIdentity : nvtensor::impl::RemoveIdentityPassBase<RemoveIdentity> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateRemoveIdentityPatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
