//===- GpuSchedule.h - How a kernel is spread over a GPU's threads --------===//

#ifndef NVPRIMS_LIB_KERNELGEN_GPU_GPUSCHEDULE_H
#define NVPRIMS_LIB_KERNELGEN_GPU_GPUSCHEDULE_H

#include "KernelGen/Kernel.h"

namespace mlir::nvprims {

inline constexpr int64_t kWarpSize = 32;
/// The widest access that every chip has.
inline constexpr int64_t kMaxAccessBytes = 16;

struct GpuSchedule {
  enum class Kind {
    /// Neighbouring threads take neighbouring vectors. Additions to memory are
    /// atomic.
    Pointwise,
    /// As Pointwise, with some loads passing through a tile of shared memory.
    Transpose,
    /// One thread walks each row in order.
    Serial,
    /// The threads of a team are neighbours, and lanes run along the row.
    Row,
    /// Neighbouring threads and lanes take neighbouring columns.
    Column,
  };

  Kind kind = Kind::Pointwise;
  int64_t threadsPerBlock = kWarpSize;
  /// Each thread computes `lanes` consecutive positions of `laneAxis` at once.
  unsigned laneAxis = 0;
  int64_t lanes = 1;
  /// How many vectors a thread loads before it uses the first.
  int64_t unroll = 1;

  /// How many threads of a block reduce one row or column together.
  int64_t team = 1;
  /// How many blocks do so. Above 1, each pass is a launch of its own.
  int64_t splits = 1;
  /// Whether `unroll` vectors are a thread's whole share, so that later passes
  /// find them in registers.
  bool inRegisters = false;
  /// Whether the first pass also computes the kernel's OnlineGroups.
  bool online = false;

  /// The loads that a Transpose reads along `tileAxis`.
  SmallVector<const Node *> tiledLoads;
  unsigned tileAxis = 0;

  /// The side of a Transpose's tile.
  int64_t getTileSize() const { return 8 * lanes; }
  Attribute getAttr(const Kernel &kernel, MLIRContext *context) const;
};

/// Returns the loads that depend on the most axes. The others, such as that of
/// a bias, mostly hit the cache.
SmallVector<const Node *> getStreams(const Kernel &kernel);

/// Depends on the kernel alone, so its results are the same on every chip.
/// A `repeatable` one gives the same bits on every run.
GpuSchedule chooseGpuSchedule(const Kernel &kernel, bool repeatable);

/// Returns the schedule for launches that cannot use aligned vectors. It gives
/// the same bits as `schedule`.
GpuSchedule getUnalignedSchedule(const GpuSchedule &schedule);

/// Returns how many elements, up to `lanes`, the start of each vector at
/// `index` is a multiple of. That holds if each of `conditions` is such a
/// multiple too.
int64_t getVectorAlignment(const Kernel &kernel, const Poly &index,
                           unsigned laneAxis, int64_t lanes,
                           SmallVectorImpl<Poly> *conditions = nullptr);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_GPU_GPUSCHEDULE_H
