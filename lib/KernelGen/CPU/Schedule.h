//===- Schedule.h - Chooses how a CPU walks a kernel ----------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_CPU_SCHEDULE_H
#define NVPRIMS_LIB_KERNELGEN_CPU_SCHEDULE_H

#include "KernelGen/Integers.h"
#include "KernelGen/Kernel.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrimsAttrs.h"

namespace mlir::nvprims::cpu {

/// Depends on the kernel and the vector width alone, and never on the number of
/// threads, so results do not either.
struct Schedule {
  ScheduleKind kind = ScheduleKind::Pointwise;
  /// The axis that is vectorised, and by how many elements. That may be several
  /// registers, whose chains of instructions then overlap.
  unsigned laneAxis = 0;
  int64_t lanes = 1;
  /// How many elements fill one register.
  int64_t registerLanes = 1;
  /// How much of each parallel axis one item of work covers.
  SmallVector<int64_t> tile;
  /// How much of the innermost reduction axis one block covers.
  int64_t block = 1;
  /// How many blocks are summed before they join the total, or 0 for all.
  int64_t group = 0;
  /// The values that a row keeps between its passes, and where each is made.
  SmallVector<std::pair<const Node *, unsigned>> carried;
  /// Whether those fit on the stack. Otherwise each task has scratch memory.
  bool carriesOnStack = false;
  /// Whether several tasks share a row, so that each pass is its own launch.
  bool split = false;

  static Schedule choose(const Kernel &kernel, unsigned vectorBits);

  bool hasReducedLanes() const {
    return kind == ScheduleKind::RowReduction ||
           kind == ScheduleKind::RowAndColumn;
  }
  ScheduleAttr getAttr(MLIRContext *context) const;
};

/// The counts that follow from a schedule and the sizes at run time. The host
/// and the kernel both compute them.
struct Partition {
  /// Tiles along each parallel axis, and their product.
  SmallVector<Value> tiles;
  Value items;
  /// A *run* is the innermost reduction axis at one point of the others.
  Value runLength, blocksPerRun, blocks;
  /// The elements of an item in one run and in all runs, in whole vectors.
  Value paddedRun, paddedRow;
  /// How many tasks share an item, and how many items share a task.
  Value splits, itemsPerTask;
  Value tasks;

  Partition(const Kernel &kernel, const Schedule &schedule,
            const Integers &integers, ValueRange symbols);
};

} // namespace mlir::nvprims::cpu

#endif // NVPRIMS_LIB_KERNELGEN_CPU_SCHEDULE_H
