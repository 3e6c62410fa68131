//===- PointwiseMappings.cpp - Schedules whose threads combine nothing ----===//

#include "Conversion/Elementwise/Elementwise.h"
#include "KernelGen/GPU/Mapping.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;
using Point = ThreadEmitter::Point;
using Points = SmallVector<Point, 4>;

/// Blocks stay in one row if that leaves at most one thread in so many idle.
constexpr int64_t kIdleShare = 16;

namespace {

class PointwiseMapping final : public Mapping {
public:
  using Mapping::Mapping;

  Value countBlocks(unsigned, const Integers &integers,
                    ValueRange symbols) const override {
    Value blocks = integers.mul(
        rows.count(kernel, integers, symbols),
        integers.ceilDiv(row.count(kernel, integers, symbols), perBlock));
    if (!schedule.peeled)
      return blocks;
    return integers.max(
        blocks, integers.ceilDiv(space.countEdges(kernel, integers, symbols),
                                 schedule.threadsPerBlock));
  }

  /// The first blocks also take the edges of peeled rows.
  void emit(unsigned, ThreadEmitter &e) const override {
    if (!schedule.peeled)
      return emitVectors(e);
    const Integers &integers = e.getIntegers();
    Value blocks =
        integers.mul(e.count(rows), integers.ceilDiv(e.count(row), perBlock));
    Point start = e.getPoint();
    e.emitIfLive(integers.less(e.getBlockId(), blocks),
                 [&] { emitVectors(e); });
    e.goTo(start);
    Value edges = e.countEdges(space);
    SmallVector<Value> none;
    e.emitLoop(
        integers.add(integers.mul(e.getBlockId(), schedule.threadsPerBlock),
                     e.getThreadId()),
        edges, integers.max(edges, 1), none,
        [&](Value edge, SmallVector<Value> &) {
          e.bindEdge(space, edge);
          e.emitStores(kernel.getStores(Per::Element));
        });
  }

private:
  /// Whether each block should stay in one row of the last axis. It then finds
  /// that row, and loads what belongs to it, only once.
  bool hasLongRows() const {
    int64_t vectors = kernel.axes.back().getExtent().getConstant().value_or(0) /
                      schedule.lanes;
    return vectors >= perBlock &&
           (-vectors % perBlock + perBlock) % perBlock <= vectors / kIdleShare;
  }

  void emitVectors(ThreadEmitter &e) const {
    const Integers &integers = e.getIntegers();
    Stores stores = kernel.getStores(Per::Element);
    Value count = e.count(row), block = e.getBlockId();
    if (!rows.axes.empty()) {
      Value perRow = integers.ceilDiv(count, perBlock);
      e.bindVector(rows, integers.div(block, perRow));
      e.hoist(kernel.getInputs(stores));
      block = integers.rem(block, perRow);
    }
    Value first = integers.add(integers.mul(block, perBlock), e.getThreadId());

    Point start = e.getPoint();
    Points points;
    for (int64_t i : llvm::seq(schedule.unroll)) {
      e.goTo(start);
      Value position = integers.add(first, i * schedule.threadsPerBlock);
      e.bindVector(row,
                   e.clamp(position, count, e.leavesRest(count, perBlock)));
      if (schedule.unroll > 1)
        e.emitLoads(kernel.getInputs(stores));
      points.push_back(e.getPoint());
    }
    for (const Point &point : points) {
      e.goTo(point);
      if (kernel.serial)
        e.emitAtomicAdds(stores);
      else
        e.emitLiveStores(stores);
    }
  }

  VectorSpace space = {llvm::to_vector(llvm::seq<unsigned>(kernel.axes.size())),
                       schedule};
  int64_t perBlock = schedule.threadsPerBlock * schedule.unroll;
  /// `space` in two parts, of which a block has one point of the first.
  VectorSpace row = hasLongRows() ? space.getLastAxis() : space;
  VectorSpace rows = {
      llvm::to_vector(ArrayRef(space.axes).drop_back(row.axes.size()))};
};

/// A thread takes the same vector of several positions of `tileAxis`, and loads
/// or computes only once what those have in common.
class RowTileMapping final : public Mapping {
public:
  using Mapping::Mapping;

  Value countBlocks(unsigned, const Integers &integers,
                    ValueRange symbols) const override {
    return integers.ceilDiv(
        integers.mul(outer.count(kernel, integers, symbols),
                     inner.count(kernel, integers, symbols)),
        schedule.threadsPerBlock);
  }

