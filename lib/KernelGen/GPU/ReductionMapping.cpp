//===- ReductionMapping.cpp - Row, column and split reductions ------------===//
//
// A *row* here is one vector of the parallel axes, in the column schedule too.
// A team of threads takes its vectors in turn, and meets after each pass. The
// two schedules differ only in which threads form a team, and where the lanes
// lie.
//
// A split gives a row to several teams in different blocks. They meet through
// memory, so each pass is a launch. No atomic is used: the order of every sum
// follows from the sizes alone.
//
// A cluster gives a row to several blocks of one launch, which keep it in their
// registers or their shared memory, and meet through the latter.
//
// For sums over rows, each team takes many rows and keeps its own sums. A
// second launch adds those up. The next row arrives in shared memory while a
// team reduces this one.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Elementwise/Elementwise.h"
#include "KernelGen/GPU/Mapping.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;
using Point = ThreadEmitter::Point;
using Points = SmallVector<Point, 4>;

/// With this many rows for each team, its sums are a small part of the traffic.
constexpr int64_t kRowsPerSummingTeam = 4;
/// As many threads as an H100 holds at the 128 registers that summing takes.
constexpr int64_t kMaxSummingThreads = 132 * 512;
/// The launch that adds up the teams' sums gives each vector to many threads,
/// because there are few vectors.
constexpr int64_t kTotalThreads = 256, kTotalVectors = 4;

namespace {

/// What the host and the threads both need to know.
class ReductionMapping final : public Mapping {
public:
  ReductionMapping(const Kernel &kernel, const GpuSchedule &schedule);

  unsigned getNumSteps() const override { return steps.size(); }
  int64_t getThreadsPerBlock(unsigned step) const override {
    return steps[step].kind == Step::Total ? kTotalThreads
                                           : schedule.threadsPerBlock;
  }
  Value countBlocks(unsigned step, const Integers &integers,
                    ValueRange symbols) const override;
  SmallVector<Value> getScratchBytes(const Integers &integers,
                                     ValueRange symbols) const override;
  void emit(unsigned step, ThreadEmitter &emitter) const override;

private:
  friend class TeamEmitter;

  struct Step {
    enum Kind {
      /// Every pass, and the stores of each row.
      Whole,
      /// One pass of a split. The last also has the stores of each row.
      Pass,
      /// Adds up the teams' sums over rows.
      Total,
    };
    Kind kind;
    unsigned stage = 0;
  };

  /// Whether the pass has anything to do for each element.
  bool hasWork(unsigned stage) const { return !kernel.getRoots(stage).empty(); }
  Value countSummingBlocks(const Integers &integers, Value numRows) const;
  void emitTotal(ThreadEmitter &e) const;
  /// Access vector `index` of the scratch buffer of each result of `ops`.
  SmallVector<Value> loadPartials(ThreadEmitter &e, BodyEmitter::Combined ops,
                                  Value index, int64_t lanes) const;
  void storePartials(ThreadEmitter &e, BodyEmitter::Combined ops, Value index,
                     ValueRange tuple) const;

  bool isRow = schedule.hasReducedLanes();
  VectorSpace rows = {kernel.getAxes(false), isRow ? 1 : schedule.lanes};
  VectorSpace elements = isRow ? VectorSpace(kernel.getAxes(true), schedule)
                               : VectorSpace(kernel.getAxes(true));
  int64_t teamsPerBlock = schedule.threadsPerBlock / schedule.team;
  SmallVector<Step> steps;
  Combinings rowSums = kernel.getColumnReductions();
  /// The result that each scratch buffer holds parts of: those of a split's
  /// reductions, or of the sums over rows.
  SmallVector<Value> partials = getResults(rowSums);
};

/// Emits the code of one member of a team.
class TeamEmitter {
public:
  TeamEmitter(const ReductionMapping &mapping, ThreadEmitter &e);

