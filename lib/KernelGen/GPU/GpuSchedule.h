//===- GpuSchedule.h - How a kernel is spread over a GPU's threads --------===//

#ifndef NVPRIMS_LIB_KERNELGEN_GPU_GPUSCHEDULE_H
#define NVPRIMS_LIB_KERNELGEN_GPU_GPUSCHEDULE_H

#include "KernelGen/Schedule.h"

namespace mlir::nvprims {

inline constexpr int64_t kWarpSize = 32;
/// The widest access that every chip has.
inline constexpr int64_t kMaxAccessBytes = 16;
inline constexpr int64_t kMaxLanes = 8;
/// What the registers of the largest cluster hold.
inline constexpr int64_t kMaxCachedRow = 1 << 18;
/// The most blocks that every chip with clusters allows in one.
inline constexpr int64_t kMaxCluster = 8;
/// The largest team. It leaves 128 registers to each thread.
inline constexpr int64_t kMaxTeam = 512;
/// The first chip with asynchronous copies.
inline constexpr unsigned kAmpere = 80;
/// The first chip with clusters, and with atomic additions of vectors.
inline constexpr unsigned kHopper = 90;

/// A thread loads `unroll` vectors of `lanes` before it uses the first. A
/// `team` of threads in each of `splits` or `cluster` blocks reduces one row or
/// column. Where that is `cached`, the `unroll` vectors are a thread's whole
/// share. Where it is `staged`, each thread copies its share into shared memory
/// first: the row that it reduces or, if it has many, its next one.
struct GpuSchedule : Schedule {
  /// Completes the kernel's own schedule, or else chooses one for the chip `sm`
  /// and later ones.
  static FailureOr<GpuSchedule> get(const Kernel &kernel,
                                    unsigned sm = kHopper);
  /// Returns the schedule for launches that cannot use aligned vectors. It
  /// gives the same bits.
  GpuSchedule getUnaligned() const;

  /// The side of a transpose's tile.
  int64_t getTileSize() const { return 8 * lanes; }
  /// The loads that a transpose reads along `tileAxis`.
  SmallVector<Value> tiledLoads;
  /// In a pointwise kernel, the axis of `tileRows`.
  unsigned tileAxis = 0;
  /// If `peeled`: the index at which the lane axis starts, in the access that
  /// its vectors are aligned for.
  Poly rowStart;
  /// The loads that go through shared memory, and how many vectors of each a
  /// block keeps there.
  SmallVector<nvkernel::LoadOp> stagedLoads;
  int64_t stagedVectors = 0;
  int64_t getStagedBytes(nvkernel::LoadOp load) const;

private:
  using Schedule::Schedule;
  // Each fills in what is open. `isFree` says that the flags and the team are.
  void chooseLanes(const Kernel &kernel, unsigned axis);
  void choosePeeling(const Kernel &kernel, unsigned axis, bool isFree);
  void choosePointwise(const Kernel &kernel, bool isFree);
  void chooseRowTiles(const Kernel &kernel, bool isFree);
  void chooseTranspose(const Kernel &kernel);
  void chooseOwners(const Kernel &kernel, bool isFree);
  void chooseSerial(const Kernel &kernel, bool isFree);
  bool chooseCluster(const Kernel &kernel, int64_t vectors);
  void chooseStagedRow(const Kernel &kernel);
  void findStagedLoads(const Kernel &kernel);
  StringRef findStagingFault(const Kernel &kernel) const;
  void chooseRow(const Kernel &kernel, bool isFree);
  void chooseColumn(const Kernel &kernel, bool isFree);
  void chooseSplits(const Kernel &kernel, bool isFree, int64_t items);
  StringRef findFault(const Kernel &kernel) const;
  StringRef findSerialFault(const Kernel &kernel) const;

  /// Returns the whole vectors of a row, or 0 if that varies.
  int64_t countVectors(const Kernel &kernel) const;
  /// Returns those that each thread of a team takes, likewise.
  int64_t countShare(const Kernel &kernel) const;

  unsigned sm = 0;
};

/// Returns the loads that depend on the most axes. The others, such as that of
/// a bias, mostly hit the cache.
SmallVector<nvkernel::LoadOp> getStreams(const Kernel &kernel);
/// Returns those of them that `roots` need in their own pass.
SmallVector<nvkernel::LoadOp> getStreams(const Kernel &kernel,
                                         ArrayRef<Value> roots);

/// Returns the checked index at which a scatter writes, or null if the kernel
/// is no plain scatter.
Value getScatteredPosition(const Kernel &kernel);
/// Returns the parallel axes along which that index changes, or the others.
SmallVector<unsigned> getScatteredAxes(const Kernel &kernel,
                                       bool changePosition);

/// Returns the lanes that make the widest consecutive access a whole vector.
int64_t getFullLanes(const Kernel &kernel, unsigned axis);

/// Returns how many elements, up to `lanes`, the start of each vector at
/// `index` is a multiple of. That holds if each of `conditions` is such a
/// multiple too.
int64_t getVectorAlignment(const Kernel &kernel, const Poly &index,
                           unsigned laneAxis, int64_t lanes,
                           SmallVectorImpl<Poly> *conditions = nullptr);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_GPU_GPUSCHEDULE_H