  void emit(unsigned, ThreadEmitter &e) const override {
    const Integers &integers = e.getIntegers();
    Value perTile = e.count(inner),
          count = integers.mul(e.count(outer), perTile);
    Value position = e.clamp(
        integers.add(integers.mul(e.getBlockId(), schedule.threadsPerBlock),
                     e.getThreadId()),
        count, e.leavesRest(count, schedule.threadsPerBlock));
    e.bindVector(inner, integers.rem(position, perTile));
    Value tile = integers.div(position, perTile);
    Value tiles = e.count(outer.getLastAxis());
    e.bindAxes(ArrayRef(outer.axes).drop_back(), integers.div(tile, tiles));
    Stores stores = kernel.getStores(Per::Element);
    e.hoist(kernel.getInputs(stores));

    Value first = integers.mul(integers.rem(tile, tiles), schedule.tileRows);
    Value rows = e.getExtent(schedule.tileAxis);
    Point start = e.getPoint();
    Points points;
    for (int64_t i : llvm::seq(schedule.tileRows)) {
      e.goTo(start);
      e.bindAxis(schedule.tileAxis,
                 e.clamp(integers.add(first, i), rows,
                         i > 0 && e.leavesRest(rows, schedule.tileRows)));
      e.emitLoads(kernel.getInputs(stores));
      points.push_back(e.getPoint());
    }
    for (const Point &point : points) {
      e.goTo(point);
      e.emitLiveStores(stores);
    }
  }

private:
  VectorSpace outer = {llvm::to_vector(llvm::seq(schedule.tileAxis + 1)),
                       schedule.tileRows};
  VectorSpace inner = {llvm::to_vector(llvm::seq<unsigned>(
                           schedule.tileAxis + 1, kernel.axes.size())),
                       schedule.lanes};
};

/// A block reads a square tile along `tileAxis`, and computes it along the lane
/// axis. A row of the tile has one spare word, so that neither walk has a bank
/// conflict.
class TransposeMapping final : public Mapping {
public:
  using Mapping::Mapping;

  Value countBlocks(unsigned, const Integers &integers,
                    ValueRange symbols) const override {
    auto countTiles = [&](unsigned axis) {
      return VectorSpace{{axis}, tile}.count(kernel, integers, symbols);
    };
    return integers.mul(
        integers.evaluate(kernel.getExtent(getBatchAxes()), symbols),
        integers.mul(countTiles(schedule.tileAxis),
                     countTiles(schedule.laneAxis)));
  }

  void emit(unsigned, ThreadEmitter &e) const override {
    const Integers &integers = e.getIntegers();
    Value rest = e.getBlockId();
    auto takeSide = [&](unsigned axis) -> Side {
      Value tiles = e.count({{axis}, tile});
      Value position = integers.rem(rest, tiles);
      rest = integers.div(rest, tiles);
      return {axis, integers.mul(position, tile)};
    };
    Side laneSide = takeSide(schedule.laneAxis);
    Side tileSide = takeSide(schedule.tileAxis);
    e.bindAxes(getBatchAxes(), rest);
    Point start = e.getPoint();

    SmallVector<Value> tiles;
    for (Value load : schedule.tiledLoads)
      tiles.push_back(e.allocateShared(
          tile * (tile + 1) * getByteWidth(getRegisterType(load.getType()))));
    Stores stores = kernel.getStores(Per::Element);
    std::vector<Visit> reads, writes;
    for (int64_t i : llvm::seq(schedule.unroll)) {
      e.goTo(start);
      reads.push_back(visit(e, laneSide, tileSide, i));
      for (Value load : schedule.tiledLoads)
        e.emit(load);
      reads.back().point = e.getPoint();
      e.goTo(start);
      writes.push_back(visit(e, tileSide, laneSide, i));
      e.emitLoads(kernel.getInputs(stores), /*except=*/schedule.tiledLoads);
      writes.back().point = e.getPoint();
    }

    ImplicitLocOpBuilder &b = e.getBuilder();
    auto getIndex = [&](Value row, Value column) {
      return integers.add(integers.mul(row, tile + 1), column);
    };
    for (const Visit &read : reads) {
      e.goTo(read.point);
      for (auto [load, base] : llvm::zip(schedule.tiledLoads, tiles))
        for (int64_t lane : llvm::seq(schedule.lanes))
          e.storeVector(base,
                        getIndex(read.line, integers.add(read.first, lane)),
                        vector::ExtractOp::create(b, e.emit(load), lane));
    }
    e.emitBarrier();
    for (const Visit &write : writes) {
      e.goTo(write.point);
      for (auto [load, base] : llvm::zip(schedule.tiledLoads, tiles)) {
        Type element = getRegisterType(load.getType());
        SmallVector<Value> lanes;
        for (int64_t lane : llvm::seq(schedule.lanes))
          lanes.push_back(e.loadVector(
              base, getIndex(integers.add(write.first, lane), write.line),
              element));
        e.bind(load, vector::FromElementsOp::create(
                         b, VectorType::get(schedule.lanes, element), lanes));
      }
      e.emitLiveStores(stores);
    }
  }

private:
  struct Side {
    unsigned axis;
    Value origin;
  };

