//===- Reductions.cpp - CPU kernels with reduction axes -------------------===//
//
// An item is a row, or a vector of neighbouring columns. Each pass walks its
// reduction axes in blocks, with the lanes along whichever axis is innermost in
// memory.
//
//===----------------------------------------------------------------------===//

#include "KernelGen/CPU/KernelEmitter.h"

#include "Conversion/Elementwise/Elementwise.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

/// The lanes of a finished reduction: one for each column, or one for a row.
static int64_t getResultLanes(const CpuSchedule &schedule) {
  return schedule.hasReducedLanes() ? 1 : schedule.lanes;
}

ScratchLayout::ScratchLayout(const Kernel &kernel, const CpuSchedule &schedule,
                             const WorkShares &shares,
                             const Integers &integers) {
  auto add = [&](Value owner, Value perTask) {
    Value size = integers.mul(integers.mul(shares.tasks, perTask),
                              getByteWidth(getRegisterType(owner.getType())));
    offsets[owner] = bytes ? bytes : integers.get(0);
    bytes = integers.add(
        offsets[owner],
        integers.mul(integers.ceilDiv(size, abi::kAlignment), abi::kAlignment));
  };
  if (!schedule.carriesOnStack)
    for (auto [value, stage] : schedule.carried)
      add(value, shares.paddedRow);
  for (Value result : getResults(kernel.getColumnReductions()))
    add(result, shares.paddedRow);
  if (schedule.split)
    for (unsigned stage : llvm::seq(kernel.getNumStages()))
      for (Value result : getResults(kernel.getReductions(stage)))
        add(result, integers.get(getResultLanes(schedule)));
}

unsigned nvprims::getNumLaunches(const Kernel &kernel,
                                 const CpuSchedule &schedule) {
  if (schedule.split)
    return kernel.getNumStages() + 1;
  return schedule.kind == ScheduleKind::RowAndColumn ? 2 : 1;
}

Value nvprims::getNumTasks(const Kernel &kernel, const CpuSchedule &schedule,
                           const WorkShares &shares, unsigned launch) {
  if (schedule.split)
    return kernel.getRoots(launch).empty() ? shares.items : shares.tasks;
  return launch == 0 ? shares.tasks : shares.blocks;
}

Value KernelEmitter::bindRow(Value item) {
  Value first = bindItem(item).back().first;
  if (!schedule.hasReducedLanes())
    bindLanes(schedule.laneAxis, first, schedule.lanes,
              schedule.lanes == 1
                  ? Value()
                  : getTailMask(schedule.laneAxis, first, schedule.lanes));
  return first;
}

/// Binds the outer reduction axes, and returns the block's range of the inner
/// one. `scratchIndex` gets the start of its run in an array for the row.
KernelEmitter::Range KernelEmitter::bindBlock(Value block,
                                              Value &scratchIndex) {
  SmallVector<unsigned> outer = kernel.getAxes(/*reduced=*/true);
  outer.pop_back();
  Value run = outer.empty() ? integers.get(0)
                            : integers.div(block, shares.blocksPerRun);
  bindAxes(outer, run);
  scratchIndex = integers.mul(run, shares.paddedRun);
  Value first =
      integers.mul(integers.sub(block, integers.mul(run, shares.blocksPerRun)),
                   schedule.block);
  return {first,
          integers.min(integers.add(first, schedule.block), shares.runLength)};
}

KernelEmitter::Values
KernelEmitter::loadTuple(Combined ops, function_ref<Value(Value)> getArray,
                         Value index, int64_t lanes) {
  return llvm::map_to_vector(getResults(ops), [&](Value result) {
    return loadScratch(getArray(result), index, result.getType(), lanes);
  });
}

void KernelEmitter::storeTuple(Combined ops,
                               function_ref<Value(Value)> getArray, Value index,
                               ValueRange tuple) {
  for (auto [result, value] : llvm::zip(getResults(ops), tuple))
    storeScratch(getArray(result), index, value);
}

KernelEmitter::Values KernelEmitter::combineTasks(Combined ops, Range tasks,
                                                  Value stride, Value offset,
                                                  int64_t lanes) {
  return emitLoop(
      tasks, 1, getIdentity(ops, lanes), [&](Value task, ValueRange totals) {
        Value index = integers.add(integers.mul(task, stride), offset);
        auto getArray = [&](Value result) { return getScratch(result); };
        return combine(ops, totals, loadTuple(ops, getArray, index, lanes));
      });
}

