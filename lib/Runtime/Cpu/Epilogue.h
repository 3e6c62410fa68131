//===- Epilogue.h - Bias, residual and activation, element by element -----===//

#ifndef NVPRIMS_LIB_RUNTIME_CPU_EPILOGUE_H
#define NVPRIMS_LIB_RUNTIME_CPU_EPILOGUE_H

#include "Problem.h"

namespace mlir::nvprims::runtime {

/// Writes activation(sums + bias + residual) to the result, with PyTorch's
/// answers for NaN and infinities. `sums` is row-major, with the result's
/// shape. The bias runs along `biasAxis`.
void applyEpilogue(const float *sums, const Operands &operands, int biasAxis);

/// Runs `body`, and returns whether it met or made a NaN on any of the pool's
/// first `threads` threads.
bool raisesInvalidOperation(int threads, const std::function<void()> &body);

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CPU_EPILOGUE_H