  /// A thread's vector in the tile: its line, and its first lane in that line.
  struct Visit {
    Value line, first;
    Point point;
  };

  Visit visit(ThreadEmitter &e, Side across, Side along, int64_t round) const {
    const Integers &integers = e.getIntegers();
    int64_t perLine = tile / schedule.lanes;
    Value id = integers.add(e.getThreadId(), round * schedule.threadsPerBlock);
    Value line = integers.div(id, perLine), vector = integers.rem(id, perLine);
    Value lines = e.getExtent(across.axis);
    e.bindAxis(across.axis, e.clamp(integers.add(across.origin, line), lines,
                                    e.leavesRest(lines, tile)));
    Value vectors = e.count({{along.axis}, schedule.lanes});
    Value position =
        integers.add(integers.div(along.origin, schedule.lanes), vector);
    e.bindVector(along.axis,
                 e.clamp(position, vectors, e.leavesRest(vectors, perLine)),
                 schedule.lanes);
    return {line, integers.mul(vector, schedule.lanes), {}};
  }

  SmallVector<unsigned> getBatchAxes() const {
    return llvm::filter_to_vector(kernel.getAxes(false), [&](unsigned axis) {
      return axis != schedule.tileAxis && axis != schedule.laneAxis;
    });
  }

  int64_t tile = schedule.getTileSize();
};

class SerialMapping final : public Mapping {
public:
  using Mapping::Mapping;

  Value countBlocks(unsigned, const Integers &integers,
                    ValueRange symbols) const override {
    return integers.ceilDiv(rows.count(kernel, integers, symbols),
                            schedule.threadsPerBlock);
  }

  void emit(unsigned, ThreadEmitter &e) const override {
    const Integers &integers = e.getIntegers();
    Value row =
        integers.add(integers.mul(e.getBlockId(), schedule.threadsPerBlock),
                     e.getThreadId());
    e.emitIfLive(integers.less(row, e.count(rows)), [&] {
      e.bindVector(rows, row);
      emitRow(e);
    });
  }

private:
  void emitRow(ThreadEmitter &e) const {
    Combinings scans = kernel.getScans();
    SmallVector<Value> sums = e.getIdentity(scans, /*lanes=*/1);
    Stores stores = kernel.getStores(Per::Element);

    const Integers &integers = e.getIntegers();
    VectorSpace steps = {kernel.getAxes(/*reduced=*/true)};
    Value count = e.count(steps);
    bool overruns = e.leavesRest(count, schedule.unroll);
    auto emitSteps = [&](Value first, SmallVector<Value> &running) {
      Point start = e.getPoint();
      Points points;
      for (int64_t i : llvm::seq(schedule.unroll)) {
        e.goTo(start);
        e.bindVector(steps,
                     e.clamp(integers.add(first, i), count, i && overruns));
        // Loads that need a running sum cannot come early.
        e.emitLoads(kernel.getInputs(stores), /*except=*/getResults(scans));
        points.push_back(e.getPoint());
      }
      for (const Point &point : points) {
        e.goTo(point);
        running = e.accumulate(scans, running);
        e.emitLiveStores(stores);
      }
    };
    e.emitLoop(integers.get(0), count, integers.get(schedule.unroll), sums,
               emitSteps);
    e.emitStores(kernel.getStores(Per::Row));
  }

  VectorSpace rows = {kernel.getAxes(/*reduced=*/false)};
};

} // namespace

std::unique_ptr<Mapping> nvprims::mapPointwise(const Kernel &kernel,
                                               const GpuSchedule &schedule) {
  if (schedule.tileRows != 0)
    return std::make_unique<RowTileMapping>(kernel, schedule);
  return std::make_unique<PointwiseMapping>(kernel, schedule);
}

std::unique_ptr<Mapping> nvprims::mapTranspose(const Kernel &kernel,
                                               const GpuSchedule &schedule) {
  return std::make_unique<TransposeMapping>(kernel, schedule);
}

std::unique_ptr<Mapping> nvprims::mapSerial(const Kernel &kernel,
                                            const GpuSchedule &schedule) {
  return std::make_unique<SerialMapping>(kernel, schedule);
}
