//===- Libraries.h - PyTorch's matmul, convolution and generator ----------===//
//
// GPU code uses these, so TF32 and cuDNN follow PyTorch's settings. The entry
// points for the CPU and for CUDA are twins, and the simulator takes the first.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_TORCH_LIBRARIES_H
#define NVPRIMS_LIB_TORCH_LIBRARIES_H

#include "Stream.h"

namespace mlir::nvprims::torch {

/// Makes a library call whose result has its address in `slots`.
void callLibrary(const abi::CallInfo &call, const int64_t *slots,
                 const Stream &stream);

/// Makes a convolution whose result has no address in `slots`, and returns the
/// result, with the strides that they give. Returns none if the result is empty
/// or the stream puts work off.
TorchTensor callForResult(const abi::CallInfo &call, const int64_t *slots,
                          const Stream &stream);

void drawSeed(void *destination, const Stream &stream);

} // namespace mlir::nvprims::torch

#endif // NVPRIMS_LIB_TORCH_LIBRARIES_H
