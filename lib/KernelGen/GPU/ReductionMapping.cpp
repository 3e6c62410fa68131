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
// For sums over rows, each team takes many rows and keeps its own sums. A
// second launch adds those up.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Elementwise/Elementwise.h"
#include "KernelGen/GPU/Accumulators.h"
#include "KernelGen/GPU/Mapping.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;
using Point = ThreadEmitter::Point;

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
  bool hasWork(unsigned stage) const {
    return !accumulators[stage].getFields().empty() ||
           !kernel.getStores(stage).empty();
  }
  Value countSummingBlocks(const Integers &integers, Value numRows) const;
  void emitTotal(ThreadEmitter &e) const;

  bool isRow = schedule.kind == GpuSchedule::Kind::Row;
  VectorSpace rows = {kernel.getAxes(false), isRow ? 1 : schedule.lanes};
  VectorSpace elements = {kernel.getAxes(true), isRow ? schedule.lanes : 1};
  int64_t teamsPerBlock = schedule.threadsPerBlock / schedule.team;
  SmallVector<Step> steps;
  /// By stage. In a split, each of their fields has a scratch buffer.
  SmallVector<Accumulators, 2> accumulators;
  /// Each has a scratch buffer. A split has none of them.
  SmallVector<const Store *> rowSums;
};

/// Emits the code of one member of a team.
class TeamEmitter {
public:
  TeamEmitter(const ReductionMapping &mapping, ThreadEmitter &e);

  void emitWhole();
  void emitSplitPass(unsigned stage);

private:
  void bindRow(Value firstOfBlock);
  void emitPasses(SmallVector<Value> &sums);
  /// Returns the accumulators of `stage` over the team's share of the row.
  SmallVector<Value> emitPass(unsigned stage, SmallVector<Value> &sums);
  SmallVector<Point> visit(Value first, bool inLoop);
  void emitPoints(unsigned stage, MutableArrayRef<Point> points,
                  ArrayRef<Value> positions, SmallVector<Value> &partials,
                  SmallVector<Value> &sums);
  SmallVector<const Node *> getRoots(unsigned stage) const;
  SmallVector<Value> getPositions(Value first);
  void mergeTeam(unsigned stage, SmallVector<Value> &values);
  void bindResults(unsigned stage, SmallVector<Value> values);
  /// Returns the first scratch buffer of the stage that comes next.
  unsigned bindSplitResults(unsigned numStages);
  Value getPartialIndex(Value someSplit);
  Value getSumIndex(Value position);
  void storeSums(ArrayRef<Value> positions, ArrayRef<Value> sums);

  const ReductionMapping &mapping;
  const Kernel &kernel;
  const GpuSchedule &schedule;
  ThreadEmitter &e;
  const Integers &integers;
  Value numRows, numVectors, member, teamInBlock, row, split;
  /// The thread's share of the row, where that stays in registers.
  SmallVector<Point> held;
};

} // namespace

static Type getSumType(const Store &store, int64_t lanes) {
  return BodyEmitter::getLaneType(getRegisterType(store.value->type), lanes);
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

ReductionMapping::ReductionMapping(const Kernel &kernel,
                                   const GpuSchedule &schedule)
    : Mapping(kernel, schedule) {
  unsigned last = kernel.getNumStages();
  for (unsigned stage : llvm::seq(last + 1))
    accumulators.emplace_back(kernel, stage, schedule.online);
  if (schedule.splits == 1) {
    steps.push_back({Step::Whole});
    for (const Store &store : kernel.stores)
      if (store.mode == Store::Mode::SumOverRows)
        rowSums.push_back(&store);
    if (!rowSums.empty())
      steps.push_back({Step::Total});
    return;
  }
  for (unsigned stage : llvm::seq(last + 1))
    if (hasWork(stage) || (stage == last && !getRowStores(kernel).empty()))
      steps.push_back({Step::Pass, stage});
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
                      hasWork(steps[step].stage) ? schedule.splits : 1);
}

