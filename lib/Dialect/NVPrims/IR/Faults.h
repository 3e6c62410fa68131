//===- Faults.h - The primitives that can fail ----------------------------===//

#ifndef NVPRIMS_LIB_DIALECT_NVPRIMS_IR_FAULTS_H
#define NVPRIMS_LIB_DIALECT_NVPRIMS_IR_FAULTS_H

#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

namespace mlir::nvprims {

/// Whether the op reports an error for some elements.
inline bool mayFail(Operation *op) {
  return isa<GatherOp, PutOp, ScatterOp, TakeOp>(op) ||
         (isa<DivOp, FmodOp, RemainderOp>(op) &&
          getElementTypeOrSelf(op->getResult(0)).isInteger());
}

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DIALECT_NVPRIMS_IR_FAULTS_H
