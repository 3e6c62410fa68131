//===- LibraryOps.h - What is left to a math library ----------------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVTENSOR_IR_LIBRARYOPS_H
#define NVPRIMS_LIB_DIALECT_NVTENSOR_IR_LIBRARYOPS_H

#include "nvprims/Dialect/NVTensor/IR/NVTensor.h"

namespace mlir::nvtensor {

/// Whether libraries run matmul and conv on elements of `type`.
inline bool isLibraryType(Type type) {
  return type.isF32() || type.isBF16() || type.isF16();
}

/// Whether `op` is a convolution or one of its gradients.
inline bool isConv(Operation *op) {
  return isa<ConvOp, ConvBackwardInputOp, ConvBackwardWeightOp>(op);
}

} // namespace mlir::nvtensor

#endif // NVPRIMS_LIB_DIALECT_NVTENSOR_IR_LIBRARYOPS_H
