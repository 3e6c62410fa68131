//===- Passes.h - Math functions as inline code ---------------------------===//

#ifndef NVPRIMS_CONVERSION_EXPANDMATH_PASSES_H
#define NVPRIMS_CONVERSION_EXPANDMATH_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::nvprims {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nvprims/Conversion/ExpandMath/Passes.h.inc"

} // namespace mlir::nvprims

#endif // NVPRIMS_CONVERSION_EXPANDMATH_PASSES_H
