//===- Passes.h - Groups primitives into kernels --------------------------===//

#ifndef NVPRIMS_FUSION_PASSES_H
#define NVPRIMS_FUSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::nvprims {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nvprims/Fusion/Passes.h.inc"

} // namespace mlir::nvprims

#endif // NVPRIMS_FUSION_PASSES_H
