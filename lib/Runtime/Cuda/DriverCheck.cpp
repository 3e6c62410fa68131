//===- DriverCheck.cpp - Compares Driver.h with NVIDIA's header -----------===//

#include "Driver.h"

#include <cuda.h>
#include <type_traits>

using namespace mlir::nvprims::runtime::cuda;

namespace {
template <typename T>
struct Native {
  using Type = T;
};
template <>
struct Native<Result> {
  using Type = CUresult;
};
template <>
struct Native<DeviceAttribute> {
  using Type = CUdevice_attribute;
};
template <>
struct Native<FunctionAttribute> {
  using Type = CUfunction_attribute;
};
template <>
struct Native<PoolAttribute> {
  using Type = CUmemPool_attribute;
};
template <>
struct Native<CaptureStatus *> {
  using Type = CUstreamCaptureStatus *;
};

template <typename... Parameters>
using NativeFunction = CUresult(typename Native<Parameters>::Type...);

template <typename Ours, typename Theirs>
constexpr bool agree(Ours ours, Theirs theirs) {
  return sizeof(Ours) == sizeof(Theirs) &&
         static_cast<unsigned>(ours) == static_cast<unsigned>(theirs);
}
} // namespace

// The header renames a function when its signature changes. So each name must
// also be the one that the header's macros expand it to.
#define NVPRIMS_SPELL(name) #name
#define NVPRIMS_CHECK(name, ...)                                               \
  static_assert(std::is_same_v<decltype(name), NativeFunction<__VA_ARGS__>>);  \
  static_assert(sizeof(#name) == sizeof(NVPRIMS_SPELL(name)));
NVPRIMS_DRIVER_FUNCTIONS(NVPRIMS_CHECK)

static_assert(agree(Result::Success, CUDA_SUCCESS));
static_assert(agree(Result::InvalidValue, CUDA_ERROR_INVALID_VALUE));
static_assert(agree(Result::OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY));
static_assert(agree(Result::InvalidContext, CUDA_ERROR_INVALID_CONTEXT));
static_assert(agree(Result::NotFound, CUDA_ERROR_NOT_FOUND));
static_assert(agree(Result::LaunchFailed, CUDA_ERROR_LAUNCH_FAILED));
static_assert(agree(DeviceAttribute::Major,
                    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
static_assert(agree(DeviceAttribute::Minor,
                    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
static_assert(agree(FunctionAttribute::MaxDynamicSharedBytes,
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
static_assert(agree(PoolAttribute::ReleaseThreshold,
                    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD));
static_assert(agree(kHostAllocDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP));
static_assert(agree(Result::StreamCaptureUnsupported,
                    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
static_assert(agree(CaptureStatus::None, CU_STREAM_CAPTURE_STATUS_NONE));
static_assert(agree(CaptureStatus::Active, CU_STREAM_CAPTURE_STATUS_ACTIVE));
