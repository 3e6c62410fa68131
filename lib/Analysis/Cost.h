//===- Cost.h - What a primitive costs for each element -------------------===//

#ifndef NVPRIMS_LIB_ANALYSIS_COST_H
#define NVPRIMS_LIB_ANALYSIS_COST_H

#include "mlir/IR/OperationSupport.h"

namespace mlir::nvprims {

/// A rough count of the vector instructions that the primitive `op` takes.
int64_t getInstructionCost(OperationName op);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_ANALYSIS_COST_H
