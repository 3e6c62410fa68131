//===- Driver.h - The part of the CUDA driver API that nvprims calls ------===//
//
// These declarations need no toolkit, so that every build can run on a GPU.
// Where there is one, DriverCheck.cpp compares them with NVIDIA's header.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CUDA_DRIVER_H
#define NVPRIMS_LIB_RUNTIME_CUDA_DRIVER_H

#include <cstddef>
#include <string>

struct CUctx_st;
struct CUfunc_st;
struct CUmemPoolHandle_st;
struct CUmod_st;
struct CUstream_st;

namespace mlir::nvprims::runtime::cuda {

using Context = CUctx_st *;
using Function = CUfunc_st *;
using MemoryPool = CUmemPoolHandle_st *;
using CodeModule = CUmod_st *;
using Stream = CUstream_st *;
using Address = unsigned long long;

enum class Result : unsigned {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  InvalidContext = 201,
  NotFound = 500,
  LaunchFailed = 719,
  StreamCaptureUnsupported = 900,
};

enum class DeviceAttribute : unsigned { Major = 75, Minor = 76 };
enum class FunctionAttribute : unsigned { MaxDynamicSharedBytes = 8 };
enum class PoolAttribute : unsigned { ReleaseThreshold = 4 };
enum class CaptureStatus : unsigned { None = 0, Active = 1 };
inline constexpr unsigned kHostAllocDeviceMap = 2;

/// CUDA 12.0, in the form of cuDriverGetVersion.
inline constexpr int kOldestDriver = 12000;

// clang-format off
#define NVPRIMS_DRIVER_FUNCTIONS(X)                                            \
  X(cuCtxGetCurrent, Context *)                                                \
  X(cuCtxGetDevice, int *)                                                     \
  X(cuCtxGetId, Context, unsigned long long *)                                 \
  X(cuCtxPopCurrent_v2, Context *)                                             \
  X(cuCtxPushCurrent_v2, Context)                                              \
  X(cuCtxSetCurrent, Context)                                                  \
  X(cuCtxSynchronize)                                                          \
  X(cuDeviceGet, int *, int)                                                   \
  X(cuDeviceGetAttribute, int *, DeviceAttribute, int)                         \
  X(cuDeviceGetDefaultMemPool, MemoryPool *, int)                              \
  X(cuDevicePrimaryCtxRetain, Context *, int)                                  \
  X(cuDriverGetVersion, int *)                                                 \
  X(cuFuncSetAttribute, Function, FunctionAttribute, int)                      \
  X(cuGetErrorString, Result, const char **)                                   \
  X(cuInit, unsigned)                                                          \
  X(cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned,          \
    unsigned, unsigned, unsigned, Stream, void **, void **)                    \
  X(cuMemAlloc_v2, Address *, size_t)                                          \
  X(cuMemAllocAsync, Address *, size_t, Stream)                                \
  X(cuMemFree_v2, Address)                                                     \
  X(cuMemFreeAsync, Address, Stream)                                           \
  X(cuMemHostAlloc, void **, size_t, unsigned)                                 \
  X(cuMemHostGetDevicePointer_v2, Address *, void *, unsigned)                 \
  X(cuMemPoolSetAttribute, MemoryPool, PoolAttribute, void *)                  \
  X(cuMemcpyDtoDAsync_v2, Address, Address, size_t, Stream)                    \
  X(cuMemcpyDtoHAsync_v2, void *, Address, size_t, Stream)                     \
  X(cuMemcpyHtoDAsync_v2, Address, const void *, size_t, Stream)               \
  X(cuMemsetD8Async, Address, unsigned char, size_t, Stream)                   \
  X(cuModuleGetFunction, Function *, CodeModule, const char *)                 \
  X(cuModuleLoadData, CodeModule *, const void *)                              \
  X(cuModuleUnload, CodeModule)                                                \
  X(cuStreamIsCapturing, Stream, CaptureStatus *)                              \
  X(cuStreamSynchronize, Stream)
// clang-format on

/// NVIDIA's driver, or the simulator in its place.
struct Driver {
  /// Loads and initialises libcuda on first use. Throws if there is no driver,
  /// it is too old or it finds no GPU.
  static const Driver &load();

  /// Throws unless `result` is success. `action` completes "cannot ...".
  void check(Result result, const char *action) const {
    if (result != Result::Success)
      fail(result, action);
  }
  [[noreturn]] void fail(Result result, const std::string &action) const;

  /// Returns this thread's context. A thread with none gets the primary context
  /// of the first GPU, as it would from the CUDA runtime.
  Context getContext() const;

  /// Identifies the chip of this thread's context, as 90 does sm_90.
  int getCapability() const;

#define NVPRIMS_MEMBER(name, ...) Result (*name)(__VA_ARGS__) = nullptr;
  NVPRIMS_DRIVER_FUNCTIONS(NVPRIMS_MEMBER)
#undef NVPRIMS_MEMBER
};

} // namespace mlir::nvprims::runtime::cuda

#endif // NVPRIMS_LIB_RUNTIME_CUDA_DRIVER_H