KernelEmitter::Values KernelEmitter::emitElement(unsigned stage,
                                                 Combined accumulated,
                                                 ValueRange accumulators,
                                                 Value scratchIndex) {
  int64_t lanes = schedule.lanes;
  for (auto [value, made] : schedule.carried)
    if (made < stage)
      bind(value, loadScratch(rowArrays.at(value), scratchIndex,
                              value.getType(), lanes));
  for (auto [value, made] : schedule.carried)
    if (made == stage)
      storeScratch(rowArrays.at(value), scratchIndex, emitLanes(value));
  Values results = accumulate(accumulated, accumulators);

  Combinings columns = kernel.getColumnReductions(stage);
  auto getArray = [&](Value result) { return rowArrays.at(result); };
  for (CombiningOpInterface column : columns) {
    Values before = loadTuple(column, getArray, scratchIndex, lanes);
    storeTuple(column, getArray, scratchIndex,
               combine(column, before, emitTerms(column)));
  }
  emitStores(kernel.getStores(stage));
  return results;
}

/// Emits the pass `stage` over `blocks`, and returns its reductions' results.
KernelEmitter::Values KernelEmitter::emitPass(unsigned stage, Range blocks) {
  SmallVector<Value> roots = kernel.getRoots(stage);
  if (roots.empty())
    return {};
  Combinings accumulated =
      kernel.serial ? kernel.getScans() : kernel.getReductions(stage);
  Values identities = getIdentity(accumulated, schedule.lanes);

  hoist(roots);
  // A scan must carry on from one block to the next.
  bool restarts =
      !kernel.serial &&
      getConstantIntValue(integers.sub(blocks.end, blocks.first)) != 1;
  auto emitBlock = [&](Value block, ValueRange totals) {
    Value runStart;
    Range range = bindBlock(block, runStart);
    hoist(roots);
    auto emitStep = [&](Value position, ValueRange accumulators) {
      if (!schedule.hasReducedLanes()) {
        bindAxis(kernel.getAxes(/*reduced=*/true).back(), position);
        prefetchColumns(stage);
      } else {
        prefetchRow(stage);
      }
      return emitElement(
          stage, accumulated, accumulators,
          integers.add(runStart,
                       integers.mul(position, getResultLanes(schedule))));
    };
    ValueRange initial = restarts ? ValueRange(identities) : totals;
    Values results = schedule.hasReducedLanes()
                         ? emitLaneLoop(range, initial, emitStep)
                         : emitLoop(range, 1, initial, emitStep);
    return restarts ? combine(accumulated, totals, results) : results;
  };
  auto emitGroup = [&](Value first, ValueRange totals) {
    Value end = integers.min(integers.add(first, schedule.group), blocks.end);
    return combine(accumulated, totals,
                   emitLoop({first, end}, 1, identities, emitBlock));
  };
  Values results = schedule.group != 0 && !accumulated.empty()
                       ? emitLoop(blocks, schedule.group, identities, emitGroup)
                       : emitLoop(blocks, 1, identities, emitBlock);
  return schedule.hasReducedLanes() ? combineLanes(accumulated, results)
                                    : results;
}

KernelEmitter::Values KernelEmitter::emitSegment(unsigned stage,
                                                 Value segment) {
  Value first = integers.mul(segment, shares.blocksPerSegment);
  Value end = integers.add(first, shares.blocksPerSegment);
  Value all = integers.mul(shares.segments, shares.blocksPerSegment);
  if (!isEqualConstantIntOrValue(all, shares.blocks))
    end = integers.min(end, shares.blocks);
  return emitPass(stage, {first, end});
}

KernelEmitter::Values KernelEmitter::emitWholePass(unsigned stage) {
  Combinings ops = kernel.getReductions(stage);
  if (ops.empty() || getConstantIntValue(shares.segments) == 1)
    return emitPass(stage, {integers.get(0), shares.blocks});
  hoist(kernel.getRoots(stage));
  return emitLoop({integers.get(0), shares.segments}, 1,
                  getIdentity(ops, getResultLanes(schedule)),
                  [&](Value segment, ValueRange totals) {
                    return combine(ops, totals, emitSegment(stage, segment));
                  });
}

