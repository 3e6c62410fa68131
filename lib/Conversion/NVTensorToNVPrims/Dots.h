//===- Dots.h - Matrix products that a CPU kernel computes ----------------===//

#ifndef NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_DOTS_H
#define NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_DOTS_H

#include "Dialect/NVPrims/IR/PrimBuilder.h"

namespace mlir::nvprims {

/// Fewer columns would leave most lanes idle, and a shorter sum is written out.
inline constexpr int64_t kMinColumns = 8, kMinDepth = 10;
/// One instruction takes so many steps of a dot of bytes.
inline constexpr int64_t kBytesInWord = 4;

/// Returns `lhs[batch..., rows..., k] * rhs[batch..., panels..., k, n]` in 32
/// bits, as `[batch..., rows..., panels..., n]`.
Value buildDot(PrimBuilder &b, Value lhs, Value rhs, int64_t batch,
               bool bf16Pairs);

/// Returns `x[rows..., k]` times `matrix[k, n]` in 32 bits, as ops that a CPU
/// kernel computes. It reads the matrix where it lies.
Value buildLayer(PrimBuilder &b, Value x, Value matrix, bool bf16Pairs = false);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_DOTS_H
