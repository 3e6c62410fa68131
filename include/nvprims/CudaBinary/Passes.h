//===- Passes.h - From GPU kernels to CUDA binaries -----------------------===//

#ifndef NVPRIMS_CUDABINARY_PASSES_H
#define NVPRIMS_CUDABINARY_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::nvprims {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nvprims/CudaBinary/Passes.h.inc"

} // namespace mlir::nvprims

#endif // NVPRIMS_CUDABINARY_PASSES_H
