//===- Canonicalization.h - What the canonicalisers share -----------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVPRIMS_IR_CANONICALIZATION_H
#define NVPRIMS_LIB_DIALECT_NVPRIMS_IR_CANONICALIZATION_H

#include "Dialect/NVPrims/IR/PrimBuilder.h"

namespace mlir::nvprims {

/// Returns the number that fills `tensor`, or null.
inline TypedAttr getFill(Value tensor) {
  auto full = tensor.getDefiningOp<FullOp>();
  return full ? full.getValue() : TypedAttr();
}

/// Returns the sizes of the first result of an op that has a size rule.
PrimBuilder::Sizes buildResultSizes(OpBuilder &builder, Operation *op);

/// Returns what the pointwise `op` gives for these numbers, or null unless
/// every target is bound to give the same bits.
TypedAttr evaluate(Operation *op, ArrayRef<TypedAttr> operands);

// Patterns that belong to no one op.
void populateFillPatterns(RewritePatternSet &patterns);
void populateCastPatterns(RewritePatternSet &patterns);

// Patterns that move a shape op before a broadcast.
LogicalResult moveViewBeforeBroadcast(Operation *op, PatternRewriter &rewriter);
LogicalResult moveTransposeBeforeBroadcast(TransposeOp op,
                                           PatternRewriter &rewriter);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DIALECT_NVPRIMS_IR_CANONICALIZATION_H
