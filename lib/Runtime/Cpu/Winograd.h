//===- Winograd.h - 3x3 convolutions with fewer multiplications -----------===//
//
// Winograd's F(2x2, 3x3) gives a 2x2 tile of the result in 16 products for each
// pair of channels, where the direct sum takes 36. Its only factors are 1 and
// 1/2, so unlike with larger tiles its error is close to the direct sum's.
// With a stride of two, F(2, 2) on the even places gives a tile in 25 products.
// oneDNN has no such kernels for x86.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CPU_WINOGRAD_H
#define NVPRIMS_LIB_RUNTIME_CPU_WINOGRAD_H

#include "Problem.h"

namespace mlir::nvprims::runtime {

/// A convolution, or the gradient for its input, with one set of sizes.
class Winograd {
public:
  /// Returns nothing unless the method applies, and is faster than oneDNN.
  static std::optional<Winograd> create(const abi::CallInfo &info,
                                        const Operands &operands);

  int64_t getPackedBytes() const;
  void packWeights(const void *weights, void *packed) const;
  /// The transforms give each input the rounding error of its filter's largest
  /// weight. So they do not suit filters whose weights hide some of the inputs.
  bool suitsWeights(const void *packed) const;

  /// Returns false, with an unusable result, if the weights do not suit or any
  /// sum is not finite. The transforms turn an infinity into NaN.
  bool run(const ByRole<void *> &addresses, const void *packed) const;

  /// Here the weight is [result channels, input channels, 3, 3], and may have
  /// negative strides from `weightOffset`.
  Operands operands;
  int64_t weightOffset = 0;
  std::array<int64_t, 2> padding;
  int64_t stride, tileRows, tileColumns, numTiles;
  /// How many tiles are transformed and multiplied together.
  int64_t blockTiles;
};

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CPU_WINOGRAD_H
