//===- CudaDevice.cpp - Runs a module through the CUDA driver API ---------===//
//
// The same code drives NVIDIA's driver and the simulator.
//
//===----------------------------------------------------------------------===//

#include "CudaLibrary.h"
#include "Driver.h"
#include "Runtime/CudaImage.h"
#include "Runtime/Device.h"
#include "Simulator.h"

#include <atomic>
#include <map>
#include <mutex>
#include <utility>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;
using namespace mlir::nvprims::runtime::cuda;

namespace {

/// A word of the host's memory that kernels can write, so that reading it needs
/// no copy and no wait.
struct FaultWord {
  int32_t *host = nullptr;
  Address device = 0;

  int32_t take() const { return std::atomic_ref(*host).exchange(0); }
};

/// The module's kernels in one context.
struct LoadedCode {
  CodeModule module = nullptr;
  std::vector<Function> kernels;
  /// Shared by the calls that do not wait for their kernels.
  FaultWord deferredFaults;
  /// Each call that does wait takes one for itself.
  std::vector<FaultWord> spareFaults;
};

struct CallState {
  LoadedCode *code = nullptr;
  FaultWord faults;
  std::vector<MemoryRange> declaredMemory;
};

class CudaDevice final : public Device {
public:
  CudaDevice(const abi::ModuleInfo &info, const abi::CudaImage *image,
             const abi::SimulatedKernel *simulatedKernels)
      : info(info), image(image), simulatedKernels(simulatedKernels),
        driver(simulatedKernels ? getSimulator() : Driver::load()) {
    if (simulatedKernels)
      cpu = createCpuDevice(info);
  }

  ~CudaDevice() override {
    for (auto &[context, code] : loaded)
      inContext(context, [&, &code = code] { unload(code); });
  }

  bool hasHostMemory() const override { return simulatedKernels; }

  void *allocateTemporary(DeviceCall &call, int64_t bytes) override {
    enter(call);
    Address address = 0;
    driver.check(driver.cuMemAllocAsync(&address, bytes, getStream(call)),
                 "allocate memory on the GPU");
    return reinterpret_cast<void *>(address);
  }

  void freeTemporary(DeviceCall &call, void *address,
                     int64_t) noexcept override {
    remember(driver.cuMemFreeAsync(toAddress(address), getStream(call)));
  }

  void *allocatePersistent(DeviceCall &, int64_t bytes) override {
    Context context = driver.getContext();
    Address address = 0;
    driver.check(driver.cuMemAlloc_v2(&address, std::max<int64_t>(bytes, 1)),
                 "allocate memory on the GPU");
    std::lock_guard lock(mutex);
    owners[address] = context;
    return reinterpret_cast<void *>(address);
  }

  void freePersistent(void *address) noexcept override {
    std::unique_lock lock(mutex);
    auto owner = owners.extract(toAddress(address));
    lock.unlock();
    if (owner)
      inContext(owner.mapped(),
                [&] { remember(driver.cuMemFree_v2(owner.key())); });
  }

  void copyToDevice(DeviceCall &call, void *destination, const void *source,
                    int64_t bytes) override {
    driver.getContext();
    driver.check(driver.cuMemcpyHtoDAsync_v2(toAddress(destination), source,
                                             bytes, getStream(call)),
                 "copy to the GPU");
    wait(call);
  }

  void copyToHost(DeviceCall &call, void *destination, const void *source,
                  int64_t bytes) override {
    driver.getContext();
    driver.check(driver.cuMemcpyDtoHAsync_v2(destination, toAddress(source),
                                             bytes, getStream(call)),
                 "copy from the GPU");
    wait(call);
  }

  void declareMemory(DeviceCall &call, const void *address,
                     int64_t bytes) override {
    if (simulatedKernels)
      enter(call).declaredMemory.push_back(
          {toAddress(address), toAddress(address) + bytes});
  }

