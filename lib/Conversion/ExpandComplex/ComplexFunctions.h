//===- ComplexFunctions.h - Elementary functions of a complex tensor ------===//

#ifndef NVPRIMS_LIB_CONVERSION_EXPANDCOMPLEX_COMPLEXFUNCTIONS_H
#define NVPRIMS_LIB_CONVERSION_EXPANDCOMPLEX_COMPLEXFUNCTIONS_H

#include "Dialect/NVPrims/IR/PrimBuilder.h"

namespace mlir::nvprims {

struct ComplexParts {
  Value re, im;
};

/// Applies the pointwise primitive `op` to `operands`. Gives no imaginary part
/// for a real result, and nothing for an op that treats each part on its own.
ComplexParts applyComplexFunction(PrimBuilder &b, Operation *op,
                                  ArrayRef<ComplexParts> operands);

Value createHypot(PrimBuilder &b, ComplexParts z);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_EXPANDCOMPLEX_COMPLEXFUNCTIONS_H
