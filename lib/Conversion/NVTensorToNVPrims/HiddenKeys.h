//===- HiddenKeys.h - The keys that written-out attention need not see ----===//

#ifndef NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_HIDDENKEYS_H
#define NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_HIDDENKEYS_H

#include "mlir/IR/Operation.h"

namespace mlir::nvprims {

/// A condition with an element for each query and key.
struct KeyMask {
  Value condition;
  /// Whether the keys are hidden where it is true, or where it is false.
  bool hidesIfTrue;
};

/// `ops` lead from the scores to `weights`, and keep rows apart. Returns a mask
/// among them such that one hidden key of a row has the effect of any number:
/// they all get the same weight, which is zero or NaN, and no sum or extremum
/// of the row counts them.
std::optional<KeyMask> findKeyMask(ArrayRef<Operation *> ops, Value weights,
                                   function_ref<bool(Value)> isWide);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_HIDDENKEYS_H
