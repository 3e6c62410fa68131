//===- OneDnn.h - Matmul and convolution on oneDNN ------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CPU_ONEDNN_H
#define NVPRIMS_LIB_RUNTIME_CPU_ONEDNN_H

#include "Runtime/Device.h"

namespace mlir::nvprims::runtime {

/// `info` outlives the library.
std::unique_ptr<Library> createOneDnnLibrary(const abi::ModuleInfo &info);

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CPU_ONEDNN_H
