//===- ScanMapping.cpp - A scan by a team of threads ----------------------===//
//
// A team takes its row a tile at a time. Each thread scans its lanes, each warp
// its threads, and then the warps meet in shared memory. The order of every sum
// follows from the schedule alone.
//
// A split gives each team a stretch of the row. A first launch finds the total
// of each stretch, and the second starts from the totals before its own.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Elementwise/Elementwise.h"
#include "KernelGen/GPU/Mapping.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;
using Point = ThreadEmitter::Point;
using Points = SmallVector<Point, 4>;
using Values = BodyEmitter::Values;

namespace {

/// Emits the code of one member of a team.
class ScanEmitter {
public:
  ScanEmitter(const Kernel &kernel, const GpuSchedule &schedule,
              ThreadEmitter &e)
      : kernel(kernel), schedule(schedule), e(e), integers(e.getIntegers()) {}

  /// Without `storesElements`, it only leaves the total of its stretch.
  void emit(bool storesElements);

private:
  /// What is known of a point before the warps meet.
  struct Partial {
    /// The scan of the thread's lanes, and that of the warp's threads.
    SmallVector<Values> ofLanes;
    Values ofThreads;
  };

  Values scanWarp(Values tuple, int64_t width);
  Partial scanPoint();
  SmallVector<Values> exchange(ArrayRef<Partial> partials);
  void emitStores(const Partial &partial, ValueRange before);
  Values emitTile(Value first, Values carry, bool storesElements);
  Values takeFrom(ValueRange tuple, Integers::Operand someLane) {
    return e.shuffle(tuple, gpu::ShuffleMode::IDX, integers.get(someLane));
  }

  const Kernel &kernel;
  const GpuSchedule &schedule;
  ThreadEmitter &e;
  const Integers &integers;
  Combinings scan = kernel.getScans();
  Values identity = e.getIdentity(scan, /*lanes=*/1);
  VectorSpace steps = {kernel.getAxes(/*reduced=*/true), schedule.lanes};
  int64_t warps = schedule.team / kWarpSize;
  Value lane = integers.rem(e.getThreadId(), kWarpSize);
  Value warp = integers.div(e.getThreadId(), kWarpSize);
};

class ScanMapping final : public Mapping {
public:
  using Mapping::Mapping;

  unsigned getNumSteps() const override { return schedule.split ? 2 : 1; }

  Value countBlocks(unsigned, const Integers &integers,
                    ValueRange symbols) const override {
    Value rows = integers.evaluate(kernel.getNumRows(), symbols);
    return integers.mul(
        integers.ceilDiv(rows, schedule.threadsPerBlock / schedule.team),
        schedule.splits);
  }

  Values getScratchBytes(const Integers &integers,
                         ValueRange symbols) const override {
    if (!schedule.split)
      return {};
    Value rows = integers.evaluate(kernel.getNumRows(), symbols);
    return llvm::map_to_vector(getResults(kernel.getScans()), [&](Value sum) {
      return integers.mul(rows, schedule.splits * getByteWidth(sum.getType()));
    });
  }

  void emit(unsigned step, ThreadEmitter &e) const override {
    ScanEmitter(kernel, schedule, e).emit(step + 1 == getNumSteps());
  }
};

} // namespace

/// The result holds in the first `width` lanes.
Values ScanEmitter::scanWarp(Values tuple, int64_t width) {
  for (int64_t distance = 1; distance < width; distance *= 2) {
    Values earlier =
        e.shuffle(tuple, gpu::ShuffleMode::UP, integers.get(distance));
    tuple = e.select(integers.less(lane, distance), tuple,
                     e.combine(scan, earlier, tuple));
  }
  return tuple;
}

ScanEmitter::Partial ScanEmitter::scanPoint() {
  Values terms =
      e.selectLive(e.emitTerms(scan), e.getIdentity(scan, schedule.lanes));
  Partial partial;
  for (int64_t i : llvm::seq(schedule.lanes)) {
    Values term = terms;
    if (schedule.lanes > 1)
      for (Value &part : term)
        part = vector::ExtractOp::create(e.getBuilder(), part, i);
    partial.ofLanes.push_back(
        i == 0 ? term : e.combine(scan, partial.ofLanes.back(), term));
  }
  partial.ofThreads = scanWarp(partial.ofLanes.back(), kWarpSize);
  return partial;
}

/// Returns, for each point, the scan of the team's warps in the first lanes.
SmallVector<Values> ScanEmitter::exchange(ArrayRef<Partial> partials) {
  SmallVector<Values> totals;
  if (warps == 1) {
    for (const Partial &partial : partials)
      totals.push_back(takeFrom(partial.ofThreads, kWarpSize - 1));
    return totals;
  }
  int64_t slots = schedule.threadsPerBlock / kWarpSize;
  Values arrays = llvm::map_to_vector(identity, [&](Value part) {
    return e.allocateShared(slots * schedule.unroll *
                            getByteWidth(part.getType()));
  });
  e.emitBarrier();
  {
    ImplicitLocOpBuilder &b = e.getBuilder();
    OpBuilder::InsertionGuard restore(b);
    b.setInsertionPointToStart(
        scf::IfOp::create(b, integers.equal(lane, kWarpSize - 1)).thenBlock());
    for (int64_t i : llvm::seq(schedule.unroll))
      for (auto [array, part] : llvm::zip(arrays, partials[i].ofThreads))
        e.storeVector(array, integers.add(warp, i * slots), part);
  }
  e.emitBarrier();
  Value slot = integers.add(integers.sub(warp, integers.rem(warp, warps)),
                            integers.rem(lane, warps));
  for (int64_t i : llvm::seq(schedule.unroll)) {
    Values total;
    for (auto [array, part] : llvm::zip(arrays, identity))
      total.push_back(
          e.loadVector(array, integers.add(slot, i * slots), part.getType()));
    totals.push_back(scanWarp(total, warps));
  }
  return totals;
}

