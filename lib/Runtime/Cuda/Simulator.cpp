//===- Simulator.cpp - A CUDA driver that runs kernels on the host --------===//

#include "Simulator.h"

#include "SimulatedStream.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;
using namespace mlir::nvprims::runtime::cuda;

// The limits of every supported chip.
static constexpr int64_t kMaxBlocks = std::numeric_limits<int32_t>::max();
static constexpr int64_t kMaxThreadsPerBlock = 1024;
static constexpr int64_t kMaxBlocksPerCluster = 8;
static constexpr int64_t kMaxStaticSharedBytes = 48 * 1024;
/// With the dynamic part, from sm_80 on, for a kernel that has asked for it.
static constexpr int64_t kMaxSharedBytes = 99 * 1024;
static constexpr int64_t kMaxParameterBytes = 32764;

namespace {
struct Allocations {
  std::mutex mutex;
  /// From each allocation's start to its end.
  std::map<Address, Address> ranges;
  /// The dynamic shared memory that kernels have asked for.
  std::map<Function, int64_t> sharedBytes;
};

struct ThreadState {
  Context context = nullptr, pushedOver = nullptr;
  std::span<const MemoryRange> lentMemory;
  char error[512] = {};
};
} // namespace

/// Has no destructor, so it outlasts the modules that are unloaded at exit.
static thread_local ThreadState thread;

/// Never destroyed, as modules may be unloaded while the process exits.
static Allocations &getAllocations() {
  static auto *allocations = new Allocations;
  return *allocations;
}

static Result refuse(Result result, const std::string &reason) {
  std::snprintf(thread.error, sizeof(thread.error), "%s", reason.c_str());
  return result;
}

static Result needContext() {
  if (thread.context)
    return Result::Success;
  return refuse(Result::InvalidContext, "no context is current");
}

/// Runs `body`, and returns `failure` if that throws.
template <typename Body>
static Result attempt(Result failure, const Body &body) {
  if (Result result = needContext(); result != Result::Success)
    return result;
  try {
    body();
    return Result::Success;
  } catch (const Error &error) {
    return refuse(failure, error.message);
  }
}

static Result enqueue(Stream stream, std::function<void()> work) {
  return attempt(Result::LaunchFailed, [&] {
    SimulatedStream::get(stream).enqueue(std::move(work));
  });
}

static Result needNoCapture(const char *action) {
  return attempt(Result::StreamCaptureUnsupported,
                 [&] { SimulatedStream::requireNoCapture(action); });
}

/// For the calls that wait for the whole context.
static Result drain(const char *action) {
  if (Result result = needNoCapture(action); result != Result::Success)
    return result;
  return attempt(Result::LaunchFailed, SimulatedStream::synchronizeAll);
}

static Result synchronize(Stream handle) {
  SimulatedStream &stream = SimulatedStream::get(handle);
  return attempt(stream.isCapturing() ? Result::StreamCaptureUnsupported
                                      : Result::LaunchFailed,
                 [&] { stream.synchronize(); });
}

static Result allocate(Address *address, size_t bytes) {
  if (Result result = needContext(); result != Result::Success)
    return result;
  void *memory = nullptr;
  if (posix_memalign(&memory, abi::kAlignment, bytes) != 0)
    return refuse(Result::OutOfMemory, "out of memory");
  // All ones is a NaN in every float type, so reading too early shows.
  std::memset(memory, 0xff, bytes);
  *address = reinterpret_cast<Address>(memory);
  std::lock_guard lock(getAllocations().mutex);
  getAllocations().ranges[*address] = *address + bytes;
  return Result::Success;
}

static Result release(Address address) {
  std::lock_guard lock(getAllocations().mutex);
  if (!getAllocations().ranges.erase(address))
    return refuse(Result::InvalidValue, "the address was not allocated");
  std::free(reinterpret_cast<void *>(address));
  return Result::Success;
}

static Result allocateNow(Address *address, size_t bytes) {
  Result result = needNoCapture("allocating memory");
  return result == Result::Success ? allocate(address, bytes) : result;
}

