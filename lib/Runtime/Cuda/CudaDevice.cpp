//===- CudaDevice.cpp - Runs a module through the CUDA driver API ---------===//
//
// The same code drives NVIDIA's driver and the simulator.
//
//===----------------------------------------------------------------------===//

#include "ABI/CudaImage.h"
#include "CudaLibrary.h"
#include "Driver.h"
#include "Faults.h"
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

/// Kernels whose module is gone, but which may still be waiting to run.
struct RetiredCode {
  CodeModule module;
  /// Owns the simulator's kernels.
  SymbolLookup lookup;
};

/// What all modules share in one context.
struct ContextState {
  std::mutex mutex;
  /// For the calls that do not wait for their kernels.
  FaultWords deferredFaults;
  /// Each call that does wait takes a pair for itself.
  std::vector<FaultWords> spareFaults;
  /// Unloaded when the next module is loaded.
  std::vector<RetiredCode> retired;
  /// Never unloaded, as nothing tells when the last graph that holds them goes.
  std::vector<RetiredCode> captured;
};

/// The module's kernels in one context.
struct LoadedCode {
  ContextState *shared = nullptr;
  CodeModule module = nullptr;
  std::vector<Function> kernels;
  bool ranAsynchronously = false, wasCaptured = false;
};

struct CallState {
  LoadedCode *code = nullptr;
  FaultWords faults;
  std::vector<MemoryRange> declaredMemory;
};

class CudaDevice final : public Device {
public:
  CudaDevice(const abi::ModuleInfo &info, const SymbolLookup &lookup,
             const abi::CudaImage *image,
             const abi::SimulatedKernel *simulatedKernels)
      : info(info), lookup(lookup), image(image),
        simulatedKernels(simulatedKernels),
        driver(simulatedKernels ? getSimulator() : Driver::load()),
        firstPlace(registerPlaces(info.messages)) {
    if (simulatedKernels)
      cpu = createCpuDevice(info);
  }

  /// A garbage collector may run this at any time, during a capture too. So it
  /// calls the driver only if no host has taken charge of the streams.
  ~CudaDevice() override {
    for (auto &[context, code] : loaded) {
      if (!code.module)
        continue;
      if (!code.ranAsynchronously) {
        inContext(context,
                  [&, &code = code] { driver.cuModuleUnload(code.module); });
        continue;
      }
      std::lock_guard lock(code.shared->mutex);
      (code.wasCaptured ? code.shared->captured : code.shared->retired)
          .push_back({code.module, lookup});
    }
  }

  bool hasHostMemory() const override { return simulatedKernels; }

  void begin(DeviceCall &call) override {
    Context context = driver.getContext();
    CaptureStatus status = CaptureStatus::None;
    driver.check(driver.cuStreamIsCapturing(getStream(call), &status),
                 "use the stream");
    call.isCapturing = status != CaptureStatus::None;
    LoadedCode &code = getCode(context, call);
    call.state = new CallState{&code, takeFaultWords(*code.shared, call), {}};
    if (call.isAsynchronous)
      throwFault(call, " (in an earlier call, which did not wait for the GPU; "
                       "this call was not run)");
  }