  void launch(DeviceCall &call, int64_t kernel, const int64_t *slots,
              int64_t blocks) override {
    CallState &state = enter(call);
    const abi::KernelInfo &kernelInfo = info.kernels[kernel];
    if (blocks > std::numeric_limits<int32_t>::max())
      throw Error{NvprimsErrorDevice, "cannot launch " + kernelInfo.name +
                                          ": " + std::to_string(blocks) +
                                          " blocks exceed a grid's limit"};

    thread_local std::vector<void *> parameters;
    parameters.clear();
    for (int64_t i = 0; i < kernelInfo.numParameters; ++i)
      parameters.push_back(const_cast<int64_t *>(slots + i));
    parameters.push_back(&state.faults.device);
    if (simulatedKernels)
      lendToSimulator(state.declaredMemory);
    Result result = driver.cuLaunchKernel(
        state.code->kernels[kernel], blocks, 1, 1, kernelInfo.threadsPerBlock,
        1, 1, /*sharedMemBytes=*/0, getStream(call), parameters.data(),
        /*extra=*/nullptr);
    if (result != Result::Success)
      driver.fail(result, "run " + kernelInfo.name);
  }

  std::unique_ptr<Library> createLibrary() override {
    return cpu ? cpu->createLibrary() : createCudaLibrary(info, driver);
  }

  int32_t finish(DeviceCall &call) override {
    std::unique_ptr<CallState> state(
        static_cast<CallState *>(std::exchange(call.state, nullptr)));
    int32_t faults = 0;
    if (isAsynchronous(call)) {
      // Nothing waits, so these may be the faults of an earlier call.
      faults = state ? state->faults.take() : 0;
    } else {
      driver.getContext();
      Result result = driver.cuStreamSynchronize(getStream(call));
      if (state) {
        faults = state->faults.take();
        std::lock_guard lock(mutex);
        state->code->spareFaults.push_back(state->faults);
      }
      driver.check(result, "finish the GPU's work");
    }
    driver.check(cleanUpFailure.exchange(Result::Success),
                 "free memory on the GPU");
    return faults;
  }

private:
  static Address toAddress(const void *address) {
    return reinterpret_cast<Address>(address);
  }

  static Stream getStream(DeviceCall &call) {
    return static_cast<Stream>(call.host.stream);
  }

  /// A host that manages streams decides for itself when to wait.
  static bool isAsynchronous(DeviceCall &call) {
    return call.host.stream || call.host.allocate;
  }

  void wait(DeviceCall &call) {
    driver.check(driver.cuStreamSynchronize(getStream(call)),
                 "finish the GPU's work");
  }

  /// Keeps a failure from where none can be thrown, for the end of a call.
  void remember(Result result) noexcept {
    if (result != Result::Success)
      cleanUpFailure = result;
  }

  /// The context is gone, with all its memory, if the process is exiting.
  template <typename Body>
  void inContext(Context context, Body body) noexcept {
    if (driver.cuCtxPushCurrent_v2(context) != Result::Success)
      return;
    body();
    remember(driver.cuCtxPopCurrent_v2(&context));
  }

  CallState &enter(DeviceCall &call) {
    if (call.state)
      return *static_cast<CallState *>(call.state);
    Context context = driver.getContext();
    std::lock_guard lock(mutex);
    auto found = loaded.find(context);
    if (found == loaded.end())
      found = loaded.emplace(context, load()).first;
    LoadedCode &code = found->second;

    FaultWord faults = code.deferredFaults;
    if (!isAsynchronous(call)) {
      keepFreedMemory();
      if (code.spareFaults.empty())
        code.spareFaults.push_back(createFaultWord());
      faults = code.spareFaults.back();
      code.spareFaults.pop_back();
    }
    auto *state = new CallState{&code, faults, {}};
    call.state = state;
    return *state;
  }

