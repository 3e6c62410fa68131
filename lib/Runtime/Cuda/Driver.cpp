//===- Driver.cpp - Loads the CUDA driver at run time ---------------------===//

#include "Driver.h"

#include "Runtime/Error.h"

#include <dlfcn.h>

using namespace mlir::nvprims::runtime;
using namespace mlir::nvprims::runtime::cuda;

static std::string formatVersion(int version) {
  return std::to_string(version / 1000) + "." +
         std::to_string(version % 1000 / 10);
}

static Driver openDriver() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    throw Error{NvprimsErrorDevice,
                std::string("no CUDA driver was found (") + dlerror() +
                    "); the target 'cuda-sim' runs GPU kernels without one"};

  Driver driver;
  const char *missing = nullptr;
#define NVPRIMS_LOAD(name, ...)                                                \
  driver.name =                                                                \
      reinterpret_cast<decltype(driver.name)>(dlsym(library, #name));          \
  if (!driver.name)                                                            \
    missing = #name;
  NVPRIMS_DRIVER_FUNCTIONS(NVPRIMS_LOAD)
#undef NVPRIMS_LOAD

  int version = 0;
  if (driver.cuDriverGetVersion &&
      driver.cuDriverGetVersion(&version) == Result::Success &&
      version < kOldestDriver)
    throw Error{NvprimsErrorDevice,
                "the CUDA driver is too old: it supports CUDA " +
                    formatVersion(version) + ", and nvprims needs " +
                    formatVersion(kOldestDriver)};
  if (missing)
    throw Error{NvprimsErrorDevice,
                std::string("the CUDA driver has no ") + missing};
  driver.check(driver.cuInit(0), "initialise the CUDA driver");
  return driver;
}

const Driver &Driver::load() {
  static const Driver driver = openDriver();
  return driver;
}

void Driver::fail(Result result, const std::string &action) const {
  const char *reason = nullptr;
  if (cuGetErrorString(result, &reason) != Result::Success || !reason)
    reason = "unknown error";
  throw Error{result == Result::OutOfMemory ? NvprimsErrorOutOfMemory
                                            : NvprimsErrorDevice,
              "cannot " + action + ": " + reason + " (CUDA error " +
                  std::to_string(static_cast<unsigned>(result)) + ")"};
}

Context Driver::getContext() const {
  Context context = nullptr;
  check(cuCtxGetCurrent(&context), "find the CUDA context");
  if (context)
    return context;
  // It is never released: the thread keeps it, and so may a framework.
  int device = 0;
  check(cuDeviceGet(&device, 0), "find a GPU");
  check(cuDevicePrimaryCtxRetain(&context, device), "create a CUDA context");
  check(cuCtxSetCurrent(context), "enter the CUDA context");
  return context;
}

int Driver::getCapability() const {
  getContext();
  int device = 0, major = 0, minor = 0;
  check(cuCtxGetDevice(&device), "find the GPU");
  check(cuDeviceGetAttribute(&major, DeviceAttribute::Major, device),
        "identify the GPU");
  check(cuDeviceGetAttribute(&minor, DeviceAttribute::Minor, device),
        "identify the GPU");
  return major * 10 + minor;
}

int32_t nvprimsGetGpuCapability() {
  try {
    return Driver::load().getCapability();
  } catch (const Error &) {
    return 0;
  }
}