  void emitWhole();
  void emitSplitPass(unsigned stage);

private:
  void bindRow(Value firstOfBlock);
  void stageRow();
  void prefetchRows(Value firstOfBlock);
  void holdRow();
  void takeStagedRows(Value next);
  void emitPasses(SmallVector<Value> &sums);
  /// Returns the accumulators of `stage` over the team's share of the row.
  SmallVector<Value> emitPass(unsigned stage, SmallVector<Value> &sums);
  Points visit(Value first, bool inLoop);
  Value getSlot(Value position, int64_t point, bool overruns);
  void emitPoints(unsigned stage, MutableArrayRef<Point> points,
                  ArrayRef<Value> positions, SmallVector<Value> &partials,
                  SmallVector<Value> &sums);
  SmallVector<Value> emitEdges(unsigned stage, SmallVector<Value> partials);
  /// Returns the thread's place among all that share the row.
  Value getRank() {
    return integers.add(integers.mul(split, schedule.team), member);
  }
  SmallVector<Value> getPositions(Value first);
  SmallVector<Value> mergeTeam(unsigned stage, SmallVector<Value> values);
  void bindResults(unsigned stage, ValueRange values);
  void bindSplitResults(unsigned numStages);
  Value getPartialIndex(Value someSplit);
  Value getSumIndex(Value position);
  void storeSums(ArrayRef<Value> positions, ValueRange sums);

  const ReductionMapping &mapping;
  const Kernel &kernel;
  const GpuSchedule &schedule;
  ThreadEmitter &e;
  const Integers &integers;
  Value numRows, numVectors, member, teamInBlock, row, split;
  /// The thread's share of the row, where that stays in registers.
  Points held;
  /// Its element of the edges of a peeled row, likewise.
  SmallVector<Point, 1> heldEdge;
  /// The point at which nothing is bound.
  Point outside = e.getPoint();
  bool isStaged = !schedule.stagedLoads.empty();
  /// The threads that share a row.
  int64_t stride = schedule.team * schedule.splits * schedule.cluster;
};

} // namespace

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

ReductionMapping::ReductionMapping(const Kernel &kernel,
                                   const GpuSchedule &schedule)
    : Mapping(kernel, schedule) {
  unsigned last = kernel.getNumStages();
  if (!schedule.split) {
    steps.push_back({Step::Whole});
    if (!rowSums.empty())
      steps.push_back({Step::Total});
    return;
  }
  for (unsigned stage : llvm::seq(last + 1)) {
    partials.append(getResults(kernel.getReductions(stage)));
    if (hasWork(stage) || stage == last)
      steps.push_back({Step::Pass, stage});
  }
}

SmallVector<Value> ReductionMapping::loadPartials(ThreadEmitter &e,
                                                  BodyEmitter::Combined ops,
                                                  Value index,
                                                  int64_t lanes) const {
  return llvm::map_to_vector(getResults(ops), [&](Value result) {
    return e.loadVector(
        e.getScratch(llvm::find(partials, result) - partials.begin()), index,
        e.getLaneType(getRegisterType(result.getType()), lanes));
  });
}

void ReductionMapping::storePartials(ThreadEmitter &e,
                                     BodyEmitter::Combined ops, Value index,
                                     ValueRange tuple) const {
  for (auto [result, value] : llvm::zip(getResults(ops), tuple))
    e.storeVector(e.getScratch(llvm::find(partials, result) - partials.begin()),
                  index, value);
}

Value ReductionMapping::countSummingBlocks(const Integers &integers,
                                           Value numRows) const {
  Value blocks = integers.ceilDiv(numRows, teamsPerBlock * kRowsPerSummingTeam);
  return integers.min(blocks, kMaxSummingThreads / schedule.threadsPerBlock);
}