  void *allocateTemporary(DeviceCall &call, int64_t bytes) override {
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

  void copyOnDevice(DeviceCall &call, void *destination, const void *source,
                    int64_t bytes) override {
    driver.check(driver.cuMemcpyDtoDAsync_v2(toAddress(destination),
                                             toAddress(source), bytes,
                                             getStream(call)),
                 "copy on the GPU");
  }

  void wait(DeviceCall &call) override {
    driver.check(driver.cuStreamSynchronize(getStream(call)),
                 "finish the GPU's work");
    throwFault(call, call.isAsynchronous ? kThisOrEarlier : "");
  }

  void declareMemory(DeviceCall &call, const void *address,
                     int64_t bytes) override {
    if (simulatedKernels)
      getState(call).declaredMemory.push_back(
          {toAddress(address), toAddress(address) + bytes});
  }

  void launch(DeviceCall &call, int64_t kernel, const int64_t *slots,
              int64_t blocks) override {
    CallState &state = getState(call);
    const abi::KernelInfo &kernelInfo = info.kernels[kernel];
    if (blocks > std::numeric_limits<int32_t>::max())
      throw Error{NvprimsErrorDevice, "cannot launch " + kernelInfo.name +
                                          ": " + std::to_string(blocks) +
                                          " blocks exceed a grid's limit"};

    thread_local std::vector<void *> parameters;
    parameters.clear();
    for (int64_t i = 0; i < kernelInfo.numParameters; ++i)
      parameters.push_back(const_cast<int64_t *>(slots + i));
    int64_t faultBase = (firstPlace + call.firstCheck - 1) << abi::kFaultBits;
    parameters.insert(parameters.end(),
                      {&state.faults.report, &state.faults.latch, &faultBase});
    if (simulatedKernels)
      lendToSimulator(state.declaredMemory);
    Result result = driver.cuLaunchKernel(
        state.code->kernels[kernel], blocks, 1, 1, kernelInfo.threadsPerBlock,
        1, 1, kernelInfo.sharedBytes, getStream(call), parameters.data(),
        /*extra=*/nullptr);
    if (result != Result::Success)
      driver.fail(result, "run " + kernelInfo.name);
  }

  std::unique_ptr<Library> createLibrary() override {
    return cpu ? cpu->createLibrary() : createCudaLibrary(info, driver);
  }

  void finish(DeviceCall &call, bool hasFailed) override {
    Error *error = catchErrors([&] {
      if (!call.isAsynchronous)
        wait(call);
      else if (!hasFailed)
        throwFault(call, kThisOrEarlier);
      driver.check(cleanUpFailure.exchange(Result::Success),
                   "free memory on the GPU");
    });
    std::unique_ptr<CallState> state(
        static_cast<CallState *>(std::exchange(call.state, nullptr)));
    if (state && !call.isAsynchronous) {
      std::lock_guard lock(state->code->shared->mutex);
      state->code->shared->spareFaults.push_back(state->faults);
    }
    rethrow(error);
  }

private:
  static constexpr const char *kThisOrEarlier =
      " (in this call, or in an earlier one that did not wait for the GPU)";

  static CallState &getState(DeviceCall &call) {
    return *static_cast<CallState *>(call.state);
  }

  /// A capture would record the clearing of the words, so it leaves them alone.
  void throwFault(DeviceCall &call, const char *when) {
    if (!call.state || call.isCapturing)
      return;
    if (auto error = getState(call).faults.take(driver, getStream(call)))
      throw Error{error->kind, error->message + when};
  }

  static Address toAddress(const void *address) {
    return reinterpret_cast<Address>(address);
  }

  static Stream getStream(DeviceCall &call) {
    return static_cast<Stream>(call.stream);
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

  /// A context's address may come back for another, but its number does not.
  ContextState &getContextState(Context context) {
    static std::mutex mutex;
    static auto &states =
        *new std::map<std::pair<const Driver *, uint64_t>, ContextState>;
    unsigned long long id = 0;
    driver.check(driver.cuCtxGetId(context, &id), "identify the CUDA context");
    std::lock_guard lock(mutex);
    return states[{&driver, id}];
  }

  LoadedCode &getCode(Context context, DeviceCall &call) {
    std::lock_guard lock(mutex);
    auto found = loaded.find(context);
    if (found == loaded.end()) {
      requireNoCapture(call);
      found = loaded.emplace(context, load(getContextState(context))).first;
    }
    found->second.ranAsynchronously |= call.isAsynchronous;
    found->second.wasCaptured |= call.isCapturing;
    return found->second;
  }

  FaultWords takeFaultWords(ContextState &shared, DeviceCall &call) {
    std::lock_guard lock(shared.mutex);
    if (call.isAsynchronous) {
      if (!shared.deferredFaults.reportOnHost) {
        requireNoCapture(call);
        shared.deferredFaults = FaultWords::create(driver, getStream(call));
      }
      return shared.deferredFaults;
    }
    keepFreedMemory();
    if (shared.spareFaults.empty())
      return FaultWords::create(driver, getStream(call));
    FaultWords words = shared.spareFaults.back();
    shared.spareFaults.pop_back();
    return words;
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

  void unloadRetiredCode(ContextState &shared) {
    std::unique_lock lock(shared.mutex);
    std::vector<RetiredCode> retired = std::exchange(shared.retired, {});
    lock.unlock();
    if (!retired.empty())
      driver.check(driver.cuCtxSynchronize(), "finish the GPU's work");
    for (const RetiredCode &code : retired)
      driver.check(driver.cuModuleUnload(code.module), "unload kernels");
  }

  LoadedCode load(ContextState &shared) {
    unloadRetiredCode(shared);
    LoadedCode code;
    code.shared = &shared;
    if (!info.kernels.empty())
      code.module = loadModule();
    for (const abi::KernelInfo &kernel : info.kernels) {
      Result result = driver.cuModuleGetFunction(
          &code.kernels.emplace_back(), code.module, kernel.name.c_str());
      if (result == Result::Success && kernel.sharedBytes != 0)
        result = driver.cuFuncSetAttribute(
            code.kernels.back(), FunctionAttribute::MaxDynamicSharedBytes,
            static_cast<int>(kernel.sharedBytes));
      if (result != Result::Success) {
        driver.cuModuleUnload(code.module);
        driver.fail(result, "prepare " + kernel.name);
      }
    }
    return code;
  }

  const abi::ModuleInfo &info;
  const SymbolLookup &lookup;
  const abi::CudaImage *image;
  const abi::SimulatedKernel *simulatedKernels;
  const Driver &driver;
  /// As registerPlaces gave it.
  int64_t firstPlace;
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
  return std::make_unique<CudaDevice>(info, lookup, image, simulatedKernels);
}