void KernelEmitter::emitRow(Value item) {
  Value first = bindRow(item);
  auto emitPasses = [&] {
    emitInterleaved([&] {
      for (unsigned stage : llvm::seq_inclusive(0U, kernel.getNumStages()))
        bind(kernel.getReductions(stage), emitWholePass(stage));
    });
    emitStores(kernel.getStores(Per::Row));
  };
  emitWholeOrLast(first, emitPasses);
}

/// Masks take registers, and a masked store five times as long. Only the last
/// item needs them.
void KernelEmitter::emitWholeOrLast(Value first, function_ref<void()> body) {
  if (!getState().mask)
    return body();
  unsigned axis = schedule.laneAxis;
  auto emitBody = [&] {
    body();
    return Values();
  };
  Value isLast =
      integers.less(getExtent(axis), integers.add(first, schedule.lanes));
  emitIf(isLast, emitBody, [&] {
    bindLanes(axis, first, schedule.lanes);
    return emitBody();
  });
}

void KernelEmitter::emitRowTasks(Range tasks) {
  auto getRowArray = [&](Value owner, Value task) {
    return getAddress(getScratch(owner), getRegisterType(owner.getType()),
                      integers.mul(task, shares.paddedRow));
  };
  // No other thread uses the array of this thread's first task.
  for (auto [value, stage] : schedule.carried)
    rowArrays[value] = schedule.carriesOnStack
                           ? allocate(value.getType(), shares.paddedRow)
                           : getRowArray(value, tasks.first);

  Combinings columns = kernel.getColumnReductions();
  emitLoop(tasks, 1, [&](Value task) {
    for (Value result : getResults(columns))
      rowArrays[result] = getRowArray(result, task);
    if (!columns.empty())
      emitLoop({integers.get(0), shares.paddedRow}, schedule.lanes,
               [&](Value index) {
                 storeTuple(
                     columns,
                     [&](Value result) { return rowArrays.at(result); }, index,
                     getIdentity(columns, schedule.lanes));
               });
    if (getConstantIntValue(shares.itemsPerTask) == 1)
      return emitRow(task);
    Value first = integers.mul(task, shares.itemsPerTask);
    Value end =
        integers.min(integers.add(first, shares.itemsPerTask), shares.items);
    emitLoop({first, end}, 1, [&](Value item) { emitRow(item); });
  });
}

/// Adds up, in a fixed order, the column sums that the tasks left.
void KernelEmitter::emitColumnTotals(Value block) {
  Value runStart;
  Range range = bindBlock(block, runStart);
  Combinings columns = kernel.getColumnReductions();
  emitLaneLoop(range, {}, [&](Value position, ValueRange) {
    bind(columns,
         combineTasks(columns, {integers.get(0), shares.tasks},
                      shares.paddedRow, integers.add(runStart, position),
                      schedule.lanes));
    emitStores(kernel.getStores(Per::Column));
    return Values();
  });
}

/// Each task first combines what the tasks of its item found in the earlier
/// passes, and then takes its segment of this one. Neighbouring tasks take the
/// same segment of neighbouring items, as columns share their pages.
void KernelEmitter::emitSplitTask(unsigned stage, Value task) {
  Value segment = integers.div(task, shares.items);
  Value item = integers.sub(task, integers.mul(segment, shares.items));
  Value first = bindRow(item);

  int64_t lanes = getResultLanes(schedule);
  for (unsigned earlier : llvm::seq(stage)) {
    Combinings ops = kernel.getReductions(earlier);
    bind(ops, combineTasks(ops, {integers.get(0), shares.segments},
                           integers.mul(shares.items, lanes),
                           integers.mul(item, lanes), lanes));
  }

  emitWholeOrLast(first, [&] {
    storeTuple(
        kernel.getReductions(stage),
        [&](Value result) { return getScratch(result); },
        integers.mul(task, lanes), emitSegment(stage, segment));
  });

  if (stage == kernel.getNumStages()) {
    auto branch = scf::IfOp::create(b, integers.equal(segment, 0));
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(branch.thenBlock());
    emitStores(kernel.getStores(Per::Row));
  }
}
