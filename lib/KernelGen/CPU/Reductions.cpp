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
using namespace mlir::nvprims::cpu;

static SmallVector<const Store *> getColumnSums(const Kernel &kernel) {
  SmallVector<const Store *> sums;
  for (const Store &store : kernel.stores)
    if (store.mode == Store::Mode::SumOverRows)
      sums.push_back(&store);
  return sums;
}

/// The lanes of a finished reduction: one for each column, or one for a row.
static int64_t getResultLanes(const Schedule &schedule) {
  return schedule.hasReducedLanes() ? 1 : schedule.lanes;
}

ScratchLayout::ScratchLayout(const Kernel &kernel, const Schedule &schedule,
                             const Partition &partition,
                             const Integers &integers) {
  auto add = [&](const void *owner, const Node *node, Value perTask) {
    Value size = integers.mul(integers.mul(partition.tasks, perTask),
                              getByteWidth(getRegisterType(node->type)));
    offsets[owner] = bytes ? bytes : integers.get(0);
    bytes = integers.add(
        offsets[owner],
        integers.mul(integers.ceilDiv(size, abi::kAlignment), abi::kAlignment));
  };
  if (!schedule.carriesOnStack)
    for (auto [node, stage] : schedule.carried)
      add(node, node, partition.paddedRow);
  for (const Store *sum : getColumnSums(kernel))
    add(sum, sum->value, partition.paddedRow);
  for (const auto &node : kernel.nodes)
    if (schedule.split && node->kind == Node::Kind::Reduce)
      add(node.get(), node.get(), integers.get(getResultLanes(schedule)));
}

unsigned cpu::getNumLaunches(const Kernel &kernel, const Schedule &schedule) {
  if (schedule.split)
    return kernel.getNumStages() + 1;
  return schedule.kind == ScheduleKind::RowAndColumn ? 2 : 1;
}

Value cpu::getNumTasks(const Schedule &schedule, const Partition &partition,
                       unsigned launch) {
  return launch == 0 || schedule.split ? partition.tasks : partition.blocks;
}

void KernelEmitter::bindRow(Value item) {
  Value first = bindItem(item).back().first;
  if (!schedule.hasReducedLanes())
    bindLanes(schedule.laneAxis, first, schedule.lanes,
              schedule.lanes == 1
                  ? Value()
                  : getTailMask(schedule.laneAxis, first, schedule.lanes));
}

/// Binds the outer reduction axes, and returns the block's range of the inner
/// one. `scratchIndex` gets the start of its run in an array for the row.
KernelEmitter::Range KernelEmitter::bindBlock(Value block,
                                              Value &scratchIndex) {
  SmallVector<unsigned> outer = kernel.getAxes(/*reduced=*/true);
  outer.pop_back();
  Value run = outer.empty() ? integers.get(0)
                            : integers.div(block, partition.blocksPerRun);
  bindAxes(outer, run);
  scratchIndex = integers.mul(run, partition.paddedRun);
  Value first = integers.mul(
      integers.sub(block, integers.mul(run, partition.blocksPerRun)),
      schedule.block);
  return {first, integers.min(integers.add(first, schedule.block),
                              partition.runLength)};
}

KernelEmitter::Values
KernelEmitter::emitElement(unsigned stage, ArrayRef<const Node *> accumulated,
                           ValueRange accumulators, Value scratchIndex) {
  int64_t lanes = schedule.lanes;
  for (auto [node, made] : schedule.carried)
    if (made < stage)
      bind(node,
           loadScratch(rowArrays.at(node), scratchIndex, node->type, lanes));
  for (auto [node, made] : schedule.carried)
    if (made == stage)
      storeScratch(rowArrays.at(node), scratchIndex, emitLanes(node));

  Values results;
  for (auto [node, accumulator] : llvm::zip(accumulated, accumulators)) {
    results.push_back(accumulate(node, accumulator));
    if (node->kind == Node::Kind::Scan)
      bind(node, results.back());
  }

  SmallVector<const Store *> stores;
  for (const Store *store : kernel.getStores(stage)) {
    if (store->mode != Store::Mode::SumOverRows) {
      stores.push_back(store);
      continue;
    }
    Value sums = rowArrays.at(store);
    Type type = store->value->type;
    Value before = loadScratch(sums, scratchIndex, type, lanes);
    storeScratch(sums, scratchIndex,
                 combine(Combiner::Sum, type, before, emitLanes(store->value)));
  }
  emitStores(stores);
  return results;
}

