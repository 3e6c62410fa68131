//===- Attention.h - The formulas of attention ----------------------------===//

#ifndef NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_ATTENTION_H
#define NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_ATTENTION_H

#include "Decompositions.h"

namespace mlir::nvprims {

/// The operands of an attention op, or the part of them that one tile needs.
struct Attention {
  template <typename OpTy>
  explicit Attention(OpTy op)
      : query(op.getQuery()), key(op.getKey()), value(op.getValue()),
        mask(op.getMask()), scale(op.getScale().convertToDouble()),
        causal(op.getCausal()) {
    if constexpr (requires { op.getKeep(); }) {
      keep = op.getKeep();
      keepFactor = op.getFactor().convertToDouble();
    }
    if constexpr (requires { op.getGradient(); })
      gradient = op.getGradient();
  }

  /// These give f32 or f64.
  Value buildResult(PrimBuilder &b) const;
  /// Returns those for the query, the key and the value.
  SmallVector<Value> buildGradients(PrimBuilder &b) const;

  /// The last three may be null.
  Value query, key, value, mask, keep, gradient;
  double scale, keepFactor = 1;
  bool causal;
  /// For a tile, the position of its first query less that of its first key.
  OpFoldResult diagonal;
  /// Whether a tile finds the maxima of all its rows before any exponential.
  bool hasShortRows = false;

private:
  /// The products of a tile are no library calls.
  bool isTile() const { return !diagonal.isNull(); }
  Value drop(PrimBuilder &b, Value weights) const;
  Value multiply(PrimBuilder &b, Value lhs, Value rhs, bool transposeRhs) const;
  /// Returns the exponentials of the scores, and the factor for each row.
  std::pair<Value, Value> buildWeights(PrimBuilder &b) const;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_ATTENTION_H