Value ReductionMapping::countBlocks(unsigned step, const Integers &integers,
                                    ValueRange symbols) const {
  if (steps[step].kind == Step::Total)
    return integers.ceilDiv(elements.count(kernel, integers, symbols),
                            kTotalVectors);
  Value numRows = rows.count(kernel, integers, symbols);
  if (!rowSums.empty())
    return countSummingBlocks(integers, numRows);
  return integers.mul(integers.ceilDiv(numRows, teamsPerBlock),
                      schedule.cluster *
                          (hasWork(steps[step].stage) ? schedule.splits : 1));
}

SmallVector<Value> ReductionMapping::getScratchBytes(const Integers &integers,
                                                     ValueRange symbols) const {
  if (partials.empty())
    return {};
  const VectorSpace &space = schedule.split ? rows : elements;
  Value copies =
      schedule.split
          ? integers.get(schedule.splits)
          : integers.mul(countBlocks(0, integers, symbols), teamsPerBlock);
  Value vectors = integers.mul(copies, space.count(kernel, integers, symbols));
  return llvm::map_to_vector(partials, [&](Value result) {
    return integers.mul(vectors, space.lanes * getByteWidth(result.getType()));
  });
}

void ReductionMapping::emit(unsigned step, ThreadEmitter &emitter) const {
  switch (steps[step].kind) {
  case Step::Whole:
    return TeamEmitter(*this, emitter).emitWhole();
  case Step::Pass:
    return TeamEmitter(*this, emitter).emitSplitPass(steps[step].stage);
  case Step::Total:
    return emitTotal(emitter);
  }
}

void ReductionMapping::emitTotal(ThreadEmitter &e) const {
  const Integers &integers = e.getIntegers();
  constexpr int64_t kTeam = kTotalThreads / kTotalVectors;
  Value numVectors = e.count(elements);
  Value member = integers.div(e.getThreadId(), kTotalVectors);
  Value position =
      e.clamp(integers.add(integers.mul(e.getBlockId(), kTotalVectors),
                           integers.rem(e.getThreadId(), kTotalVectors)),
              numVectors, e.leavesRest(numVectors, kTotalVectors));
  e.bindVector(elements, position);

  SmallVector<Value> totals = e.getIdentity(rowSums, elements.lanes);
  Value numTeams =
      integers.mul(countSummingBlocks(integers, e.count(rows)), teamsPerBlock);
  e.emitLoop(member, numTeams, integers.get(kTeam), totals,
             [&](Value team, SmallVector<Value> &running) {
               Value index =
                   integers.add(integers.mul(team, numVectors), position);
               running =
                   e.combine(rowSums, running,
                             loadPartials(e, rowSums, index, elements.lanes));
             });
  e.bind(rowSums, e.combineTeam(rowSums, totals, kTeam, kTotalVectors));
  e.emitLiveStores(kernel.getStores(Per::Column), integers.equal(member, 0));
}

//===----------------------------------------------------------------------===//
// Passes over a row
//===----------------------------------------------------------------------===//

TeamEmitter::TeamEmitter(const ReductionMapping &mapping, ThreadEmitter &e)
    : mapping(mapping), kernel(mapping.kernel), schedule(mapping.schedule),
      e(e), integers(e.getIntegers()), numRows(e.count(mapping.rows)),
      numVectors(e.count(mapping.elements)), split(integers.get(0)) {
  Value id = e.getThreadId();
  member = mapping.isRow ? integers.rem(id, schedule.team)
                         : integers.div(id, mapping.teamsPerBlock);
  teamInBlock = mapping.isRow ? integers.div(id, schedule.team)
                              : integers.rem(id, mapping.teamsPerBlock);
}

void TeamEmitter::bindRow(Value firstOfBlock) {
  row = e.clamp(integers.add(firstOfBlock, teamInBlock), numRows,
                e.leavesRest(numRows, mapping.teamsPerBlock));
  e.bindVector(mapping.rows, row);
}

SmallVector<Value> TeamEmitter::getPositions(Value first) {
  return llvm::map_to_vector(llvm::seq(schedule.unroll), [&](int64_t i) {
    return integers.add(first, i * stride);
  });
}