/// A kernel may use only the buffers that its parameters point into.
static std::vector<MemoryRange>
findReachableMemory(const abi::SimulatedKernel &kernel, void **parameters) {
  std::span<const MemoryRange> lent = std::exchange(thread.lentMemory, {});
  std::vector<MemoryRange> reachable;
  Allocations &allocations = getAllocations();
  std::lock_guard lock(allocations.mutex);
  for (void *parameter : std::span(parameters, kernel.numParameters)) {
    Address address = *static_cast<Address *>(parameter);
    for (const MemoryRange &range : lent)
      if (range.begin <= address && address < range.end)
        reachable.push_back(range);
    auto after = allocations.ranges.upper_bound(address);
    if (after != allocations.ranges.begin() && address < (--after)->second)
      reachable.push_back({after->first, after->second});
  }
  return reachable;
}

static Result allowSharedMemory(Function function, FunctionAttribute,
                                int bytes) {
  const auto &kernel = *reinterpret_cast<abi::SimulatedKernel *>(function);
  if (kernel.sharedBytes + bytes > kMaxSharedBytes)
    return refuse(Result::InvalidValue,
                  "some chips have less than " +
                      std::to_string(kernel.sharedBytes + bytes) +
                      " bytes of shared memory");
  std::lock_guard lock(getAllocations().mutex);
  getAllocations().sharedBytes[function] = bytes;
  return Result::Success;
}

static int64_t getAllowedSharedBytes(Function function) {
  std::lock_guard lock(getAllocations().mutex);
  return getAllocations().sharedBytes[function];
}

static Result launch(Function function, unsigned blocks, unsigned blocksY,
                     unsigned blocksZ, unsigned threads, unsigned threadsY,
                     unsigned threadsZ, unsigned dynamicSharedBytes,
                     Stream stream, void **parameters, void **) {
  const auto &kernel = *reinterpret_cast<abi::SimulatedKernel *>(function);
  std::vector<MemoryRange> memory = findReachableMemory(kernel, parameters);
  if (Result result = needContext(); result != Result::Success)
    return result;
  if (blocksY != 1 || blocksZ != 1 || threadsY != 1 || threadsZ != 1)
    return refuse(Result::InvalidValue,
                  "the simulator takes one-dimensional launches");

  struct Limit {
    const char *what;
    int64_t value, most;
  };
  for (auto [what, value, most] :
       {Limit{"blocks", blocks, kMaxBlocks},
        Limit{"threads per block", threads,
              std::min(kMaxThreadsPerBlock, kernel.maxThreadsPerBlock)},
        Limit{"blocks per cluster", kernel.blocksPerCluster,
              kMaxBlocksPerCluster},
        Limit{"bytes of shared memory", kernel.sharedBytes,
              kMaxStaticSharedBytes},
        Limit{"bytes of dynamic shared memory", dynamicSharedBytes,
              getAllowedSharedBytes(function)},
        Limit{"bytes of parameters", 8 * kernel.numParameters,
              kMaxParameterBytes}})
    if (value > most)
      return refuse(Result::InvalidValue,
                    "launch past a limit: " + std::to_string(value) + " " +
                        what + ", where the most is " + std::to_string(most));
  if (!blocks || !threads)
    return refuse(Result::InvalidValue, "the launch is empty");
  if (kernel.blocksPerCluster != 0 && blocks % kernel.blocksPerCluster != 0)
    return refuse(Result::InvalidValue,
                  "the grid is not made of whole clusters");

  std::vector<int64_t> values;
  for (void *parameter : std::span(parameters, kernel.numParameters))
    values.push_back(*static_cast<int64_t *>(parameter));
  return enqueue(stream, [=, &kernel]() mutable {
    static std::atomic<uint64_t> launches;
    std::vector<void *> addresses;
    for (int64_t &value : values)
      addresses.push_back(&value);
    std::string error =
        runGrid(kernel, addresses.data(), {blocks, threads, dynamicSharedBytes},
                memory, launches++);
    if (!error.empty())
      throw Error{NvprimsErrorDevice, error};
  });
}

static Result findKernel(Function *function, CodeModule module,
                         const char *name) {
  for (auto *kernel = reinterpret_cast<abi::SimulatedKernel *>(module);
       kernel->name; ++kernel) {
    if (std::strcmp(kernel->name, name) == 0) {
      *function = reinterpret_cast<Function>(kernel);
      return Result::Success;
    }
  }
  return refuse(Result::NotFound, std::string("there is no kernel ") + name);
}

template <typename T, typename U>
static Result give(T *out, U value) {
  *out = value;
  return Result::Success;
}

/// The host's memory is pageable, so the driver is done with it on return.
static Result copyWithHost(void *to, const void *from, size_t bytes,
                           Stream stream) {
  Result result = synchronize(stream);
  if (result == Result::Success)
    std::memcpy(to, from, bytes);
  return result;
}

