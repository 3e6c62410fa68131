//===- CudaLibrary.h - Matmuls and convolutions on a GPU ------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CUDA_CUDALIBRARY_H
#define NVPRIMS_LIB_RUNTIME_CUDA_CUDALIBRARY_H

#include "DeviceTensor.h"
#include "Runtime/Device.h"

namespace mlir::nvprims::runtime::cuda {

/// Serves a host that has no library of its own. Both arguments outlive it.
std::unique_ptr<Library> createCudaLibrary(const abi::ModuleInfo &info,
                                           const Driver &driver);

/// One of NVIDIA's libraries in one context, used by one thread at a time.
class VendorLibrary {
public:
  virtual ~VendorLibrary() = default;
  /// `tensors` are the call's operands and then its result. None is empty, but
  /// for one that is absent.
  virtual void run(const abi::CallInfo &call,
                   std::span<const DeviceTensor> tensors, Workspace &work) = 0;
};

/// These throw if the library is missing, or its header was at build time.
std::unique_ptr<VendorLibrary> createCublas();
std::unique_ptr<VendorLibrary> createCudnn();

/// Opens `soname` from the loader's path or from under CUDA_HOME.
void *openVendorLibrary(const std::string &soname);
void *findVendorFunction(void *library, const char *name);

} // namespace mlir::nvprims::runtime::cuda

#endif // NVPRIMS_LIB_RUNTIME_CUDA_CUDALIBRARY_H
