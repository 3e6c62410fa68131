//===- GpuObject.h - A module's GPU kernels as an object file -------------===//

#ifndef NVPRIMS_LIB_DRIVER_GPUOBJECT_H
#define NVPRIMS_LIB_DRIVER_GPUOBJECT_H

#include "Targets.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::nvprims {

/// Moves the GPU kernels out of `module`, which the target's pipeline has
/// lowered. The object is empty for a target that has none.
FailureOr<std::string> emitGpuObject(ModuleOp module, const Target &target,
                                     StringRef dumpDirectory);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_DRIVER_GPUOBJECT_H
