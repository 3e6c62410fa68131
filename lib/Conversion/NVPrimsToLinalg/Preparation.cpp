//===- Preparation.cpp - Steps that the reference target shares -----------===//

#include "Preparation.h"

#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::nvprims;

void nvprims::inlineFusion(FusionOp fusion) {
  IRRewriter rewriter(fusion);
  Block &body = fusion.getRegion().front();
  Operation *yield = body.getTerminator();
  rewriter.inlineBlockBefore(&body, fusion, fusion.getInputs());
  rewriter.replaceOp(fusion, yield->getOperands());
  rewriter.eraseOp(yield);
}

void nvprims::expandDot(DotOp dot) {
  IRRewriter rewriter(dot);
  PrimBuilder b(rewriter, dot.getLoc());
  Value lhs = b.convert(dot.getLhs(), getElementTypeOrSelf(dot.getType()));
  Value sum =
      b.create<SumOp>(b.mul(lhs, dot.getRhs()), dot.getType().getRank());
  replaceWithCast(rewriter, dot, sum);
}
