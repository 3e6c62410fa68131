//===- CudaLibrary.cpp - Sends library calls to cuBLASLt and cuDNN --------===//

#include "CudaLibrary.h"

#include <algorithm>
#include <cstdlib>
#include <dlfcn.h>
#include <map>
#include <mutex>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;
using namespace mlir::nvprims::runtime::cuda;

void *cuda::openVendorLibrary(const std::string &soname) {
  if (void *library = dlopen(soname.c_str(), RTLD_NOW | RTLD_LOCAL))
    return library;
  std::string reason = dlerror();
  const char *home = std::getenv("CUDA_HOME");
  std::string root = home ? home : "/usr/local/cuda";
  for (const char *folder : {"/lib64/", "/lib/"})
    if (void *library =
            dlopen((root + folder + soname).c_str(), RTLD_NOW | RTLD_LOCAL))
      return library;
  throw Error{NvprimsErrorDevice, "cannot load " + soname + " (" + reason +
                                      "); set CUDA_HOME or LD_LIBRARY_PATH"};
}

void *cuda::findVendorFunction(void *library, const char *name) {
  if (void *function = dlsym(library, name))
    return function;
  throw Error{NvprimsErrorDevice,
              std::string("NVIDIA's library has no function ") + name};
}

#ifndef NVPRIMS_HAS_CUBLAS
std::unique_ptr<VendorLibrary> cuda::createCublas() {
  throw Error{NvprimsErrorDevice,
              "matmul on a GPU is off: this build found no cublasLt.h"};
}
#endif

#ifndef NVPRIMS_HAS_CUDNN
std::unique_ptr<VendorLibrary> cuda::createCudnn() {
  throw Error{NvprimsErrorDevice,
              "convolution on a GPU is off: this build found no cudnn.h"};
}
#endif

namespace {
class CudaLibrary final : public Library {
public:
  CudaLibrary(const abi::ModuleInfo &info, const Driver &driver)
      : info(info), driver(driver) {}

  ~CudaLibrary() override {
    for (auto &[context, state] : contexts) {
      if (driver.cuCtxPushCurrent_v2(context) != Result::Success)
        continue;
      driver.cuCtxSynchronize();
      state.cublas.reset();
      state.cudnn.reset();
      if (state.module)
        driver.cuModuleUnload(state.module);
      Context popped = nullptr;
      driver.cuCtxPopCurrent_v2(&popped);
    }
  }

  void call(int64_t index, const int64_t *slots, void *stream) override {
    const abi::CallInfo &call = info.calls[index];
    std::vector<DeviceTensor> tensors;
    for (const auto *values : {&call.operands, &call.results})
      for (const abi::ValueInfo &value : *values)
        tensors.push_back(DeviceTensor::read(value, slots));
    const DeviceTensor &result = tensors.back();
    if (result.dtype < abi::DType::Float16)
      throw Error{NvprimsErrorInvalidArgument,
                  "a GPU has no matmul or convolution of integers"};
    if (!result.getNumElements())
      return;

    Context context = driver.getContext();
    std::lock_guard lock(mutex);
    ContextState &state = contexts[context];
    if (!state.copyKernel)
      state.copyKernel = Workspace::loadCopyKernel(driver, state.module);
    Workspace work(driver, static_cast<Stream>(stream), state.copyKernel);
    // Kernels apply every epilogue but the bias of a matmul.
    bool isMatmul = call.kind == abi::CallInfo::Kind::Matmul;
    if (!tensors[0].getNumElements() || !tensors[1].getNumElements()) {
      work.fill(isMatmul ? tensors[2] : DeviceTensor(), result);
    } else {
      std::unique_ptr<VendorLibrary> &library =
          isMatmul ? state.cublas : state.cudnn;
      if (!library)
        library = isMatmul ? createCublas() : createCudnn();
      library->run(call, tensors, work);
    }
    work.release();
  }

private:
  struct ContextState {
    CodeModule module = nullptr;
    Function copyKernel = nullptr;
    std::unique_ptr<VendorLibrary> cublas, cudnn;
  };

  const abi::ModuleInfo &info;
  const Driver &driver;
  std::mutex mutex;
  std::map<Context, ContextState> contexts;
};
} // namespace

std::unique_ptr<Library> cuda::createCudaLibrary(const abi::ModuleInfo &info,
                                                 const Driver &driver) {
  return std::make_unique<CudaLibrary>(info, driver);
}
