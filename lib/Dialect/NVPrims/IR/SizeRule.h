//===- SizeRule.h - An op's result sizes and size constraints -------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVPRIMS_IR_SIZERULE_H
#define NVPRIMS_LIB_DIALECT_NVPRIMS_IR_SIZERULE_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

namespace mlir::nvprims {

/// The highest rank of a tensor. Decompositions add axes to the 32 that a
/// compiled program may have.
inline constexpr int64_t kMaxRank = 64;
/// A tensor has at most 2 to this power elements, so that byte offsets fit in
/// 64 bits with room to spare.
inline constexpr int64_t kMaxElementsLog2 = 48;

/// Collects an op's result sizes and constraints as affine expressions. Static
/// sizes are constants and dynamic ones are symbols, so whatever is static
/// folds at once: a broken constraint becomes a diagnostic, and only those that
/// depend on dynamic sizes are kept for run time.
class SizeRule {
public:
  using Sizes = SmallVector<AffineExpr>;

  /// What a symbol stands for: an axis of a tensor, or an index value.
  struct Symbol {
    static constexpr int64_t kWholeValue = -1;
    Value value;
    int64_t axis;
    bool operator==(const Symbol &) const = default;
  };

  /// In `message`, `{0}` and `{1}` stand for the values of the two sides.
  struct Constraint {
    enum class Kind { Equal, AtMost };
    Kind kind;
    AffineExpr lhs, rhs;
    StringRef message;
  };

  struct Result {
    Type elementType;
    Sizes sizes;
  };

  /// Errors are reported at `location`, if there is one.
  SizeRule(MLIRContext *context, StringRef opName,
           std::optional<Location> location)
      : context(context), opName(opName), location(location) {}

  /// Returns the rule of a verified op that has one.
  static SizeRule get(Operation *op);

  AffineExpr getConstant(int64_t value) const;
  AffineExpr getSize(Value tensor, int64_t axis);
  Sizes getSizes(Value tensor);
  /// Reads a list in which each ShapedType::kDynamic stands for the next of
  /// `dynamic`, and requires that no entry is negative.
  FailureOr<Sizes> getList(ArrayRef<int64_t> list, ValueRange dynamic);

  void requireEqual(AffineExpr lhs, AffineExpr rhs, StringRef message);
  void requireAtMost(AffineExpr lhs, AffineExpr rhs, StringRef message);
  /// Requires `tensor`, if present, to have exactly `sizes`.
  LogicalResult requireSizes(Value tensor, ArrayRef<AffineExpr> sizes,
                             StringRef name);
  /// Requires `axes` to ascend within [0, rank).
  LogicalResult requireAxes(ArrayRef<int64_t> axes, int64_t rank);
  /// Requires the values that are present to have one element type.
  LogicalResult requireSameElementType(ArrayRef<Value> tensors);

  /// Returns whether the rule holds so far.
  LogicalResult addResult(Type elementType, ArrayRef<AffineExpr> sizes);
  LogicalResult fail(const Twine &message);

  ArrayRef<Symbol> getSymbols() const { return symbols; }
  ArrayRef<Constraint> getConstraints() const { return constraints; }
  ArrayRef<Result> getResults() const { return results; }
  LogicalResult getResultTypes(SmallVectorImpl<Type> &types) const;
  /// Requires the results to fit `types`, which may be more or less static.
  LogicalResult requireResultTypes(TypeRange types);

private:
  AffineExpr getSymbol(Symbol symbol);
  void require(Constraint constraint);

  MLIRContext *context;
  StringRef opName;
  std::optional<Location> location;
  bool broken = false;
  SmallVector<Symbol> symbols;
  SmallVector<Constraint> constraints;
  SmallVector<Result, 1> results;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DIALECT_NVPRIMS_IR_SIZERULE_H
