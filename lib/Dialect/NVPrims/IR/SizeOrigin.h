//===- SizeOrigin.h - Where a size comes from -----------------------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVPRIMS_IR_SIZEORIGIN_H
#define NVPRIMS_LIB_DIALECT_NVPRIMS_IR_SIZEORIGIN_H

#include "Dialect/NVPrims/IR/SizeRule.h"

namespace mlir::nvprims {

/// Follows an axis or an index value back through the ops that pass it on
/// unchanged. Sizes with one origin are equal. Others may be equal too.
SizeRule::Symbol getSizeOrigin(SizeRule::Symbol size);

/// Whether two axes provably have the same size.
bool haveSameSize(Value lhs, int64_t lhsAxis, Value rhs, int64_t rhsAxis);

/// Whether the first `count` axes of two tensors provably have the same sizes,
/// given that their products are equal.
bool haveSameFactors(Value lhs, Value rhs, int64_t count);

/// Rewrites `tensor.dim` of an op's result in terms of its operands, so that
/// asking for a size is no use of a tensor.
void populateResolveSizePatterns(RewritePatternSet &patterns);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DIALECT_NVPRIMS_IR_SIZEORIGIN_H
