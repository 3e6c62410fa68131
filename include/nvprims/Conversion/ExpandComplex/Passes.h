//===- Passes.h - Complex numbers as pairs of reals -----------------------===//

#ifndef NVPRIMS_CONVERSION_EXPANDCOMPLEX_PASSES_H
#define NVPRIMS_CONVERSION_EXPANDCOMPLEX_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::nvprims {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nvprims/Conversion/ExpandComplex/Passes.h.inc"

} // namespace mlir::nvprims

#endif // NVPRIMS_CONVERSION_EXPANDCOMPLEX_PASSES_H
