//===- Epilogue.h - Bias, residual and activation, element by element -----===//

#ifndef NVPRIMS_LIB_RUNTIME_CPU_EPILOGUE_H
#define NVPRIMS_LIB_RUNTIME_CPU_EPILOGUE_H

#include "Problem.h"

namespace mlir::nvprims::runtime {

/// Writes activation(sums + bias + residual) to the result, with PyTorch's
/// answers for NaN and infinities. `sums` is row-major, with the result's
/// shape. The bias runs along `biasAxis`.
void applyEpilogue(const float *sums, const Operands &operands, int biasAxis);

/// The same for a result without gaps, in which all else is summed. Only stored
/// libraries leave an activation to the runtime.
void activateInPlace(const Tensor &result, abi::Activation activation);

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CPU_EPILOGUE_H
