//===- Stream.cpp - Where the work and the memory of a call go ------------===//

#include "Stream.h"

#include <cstring>

using namespace mlir::nvprims;
using namespace mlir::nvprims::torch;

namespace {
struct CudaFunctions {
  CudaFunctions() {
    requireAtenFunction(createGuard, "aoti_torch_create_cuda_guard");
    requireAtenFunction(deleteGuard, "aoti_torch_delete_cuda_guard");
    requireAtenFunction(getStream, "aoti_torch_get_current_cuda_stream");
  }
  int32_t (*createGuard)(int32_t device, void **guard);
  int32_t (*deleteGuard)(void *guard);
  int32_t (*getStream)(int32_t device, void **stream);
};
} // namespace

static const CudaFunctions &getCuda() {
  static const CudaFunctions functions;
  return functions;
}

Stream::Stream(TorchDevice device, bool isSimulated) : device(device) {
  if (isSimulated) {
    handle = getSimulatedHandle();
    simulated = &runtime::cuda::SimulatedStream::get(handle);
  } else if (device.isCuda()) {
    checkAten(getCuda().getStream(device.index, &handle), "find its stream");
    checkAten(getCuda().createGuard(device.index, &guard), "select the GPU");
  }
}

Stream::~Stream() {
  if (guard)
    getCuda().deleteGuard(guard);
}

void *&Stream::getSimulatedHandle() {
  static thread_local void *handle = nullptr;
  return handle;
}

TorchTensor Stream::allocate(const Tensor &like) const {
  TorchTensor tensor = TorchTensor::allocate(like, device);
  if (!simulated)
    return tensor;
  Tensor memory = like;
  memory.data = tensor.getData();
  // All ones is a NaN in every float type, so reading too early shows.
  if (memory.data)
    std::memset(memory.data, 0xff, runtime::getSpan(memory));
  if (!putsWorkOff())
    return tensor;
  // As in a graph's private pool, the memory outlives the tensor.
  auto owner = std::make_shared<TorchTensor>(std::move(tensor));
  simulated->retain(owner);
  return TorchTensor::wrap(memory, device, std::move(owner));
}

TorchTensor Stream::allocateBytes(int64_t bytes) const {
  return allocate(nvprimsTensorMake(nullptr, NvprimsUInt8, 1, &bytes));
}
