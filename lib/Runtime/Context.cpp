//===- Context.cpp - One call of a host function --------------------------===//

#include "Context.h"
#include "Cpu/Arena.h"
#include "Cpu/Sort.h"
#include "Profile.h"
#include "Threads.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <memory_resource>
#include <mutex>
#include <utility>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

struct NvprimsContext {
  /// Memory to give back.
  struct Loan {
    enum class From { Device, Allocator, Call };
    void *address;
    From from;
    int64_t bytes = 0;
  };

  /// Where the results of the function that is running go.
  enum class Results { ToCaller, ToInstance, ToTemporaries };

  NvprimsContext(NvprimsInstance &instance, Host &host)
      : instance(instance), module(*instance.module), device(*module.device),
        host(host), call{host.getStream(), host.isAsynchronous()} {
    loans.reserve(kUsualLoans);
    if (module.isProfiled)
      seconds.resize(module.info.steps.size());
  }

  /// Runs `body` unless the call has failed, and keeps what it throws.
  template <typename Body>
  auto attempt(const Body &body) noexcept -> decltype(body()) {
    try {
      if (!error)
        return body();
    } catch (...) {
      error = captureException();
    }
    return decltype(body())();
  }

  /// As attempt, for the work of the step that was named last.
  template <typename Body>
  void attemptStep(const Body &body) noexcept {
    if (step < 0 || error)
      return attempt(body);
    int64_t number = std::exchange(step, -1);
    host.beginStep(module.info.steps[number]);
    attempt([&] {
      if (seconds.empty() || call.isCapturing)
        return body();
      device.wait(call);
      auto start = std::chrono::steady_clock::now();
      body();
      device.wait(call);
      seconds[number] += std::chrono::duration<double>(
                             std::chrono::steady_clock::now() - start)
                             .count();
    });
    host.endStep();
  }

  void *allocateTemporary(int64_t bytes, bool isShared) {
    if (void *address = host.allocate(bytes, isShared)) {
      loans.push_back({address, Loan::From::Allocator});
      device.declareMemory(call, address, bytes);
    } else {
      loans.push_back(
          {device.allocateTemporary(call, bytes), Loan::From::Device, bytes});
    }
    return loans.back().address;
  }

  void giveBack(Loan loan) {
    if (loan.from == Loan::From::Device)
      device.freeTemporary(call, loan.address, loan.bytes);
    else if (loan.from == Loan::From::Allocator)
      host.deallocate(loan.address);
    else
      host.takeBack(loan.address);
  }

  /// Tells the simulator of the tensors in `slots`.
  void declare(const std::vector<abi::ValueInfo> &values,
               const int64_t *slots) {
    if (module.info.device == abi::ModuleInfo::Device::Cpu ||
        !device.hasHostMemory())
      return;
    for (const abi::ValueInfo &value : values) {
      if (value.kind != abi::ValueInfo::Kind::Tensor || value.overwrites >= 0) {
        slots += value.getNumSlots();
        continue;
      }
      Tensor tensor = readSlots(value, slots);
      device.declareMemory(call, tensor.data, getSpan(tensor));
    }
  }

  std::shared_ptr<void> allocatePersistent(int64_t bytes) {
    if (std::shared_ptr<void> memory = host.allocatePersistent(bytes))
      return memory;
    // Once shared, it may outlive this instance.
    return {device.allocatePersistent(call, bytes),
            [owner = instance.module](void *address) {
              owner->device->freePersistent(address);
            }};
  }

  void *keep(int64_t bytes) {
    kept->results.push_back({allocatePersistent(bytes), bytes});
    void *address = kept->results.back().memory.get();
    device.declareMemory(call, address, bytes);
    return address;
  }

  NvprimsInstance &instance;
  Module &module;
  Device &device;
  Host &host;
  DeviceCall call;
  Error *error = nullptr;
  Results results = Results::ToCaller;
  /// The results so far of a function whose results go to the instance.
  NvprimsInstance::KeptCall *kept = nullptr;

  /// The step that is about to run, if anything watches the steps.
  int64_t step = -1;
  bool isWatched = host.watchesSteps();
  /// The time spent in each step. Empty unless the module is profiled.
  std::vector<double> seconds;

  static constexpr size_t kUsualLoans = 128;
  alignas(Loan) std::array<std::byte, kUsualLoans * sizeof(Loan)> storage;
  std::pmr::monotonic_buffer_resource resource{storage.data(), storage.size()};
  std::pmr::vector<Loan> loans{&resource};
};