/// Past the end of a staged row, a thread reads its first vector again.
Value TeamEmitter::getSlot(Value position, int64_t point, bool overruns) {
  if (schedule.cached)
    return integers.add(e.getThreadId(), point * schedule.threadsPerBlock);
  Value slot = position;
  if (schedule.cluster > 1)
    slot = integers.add(
        integers.mul(integers.div(position, stride), schedule.team), member);
  return overruns
             ? e.select(integers.less(position, numVectors), slot, member)[0]
             : slot;
}

Points TeamEmitter::visit(Value first, bool inLoop) {
  Point start = e.getPoint();
  Points points;
  for (auto [i, position] : llvm::enumerate(getPositions(first))) {
    bool overruns =
        inLoop ? i > 0 && e.leavesRest(numVectors, stride * schedule.unroll)
               : int64_t(i + 1) * stride > *getConstantIntValue(numVectors);
    e.bindVector(mapping.elements, e.clamp(position, numVectors, overruns));
    if (isStaged)
      e.bindSlot(getSlot(position, int64_t(i), overruns));
    points.push_back(e.getPoint());
    e.goTo(start);
  }
  return points;
}

Value TeamEmitter::getSumIndex(Value position) {
  Value team = integers.add(integers.mul(e.getBlockId(), mapping.teamsPerBlock),
                            teamInBlock);
  return integers.add(integers.mul(team, numVectors), position);
}

void TeamEmitter::emitPoints(unsigned stage, MutableArrayRef<Point> points,
                             ArrayRef<Value> positions,
                             SmallVector<Value> &partials,
                             SmallVector<Value> &sums) {
  SmallVector<Value> roots = kernel.getRoots(stage);
  for (Point &point : points) {
    e.goTo(point);
    e.emitLoads(roots);
    point = e.getPoint();
  }
  partials = e.absorb(kernel.getReductions(stage), points, partials);

  for (auto [i, point] : llvm::enumerate(points)) {
    e.goTo(point);
    // What is computed outside the stores' branch is there for later passes.
    for (Value root : roots)
      e.emit(root);
    // `sums` has a tuple for each point, if they stay in registers.
    size_t first = i * mapping.partials.size();
    for (CombiningOpInterface op : mapping.rowSums) {
      size_t start = std::exchange(first, first + op->getNumResults());
      if (kernel.getStage(op->getResult(0)) != stage)
        continue;
      if (schedule.cached) {
        auto sum = MutableArrayRef(sums).slice(start, op->getNumResults());
        llvm::copy(e.selectLive(e.combine(op, sum, e.emitTerms(op)), sum),
                   sum.begin());
        continue;
      }
      e.emitIfLive({}, [&] {
        Value index = getSumIndex(positions[i]);
        SmallVector<Value> sum =
            mapping.loadPartials(e, op, index, schedule.lanes);
        mapping.storePartials(e, op, index,
                              e.combine(op, sum, e.emitTerms(op)));
      });
    }
    e.emitLiveStores(kernel.getStores(stage));
    point = e.getPoint();
  }
}

SmallVector<Value> TeamEmitter::mergeTeam(unsigned stage,
                                          SmallVector<Value> values) {
  Combinings ops = kernel.getReductions(stage);
  values = e.combineTeam(ops, values, schedule.team,
                         mapping.isRow ? 1 : mapping.teamsPerBlock);
  return schedule.cluster == 1
             ? values
             : e.combineCluster(ops, values, schedule.cluster);
}

SmallVector<Value> TeamEmitter::emitEdges(unsigned stage,
                                          SmallVector<Value> partials) {
  SmallVector<Value> noSums;
  Point start = e.getPoint();
  if (schedule.cached)
    emitPoints(stage, heldEdge, {}, partials, noSums);
  else
    e.emitLoop(getRank(), e.countEdges(mapping.elements), integers.get(stride),
               partials, [&](Value edge, SmallVector<Value> &running) {
                 e.bindEdge(mapping.elements, edge);
                 Point point = e.getPoint();
                 emitPoints(stage, point, {}, running, noSums);
               });
  e.goTo(start);
  return partials;
}

