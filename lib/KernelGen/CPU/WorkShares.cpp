//===- WorkShares.cpp - How the work of a CPU kernel is shared out --------===//

#include "KernelGen/CPU/WorkShares.h"

using namespace mlir;
using namespace mlir::nvprims;

/// Tasks of a kernel in which each has scratch memory of its own.
constexpr int64_t kScratchTasks = 128;
/// Rows that add to one partial column sum, at least.
constexpr int64_t kLeastRowsPerSum = 32;

WorkShares::WorkShares(const Kernel &kernel, const CpuSchedule &schedule,
                       const Integers &integers, ValueRange symbols) {
  auto getExtent = [&](ArrayRef<unsigned> axes) {
    return integers.evaluate(kernel.getExtent(axes), symbols);
  };
  items = integers.get(1);
  for (auto [axis, tile] :
       llvm::zip(kernel.getAxes(/*reduced=*/false), schedule.tile)) {
    tiles.push_back(integers.ceilDiv(getExtent(axis), tile));
    items = integers.mul(items, tiles.back());
  }

  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  runLength = getExtent(ArrayRef(reduced).take_back());
  if (!reduced.empty())
    reduced.pop_back();
  Value runs = getExtent(reduced);
  blocksPerRun = integers.ceilDiv(runLength, schedule.block);
  blocks = integers.mul(runs, blocksPerRun);
  paddedRun = integers.mul(schedule.hasReducedLanes()
                               ? integers.ceilDiv(runLength, schedule.lanes)
                               : runLength,
                           schedule.lanes);
  paddedRow = integers.mul(runs, paddedRun);

  // A segment of short runs has about as many elements as a whole block.
  Value least = integers.max(
      integers.div(integers.get(schedule.block), integers.max(runLength, 1)),
      1);
  bool isGiven = schedule.splits > 1;
  blocksPerSegment =
      isGiven ? integers.ceilDiv(blocks, schedule.splits)
              : integers.max(integers.ceilDiv(blocks, kMaxSegments), least);
  segments = isGiven
                 ? integers.get(schedule.splits)
                 : integers.max(integers.ceilDiv(blocks, blocksPerSegment), 1);

  itemsPerTask = integers.get(1);
  if (schedule.kind == ScheduleKind::RowAndColumn)
    itemsPerTask =
        integers.max(integers.ceilDiv(items, kScratchTasks), kLeastRowsPerSum);
  else if (schedule.interleavesStrips)
    itemsPerTask = integers.get(schedule.strips);
  else if (!schedule.carried.empty() && !schedule.carriesOnStack)
    itemsPerTask = integers.ceilDiv(items, kScratchTasks);
  tasks = schedule.split ? integers.mul(items, segments)
                         : integers.ceilDiv(items, itemsPerTask);
}