/// Leaves out what only loading the driver or a math library needs.
static Driver createSimulator() {
  static char primaryContext;
  auto inContext = [](auto...) { return needContext(); };
  Driver d;
  d.cuGetErrorString = [](Result, const char **text) {
    return give(text, &thread.error[0]);
  };
  d.cuDeviceGet = [](int *device, int) { return give(device, 0); };
  d.cuDevicePrimaryCtxRetain = [](Context *context, int) {
    return give(context, reinterpret_cast<Context>(&primaryContext));
  };
  d.cuCtxGetDevice = [](int *device) { return give(device, 0); };
  d.cuCtxGetCurrent = [](Context *context) {
    return give(context, thread.context);
  };
  d.cuCtxSetCurrent = [](Context context) {
    return give(&thread.context, context);
  };
  d.cuCtxPushCurrent_v2 = [](Context context) {
    return give(&thread.pushedOver, std::exchange(thread.context, context));
  };
  d.cuCtxPopCurrent_v2 = [](Context *context) {
    return give(context, std::exchange(thread.context, thread.pushedOver));
  };
  d.cuCtxGetId = [](Context, unsigned long long *id) { return give(id, 1U); };
  d.cuCtxSynchronize = [] { return drain("waiting for the context"); };
  d.cuStreamSynchronize = synchronize;
  d.cuStreamIsCapturing = [](Stream stream, CaptureStatus *status) {
    return give(status, SimulatedStream::get(stream).isCapturing()
                            ? CaptureStatus::Active
                            : CaptureStatus::None);
  };

  d.cuDeviceGetDefaultMemPool = inContext;
  d.cuMemPoolSetAttribute = inContext;
  d.cuMemAlloc_v2 = allocateNow;
  d.cuMemFree_v2 = [](Address address) {
    Result result = drain("freeing memory");
    return result == Result::Success ? release(address) : result;
  };
  d.cuMemAllocAsync = [](Address *address, size_t bytes, Stream) {
    return allocate(address, bytes);
  };
  d.cuMemFreeAsync = [](Address address, Stream handle) {
    SimulatedStream &stream = SimulatedStream::get(handle);
    if (!stream.putsWorkOff())
      return release(address);
    stream.retain({nullptr, [address](void *) { release(address); }});
    return Result::Success;
  };
  d.cuMemHostAlloc = [](void **memory, size_t bytes, unsigned) {
    Address address = 0;
    Result result = allocateNow(&address, bytes);
    *memory = reinterpret_cast<void *>(address);
    return result;
  };
  d.cuMemHostGetDevicePointer_v2 = [](Address *address, void *host, unsigned) {
    return give(address, reinterpret_cast<Address>(host));
  };
  d.cuMemcpyHtoDAsync_v2 = [](Address to, const void *from, size_t n,
                              Stream stream) {
    return copyWithHost(reinterpret_cast<void *>(to), from, n, stream);
  };
  d.cuMemcpyDtoHAsync_v2 = [](void *to, Address from, size_t n, Stream stream) {
    return copyWithHost(to, reinterpret_cast<void *>(from), n, stream);
  };
  d.cuMemcpyDtoDAsync_v2 = [](Address to, Address from, size_t n,
                              Stream stream) {
    return enqueue(stream, [=] {
      std::memcpy(reinterpret_cast<void *>(to), reinterpret_cast<void *>(from),
                  n);
    });
  };
  d.cuMemsetD8Async = [](Address to, unsigned char byte, size_t n,
                         Stream stream) {
    return enqueue(stream,
                   [=] { std::memset(reinterpret_cast<void *>(to), byte, n); });
  };

  d.cuModuleLoadData = [](CodeModule *module, const void *image) {
    *module = static_cast<CodeModule>(const_cast<void *>(image));
    return needNoCapture("loading kernels");
  };
  d.cuModuleUnload = [](CodeModule) { return drain("unloading kernels"); };
  d.cuModuleGetFunction = findKernel;
  d.cuFuncSetAttribute = allowSharedMemory;
  d.cuLaunchKernel = launch;
  return d;
}

const Driver &mlir::nvprims::runtime::cuda::getSimulator() {
  static const Driver simulator = createSimulator();
  return simulator;
}

void mlir::nvprims::runtime::cuda::lendToSimulator(
    std::span<const MemoryRange> memory) {
  thread.lentMemory = memory;
}
