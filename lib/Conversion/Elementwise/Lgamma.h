//===- Lgamma.h - The logarithm of the gamma function ---------------------===//

#ifndef NVPRIMS_LIB_CONVERSION_ELEMENTWISE_LGAMMA_H
#define NVPRIMS_LIB_CONVERSION_ELEMENTWISE_LGAMMA_H

#include "Lanes.h"

namespace mlir::nvprims {

/// Returns log|gamma(input)| for f32 or f64. The math dialect has no such op.
Lanes emitLgamma(Lanes input);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_ELEMENTWISE_LGAMMA_H
