//===- Arena.h - Host memory ----------------------------------------------===//

#ifndef NVPRIMS_LIB_RUNTIME_CPU_ARENA_H
#define NVPRIMS_LIB_RUNTIME_CPU_ARENA_H

#include <cstdint>
#include <cstdlib>
#include <memory>

namespace mlir::nvprims::runtime {

struct FreeMemory {
  void operator()(void *address) const { std::free(address); }
};
using HostMemory = std::unique_ptr<char, FreeMemory>;

/// Returns aligned memory from the system, or throws Error.
HostMemory allocateHostMemory(int64_t bytes);

/// Asks for huge pages in the caller's memory that is about to be written. An
/// allocator gets large blocks fresh from the system, and faulting them in by
/// small pages takes longer than most kernels do.
void preferHugePages(void *address, int64_t bytes) noexcept;

/// Returns memory from the calling thread's arena, or throws Error. Once the
/// arena has seen a call, a like call touches no new page.
void *allocateInArena(int64_t bytes);
/// Must run on the thread that allocated.
void freeInArena(void *address) noexcept;

/// Gives back the memory of each thread's arena that is not in use.
void releaseIdleArenas() noexcept;

struct FreeInArena {
  void operator()(void *address) const { freeInArena(address); }
};
using Scratch = std::unique_ptr<void, FreeInArena>;

} // namespace mlir::nvprims::runtime

#endif // NVPRIMS_LIB_RUNTIME_CPU_ARENA_H
