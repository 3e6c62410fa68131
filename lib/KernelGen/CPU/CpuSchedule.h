//===- CpuSchedule.h - Chooses how a CPU walks a kernel -------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_CPU_CPUSCHEDULE_H
#define NVPRIMS_LIB_KERNELGEN_CPU_CPUSCHEDULE_H

#include "KernelGen/CPU/Contraction.h"
#include "KernelGen/Schedule.h"

namespace mlir::nvprims {

/// A row is reduced in at most this many segments.
inline constexpr int64_t kMaxSegments = 32;
/// A strip of taller columns touches more pages than the TLB holds.
inline constexpr int64_t kMaxUnsplitColumn = 1024;

/// Depends on the kernel and the vector width alone, and never on the number of
/// threads, so results do not either. The lanes may fill several registers,
/// whose chains of instructions then overlap.
struct CpuSchedule : Schedule {
  /// Completes the kernel's own schedule, or else chooses one.
  static FailureOr<CpuSchedule> get(const Kernel &kernel, unsigned vectorBits);

  /// Whether the first half of unmasked lanes has the even positions, and the
  /// second half the odd ones.
  bool pairsLanes = false;
  /// How much of each parallel axis one item of work covers.
  SmallVector<int64_t> tile;
  /// The tests of a window for its padding, which all hold at most points.
  SmallVector<Value> edgeTests;
  /// The loads that a transpose reads along `tileAxis`.
  SmallVector<Value> tiledLoads;
  unsigned tileAxis = 0;
  /// The extent of the innermost axis if each lane takes all of it, or 0. Then
  /// `interleaved` are the accesses in which those rows follow each other.
  int64_t shortRow = 0;
  SmallVector<Operation *> interleaved;
  /// How much of the innermost reduction axis one block covers.
  int64_t block = 1;
  /// How many blocks are summed before they join the total, or 0 for all.
  int64_t group = 0;
  /// The values that a row keeps between its passes, and where each is made.
  SmallVector<std::pair<Value, unsigned>> carried;
  /// Whether those fit on the stack. Otherwise each task has scratch memory.
  bool carriesOnStack = false;
  /// The parallel axis, by its place among them, along which items follow each
  /// other, if that is not the last.
  std::optional<size_t> innermost;

  /// For a contraction, `block` counts along the outermost reduced axis, and
  /// has `blockSteps` in all. An item's `blockRows` are covered by tiles of
  /// each of `heights` in turn. Up to `strips` neighbouring items take each
  /// block one after another, while its rows are in the cache.
  std::optional<Contraction> contraction;
  int64_t blockSteps = 0, blockRows = 0, strips = 1;
  SmallVector<int64_t> heights;
  /// Whether the `strips` take each step together, as streams from memory.
  bool interleavesStrips = false;
  /// Whether each tile has its own copy of the epilogue for each of its sums.
  bool finishesInRegisters = false;

  /// Whether no other item is likely to read the same columns.
  bool hasAllRows(const Kernel &kernel, const Product &product) const;

private:
  using Schedule::Schedule;
  void chooseContraction(const Kernel &kernel, unsigned vectorBits,
                         bool isFree);
  void chooseRegisterTile(const Kernel &kernel, unsigned vectorBits);
  void chooseBlockRows(const Kernel &kernel, bool liesReady);
  void chooseBlockSteps(const Kernel &kernel);
  void orderItems(const Kernel &kernel);
  void chooseStreams(const Kernel &kernel, unsigned vectorBits);
  bool canFinishInRegisters(const Kernel &kernel, unsigned vectorBits) const;
  StringRef findContractionFault() const;
  void findTiledLoads(const Kernel &kernel);
  bool findShortRows(const Kernel &kernel);
  void chooseForShortRows(const Kernel &kernel, int64_t leastRows);
  void chooseForWindows(const Kernel &kernel);
  void findEdgeTests(const Kernel &kernel);
  void chooseLanes(const Kernel &kernel, unsigned vectorBits);
  void chooseTile(const Kernel &kernel);
  /// Finds what could be carried, and returns whether that would pay.
  bool findCarried(const Kernel &kernel);
  void choosePasses(const Kernel &kernel, unsigned vectorBits,
                    bool isWorthCarrying);
  bool canPairLanes(const Kernel &kernel) const;
  StringRef findFault(const Kernel &kernel) const;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_CPU_CPUSCHEDULE_H
