//===- Passes.h - Kernel and host code generation -------------------------===//

#ifndef NVPRIMS_CODEGEN_PASSES_H
#define NVPRIMS_CODEGEN_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::nvprims {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nvprims/Codegen/Passes.h.inc"

} // namespace mlir::nvprims

#endif // NVPRIMS_CODEGEN_PASSES_H
