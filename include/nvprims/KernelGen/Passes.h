//===- Passes.h - Kernel and host code generation -------------------------===//

#ifndef NVPRIMS_KERNELGEN_PASSES_H
#define NVPRIMS_KERNELGEN_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::nvprims {

/// Returns `bits`, or for 0 the width of the host's vector registers.
unsigned resolveVectorBits(unsigned bits);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nvprims/KernelGen/Passes.h.inc"

} // namespace mlir::nvprims

#endif // NVPRIMS_KERNELGEN_PASSES_H