/// Even an empty tensor has an address of its own.
static int64_t getAllocationSize(int64_t bytes) {
  if (bytes < 0)
    throw Error{NvprimsErrorOutOfMemory,
                "out of memory: a tensor's size is negative or overflows"};
  return std::max<int64_t>(bytes, 1);
}

Error *runtime::callFunction(NvprimsInstance &instance, int64_t function,
                             int64_t *slots, Host &host) noexcept {
  NvprimsContext context(instance, host);
  context.attempt([&] {
    context.device.begin(context.call);
    context.declare(context.module.info.functions[function].arguments, slots);
  });
  {
    TeamScope scope;
    context.module.functions[function].entry(&context, slots);
  }
  if (!context.seconds.empty())
    context.attempt([&] { addToProfile(context.module, context.seconds); });
  Error *late =
      catchErrors([&] { context.device.finish(context.call, context.error); });
  for (NvprimsContext::Loan loan : context.loans)
    context.giveBack(loan);
  if (!context.error)
    return late;
  nvprimsErrorDestroy(late);
  return context.error;
}

static int64_t countSlots(const std::vector<abi::ValueInfo> &values) {
  int64_t count = 0;
  for (const abi::ValueInfo &value : values)
    count += value.getNumSlots();
  return count;
}

static void callExtern(NvprimsContext &context, int64_t call, int64_t *slots) {
  const abi::CallInfo &info = context.module.info.calls[call];
  releaseTeam();
  if (!context.host.callExtern(call, slots))
    throw Error{NvprimsErrorHost, info.location + ": '" + info.target +
                                      "' needs a host framework to run it"};
  slots += countSlots(info.operands);
  context.declare(info.results, slots);
  for (const abi::ValueInfo &result : info.results) {
    if (result.kind == abi::ValueInfo::Kind::Tensor && result.overwrites < 0 &&
        *slots)
      context.loans.push_back(
          {reinterpret_cast<void *>(*slots), NvprimsContext::Loan::From::Call});
    slots += result.getNumSlots();
  }
}

static void callOwnLibrary(NvprimsContext &context, int64_t call,
                           const int64_t *slots) {
  NvprimsInstance &instance = context.instance;
  std::call_once(instance.hasLibrary,
                 [&] { instance.library = context.device.createLibrary(); });
  instance.library->call(call, slots, context.call.stream);
}

NVPRIMS_API int64_t nvprimsRtIsHealthy(NvprimsContext *context) {
  context->attempt([&] { context->host.poll(); });
  return !context->error;
}

NVPRIMS_API void *nvprimsRtAlloc(NvprimsContext *context, int64_t bytes) {
  return context->attempt([&] {
    return context->allocateTemporary(getAllocationSize(bytes),
                                      /*isShared=*/false);
  });
}

NVPRIMS_API void *nvprimsRtAllocShared(NvprimsContext *context, int64_t bytes) {
  return context->attempt([&] {
    void *address = context->allocateTemporary(getAllocationSize(bytes),
                                               /*isShared=*/true);
    if (context->device.hasHostMemory())
      preferHugePages(address, bytes);
    return address;
  });
}

NVPRIMS_API void nvprimsRtFree(NvprimsContext *context, void *address) {
  context->attempt([&] {
    auto &loans = context->loans;
    auto loan = std::find_if(loans.rbegin(), loans.rend(), [&](auto &loan) {
      return loan.address == address;
    });
    if (loan == loans.rend())
      return;
    context->giveBack(*loan);
    loans.erase(std::prev(loan.base()));
  });
}

NVPRIMS_API void nvprimsRtRelease(NvprimsContext *context, int64_t argument) {
  if (!context->error)
    context->host.releaseArgument(argument);
}

NVPRIMS_API void *nvprimsRtResult(NvprimsContext *context, int64_t index,
                                  void *given, int64_t bytes) {
  return context->attempt([&] {
    int64_t size = getAllocationSize(bytes);
    if (context->results == NvprimsContext::Results::ToTemporaries)
      return context->allocateTemporary(size, /*isShared=*/false);
    if (context->results == NvprimsContext::Results::ToInstance)
      return context->keep(size);
    if (!given)
      given = context->host.allocateResult(index, size);
    context->device.declareMemory(context->call, given, bytes);
    if (context->device.hasHostMemory())
      preferHugePages(given, bytes);
    return given;
  });
}

