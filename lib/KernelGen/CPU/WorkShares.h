//===- WorkShares.h - How the work of a CPU kernel is shared out ----------===//

#ifndef NVPRIMS_LIB_KERNELGEN_CPU_WORKSHARES_H
#define NVPRIMS_LIB_KERNELGEN_CPU_WORKSHARES_H

#include "KernelGen/CPU/CpuSchedule.h"
#include "KernelGen/Integers.h"

namespace mlir::nvprims {

/// The counts that follow from a schedule and the sizes at run time. The host
/// and the kernel both compute them.
struct WorkShares {
  /// Tiles along each parallel axis, and their product.
  SmallVector<Value> tiles;
  Value items;
  /// A *run* is the innermost reduction axis at one point of the others.
  Value runLength, blocksPerRun, blocks;
  /// The elements of an item in one run and in all runs, in whole vectors.
  Value paddedRun, paddedRow;
  /// A row is reduced in segments, whose results are combined in order. They
  /// follow from its length alone, so its bits are the same whether one task
  /// takes them all or, in a split kernel, each is a task.
  Value blocksPerSegment, segments;
  Value itemsPerTask;
  Value tasks;

  WorkShares(const Kernel &kernel, const CpuSchedule &schedule,
             const Integers &integers, ValueRange symbols);
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_CPU_WORKSHARES_H
