//===- Device.h - What the runtime needs from the hardware ----------------===//
//
// The nvprimsRt functions keep track of a call's memory, its extern calls and
// its first failure, and leave the rest to a Device. Every method here reports
// a failure by throwing Error.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_DEVICE_H
#define NVPRIMS_LIB_RUNTIME_DEVICE_H

#include "ABI/ABI.h"
#include "Error.h"

#include <functional>
#include <memory>

namespace mlir::nvprims::runtime {

/// Returns the address of a symbol of the compiled module, or null.
using SymbolLookup = std::function<void *(const std::string &name)>;

/// Runs matmuls and convolutions, and keeps the packed weights of one instance.
class Library {
public:
  virtual ~Library() = default;
  virtual void call(int64_t call, const int64_t *slots, void *stream) = 0;
};

/// What a Device sees of one call.
struct DeviceCall {
  /// As Host has them.
  void *stream = nullptr;
  bool isAsynchronous = false;
  /// Whether the stream's work is being recorded into a CUDA graph, and not
  /// run.
  bool isCapturing = false;
  /// As nvprimsRtSetChecks.
  int64_t firstCheck = 0;
  /// The Device's own. Null when the call starts.
  void *state = nullptr;
};

/// Refuses the work that only a first call does, which cannot be recorded.
void requireNoCapture(const DeviceCall &call);

/// One per module. Calls on several threads use it at once.
class Device {
public:
  virtual ~Device() = default;

  /// Whether the host can read and write the device's addresses.
  virtual bool hasHostMemory() const = 0;

  /// Starts a call of a function.
  virtual void begin(DeviceCall &call) {}

  /// Memory for part of one call, where the host has no allocator. `bytes` is
  /// at least 1.
  virtual void *allocateTemporary(DeviceCall &call, int64_t bytes) = 0;
  virtual void freeTemporary(DeviceCall &call, void *address,
                             int64_t bytes) noexcept = 0;

  /// Memory that outlives the call: constants, what an instance keeps, and
  /// results where the host has no allocator.
  virtual void *allocatePersistent(DeviceCall &call, int64_t bytes) = 0;
  virtual void freePersistent(void *address) noexcept = 0;

  /// These copy in the order of the call's stream, and are done with the host's
  /// memory when they return.
  /// May exchange persistent memory that is final for an equal block that other
  /// instances use.
  virtual std::shared_ptr<void> share(std::shared_ptr<void> memory,
                                      int64_t bytes) {
    return memory;
  }

  virtual void copyToDevice(DeviceCall &call, void *destination,
                            const void *source, int64_t bytes) = 0;
  virtual void copyToHost(DeviceCall &call, void *destination,
                          const void *source, int64_t bytes) = 0;
  virtual void copyOnDevice(DeviceCall &call, void *destination,
                            const void *source, int64_t bytes) = 0;

  /// Waits for the work on the call's stream, and throws the fault of a launch.
  virtual void wait(DeviceCall &call) {}

  /// Names memory that this call's kernels may use and that did not come from
  /// this Device: arguments, results, extern results and constants used in
  /// place. The simulator reports accesses to any other.
  virtual void declareMemory(DeviceCall &call, const void *address,
                             int64_t bytes) {}

  /// As nvprimsRtLaunch. `blocks` is at least 1.
  virtual void launch(DeviceCall &call, int64_t kernel, const int64_t *slots,
                      int64_t blocks) = 0;

  /// Called once per instance, when a library call comes that the host
  /// declines.
  virtual std::unique_ptr<Library> createLibrary() = 0;

  /// Ends a call before its last temporaries are freed, and throws the fault of
  /// a launch. One that `hasFailed` leaves other calls' faults for later.
  virtual void finish(DeviceCall &call, bool hasFailed) {}
};

/// Host memory and oneDNN. It launches nothing. `info` outlives the device.
std::unique_ptr<Device> createCpuDevice(const abi::ModuleInfo &info);

/// For modules whose device is Cuda: a GPU, or the simulator if that is what
/// the module's symbols hold. Both arguments outlive the device.
std::unique_ptr<Device> createCudaDevice(const abi::ModuleInfo &info,
                                         const SymbolLookup &lookup);

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_DEVICE_H
