//===- PrimBuilder.h - Formulas written as primitives ---------------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVPRIMS_IR_PRIMBUILDER_H
#define NVPRIMS_LIB_DIALECT_NVPRIMS_IR_PRIMBUILDER_H

#include "Dialect/NVPrims/IR/Builders.h"
#include "mlir/IR/PatternMatch.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

namespace mlir::nvprims {

/// Builds primitives at one location. It accepts operands whose types differ in
/// which sizes are static, and numbers in place of tensors.
class PrimBuilder {
public:
  using Sizes = SmallVector<OpFoldResult>;

  PrimBuilder(OpBuilder &builder, Location loc) : builder(builder), loc(loc) {}

  template <typename OpTy, typename... Args>
  OpTy create(Args &&...args) {
    return OpTy::create(builder, loc, std::forward<Args>(args)...);
  }

  template <typename OpTy>
  Value binary(Value lhs, Value rhs) {
    return create<OpTy>(lhs, cast(rhs, lhs.getType()));
  }
  template <typename OpTy>
  Value binary(Value lhs, double rhs) {
    return binary<OpTy>(lhs, fullLike(lhs, rhs));
  }
  Value add(Value lhs, auto rhs) { return binary<AddOp>(lhs, rhs); }
  Value sub(Value lhs, auto rhs) { return binary<SubOp>(lhs, rhs); }
  Value mul(Value lhs, auto rhs) { return binary<MulOp>(lhs, rhs); }
  Value div(Value lhs, auto rhs) { return binary<DivOp>(lhs, rhs); }
  Value where(Value condition, Value onTrue, Value onFalse);
  Value where(Value condition, double onTrue, Value onFalse) {
    return where(condition, fullLike(onFalse, onTrue), onFalse);
  }

  /// Gives the op of `value` the attribute kApproximateAttrName.
  Value approximate(Value value) {
    value.getDefiningOp()->setDiscardableAttr(kApproximateAttrName,
                                              builder.getUnitAttr());
    return value;
  }

  OpFoldResult index(int64_t value) { return builder.getIndexAttr(value); }
  Sizes sizes(Value tensor) { return createSizes(builder, loc, tensor); }
  /// Returns `size * factor / divisor`.
  OpFoldResult scale(OpFoldResult size, int64_t factor, int64_t divisor = 1);

  Value full(Type element, double value, ArrayRef<OpFoldResult> sizes) {
    return createFull(builder, loc, getElementAttr(element, value), sizes);
  }
  Value fullLike(Value like, double value) {
    return createFullLike(builder, loc, like, value);
  }
  /// Returns an i64 tensor with the sizes of `like`, filled with `size`.
  Value fillWithSize(Value like, OpFoldResult size);
  Value iota(int64_t dim, ArrayRef<OpFoldResult> sizes) {
    return createIota(builder, loc, dim, sizes);
  }

  Value convert(Value input, Type element) {
    return createConvert(builder, loc, input, element);
  }
  /// Converts 16-bit floats to f32.
  Value widen(Value input) {
    return convert(input, getComputeType(getElementTypeOrSelf(input)));
  }
  /// Converts to the element type of `type`, and views as its shape, which
  /// differs at most in which sizes are static.
  Value cast(Value input, Type type);

  Value view(Value input, ArrayRef<OpFoldResult> sizes) {
    return createView(builder, loc, input, sizes);
  }
  Value transpose(Value input, ArrayRef<int64_t> permutation) {
    return createTranspose(builder, loc, input, permutation);
  }
  /// Swaps the last two axes.
  Value transposeMatrix(Value input);
  Value broadcast(Value input, ArrayRef<int64_t> dims,
                  ArrayRef<OpFoldResult> sizes) {
    return createBroadcast(builder, loc, input, dims, sizes);
  }
  /// Converts and broadcasts to the type and the sizes of `like`.
  Value broadcastLike(Value input, ArrayRef<int64_t> dims, Value like) {
    return broadcast(convert(input, getElementTypeOrSelf(like)), dims,
                     sizes(like));
  }

  OpBuilder &builder;
  Location loc;
};

inline int64_t getRank(Value tensor) { return getTensorType(tensor).getRank(); }

/// Returns the axes in [begin, end).
inline SmallVector<int64_t> getAxes(int64_t begin, int64_t end) {
  return llvm::to_vector(llvm::seq(begin, end));
}

/// Replaces `op` by `values`, each cast to its result's type. A result without
/// users needs no value.
void replaceWithCast(RewriterBase &rewriter, Operation *op,
                     ArrayRef<Value> values);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DIALECT_NVPRIMS_IR_PRIMBUILDER_H
