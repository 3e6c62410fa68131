//===- Winograd.h - The formulas of F(2x2, 3x3) ---------------------------===//
//
// A *tile* is 2 x 2 pixels of the result. Its window of the input, and each
// filter, are transformed into 16 *positions*, or 25 with a stride of 2. At
// each position, the tiles times the filters are one matrix product.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_WINOGRAD_H
#define NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_WINOGRAD_H

#include "Dialect/NVPrims/IR/PrimBuilder.h"

namespace mlir::nvprims {

class Winograd {
public:
  /// The number of filters must be a multiple of this.
  static constexpr int64_t kFilterGroup = 16;

  Winograd(PrimBuilder &b, int64_t stride) : b(b), stride(stride) {}

  /// The side of a tile's window.
  int64_t getSide() const { return 3 + stride; }

  /// Returns `weight[filter, channel, 3, 3]` as `[tap, panel, channel,
  /// column]`.
  Value arrangeTaps(Value weight, unsigned vectorBits);
  /// Returns whether the method is as exact as a direct sum, as a tensor<i1>.
  Value isSafe(Value input, Value weight, Value taps);
  /// Returns `[position, panel, channel, column]`.
  Value transformWeights(Value taps);
  /// Takes `[image, row, column, channel, position]`, and returns the four
  /// pixels of those tiles, each as `[image, row, column, filter]`.
  SmallVector<Value> convolve(Value windows, Value transformed);

private:
  using Values = SmallVector<Value>;
  Values spread(ArrayRef<Value> d);
  Values fold(ArrayRef<Value> m);
  Values applyBothWays(ArrayRef<Value> square,
                       Values (Winograd::*transform)(ArrayRef<Value>));
  Values unstack(Value x, int64_t axis);

  PrimBuilder &b;
  int64_t stride;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_WINOGRAD_H
