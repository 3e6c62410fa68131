//===- Passes.h - From fused groups to GPU kernels ------------------------===//

#ifndef NVPRIMS_KERNELGEN_GPU_PASSES_H
#define NVPRIMS_KERNELGEN_GPU_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::nvprims {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nvprims/KernelGen/GPU/Passes.h.inc"

} // namespace mlir::nvprims

#endif // NVPRIMS_KERNELGEN_GPU_PASSES_H
