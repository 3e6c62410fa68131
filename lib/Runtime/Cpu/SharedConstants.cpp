//===- SharedConstants.cpp - One copy of equal derived weights ------------===//

#include "SharedConstants.h"

#include <cstring>
#include <map>
#include <mutex>

using namespace mlir::nvprims;

/// Smaller blocks are not worth a search.
static constexpr int64_t kMinBytes = 1 << 16;

std::shared_ptr<void> runtime::shareConstant(std::shared_ptr<void> memory,
                                             int64_t bytes) {
  if (bytes < kMinBytes)
    return memory;
  static std::mutex mutex;
  // By size. Unequal weights differ early, so comparing them all costs little.
  static auto *blocks = new std::multimap<int64_t, std::weak_ptr<void>>;
  std::lock_guard lock(mutex);
  for (auto [next, end] = blocks->equal_range(bytes); next != end;) {
    std::shared_ptr<void> other = next->second.lock();
    if (other && std::memcmp(other.get(), memory.get(), bytes) == 0)
      return other;
    next = other ? std::next(next) : blocks->erase(next);
  }
  blocks->emplace(bytes, memory);
  return memory;
}
