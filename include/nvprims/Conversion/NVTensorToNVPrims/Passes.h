//===- Passes.h - Decomposition of layers ---------------------------------===//

#ifndef NVPRIMS_CONVERSION_NVTENSORTONVPRIMS_PASSES_H
#define NVPRIMS_CONVERSION_NVTENSORTONVPRIMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir {
class RewritePatternSet;
} // namespace mlir

namespace mlir::nvprims {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"

/// No pattern creates an op that another must decompose, so one walk suffices.
void populateNVTensorToNVPrimsPatterns(RewritePatternSet &patterns);

} // namespace mlir::nvprims

#endif // NVPRIMS_CONVERSION_NVTENSORTONVPRIMS_PASSES_H
