//===- Passes.h - The exit for other GPU runtimes -------------------------===//

#ifndef NVPRIMS_GPULAUNCH_PASSES_H
#define NVPRIMS_GPULAUNCH_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::nvprims {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nvprims/GpuLaunch/Passes.h.inc"

} // namespace mlir::nvprims

#endif // NVPRIMS_GPULAUNCH_PASSES_H
