//===- Limits.h - What no target can compile ------------------------------===//

#ifndef NVPRIMS_LIB_DRIVER_LIMITS_H
#define NVPRIMS_LIB_DRIVER_LIMITS_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::nvprims {

/// Refuses ranks, sizes and element types that no target supports, and
/// resources whose data is missing or of the wrong length.
LogicalResult checkLimits(ModuleOp module);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DRIVER_LIMITS_H
