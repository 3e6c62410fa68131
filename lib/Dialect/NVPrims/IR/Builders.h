//===- Builders.h - Shorthands for building primitives --------------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVPRIMS_IR_BUILDERS_H
#define NVPRIMS_LIB_DIALECT_NVPRIMS_IR_BUILDERS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"

namespace mlir::nvprims {

/// On an `nvprims.amax`: an empty axis is no error, and gives the lowest value.
inline constexpr StringLiteral kMayBeEmptyAttrName = "nvprims.may_be_empty";

/// On an `scf.forall` whose iterations together write all of each result, so
/// that its initial values need not be stored.
inline constexpr llvm::StringLiteral kWritesAllAttrName = "nvprims.writes_all";

/// On a pointwise op within a 16-bit activation or softmax: it may take its
/// short form. A divisor must then be at least 2^-124. On a product: a sum may
/// take it unrounded, and one that scales the weights of a matmul may be
/// multiplied out in f32.
inline constexpr StringLiteral kApproximateAttrName = "nvprims.approximate";

/// On an `nvprims.scatter`: an update whose index is out of range is skipped.
inline constexpr StringLiteral kDropsAttrName = "nvprims.drops";

/// Returns the sizes of `tensor`: attributes where static, else `tensor.dim`.
SmallVector<OpFoldResult> createSizes(OpBuilder &builder, Location loc,
                                      Value tensor);

/// Returns `value` as an element of `type`, for `nvprims.full`.
TypedAttr getElementAttr(Type type, double value);

Value createFull(OpBuilder &builder, Location loc, TypedAttr value,
                 ArrayRef<OpFoldResult> sizes);
/// Returns a tensor with the type and the sizes of `like`.
Value createFullLike(OpBuilder &builder, Location loc, Value like,
                     double value);
/// Returns an i64 tensor.
Value createIota(OpBuilder &builder, Location loc, int64_t dim,
                 ArrayRef<OpFoldResult> sizes);

// Each of these returns `input` itself where the op would change nothing.
Value createConvert(OpBuilder &builder, Location loc, Value input,
                    Type elementType);
Value createBroadcast(OpBuilder &builder, Location loc, Value input,
                      ArrayRef<int64_t> dims, ArrayRef<OpFoldResult> sizes);
Value createView(OpBuilder &builder, Location loc, Value input,
                 ArrayRef<OpFoldResult> sizes);
Value createTranspose(OpBuilder &builder, Location loc, Value input,
                      ArrayRef<int64_t> permutation);

/// Returns the axes in [0, rank) that are not in `axes`.
SmallVector<int64_t> getOtherAxes(ArrayRef<int64_t> axes, int64_t rank);

/// Erases the unused ops within `root` that have results and no effects.
void eraseDeadOps(Operation *root);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DIALECT_NVPRIMS_IR_BUILDERS_H
