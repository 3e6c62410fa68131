//===- Context.cpp - One call of a host function --------------------------===//

#include "Context.h"
#include "Cpu/Arena.h"

#include "CAPI/Frontend.h"
#include "Threads.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <utility>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

struct NvprimsContext {
  /// Memory to give back: a temporary, or what an extern call lent.
  struct Loan {
    void *address;
    /// Zero for a result of an extern call.
    int64_t bytes;
  };

  NvprimsContext(NvprimsInstance &instance, const NvprimsHost *host,
                 const ResultAllocator *allocator)
      : instance(instance), module(*instance.module), device(*module.device),
        allocator(allocator) {
    if (host)
      call.host = *host;
    loans.reserve(kUsualLoans);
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

  void *allocateTemporary(int64_t bytes) {
    if (!call.host.allocate)
      return device.allocateTemporary(call, bytes);
    void *address = call.host.allocate(call.host.user, bytes);
    if (!address)
      throw Error{NvprimsErrorOutOfMemory,
                  "out of memory: the host cannot allocate " +
                      std::to_string(bytes) + " bytes"};
    device.declareMemory(call, address, bytes);
    return address;
  }

  void giveBack(Loan loan) {
    if (loan.bytes && !call.host.allocate)
      device.freeTemporary(call, loan.address, loan.bytes);
    else if (auto free =
                 loan.bytes ? call.host.deallocate : call.host.releaseExtern)
      free(call.host.user, loan.address);
  }

  /// Tells the simulator of the tensors in `slots`.
  void declare(const std::vector<abi::ValueInfo> &values,
               const int64_t *slots) {
    if (module.info.device == abi::ModuleInfo::Device::Cpu ||
        !device.hasHostMemory())
      return;
    for (const abi::ValueInfo &value : values) {
      if (value.kind != abi::ValueInfo::Kind::Tensor) {
        slots += value.getNumSlots();
        continue;
      }
      Tensor tensor = readSlots(value, slots);
      device.declareMemory(call, tensor.data, getSpan(tensor));
    }
  }

  DeviceMemory allocatePersistent(int64_t bytes) {
    return {device.allocatePersistent(call, bytes), {&device}};
  }

  NvprimsInstance &instance;
  Module &module;
  Device &device;
  const ResultAllocator *allocator;
  DeviceCall call;
  Error *error = nullptr;
  /// Results that the runtime allocated, which a failure frees.
  std::vector<DeviceMemory> results;
  bool keepsResults = false;

  static constexpr size_t kUsualLoans = 128;
  alignas(Loan) std::array<std::byte, kUsualLoans * sizeof(Loan)> storage;
  std::pmr::monotonic_buffer_resource resource{storage.data(), storage.size()};
  std::pmr::vector<Loan> loans{&resource};
};

static void throwIfFaulted(int32_t faults) {
  if (faults & abi::IndexOutOfRange)
    throw Error{NvprimsErrorIndexOutOfRange, "index out of range"};
  if (faults & abi::DivisionByZero)
    throw Error{NvprimsErrorDivisionByZero,
                "ZeroDivisionError: integer division by zero"};
}

/// Even an empty tensor has an address of its own.
static int64_t getAllocationSize(int64_t bytes) {
  if (bytes < 0)
    throw Error{NvprimsErrorOutOfMemory,
                "out of memory: a tensor's size is negative or overflows"};
  return std::max<int64_t>(bytes, 1);
}

void *runtime::allocateHostResult(const NvprimsHost &host, int64_t index,
                                  int64_t bytes) {
  if (void *address = host.allocateResult(host.user, index, bytes))
    return address;
  throw Error{NvprimsErrorOutOfMemory,
              "out of memory: the host cannot allocate " +
                  std::to_string(bytes) + " bytes for result " +
                  std::to_string(index)};
}

Error *runtime::callFunction(NvprimsInstance &instance, int64_t function,
                             int64_t *slots, const NvprimsHost *host,
                             const ResultAllocator *allocator) noexcept {
  NvprimsContext context(instance, host, allocator);
  context.attempt([&] {
    context.declare(context.module.info.functions[function].arguments, slots);
  });
  context.module.functions[function].entry(&context, slots);
  Error *late =
      catchErrors([&] { throwIfFaulted(context.device.finish(context.call)); });
  for (NvprimsContext::Loan loan : context.loans)
    context.giveBack(loan);
  if (context.error) {
    nvprimsErrorDestroy(late);
    return context.error;
  }
  if (!late)
    for (DeviceMemory &result : context.results)
      std::ignore = result.release();
  return late;
}

NvprimsError *nvprimsInstanceCall(NvprimsInstance *instance, int64_t function,
                                  int64_t *slots, const NvprimsHost *host) {
  return callFunction(*instance, function, slots, host, nullptr);
}

static int64_t countSlots(const std::vector<abi::ValueInfo> &values) {
  int64_t count = 0;
  for (const abi::ValueInfo &value : values)
    count += value.getNumSlots();
  return count;
}

static void callExtern(NvprimsContext &context, int64_t call, int64_t *slots) {
  const abi::CallInfo &info = context.module.info.calls[call];
  const NvprimsHost &host = context.call.host;
  if (!host.callExtern)
    throw Error{NvprimsErrorHost, info.location + ": '" + info.target +
                                      "' needs a host framework to run it"};
  if (host.callExtern(host.user, call, slots))
    throw Error{NvprimsErrorHost,
                info.location + ": the host failed in '" + info.target + "'"};
  slots += countSlots(info.operands);
  context.declare(info.results, slots);
  for (const abi::ValueInfo &result : info.results) {
    if (result.kind == abi::ValueInfo::Kind::Tensor && *slots)
      context.loans.push_back({reinterpret_cast<void *>(*slots), 0});
    slots += result.getNumSlots();
  }
}

static void callLibrary(NvprimsContext &context, int64_t call, int64_t *slots) {
  const NvprimsHost &host = context.call.host;
  if (host.callLibrary) {
    if (host.callLibrary(host.user, call, slots))
      throw Error{NvprimsErrorHost, context.module.info.calls[call].location +
                                        ": the host failed in a library call"};
    return;
  }
  NvprimsInstance &instance = context.instance;
  std::call_once(instance.hasLibrary,
                 [&] { instance.library = context.device.createLibrary(); });
  instance.library->call(call, slots, host.stream);
}

NVPRIMS_API int64_t nvprimsRtIsHealthy(NvprimsContext *context) {
  return !context->error;
}

NVPRIMS_API void *nvprimsRtAlloc(NvprimsContext *context, int64_t bytes) {
  return context->attempt([&] {
    bytes = getAllocationSize(bytes);
    void *address = context->allocateTemporary(bytes);
    context->loans.push_back({address, bytes});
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
  const NvprimsHost &host = context->call.host;
  if (host.releaseArgument && !context->error)
    host.releaseArgument(host.user, argument);
}

NVPRIMS_API void *nvprimsRtResult(NvprimsContext *context, int64_t index,
                                  void *given, int64_t bytes) {
  return context->attempt([&] {
    int64_t size = getAllocationSize(bytes);
    const NvprimsHost &host = context->call.host;
    if (!given && (context->keepsResults ||
                   (!context->allocator && !host.allocateResult))) {
      void *own =
          context->results.emplace_back(context->allocatePersistent(size))
              .get();
      if (!context->keepsResults && context->device.hasHostMemory())
        preferHugePages(own, bytes);
      return own;
    }
    if (!given)
      given = context->allocator ? (*context->allocator)(index, size)
                                 : allocateHostResult(host, index, size);
    context->device.declareMemory(context->call, given, bytes);
    if (context->device.hasHostMemory())
      preferHugePages(given, bytes);
    return given;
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
    DeviceMemory &constant = context->module.constants[id];
    if (!constant) {
      DeviceMemory copy = context->allocatePersistent(getAllocationSize(bytes));
      context->device.copyToDevice(context->call, copy.get(), data, bytes);
      constant = std::move(copy);
    }
    return constant.get();
  });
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
  context->attempt([&] {
    std::atomic<int32_t> faults = 0;
    parallelFor(tasks, cycles, [&](int64_t begin, int64_t end) {
      if (int32_t found = kernel(slots, begin, end))
        faults |= found;
    });
    throwIfFaulted(faults);
  });
}

NVPRIMS_API void nvprimsRtLaunch(NvprimsContext *context, int64_t kernel,
                                 const int64_t *slots, int64_t blocks) {
  context->attempt([&] {
    if (blocks > 0)
      context->device.launch(context->call, kernel, slots, blocks);
  });
}

NVPRIMS_API void nvprimsRtCall(NvprimsContext *context, int64_t call,
                               int64_t *slots) {
  const abi::CallInfo &info = context->module.info.calls[call];
  if (info.kind != abi::CallInfo::Kind::Extern)
    return context->attempt([&] { callLibrary(*context, call, slots); });
  context->attempt([&] { callExtern(*context, call, slots); });
  if (context->error)
    std::fill_n(slots + countSlots(info.operands), countSlots(info.results), 0);
}

NVPRIMS_API void nvprimsRtCallOnce(NvprimsContext *context, int64_t id,
                                   NvprimsHostFunction function, int64_t *slots,
                                   int64_t numSlots) {
  context->attempt([&] {
    NvprimsInstance &instance = context->instance;
    std::unique_lock lock(instance.mutex);
    auto kept = instance.keptCalls.find(id);
    if (kept == instance.keptCalls.end()) {
      // The function may call the host, so it runs unlocked. Where two threads
      // race, the first to finish wins.
      lock.unlock();
      auto outerResults = std::exchange(context->results, {});
      bool outerKeeps = std::exchange(context->keepsResults, true);
      function(context, slots);
      context->keepsResults = outerKeeps;
      NvprimsInstance::KeptCall call = {
          {slots, slots + numSlots},
          std::exchange(context->results, std::move(outerResults))};
      if (context->error)
        return;
      lock.lock();
      kept = instance.keptCalls.try_emplace(id, std::move(call)).first;
    }
    std::ranges::copy(kept->second.slots, slots);
  });
}

NVPRIMS_API void nvprimsRtSeed(NvprimsContext *context, void *destination) {
  context->attempt([&] {
    const NvprimsHost &host = context->call.host;
    if (host.drawSeed) {
      if (host.drawSeed(host.user, destination))
        throw Error{NvprimsErrorHost, "the host failed to draw a seed"};
      return;
    }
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
