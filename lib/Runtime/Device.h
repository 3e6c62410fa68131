//===- Device.h - What the runtime needs from the hardware ----------------===//
//
// The nvprimsRt functions keep track of a call's memory, its extern calls and
// its first failure, and leave the rest to a Device. Every method here reports
// a failure by throwing Error.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_DEVICE_H
#define NVPRIMS_LIB_RUNTIME_DEVICE_H

#include "Error.h"
#include "Runtime/ABI.h"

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
  /// All zeros where the caller gave none.
  NvprimsHost host = {};
  /// The Device's own. Null when the call starts.
  void *state = nullptr;
};

/// One per module. Calls on several threads use it at once.
class Device {
public:
  virtual ~Device() = default;

  /// Whether the host can read and write the device's addresses.
  virtual bool hasHostMemory() const = 0;

  /// Memory for part of one call, where the host has no allocator. `bytes` is
  /// at least 1.
  virtual void *allocateTemporary(DeviceCall &call, int64_t bytes) = 0;
  virtual void freeTemporary(DeviceCall &call, void *address,
                             int64_t bytes) noexcept = 0;

  /// Memory that outlives the call: constants, what an instance keeps, and
  /// results where the host has no allocator.
  virtual void *allocatePersistent(DeviceCall &call, int64_t bytes) = 0;
  virtual void freePersistent(void *address) noexcept = 0;

  /// Both copy in the order of the call's stream, and are done with the host's
  /// memory when they return.
  virtual void copyToDevice(DeviceCall &call, void *destination,
                            const void *source, int64_t bytes) = 0;
  virtual void copyToHost(DeviceCall &call, void *destination,
                          const void *source, int64_t bytes) = 0;

  /// Names memory that this call's kernels may use and that did not come from
  /// this Device: arguments, results, extern results and constants used in
  /// place. The simulator reports accesses to any other.
  virtual void declareMemory(DeviceCall &call, const void *address,
                             int64_t bytes) {}

  /// As nvprimsRtLaunch. `blocks` is at least 1.
  virtual void launch(DeviceCall &call, int64_t kernel, const int64_t *slots,
                      int64_t blocks) = 0;

  /// Called once per instance, when a library call comes and the host has no
  /// `callLibrary`.
  virtual std::unique_ptr<Library> createLibrary() = 0;

  /// Ends a call, failed or not, before its last temporaries are freed.
  /// Returns the abi::Fault bits of its launches.
  virtual int32_t finish(DeviceCall &call) = 0;
};

/// Host memory and oneDNN. It launches nothing. `info` outlives the device.
std::unique_ptr<Device> createCpuDevice(const abi::ModuleInfo &info);

/// For modules whose device is Cuda: a GPU, or the simulator if that is what
/// the module's symbols hold. Both arguments outlive the device.
std::unique_ptr<Device> createCudaDevice(const abi::ModuleInfo &info,
                                         const SymbolLookup &lookup);

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_DEVICE_H
