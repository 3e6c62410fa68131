//===- Preparation.h - Steps that the reference target shares -------------===//

#ifndef NVPRIMS_LIB_CONVERSION_NVPRIMSTOLINALG_PREPARATION_H
#define NVPRIMS_LIB_CONVERSION_NVPRIMSTOLINALG_PREPARATION_H

#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

namespace mlir::nvprims {

// The messages of the assertions on data.
inline constexpr StringLiteral kIndexErrorMessage = "index out of range";
inline constexpr StringLiteral kDivisionErrorMessage =
    "integer division by zero";

void inlineFusion(FusionOp fusion);

/// Replaces a dot by a product and a sum.
void expandDot(DotOp dot);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_NVPRIMSTOLINALG_PREPARATION_H