SmallVector<Value> ReductionMapping::getScratchBytes(const Integers &integers,
                                                     ValueRange symbols) const {
  SmallVector<Value> bytes;
  auto add = [&](Value vectors, int64_t lanes, Type element) {
    bytes.push_back(
        integers.mul(vectors, lanes * getByteWidth(getRegisterType(element))));
  };
  if (schedule.splits > 1)
    for (const Accumulators &stage : accumulators)
      for (Accumulators::Field field : stage.getFields())
        add(integers.mul(rows.count(kernel, integers, symbols),
                         schedule.splits),
            rows.lanes, field.type);
  for (const Store *store : rowSums)
    add(integers.mul(
            integers.mul(countBlocks(0, integers, symbols), teamsPerBlock),
            elements.count(kernel, integers, symbols)),
        elements.lanes, store->value->type);
  return bytes;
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

  SmallVector<Value> totals;
  for (const Store *store : rowSums)
    totals.push_back(
        e.getIdentity(Combiner::Sum, store->value->type, elements.lanes));
  Value numTeams =
      integers.mul(countSummingBlocks(integers, e.count(rows)), teamsPerBlock);
  e.emitLoop(member, numTeams, integers.get(kTeam), totals,
             [&](Value team, SmallVector<Value> &running) {
               Value index =
                   integers.add(integers.mul(team, numVectors), position);
               for (auto [i, store, total] : llvm::enumerate(rowSums, running))
                 total = e.combine(
                     Combiner::Sum, store->value->type, total,
                     e.loadVector(e.getScratch(i), index, total.getType()));
             });
  for (auto [store, total] : llvm::zip(rowSums, totals)) {
    total = e.combineTeam(Combiner::Sum, store->value->type, total, kTeam,
                          kTotalVectors);
    e.emitIfLive(integers.equal(member, 0),
                 [&] { e.emitStore(*store, total); });
  }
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

SmallVector<const Node *> TeamEmitter::getRoots(unsigned stage) const {
  return mapping.accumulators[stage].getFields().empty()
             ? getInputs(kernel.getStores(stage))
             : kernel.getRoots(stage);
}

SmallVector<Value> TeamEmitter::getPositions(Value first) {
  return llvm::map_to_vector(llvm::seq(schedule.unroll), [&](int64_t i) {
    return integers.add(first, i * schedule.team * schedule.splits);
  });
}

SmallVector<Point> TeamEmitter::visit(Value first, bool inLoop) {
  Point start = e.getPoint();
  int64_t stride = schedule.team * schedule.splits;
  SmallVector<Point> points;
  for (auto [i, position] : llvm::enumerate(getPositions(first))) {
    bool overruns =
        inLoop ? i > 0 && e.leavesRest(numVectors, stride * schedule.unroll)
               : int64_t(i + 1) * stride > *getConstantIntValue(numVectors);
    e.bindVector(mapping.elements, e.clamp(position, numVectors, overruns));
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
  SmallVector<const Node *> roots = getRoots(stage);
  for (Point &point : points) {
    e.goTo(point);
    e.emitLoads(roots);
    point = e.getPoint();
  }
  mapping.accumulators[stage].absorb(e, points, partials);

  for (auto [i, point] : llvm::enumerate(points)) {
    e.goTo(point);
    // What is computed outside the stores' branch is there for later passes.
    for (const Node *root : roots)
      e.emit(root);
    SmallVector<const Store *> stores;
    for (const Store *store : kernel.getStores(stage)) {
      if (store->mode != Store::Mode::SumOverRows) {
        stores.push_back(store);
        continue;
      }
      size_t which =
          llvm::find(mapping.rowSums, store) - mapping.rowSums.begin();
      auto addTo = [&](Value sum) {
        return e.combine(Combiner::Sum, store->value->type, sum,
                         e.emitLanes(store->value));
      };
      if (schedule.inRegisters) {
        Value &sum = sums[which * schedule.unroll + i];
        sum = e.selectLive(addTo(sum), sum);
        continue;
      }
      e.emitIfLive({}, [&] {
        Value base = e.getScratch(which), index = getSumIndex(positions[i]);
        Type type = getSumType(*store, schedule.lanes);
        e.storeVector(base, index, addTo(e.loadVector(base, index, type)));
      });
    }
    e.emitLiveStores(stores);
    point = e.getPoint();
  }
}

void TeamEmitter::mergeTeam(unsigned stage, SmallVector<Value> &values) {
  mapping.accumulators[stage].mergeAll(
      e, values, [&](Accumulators::Field field, Value value) {
        if (mapping.isRow)
          value = e.combineLanes(field.combiner, field.type, value);
        return e.combineTeam(field.combiner, field.type, value, schedule.team,
                             mapping.isRow ? 1 : mapping.teamsPerBlock);
      });
}

SmallVector<Value> TeamEmitter::emitPass(unsigned stage,
                                         SmallVector<Value> &sums) {
  if (!mapping.hasWork(stage))
    return {};
  SmallVector<Value> partials =
      mapping.accumulators[stage].getIdentity(e, schedule.lanes);
  if (schedule.inRegisters) {
    Point start = e.getPoint();
    emitPoints(stage, held, {}, partials, sums);
    e.goTo(start);
  } else {
    e.hoist(getRoots(stage));
    e.emitLoop(integers.add(integers.mul(split, schedule.team), member),
               numVectors,
               integers.get(schedule.team * schedule.splits * schedule.unroll),
               partials, [&](Value first, SmallVector<Value> &running) {
                 SmallVector<Point> points = visit(first, /*inLoop=*/true);
                 emitPoints(stage, points, getPositions(first), running, sums);
               });
  }
  mergeTeam(stage, partials);
  return partials;
}

void TeamEmitter::bindResults(unsigned stage, SmallVector<Value> values) {
  mapping.accumulators[stage].finish(e, std::move(values),
                                     [&](const Node *node, Value value) {
                                       Point start = e.getPoint();
                                       for (Point &point : held) {
                                         e.goTo(point);
                                         e.bind(node, value);
                                         point = e.getPoint();
                                       }
                                       e.goTo(start);
                                       e.bind(node, value);
                                     });
}

void TeamEmitter::emitPasses(SmallVector<Value> &sums) {
  if (schedule.inRegisters)
    held = visit(member, /*inLoop=*/false);
  for (unsigned stage : llvm::seq(kernel.getNumStages() + 1))
    bindResults(stage, emitPass(stage, sums));
  e.emitLiveStores(getRowStores(kernel), integers.equal(member, 0));
}

/// `sums` holds one value for each store and position.
void TeamEmitter::storeSums(ArrayRef<Value> positions, ArrayRef<Value> sums) {
  for (auto [i, position] : llvm::enumerate(positions))
    e.emitIfLive(integers.less(position, numVectors), [&] {
      for (size_t which : llvm::seq(mapping.rowSums.size()))
        e.storeVector(e.getScratch(which), getSumIndex(position),
                      sums[which * positions.size() + i]);
    });
}

void TeamEmitter::emitWhole() {
  Value firstRow = integers.mul(e.getBlockId(), mapping.teamsPerBlock);
  SmallVector<Value> sums;
  if (mapping.rowSums.empty()) {
    bindRow(firstRow);
    return emitPasses(sums);
  }

  for (const Store *store : mapping.rowSums)
    sums.append(
        schedule.inRegisters ? schedule.unroll : 1,
        e.getIdentity(Combiner::Sum, store->value->type, schedule.lanes));
  if (!schedule.inRegisters) {
    SmallVector<Value> zeros = std::exchange(sums, {});
    e.emitLoop(member, numVectors, integers.get(schedule.team), sums,
               [&](Value position, SmallVector<Value> &) {
                 storeSums(position, zeros);
               });
  }
  e.emitLoop(firstRow, numRows,
             integers.mul(e.getNumBlocks(), mapping.teamsPerBlock), sums,
             [&](Value first, SmallVector<Value> &running) {
               bindRow(first);
               emitPasses(running);
             });
  if (schedule.inRegisters)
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

unsigned TeamEmitter::bindSplitResults(unsigned numStages) {
  unsigned scratch = 0;
  for (unsigned stage : llvm::seq(numStages)) {
    const Accumulators &accumulators = mapping.accumulators[stage];
    SmallVector<Value> totals = accumulators.getIdentity(e, mapping.rows.lanes);
    if (totals.empty())
      continue;
    e.emitLoop(member, integers.get(schedule.splits),
               integers.get(schedule.team), totals,
               [&](Value someSplit, SmallVector<Value> &running) {
                 SmallVector<Value> partials;
                 for (Value total : running)
                   partials.push_back(e.loadVector(e.getScratch(scratch++),
                                                   getPartialIndex(someSplit),
                                                   total.getType()));
                 accumulators.merge(e, running, partials);
               });
    mergeTeam(stage, totals);
    bindResults(stage, totals);
  }
  return scratch;
}

void TeamEmitter::emitSplitPass(unsigned stage) {
  Value rowBlocks = integers.ceilDiv(numRows, mapping.teamsPerBlock);
  split = integers.div(e.getBlockId(), rowBlocks);
  bindRow(integers.mul(integers.rem(e.getBlockId(), rowBlocks),
                       mapping.teamsPerBlock));
  unsigned scratch = bindSplitResults(stage);
  SmallVector<Value> noSums;
  SmallVector<Value> partials = emitPass(stage, noSums);
  if (stage == kernel.getNumStages())
    return e.emitLiveStores(getRowStores(kernel),
                            integers.equal(integers.add(member, split), 0));
  e.emitIfLive(integers.equal(member, 0), [&] {
    for (Value partial : partials)
      e.storeVector(e.getScratch(scratch++), getPartialIndex(split), partial);
  });
}

std::unique_ptr<Mapping> nvprims::mapReduction(const Kernel &kernel,
                                               const GpuSchedule &schedule) {
  return std::make_unique<ReductionMapping>(kernel, schedule);
}
