//===- Arena.cpp - Host memory --------------------------------------------===//

#include "Arena.h"

#include "ABI/ABI.h"
#include "Runtime/Error.h"

#include <algorithm>
#include <mutex>
#include <sys/mman.h>
#include <vector>

using namespace mlir::nvprims;
using namespace mlir::nvprims::runtime;

static constexpr int64_t kHugePage = 2 << 20;
/// More than any address space, and far from overflow when added up.
static constexpr int64_t kMaxBytes = int64_t(1) << 48;

static int64_t roundUp(int64_t bytes, int64_t unit) {
  return (std::max<int64_t>(bytes, 1) + unit - 1) / unit * unit;
}

[[noreturn]] static void throwOutOfMemory(int64_t bytes) {
  throw Error{NvprimsErrorOutOfMemory,
              "out of memory: cannot allocate " +
                  std::to_string(static_cast<uint64_t>(bytes)) + " bytes"};
}

static HostMemory tryAllocate(int64_t bytes) {
  int64_t alignment = bytes >= kHugePage ? kHugePage : abi::kAlignment;
  void *address = nullptr;
  if (bytes < 0 || bytes > kMaxBytes ||
      posix_memalign(&address, alignment, std::max<int64_t>(bytes, 1)))
    return nullptr;
  if (alignment == kHugePage)
    madvise(address, bytes, MADV_HUGEPAGE);
  return HostMemory(static_cast<char *>(address));
}

void runtime::preferHugePages(void *address, int64_t bytes) noexcept {
  if (bytes < 2 * kHugePage)
    return;
  auto skip =
      static_cast<int64_t>(-reinterpret_cast<uintptr_t>(address) % kHugePage);
  madvise(static_cast<char *>(address) + skip,
          (bytes - skip) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

HostMemory runtime::allocateHostMemory(int64_t bytes) {
  HostMemory memory = tryAllocate(bytes);
  if (!memory)
    throwOutOfMemory(bytes);
  return memory;
}

namespace {

/// Places each block in the lowest gap that holds it, so the same few addresses
/// stay in the cache. A block that lands past the end gets memory of its own,
/// and the arena grows to cover it the next time that it is empty.
class Arena {
public:
  Arena() {
    std::lock_guard lock(getRegistry().mutex);
    getRegistry().arenas.push_back(this);
  }
  ~Arena() {
    std::lock_guard lock(getRegistry().mutex);
    std::erase(getRegistry().arenas, this);
  }

  static void releaseIdle() {
    std::lock_guard lock(getRegistry().mutex);
    for (Arena *arena : getRegistry().arenas) {
      std::unique_lock idle(arena->mutex, std::try_to_lock);
      if (idle && arena->blocks.empty()) {
        arena->memory.reset();
        arena->capacity = arena->peak = 0;
      }
    }
  }

  void *allocate(int64_t bytes) {
    std::lock_guard lock(mutex);
    if (bytes < 0 || bytes > kMaxBytes)
      throwOutOfMemory(bytes);
    int64_t size = roundUp(bytes, abi::kAlignment), offset = 0;
    auto next = blocks.begin();
    for (; next != blocks.end() && next->begin - offset < size; ++next)
      offset = next->end;
    HostMemory own;
    if (offset + size > capacity)
      own = allocateHostMemory(bytes);
    char *address = own ? own.get() : memory.get() + offset;
    blocks.insert(next, {offset, offset + size, address, std::move(own)});
    peak = std::max(peak, offset + size);
    return address;
  }

  void free(void *address) {
    std::lock_guard lock(mutex);
    blocks.erase(std::ranges::find(blocks, address, &Block::address));
    if (blocks.empty())
      resize();
  }

private:
  struct Registry {
    std::mutex mutex;
    std::vector<Arena *> arenas;
  };
  /// Never destroyed, as threads may outlive the statics.
  static Registry &getRegistry() {
    static auto *registry = new Registry;
    return *registry;
  }

  /// The arena gives memory back after this many uses of under half of it.
  static constexpr int kUsesBeforeShrinking = 4096;

  void resize() {
    if (peak <= capacity && ++uses < kUsesBeforeShrinking)
      return;
    if (peak > capacity || peak < capacity / 2) {
      // The slack spares a size that creeps up from growing on every call.
      capacity = roundUp(peak + peak / 8, abi::kAlignment);
      memory.reset();
      memory = tryAllocate(capacity);
      if (!memory)
        capacity = 0;
    }
    peak = uses = 0;
  }

  struct Block {
    int64_t begin, end;
    void *address;
    HostMemory own;
  };
  /// Only `releaseIdle` ever contends for it.
  std::mutex mutex;
  /// Those in use, by rising offset.
  std::vector<Block> blocks;
  HostMemory memory;
  int64_t capacity = 0, peak = 0;
  int uses = 0;
};

thread_local Arena arena;

} // namespace

void *runtime::allocateInArena(int64_t bytes) { return arena.allocate(bytes); }

void runtime::freeInArena(void *address) noexcept { arena.free(address); }

void runtime::releaseIdleArenas() noexcept { Arena::releaseIdle(); }
