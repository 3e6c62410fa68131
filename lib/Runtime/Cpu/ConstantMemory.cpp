//===- ConstantMemory.cpp - Where derived weights lie ---------------------===//
//
// Blocks are cut in turn from a mapped region. Each is unmapped by itself, so
// its memory goes back to the system whatever its neighbours do.
//
//===----------------------------------------------------------------------===//

#include "ConstantMemory.h"

#include "Arena.h"

#include <map>
#include <mutex>
#include <span>
#include <sys/mman.h>
#include <unistd.h>

using namespace mlir::nvprims;

/// Other blocks come from the heap, where a large one has its own huge pages.
static constexpr int64_t kMinBytes = 2 << 10, kMaxBytes = 8 << 20;
static constexpr size_t kRegionBytes = 64 << 20;

namespace {
struct Blocks {
  std::mutex mutex;
  std::span<char> unused;
  std::map<void *, size_t> lengths;
};
} // namespace

/// Never destroyed, as modules may be unloaded while the process exits.
static Blocks &getBlocks() {
  static auto *blocks = new Blocks;
  return *blocks;
}

void *runtime::allocateConstant(int64_t bytes) {
  if (bytes < kMinBytes || bytes > kMaxBytes)
    return allocateHostMemory(bytes).release();
  size_t page = getpagesize(), length = (bytes + page - 1) / page * page;
  Blocks &blocks = getBlocks();
  std::lock_guard lock(blocks.mutex);
  if (blocks.unused.size() < length) {
    void *region = mmap(nullptr, kRegionBytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED)
      return allocateHostMemory(bytes).release();
    madvise(region, kRegionBytes, MADV_HUGEPAGE);
    if (!blocks.unused.empty())
      munmap(blocks.unused.data(), blocks.unused.size());
    blocks.unused = {static_cast<char *>(region), kRegionBytes};
  }
  char *block = blocks.unused.data();
  blocks.lengths[block] = length;
  blocks.unused = blocks.unused.subspan(length);
  return block;
}

void runtime::freeConstant(void *address) noexcept {
  Blocks &blocks = getBlocks();
  std::lock_guard lock(blocks.mutex);
  if (auto block = blocks.lengths.extract(address))
    munmap(address, block.mapped());
  else
    FreeMemory()(address);
}
