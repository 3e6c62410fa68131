//===- Passes.h - From GPU kernels to CUDA binaries -----------------------===//

#ifndef NVPRIMS_TARGET_CUDA_PASSES_H
#define NVPRIMS_TARGET_CUDA_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::nvprims {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nvprims/Target/Cuda/Passes.h.inc"

} // namespace mlir::nvprims

#endif // NVPRIMS_TARGET_CUDA_PASSES_H
