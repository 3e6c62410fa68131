//===- ExpandComplex.h - Complex numbers as pairs of reals ----------------===//

#ifndef NVPRIMS_LIB_CONVERSION_EXPANDCOMPLEX_EXPANDCOMPLEX_H
#define NVPRIMS_LIB_CONVERSION_EXPANDCOMPLEX_EXPANDCOMPLEX_H

#include "mlir/IR/Builders.h"

namespace mlir::nvprims {

/// Computes the results of `op`, which takes or gives complex tensors, from
/// their real and imaginary parts. Returns none if `op` computes nothing.
SmallVector<Value> expandComplex(OpBuilder &builder, Operation *op);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_EXPANDCOMPLEX_EXPANDCOMPLEX_H