/// `before` is the total of all that lies before the warp.
void ScanEmitter::emitStores(const Partial &partial, ValueRange before) {
  Values earlier =
      e.shuffle(partial.ofThreads, gpu::ShuffleMode::UP, integers.get(1));
  Values start = e.select(integers.equal(lane, 0), before,
                          e.combine(scan, before, earlier));
  auto sums = llvm::map_to_vector(partial.ofLanes, [&](const Values &sum) {
    return e.combine(scan, start, sum);
  });
  Values results = sums[0];
  for (auto [number, result] : llvm::enumerate(results))
    if (schedule.lanes > 1)
      result = vector::FromElementsOp::create(
          e.getBuilder(), VectorType::get(schedule.lanes, result.getType()),
          llvm::map_to_vector(sums,
                              [&](const Values &sum) { return sum[number]; }));
  e.bind(scan, results);
  e.emitLiveStores(kernel.getStores(Per::Element));
}

Values ScanEmitter::emitTile(Value first, Values carry, bool storesElements) {
  Point start = e.getPoint();
  Value count = e.count(steps);
  bool overruns = e.leavesRest(count, schedule.team * schedule.unroll);
  first = integers.add(first, integers.rem(e.getThreadId(), schedule.team));
  Points points;
  for (int64_t i : llvm::seq(schedule.unroll)) {
    e.goTo(start);
    e.bindVector(steps, e.clamp(integers.add(first, i * schedule.team), count,
                                overruns));
    e.emitLoads(Values(scan[0].getInputs()));
    points.push_back(e.getPoint());
  }
  SmallVector<Partial> partials;
  for (Point &point : points) {
    e.goTo(point);
    partials.push_back(scanPoint());
    point = e.getPoint();
  }
  SmallVector<Values> ofWarps = exchange(partials);
  Value rank = integers.rem(warp, warps);
  for (auto [point, partial, totals] : llvm::zip(points, partials, ofWarps)) {
    e.goTo(point);
    Values before = carry;
    if (warps > 1) {
      Values earlier = takeFrom(totals, integers.max(integers.sub(rank, 1), 0));
      before = e.select(integers.equal(rank, 0), carry,
                        e.combine(scan, carry, earlier));
    }
    if (storesElements)
      emitStores(partial, before);
    carry = e.combine(scan, carry,
                      warps > 1 ? takeFrom(totals, warps - 1) : totals);
  }
  return carry;
}

void ScanEmitter::emit(bool storesElements) {
  VectorSpace rows = {kernel.getAxes(/*reduced=*/false)};
  int64_t teams = schedule.threadsPerBlock / schedule.team;
  Value split = integers.rem(e.getBlockId(), schedule.splits);
  Value row = integers.add(
      integers.mul(integers.div(e.getBlockId(), schedule.splits), teams),
      integers.div(e.getThreadId(), schedule.team));
  row = e.clamp(row, e.count(rows), e.leavesRest(e.count(rows), teams));
  e.bindVector(rows, row);

  Values carry = identity;
  Value firstTotal = integers.mul(row, schedule.splits);
  if (schedule.split && storesElements)
    e.emitLoop(firstTotal, integers.add(firstTotal, split), integers.get(1),
               carry, [&](Value index, Values &running) {
                 Values total;
                 for (auto [number, part] : llvm::enumerate(identity))
                   total.push_back(e.loadVector(e.getScratch(number), index,
                                                part.getType()));
                 running = e.combine(scan, running, total);
               });

  int64_t tile = schedule.team * schedule.unroll;
  Value count = e.count(steps);
  Value stretch =
      integers.mul(integers.ceilDiv(count, tile * schedule.splits), tile);
  Value begin = integers.mul(split, stretch);
  e.emitLoop(begin, integers.min(integers.add(begin, stretch), count),
             integers.get(tile), carry, [&](Value first, Values &running) {
               running = emitTile(first, running, storesElements);
             });
  if (!storesElements)
    e.emitIfLive(
        integers.equal(integers.rem(e.getThreadId(), schedule.team), 0), [&] {
          for (auto [number, part] : llvm::enumerate(carry))
            e.storeVector(e.getScratch(number), integers.add(firstTotal, split),
                          part);
        });
}

std::unique_ptr<Mapping> nvprims::mapScan(const Kernel &kernel,
                                          const GpuSchedule &schedule) {
  return std::make_unique<ScanMapping>(kernel, schedule);
}
