//===- Steps.h - The ops of host programs that a profile shows ------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_HOST_STEPS_H
#define NVPRIMS_LIB_KERNELGEN_HOST_STEPS_H

#include "mlir/IR/BuiltinOps.h"
#include "nvprims/Dialect/NVKernel/IR/NVKernel.h"

namespace mlir::nvprims {

/// Returns them in the order of abi::ModuleInfo::steps.
inline SmallVector<Operation *> findSteps(ModuleOp module) {
  using namespace nvkernel;
  SmallVector<Operation *> steps;
  for (HostOp host : module.getOps<HostOp>())
    host.walk([&](Operation *op) {
      if (isa<RunOp, LibraryOp, SortRowsOp, TasksOp, HostCallOp>(op))
        steps.push_back(op);
    });
  return steps;
}

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_HOST_STEPS_H
