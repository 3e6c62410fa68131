//===- Arena.h - Places intermediates within one allocation ---------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_HOST_ARENA_H
#define NVPRIMS_LIB_KERNELGEN_HOST_ARENA_H

#include <cstdint>
#include <map>

namespace mlir::nvprims {

/// An allocator that runs at compile time. It hands out the lowest offset that
/// fits, so the same memory is used again while it is still in the cache.
class Arena {
public:
  int64_t allocate(int64_t bytes);
  void release(int64_t offset) { live.erase(offset); }
  /// The most that was ever in use.
  int64_t getSize() const { return size; }

private:
  /// The end of each block, by its offset.
  std::map<int64_t, int64_t> live;
  int64_t size = 0;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_HOST_ARENA_H
