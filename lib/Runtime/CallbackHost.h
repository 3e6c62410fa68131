//===- CallbackHost.h - The callbacks of the C API as a Host --------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CALLBACKHOST_H
#define NVPRIMS_LIB_RUNTIME_CALLBACKHOST_H

#include "Host.h"

namespace mlir::nvprims::runtime {

class CallbackHost : public Host {
public:
  /// `callbacks` may be null.
  CallbackHost(const NvprimsHost *callbacks, const abi::ModuleInfo &info)
      : callbacks(callbacks ? *callbacks : NvprimsHost{}), calls(info.calls) {}

  void *getStream() override { return callbacks.stream; }
  bool isAsynchronous() override {
    return callbacks.stream || callbacks.allocate;
  }

  void *allocate(int64_t bytes, bool) override {
    if (!callbacks.allocate)
      return nullptr;
    return require(callbacks.allocate(callbacks.user, bytes), bytes, "");
  }
  void deallocate(void *address) noexcept override {
    if (callbacks.deallocate)
      callbacks.deallocate(callbacks.user, address);
  }
  /// Returns null if there is no such callback.
  void *allocateHostResult(int64_t index, int64_t bytes) {
    if (!callbacks.allocateResult)
      return nullptr;
    return require(callbacks.allocateResult(callbacks.user, index, bytes),
                   bytes, " for result " + std::to_string(index));
  }
  void releaseArgument(int64_t argument) noexcept override {
    if (callbacks.releaseArgument)
      callbacks.releaseArgument(callbacks.user, argument);
  }

  bool callExtern(int64_t call, int64_t *slots) override {
    if (callbacks.callExtern &&
        callbacks.callExtern(callbacks.user, call, slots))
      throw Error{NvprimsErrorHost, calls[call].location +
                                        ": the host failed in '" +
                                        calls[call].target + "'"};
    return callbacks.callExtern;
  }
  void takeBack(void *address) noexcept override {
    if (callbacks.releaseExtern)
      callbacks.releaseExtern(callbacks.user, address);
  }

  bool drawSeed(void *destination) override {
    if (callbacks.drawSeed && callbacks.drawSeed(callbacks.user, destination))
      throw Error{NvprimsErrorHost, "the host failed to draw a seed"};
    return callbacks.drawSeed;
  }

private:
  static void *require(void *address, int64_t bytes, const std::string &use) {
    if (!address)
      throw Error{NvprimsErrorOutOfMemory,
                  "out of memory: the host cannot allocate " +
                      std::to_string(bytes) + " bytes" + use};
    return address;
  }

  NvprimsHost callbacks;
  const std::vector<abi::CallInfo> &calls;
};

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CALLBACKHOST_H
