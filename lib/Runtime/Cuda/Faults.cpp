//===- Faults.cpp - How a GPU's kernels report a bad index ----------------===//

#include "Faults.h"

#include "ABI/ABI.h"

#include <atomic>
#include <mutex>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;
using namespace mlir::nvprims::runtime::cuda;

namespace {
struct Places {
  std::mutex mutex;
  /// Number 0 is for kernels of ABI version 1, which name no place.
  std::vector<std::string> texts = {""};
};
} // namespace

/// Never destroyed, as a fault may be reported while the process exits.
static Places &getPlaces() {
  static auto *places = new Places;
  return *places;
}

int64_t cuda::registerPlaces(std::span<const std::string> messages) {
  Places &places = getPlaces();
  std::lock_guard lock(places.mutex);
  places.texts.insert(places.texts.end(), messages.begin(), messages.end());
  return std::ssize(places.texts) - std::ssize(messages);
}

FaultWords FaultWords::create(const Driver &driver, Stream stream) {
  void *memory = nullptr;
  driver.check(
      driver.cuMemHostAlloc(&memory, sizeof(int32_t), kHostAllocDeviceMap),
      "allocate pinned memory");
  FaultWords words{new (memory) int32_t(0)};
  driver.check(driver.cuMemHostGetDevicePointer_v2(&words.report, memory, 0),
               "map pinned memory");
  driver.check(driver.cuMemAlloc_v2(&words.latch, sizeof(int32_t)),
               "allocate memory on the GPU");
  driver.check(driver.cuMemsetD8Async(words.latch, 0, sizeof(int32_t), stream),
               "clear memory on the GPU");
  driver.check(driver.cuStreamSynchronize(stream), "finish the GPU's work");
  return words;
}

std::optional<Error> FaultWords::take(const Driver &driver,
                                      Stream stream) const {
  std::atomic_ref word(*reportOnHost);
  int32_t fault = word.load() ? word.exchange(0) : 0;
  if (!fault)
    return std::nullopt;
  driver.check(driver.cuMemsetD8Async(latch, 0, sizeof(int32_t), stream),
               "clear memory on the GPU");
  Places &places = getPlaces();
  std::lock_guard lock(places.mutex);
  size_t place = fault >> abi::kFaultBits;
  return describeFault(fault,
                       place < places.texts.size() ? places.texts[place] : "");
}