NVPRIMS_API void *nvprimsRtAdoptResult(NvprimsContext *context, int64_t index,
                                       void *given, int64_t bytes,
                                       void *source) {
  return context->attempt([&] {
    if (!given && context->results == NvprimsContext::Results::ToCaller &&
        context->host.adoptResult(index, source))
      return source;
    void *result = nvprimsRtResult(context, index, given, bytes);
    if (result && bytes > 0)
      context->device.copyOnDevice(context->call, result, source, bytes);
    return result;
  });
}

NVPRIMS_API void *nvprimsRtConstant(NvprimsContext *context, int64_t id,
                                    void *data, int64_t bytes) {
  return context->attempt([&] {
    if (context->device.hasHostMemory()) {
      context->device.declareMemory(context->call, data, bytes);
      return data;
    }
    std::lock_guard lock(context->module.mutex);
    std::shared_ptr<void> &constant = context->module.constants[id];
    if (!constant) {
      requireNoCapture(context->call);
      auto copy = context->allocatePersistent(getAllocationSize(bytes));
      context->device.copyToDevice(context->call, copy.get(), data, bytes);
      constant = std::move(copy);
    }
    return constant.get();
  });
}

NVPRIMS_API void nvprimsRtSetChecks(NvprimsContext *context, int64_t first) {
  context->call.firstCheck = first;
}

NVPRIMS_API void nvprimsRtSetStep(NvprimsContext *context, int64_t step) {
  if (context->isWatched || !context->seconds.empty())
    context->step = step;
}

NVPRIMS_API void nvprimsRtCheck(NvprimsContext *context, int64_t holds,
                                int64_t message, int64_t lhs, int64_t rhs) {
  if (holds)
    return;
  context->attempt([&] {
    std::string text = context->module.info.messages[message];
    for (auto [marker, value] : {std::pair("{0}", lhs), std::pair("{1}", rhs)})
      for (size_t at; (at = text.find(marker)) != std::string::npos;)
        text.replace(at, 3, std::to_string(value));
    throw Error{NvprimsErrorInvalidArgument, text};
  });
}

NVPRIMS_API void nvprimsRtParallel(NvprimsContext *context,
                                   NvprimsCpuKernel kernel,
                                   const int64_t *slots, int64_t tasks,
                                   int64_t cycles) {
  context->attemptStep([&] {
    std::atomic<int32_t> fault = 0;
    balancedFor(tasks, cycles, [&](int64_t begin, int64_t end) {
      if (int32_t found = kernel(slots, begin, end))
        fault = found;
    });
    if (!fault)
      return;
    const std::vector<std::string> &messages = context->module.info.messages;
    int64_t check = fault >> abi::kFaultBits;
    throw describeFault(
        fault, check ? messages[context->call.firstCheck + check - 1] : "");
  });
}

namespace {
/// A task may run on any thread, so it asks the host for nothing.
struct TaskHost final : Host {
  void *allocateResult(int64_t, int64_t) override { return nullptr; }
};
} // namespace

NVPRIMS_API void nvprimsRtTasks(NvprimsContext *context,
                                NvprimsHostFunction task, const int64_t *slots,
                                int64_t numSlots) {
  context->attemptStep([&] {
    int64_t count = slots[0], threads = getNumThreads();
    // Too few tasks run in turn, and their kernels take all the threads.
    int64_t workers = 2 * count <= threads ? 1 : threads;
    std::vector<int64_t> copies(workers * numSlots);
    std::atomic<int64_t> next = 0;
    std::mutex mutex;
    Error *error = nullptr;
    parallelFor(workers, INT64_MAX, [&](int64_t worker, int64_t) {
      TaskHost host;
      NvprimsContext own(context->instance, host);
      int64_t *ownSlots = &copies[worker * numSlots];
      std::copy_n(slots, numSlots, ownSlots);
      while (!own.error && (ownSlots[0] = next++) < count)
        task(&own, ownSlots);
      for (NvprimsContext::Loan loan : own.loans)
        own.giveBack(loan);
      if (!own.error && own.seconds.empty())
        return;
      std::lock_guard lock(mutex);
      for (size_t i = 0;
           i < std::min(own.seconds.size(), context->seconds.size()); ++i)
        context->seconds[i] += own.seconds[i] / static_cast<double>(workers);
      if (own.error)
        nvprimsErrorDestroy(std::exchange(error, own.error));
    });
    context->error = error;
  });
}

NVPRIMS_API void nvprimsRtLaunch(NvprimsContext *context, int64_t kernel,
                                 const int64_t *slots, int64_t blocks) {
  context->attemptStep([&] {
    if (blocks > 0)
      context->device.launch(context->call, kernel, slots, blocks);
  });
}

