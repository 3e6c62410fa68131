//===- Nibbles.h - Weights of four bits -----------------------------------===//

#ifndef NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_NIBBLES_H
#define NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_NIBBLES_H

#include "Dialect/NVPrims/IR/PrimBuilder.h"

namespace mlir::nvprims {

inline constexpr int64_t kNibblesInWord = 8;

/// Whether `value` is bytes that are clamped to four bits.
bool fitsInNibbles(Value value);

/// Stores `nibbles[panel, row, 8, column]` with each eight in one word, and
/// returns what takes them out again.
Value storeNibbles(PrimBuilder &b, Value nibbles);

/// (nibbles - zero) * scale + offset, where the product is approximate. `zero`
/// and `offset` may be null.
struct ScaledNibbles {
  static std::optional<ScaledNibbles> match(Value value);

  /// Stores `nibbles[panel, row, 8, column]` in words, and returns the formula
  /// in f32, with the sizes that its other parts have.
  Value store(PrimBuilder &b) const;
  /// Replaces `zero` with what `storeInPairs` needs. That takes a zero of four
  /// bits, and no offset.
  LogicalResult prepareForPairs(PrimBuilder &b);
  /// Like `store`, but the formula is in the type of `scale`.
  Value storeInPairs(PrimBuilder &b) const;

  Value nibbles, zero, scale, offset;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_NIBBLES_H
