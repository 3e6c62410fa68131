//===- SizeChecks.h - An op's size rule as assertions ---------------------===//

#ifndef NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_SIZECHECKS_H
#define NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_SIZECHECKS_H

#include "mlir/IR/Operation.h"

namespace mlir::nvprims {

/// Asserts, before `op`, what its size rule needs of dynamic sizes. Each
/// condition is an `arith.cmpi`. With `keepPlaceholders`, `{0}` and `{1}` in a
/// message stand for its operands.
void insertSizeChecks(Operation *op, bool keepPlaceholders = false);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVTENSORTONVPRIMS_SIZECHECKS_H