  /// By default the driver's pool returns its memory at every wait.
  void keepFreedMemory() {
    int device = 0;
    MemoryPool pool = nullptr;
    uint64_t threshold = std::numeric_limits<uint64_t>::max();
    driver.check(driver.cuCtxGetDevice(&device), "find the GPU");
    driver.check(driver.cuDeviceGetDefaultMemPool(&pool, device),
                 "find the GPU's memory pool");
    driver.check(driver.cuMemPoolSetAttribute(
                     pool, PoolAttribute::ReleaseThreshold, &threshold),
                 "set up the GPU's memory pool");
  }

  FaultWord createFaultWord() {
    void *memory = nullptr;
    driver.check(
        driver.cuMemHostAlloc(&memory, sizeof(int32_t), kHostAllocDeviceMap),
        "allocate pinned memory");
    FaultWord word{new (memory) int32_t(0)};
    Result result =
        driver.cuMemHostGetDevicePointer_v2(&word.device, memory, 0);
    if (result != Result::Success) {
      remember(driver.cuMemFreeHost(memory));
      driver.fail(result, "map pinned memory");
    }
    return word;
  }

  CodeModule loadModule() {
    CodeModule module = nullptr;
    if (simulatedKernels) {
      driver.check(driver.cuModuleLoadData(&module, simulatedKernels),
                   "load the kernels");
      return module;
    }
    // A cubin suits one family of chips and needs a driver as new as ptxas.
    const char *cubin = reinterpret_cast<const char *>(image + 1);
    if (image->cubinBytes &&
        driver.cuModuleLoadData(&module, cubin) == Result::Success)
      return module;
    Result result = driver.cuModuleLoadData(&module, cubin + image->cubinBytes);
    if (result != Result::Success)
      driver.fail(result, "load the kernels on this sm_" +
                              std::to_string(driver.getCapability()) +
                              " GPU, which may be older than the chip that "
                              "they were compiled for");
    return module;
  }

  LoadedCode load() {
    LoadedCode code;
    try {
      code.deferredFaults = createFaultWord();
      if (!info.kernels.empty())
        code.module = loadModule();
      for (const abi::KernelInfo &kernel : info.kernels)
        driver.check(driver.cuModuleGetFunction(&code.kernels.emplace_back(),
                                                code.module,
                                                kernel.name.c_str()),
                     "find a kernel");
    } catch (const Error &) {
      unload(code);
      throw;
    }
    return code;
  }

  void unload(LoadedCode &code) noexcept {
    remember(driver.cuCtxSynchronize());
    if (code.module)
      remember(driver.cuModuleUnload(code.module));
    if (code.deferredFaults.host)
      remember(driver.cuMemFreeHost(code.deferredFaults.host));
    for (FaultWord word : code.spareFaults)
      remember(driver.cuMemFreeHost(word.host));
  }

  const abi::ModuleInfo &info;
  const abi::CudaImage *image;
  const abi::SimulatedKernel *simulatedKernels;
  const Driver &driver;
  /// Runs the simulator's matmuls and convolutions.
  std::unique_ptr<Device> cpu;

  std::mutex mutex;
  std::map<Context, LoadedCode> loaded;
  std::map<Address, Context> owners;
  std::atomic<Result> cleanUpFailure = Result::Success;
};

} // namespace

std::unique_ptr<Device>
mlir::nvprims::runtime::createCudaDevice(const abi::ModuleInfo &info,
                                         const SymbolLookup &lookup) {
  auto *image = static_cast<const abi::CudaImage *>(
      lookup(std::string(abi::kCudaImageSymbol)));
  auto *simulatedKernels = static_cast<const abi::SimulatedKernel *>(
      lookup(std::string(abi::kSimulatedImageSymbol)));
  if (!image && !simulatedKernels)
    throw Error{NvprimsErrorInvalidArgument, "the module holds no GPU kernels"};
  return std::make_unique<CudaDevice>(info, image, simulatedKernels);
}