NVPRIMS_API void nvprimsRtCall(NvprimsContext *context, int64_t call,
                               int64_t *slots) {
  const abi::CallInfo &info = context->module.info.calls[call];
  if (info.kind != abi::CallInfo::Kind::Extern)
    return context->attemptStep([&] {
      if (!context->host.callLibrary(call, slots))
        callOwnLibrary(*context, call, slots);
    });
  context->attemptStep([&] { callExtern(*context, call, slots); });
  if (context->error)
    std::fill_n(slots + countSlots(info.operands), countSlots(info.results), 0);
}

NVPRIMS_API void *nvprimsRtCallAndBorrow(NvprimsContext *context, int64_t call,
                                         int64_t *slots, int64_t bytes) {
  void *result = nullptr;
  context->attemptStep([&] {
    if ((result = context->host.lendLibraryResult(call, slots))) {
      context->loans.push_back({result, NvprimsContext::Loan::From::Call});
      context->device.declareMemory(context->call, result, bytes);
      return;
    }
    result = context->allocateTemporary(getAllocationSize(bytes),
                                        /*isShared=*/true);
    slots[countSlots(context->module.info.calls[call].operands)] =
        reinterpret_cast<int64_t>(result);
    nvprimsRtCall(context, call, slots);
  });
  return result;
}

NVPRIMS_API void nvprimsRtCallOnce(NvprimsContext *context, int64_t id,
                                   NvprimsHostFunction function, int64_t *slots,
                                   int64_t numSlots) {
  using Results = NvprimsContext::Results;
  auto run = [&](Results results, NvprimsInstance::KeptCall *kept) {
    std::swap(context->results, results);
    std::swap(context->kept, kept);
    function(context, slots);
    context->results = results;
    context->kept = kept;
  };
  context->attempt([&] {
    NvprimsInstance &instance = context->instance;
    std::unique_lock lock(instance.mutex);
    auto kept = instance.keptCalls.find(id);
    if (kept == instance.keptCalls.end()) {
      // The function may call the host, so it runs unlocked. Where two threads
      // race, the first to finish wins.
      lock.unlock();
      // Recorded work has not run, so each replay must do it for itself.
      if (context->call.isCapturing)
        return run(Results::ToTemporaries, nullptr);
      NvprimsInstance::KeptCall call;
      run(Results::ToInstance, &call);
      if (context->error)
        return;
      // A call on any stream may read the results once they are listed.
      context->device.wait(context->call);
      call.slots.assign(slots, slots + numSlots);
      for (auto &[memory, bytes] : call.results) {
        auto own = reinterpret_cast<int64_t>(memory.get());
        memory = context->device.share(std::move(memory), bytes);
        std::ranges::replace(call.slots, own,
                             reinterpret_cast<int64_t>(memory.get()));
      }
      lock.lock();
      kept = instance.keptCalls.try_emplace(id, std::move(call)).first;
    }
    std::ranges::copy(kept->second.slots, slots);
    for (const auto &[memory, bytes] : kept->second.results)
      context->device.declareMemory(context->call, memory.get(), bytes);
  });
}

NVPRIMS_API void nvprimsRtArgsort(NvprimsContext *context, const void *keys,
                                  int64_t *positions, int64_t rows,
                                  int64_t length, int64_t count,
                                  int64_t width) {
  context->attemptStep(
      [&] { argsort(keys, positions, rows, length, count, width); });
}

NVPRIMS_API void nvprimsRtSeed(NvprimsContext *context, void *destination) {
  context->attempt([&] {
    if (context->host.drawSeed(destination))
      return;
    // A large odd step keeps the runs of neighbouring seeds apart.
    uint64_t seed = context->instance.nextSeed.fetch_add(0x9e3779b97f4a7c15);
    context->device.copyToDevice(context->call, destination, &seed,
                                 sizeof seed);
  });
}

NVPRIMS_API int64_t nvprimsRtRead(NvprimsContext *context, void *address,
                                  int64_t bytes) {
  return context->attempt([&] {
    int64_t value = 0;
    context->device.copyToHost(context->call, &value, address, bytes);
    return value;
  });
}

void runtime::requireNoCapture(const DeviceCall &call) {
  if (call.isCapturing)
    throw Error{NvprimsErrorDevice, "compiled code must run once before it is "
                                    "captured into a CUDA graph"};
}
