//===- CallingConvention.h - Lets the runtime call a function on tensors --===//

#ifndef NVPRIMS_LIB_REFERENCE_CALLINGCONVENTION_H
#define NVPRIMS_LIB_REFERENCE_CALLINGCONVENTION_H

#include "KernelGen/Host/ModuleInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::nvprims {

/// Gives `function` the name and the signature of its host function. Arguments,
/// constants, seeds and the results of `nvtensor.extern` are copied into
/// tensors, and results out of them, so no aliasing reaches the computation.
LogicalResult convertToHostFunction(func::FuncOp function,
                                    ModuleInterface &interface);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_REFERENCE_CALLINGCONVENTION_H