SmallVector<Value> TeamEmitter::emitPass(unsigned stage,
                                         SmallVector<Value> &sums) {
  if (!mapping.hasWork(stage))
    return {};
  Combinings ops = kernel.getReductions(stage);
  SmallVector<Value> partials;
  if (schedule.cached) {
    Point start = e.getPoint();
    emitPoints(stage, held, {}, partials, sums);
    e.goTo(start);
  } else {
    partials = e.getIdentity(ops, schedule.lanes);
    e.hoist(kernel.getRoots(stage));
    e.emitLoop(getRank(), numVectors, integers.get(stride * schedule.unroll),
               partials, [&](Value first, SmallVector<Value> &running) {
                 Points points = visit(first, /*inLoop=*/true);
                 emitPoints(stage, points, getPositions(first), running, sums);
               });
  }
  if (mapping.isRow)
    partials = e.combineLanes(ops, partials);
  // A sum starts from 0, so one of negative zeros is positive.
  if (schedule.cached && !ops.empty())
    partials = e.combine(ops, e.getIdentity(ops, mapping.rows.lanes), partials);
  return mergeTeam(stage,
                   schedule.peeled ? emitEdges(stage, partials) : partials);
}

void TeamEmitter::bindResults(unsigned stage, ValueRange values) {
  Combinings ops = kernel.getReductions(stage);
  Point start = e.getPoint();
  for (Point &point : llvm::concat<Point>(held, heldEdge)) {
    e.goTo(point);
    e.bind(ops, values);
    point = e.getPoint();
  }
  e.goTo(start);
  e.bind(ops, values);
}

/// Copies the thread's share of its one row.
void TeamEmitter::stageRow() {
  SmallVector<Value> none;
  e.emitLoop(getRank(), numVectors, integers.get(stride), none,
             [&](Value position, SmallVector<Value> &) {
               e.bindVector(mapping.elements, position);
               e.bindSlot(getSlot(position, 0, /*overruns=*/false));
               e.startCopies();
             });
  e.awaitCopies();
}

/// Starts to copy the rows that the block takes next, if there are any.
void TeamEmitter::prefetchRows(Value firstOfBlock) {
  Point current = e.getPoint();
  llvm::SaveAndRestore keep(row);
  e.goTo(outside);
  e.emitIfLive(integers.less(firstOfBlock, numRows), [&] {
    bindRow(firstOfBlock);
    for (const Point &point : visit(getRank(), /*inLoop=*/false)) {
      e.goTo(point);
      e.startCopies();
    }
  });
  e.goTo(current);
}

/// Takes the staged rows into registers, which frees the slots for the `next`.
void TeamEmitter::takeStagedRows(Value next) {
  Point start = e.getPoint();
  e.awaitCopies();
  for (Point &point : held) {
    e.goTo(point);
    for (LoadOp load : schedule.stagedLoads)
      e.emit(load);
    point = e.getPoint();
  }
  e.goTo(start);
  prefetchRows(next);
}

void TeamEmitter::holdRow() {
  held = visit(getRank(), /*inLoop=*/false);
  if (!schedule.peeled)
    return;
  Point start = e.getPoint();
  e.bindEdge(
      mapping.elements,
      e.clamp(getRank(), e.countEdges(mapping.elements), /*overruns=*/true));
  heldEdge.push_back(e.getPoint());
  e.goTo(start);
}

void TeamEmitter::emitPasses(SmallVector<Value> &sums) {
  for (unsigned stage : llvm::seq(kernel.getNumStages() + 1))
    bindResults(stage, emitPass(stage, sums));
  e.emitLiveStores(kernel.getStores(Per::Row), integers.equal(getRank(), 0));
}

