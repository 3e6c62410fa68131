//===- Stream.h - Where the work and the memory of a call go --------------===//

#ifndef NVPRIMS_LIB_TORCH_STREAM_H
#define NVPRIMS_LIB_TORCH_STREAM_H

#include "Aten.h"
#include "Runtime/Cuda/SimulatedStream.h"

namespace mlir::nvprims::torch {

/// The calling thread's stream for a device, and for that time its current GPU.
/// The simulator's tensors are on the CPU, where PyTorch's ops run at once, so
/// this puts them into the order of its stream.
class Stream {
public:
  Stream(TorchDevice device, bool isSimulated);
  Stream(const Stream &) = delete;
  ~Stream();

  /// The calling thread's stream on the simulator.
  static void *&getSimulatedHandle();

  void *getHandle() const { return handle; }
  TorchDevice getDevice() const { return device; }

  /// Memory from PyTorch's allocator, which is safe to free in stream order.
  TorchTensor allocate(const Tensor &like) const;
  TorchTensor allocateBytes(int64_t bytes) const;

  /// Whether `run` would return before PyTorch's ops could run.
  bool putsWorkOff() const { return simulated && simulated->putsWorkOff(); }
  /// `work` calls PyTorch's ops, and owns what it refers to.
  template <typename Work>
  void run(Work work) const {
    if (simulated)
      simulated->enqueue(std::move(work));
    else
      work();
  }
  /// Lets PyTorch's ops be called directly. A capture refuses this.
  void catchUp() const {
    if (simulated)
      simulated->synchronize();
  }

private:
  TorchDevice device;
  void *handle = nullptr, *guard = nullptr;
  runtime::cuda::SimulatedStream *simulated = nullptr;
};

} // namespace mlir::nvprims::torch

#endif // NVPRIMS_LIB_TORCH_STREAM_H
