//===- CpuDevice.cpp - The host as a device -------------------------------===//

#include "Arena.h"
#include "ConstantMemory.h"
#include "OneDnn.h"
#include "Runtime/Device.h"
#include "SharedConstants.h"

#include <cstring>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

namespace {

class CpuDevice final : public Device {
public:
  explicit CpuDevice(const abi::ModuleInfo &info) : info(info) {}
  /// The arenas may have grown for this module alone.
  ~CpuDevice() override { releaseIdleArenas(); }

  bool hasHostMemory() const override { return true; }

  void *allocateTemporary(DeviceCall &, int64_t bytes) override {
    return allocateInArena(bytes);
  }
  void freeTemporary(DeviceCall &, void *address, int64_t) noexcept override {
    freeInArena(address);
  }
  void *allocatePersistent(DeviceCall &, int64_t bytes) override {
    return allocateConstant(bytes);
  }
  void freePersistent(void *address) noexcept override {
    freeConstant(address);
  }

  std::shared_ptr<void> share(std::shared_ptr<void> memory,
                              int64_t bytes) override {
    return shareConstant(std::move(memory), bytes);
  }

  void copyToDevice(DeviceCall &, void *destination, const void *source,
                    int64_t bytes) override {
    std::memcpy(destination, source, bytes);
  }
  void copyToHost(DeviceCall &, void *destination, const void *source,
                  int64_t bytes) override {
    std::memcpy(destination, source, bytes);
  }
  void copyOnDevice(DeviceCall &, void *destination, const void *source,
                    int64_t bytes) override {
    std::memcpy(destination, source, bytes);
  }

  void launch(DeviceCall &, int64_t, const int64_t *, int64_t) override {
    throw Error{NvprimsErrorDevice, "a CPU module launched a GPU kernel"};
  }
  std::unique_ptr<Library> createLibrary() override {
    return createOneDnnLibrary(info);
  }

private:
  const abi::ModuleInfo &info;
};

} // namespace

std::unique_ptr<Device> runtime::createCpuDevice(const abi::ModuleInfo &info) {
  return std::make_unique<CpuDevice>(info);
}