/// `sums` holds a tuple for each position.
void TeamEmitter::storeSums(ArrayRef<Value> positions, ValueRange sums) {
  size_t size = mapping.partials.size();
  for (auto [i, position] : llvm::enumerate(positions))
    e.emitIfLive(integers.less(position, numVectors), [&] {
      mapping.storePartials(e, mapping.rowSums, getSumIndex(position),
                            sums.slice(i * size, size));
    });
}

void TeamEmitter::emitWhole() {
  Value firstRow = integers.mul(e.getBlockId(), mapping.teamsPerBlock);
  SmallVector<Value> sums;
  if (schedule.cluster > 1) {
    e.announceBlock();
    split = integers.rem(e.getBlockId(), schedule.cluster);
    firstRow = integers.div(e.getBlockId(), schedule.cluster);
  }
  e.allocateStaged(schedule);
  if (mapping.rowSums.empty()) {
    bindRow(firstRow);
    if (schedule.cached)
      holdRow();
    else if (isStaged)
      stageRow();
    return emitPasses(sums);
  }

  SmallVector<Value> zeros = e.getIdentity(mapping.rowSums, schedule.lanes);
  if (schedule.cached) {
    while (sums.size() < zeros.size() * schedule.unroll)
      sums.append(zeros);
  } else {
    e.emitLoop(member, numVectors, integers.get(schedule.team), sums,
               [&](Value position, SmallVector<Value> &) {
                 storeSums(position, zeros);
               });
  }
  if (isStaged)
    prefetchRows(firstRow);
  Value step = integers.mul(e.getNumBlocks(), mapping.teamsPerBlock);
  e.emitLoop(firstRow, numRows, step, sums,
             [&](Value first, SmallVector<Value> &running) {
               bindRow(first);
               if (schedule.cached)
                 holdRow();
               if (isStaged)
                 takeStagedRows(integers.add(first, step));
               emitPasses(running);
             });
  if (schedule.cached)
    storeSums(getPositions(member), sums);
}

//===----------------------------------------------------------------------===//
// Splits
//===----------------------------------------------------------------------===//

Value TeamEmitter::getPartialIndex(Value someSplit) {
  return mapping.isRow
             ? integers.add(integers.mul(row, schedule.splits), someSplit)
             : integers.add(integers.mul(someSplit, numRows), row);
}

void TeamEmitter::bindSplitResults(unsigned numStages) {
  for (unsigned stage : llvm::seq(numStages)) {
    Combinings ops = kernel.getReductions(stage);
    SmallVector<Value> totals = e.getIdentity(ops, mapping.rows.lanes);
    e.emitLoop(
        member, integers.get(schedule.splits), integers.get(schedule.team),
        totals, [&](Value someSplit, SmallVector<Value> &running) {
          running =
              e.combine(ops, running,
                        mapping.loadPartials(e, ops, getPartialIndex(someSplit),
                                             mapping.rows.lanes));
        });
    bindResults(stage, mergeTeam(stage, totals));
  }
}

void TeamEmitter::emitSplitPass(unsigned stage) {
  Value rowBlocks = integers.ceilDiv(numRows, mapping.teamsPerBlock);
  split = integers.div(e.getBlockId(), rowBlocks);
  bindRow(integers.mul(integers.rem(e.getBlockId(), rowBlocks),
                       mapping.teamsPerBlock));
  bindSplitResults(stage);
  SmallVector<Value> noSums;
  SmallVector<Value> partials = emitPass(stage, noSums);
  if (stage == kernel.getNumStages())
    return e.emitLiveStores(kernel.getStores(Per::Row),
                            integers.equal(integers.add(member, split), 0));
  e.emitIfLive(integers.equal(member, 0), [&] {
    mapping.storePartials(e, kernel.getReductions(stage),
                          getPartialIndex(split), partials);
  });
}

std::unique_ptr<Mapping> nvprims::mapReduction(const Kernel &kernel,
                                               const GpuSchedule &schedule) {
  return std::make_unique<ReductionMapping>(kernel, schedule);
}