/// Emits the pass `stage` over `blocks`, and returns its reductions' results.
KernelEmitter::Values KernelEmitter::emitPass(unsigned stage, Range blocks) {
  SmallVector<const Node *> roots = kernel.getRoots(stage);
  if (roots.empty())
    return {};
  SmallVector<const Node *> accumulated = kernel.getReductions(stage);
  for (const auto &node : kernel.nodes)
    if (node->kind == Node::Kind::Scan)
      accumulated.push_back(node.get());
  Values identities = llvm::map_to_vector(accumulated, [&](const Node *node) {
    return getIdentity(node->combiner, node->type, schedule.lanes);
  });

  hoist(roots);
  // A scan must carry on from one block to the next.
  bool restarts = !kernel.serial && getConstantIntValue(partition.blocks) != 1;
  auto addTo = [&](ValueRange totals, Values parts) {
    for (auto [node, part, total] : llvm::zip(accumulated, parts, totals))
      part = combine(node->combiner, node->type, total, part);
    return parts;
  };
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
    return restarts ? addTo(totals, results) : results;
  };
  auto emitGroup = [&](Value first, ValueRange totals) {
    Value end = integers.min(integers.add(first, schedule.group), blocks.end);
    return addTo(totals, emitLoop({first, end}, 1, identities, emitBlock));
  };
  Values results = schedule.group != 0 && !accumulated.empty()
                       ? emitLoop(blocks, schedule.group, identities, emitGroup)
                       : emitLoop(blocks, 1, identities, emitBlock);
  if (schedule.hasReducedLanes())
    for (auto [node, result] : llvm::zip(accumulated, results))
      result = combineLanes(node->combiner, node->type, result);
  return results;
}

void KernelEmitter::emitRowStores() {
  SmallVector<const Store *> stores;
  for (const Store &store : kernel.stores)
    if (!store.perElement)
      stores.push_back(&store);
  emitStores(stores);
}

void KernelEmitter::emitRow(Value item) {
  bindRow(item);
  for (unsigned stage : llvm::seq_inclusive(0U, kernel.getNumStages())) {
    Values results = emitPass(stage, {integers.get(0), partition.blocks});
    for (auto [node, result] : llvm::zip(kernel.getReductions(stage), results))
      bind(node, result);
  }
  emitRowStores();
}

void KernelEmitter::emitRowTasks(Range tasks) {
  auto getRowArray = [&](const void *owner, Type type, Value task) {
    return getAddress(getScratch(owner), getRegisterType(type),
                      integers.mul(task, partition.paddedRow));
  };
  // No other thread uses the array of this thread's first task.
  for (auto [node, stage] : schedule.carried)
    rowArrays[node] = schedule.carriesOnStack
                          ? allocate(node->type, partition.paddedRow)
                          : getRowArray(node, node->type, tasks.first);

  emitLoop(tasks, 1, [&](Value task) {
    for (const Store *sum : getColumnSums(kernel)) {
      Type type = sum->value->type;
      Value sums = rowArrays[sum] = getRowArray(sum, type, task);
      emitLoop({integers.get(0), partition.paddedRow}, schedule.lanes,
               [&](Value index) {
                 storeScratch(sums, index,
                              getIdentity(Combiner::Sum, type, schedule.lanes));
               });
    }
    if (getConstantIntValue(partition.itemsPerTask) == 1)
      return emitRow(task);
    Value first = integers.mul(task, partition.itemsPerTask);
    Value end = integers.min(integers.add(first, partition.itemsPerTask),
                             partition.items);
    emitLoop({first, end}, 1, [&](Value item) { emitRow(item); });
  });
}

/// Adds up, in a fixed order, the column sums that the tasks left.
void KernelEmitter::emitColumnTotals(Value block) {
  Value runStart;
  Range range = bindBlock(block, runStart);
  emitLaneLoop(range, {}, [&](Value position, ValueRange) {
    Value column = integers.add(runStart, position);
    for (const Store *sum : getColumnSums(kernel)) {
      Type type = sum->value->type;
      auto addTask = [&](Value task, ValueRange total) -> Values {
        Value index =
            integers.add(integers.mul(task, partition.paddedRow), column);
        return {
            combine(Combiner::Sum, type, total[0],
                    loadScratch(getScratch(sum), index, type, schedule.lanes))};
      };
      emitStore(*sum, emitLoop({integers.get(0), partition.tasks}, 1,
                               getIdentity(Combiner::Sum, type, schedule.lanes),
                               addTask)[0]);
    }
    return Values();
  });
}

/// Each task first combines what the tasks of its item found in the earlier
/// passes, and then does its share of this one.
void KernelEmitter::emitSplitTask(unsigned stage, Value task) {
  Value item = integers.div(task, partition.splits);
  Value firstTask = integers.mul(item, partition.splits);
  Value share = integers.sub(task, firstTask);
  bindRow(item);

  int64_t lanes = getResultLanes(schedule);
  for (const auto &node : kernel.nodes) {
    if (node->kind != Node::Kind::Reduce || node->stage > stage)
      continue;
    auto addTask = [&](Value other, ValueRange total) -> Values {
      Value part = loadScratch(getScratch(node.get()),
                               integers.mul(other, lanes), node->type, lanes);
      return {combine(node->combiner, node->type, total[0], part)};
    };
    Range siblings{firstTask, integers.add(firstTask, partition.splits)};
    bind(node.get(),
         emitLoop(siblings, 1, getIdentity(node->combiner, node->type, lanes),
                  addTask)[0]);
  }

  auto getBoundary = [&](Value index) {
    return integers.div(integers.mul(index, partition.blocks),
                        partition.splits);
  };
  Values results = emitPass(
      stage, {getBoundary(share), getBoundary(integers.add(share, 1))});
  for (auto [node, result] : llvm::zip(kernel.getReductions(stage), results))
    storeScratch(getScratch(node), integers.mul(task, lanes), result);

  if (stage == kernel.getNumStages()) {
    auto branch = scf::IfOp::create(b, integers.equal(share, 0));
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(branch.thenBlock());
    emitRowStores();
  }
}
