//===- ProductHints.cpp - The prefetches of a contraction -----------------===//

#include "KernelGen/CPU/ProductEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

/// How far a tile that streams its columns from memory fetches ahead.
constexpr int64_t kBytesAhead = 4096;
/// The steps of packed weights lie no further apart.
constexpr int64_t kMaxPanelRowBytes = 256;
/// The hardware follows longer columns better, by a quarter at 16 KiB.
constexpr double kMaxFetchedColumnBytes = 8 << 10;
/// With fewer tiles, each would fetch more lines at once than can be under way.
constexpr int64_t kLeastTilesToShareBlock = 4;

/// Returns the loads of `value` that are consecutive along `axis`.
static SmallVector<LoadOp> getRunningLoads(const Kernel &kernel, Value value,
                                           unsigned axis) {
  return llvm::filter_to_vector(getLoads(kernel, value), [&](LoadOp load) {
    return kernel.getInputs(load).empty() &&
           kernel.getStride(kernel.getIndex(load), axis) == 1;
  });
}

int64_t ProductEmitter::getStride(LoadOp load, unsigned axis) const {
  return kernel.getStride(kernel.getIndex(load), axis)
      .value_or(0)
      .getConstant()
      .value_or(0);
}

/// Returns how many elements of `load` each position of the outermost reduced
/// axis adds to a strip, if the strip lies in one piece that its tiles fetch.
std::optional<int64_t> ProductEmitter::getPitch(LoadOp load) const {
  int64_t pitch = getStride(load, reduced.front());
  int64_t width = getByteWidth(load.getType());
  if (pitch <= 0)
    return std::nullopt;
  if (product.isCrossed) {
    bool isPiece = schedule.cached && schedule.strips == 1 &&
                   kernel.getRowLength() == getStride(load, schedule.laneAxis);
    return isPiece ? std::optional(pitch * schedule.tileColumns) : std::nullopt;
  }
  bool isPanel =
      pitch * width * schedule.block <= kMaxPanelRowBytes * schedule.blockSteps;
  return isPanel && schedule.blockRows > schedule.tileRows
             ? std::optional(pitch)
             : std::nullopt;
}

/// Returns the loads of the columns that each step, or each word of steps, has
/// for itself.
SmallVector<LoadOp> ProductEmitter::getStreamedLoads() const {
  AxisSet axes = AxisSet{1} << schedule.laneAxis |
                 AxisSet{1} << reduced.end()[writtenOut != 0 ? -2 : -1];
  return llvm::filter_to_vector(
      getLoads(kernel, product.column), [&](LoadOp load) {
        return kernel.getInputs(load).empty() &&
               (kernel.getAxesOf(load) & axes) == axes;
      });
}

bool ProductEmitter::fetchesBetweenTiles() const {
  return schedule.cached &&
         schedule.blockRows >= kLeastTilesToShareBlock * schedule.tileRows &&
         llvm::any_of(getStreamedLoads(),
                      [&](LoadOp load) { return !getPitch(load); });
}

Value ProductEmitter::countTiles() const {
  return integers.ceilDiv(integers.sub(rows.end, rows.first),
                          schedule.tileRows);
}

void ProductEmitter::prefetchLines(Value address, Value offset, int64_t lines) {
  // A single tile that stages nothing needs its lines at once.
  Prefetch kind = Prefetch::IntoL2;
  if (!schedule.cached && schedule.blockRows == schedule.tileRows)
    kind = Prefetch::IntoL1;
  else if (!schedule.cached && schedule.hasAllRows(kernel, product))
    kind = Prefetch::ForOneUse;
  for (int64_t line : llvm::seq(lines))
    e.prefetchLine(e.getAddress(address, b.getI8Type(),
                                integers.add(offset, line * kCacheLineBytes)),
                   kind);
}

void ProductEmitter::prefetchSteps(Range block, Value tile, Value step,
                                   int64_t steps) {
  if (fetchesBetweenTiles())
    return;
  for (LoadOp load : getStreamedLoads()) {
    BodyEmitter::Scope scope(e);
    e.bindAxis(schedule.laneAxis, firstColumn);
    if (std::optional<int64_t> pitch = getPitch(load))
      prefetchPiece(load, *pitch, block, tile, step, steps);
    else if (!product.isCrossed)
      prefetchAhead(load, tile, steps);
  }
}

/// Each tile fetches a part of what follows the block, at an even pace. Lines
/// that are asked for at once stall the products.
void ProductEmitter::prefetchPiece(LoadOp load, int64_t pitch, Range block,
                                   Value tile, Value step, int64_t steps) {
  for (unsigned axis : reduced)
    e.bindAxis(axis, integers.get(0));
  // Crossed columns need all of a strip for their first block.
  if (product.isCrossed)
    e.bindAxis(schedule.laneAxis,
               integers.add(firstColumn, schedule.tileColumns));
  Value passed =
      integers.add(block.first, product.isCrossed ? 0 : schedule.block);
  Value next = e.getAddress(e.buffers[getBufferNumber(load)], load.getType(),
                            integers.add(e.emitIndex(kernel.getIndex(load)),
                                         integers.mul(passed, pitch)));
  int64_t bytes = pitch * getByteWidth(load.getType());
  int64_t stepBytes =
      llvm::divideCeilSigned(bytes * schedule.block, schedule.blockSteps);
  Value part = integers.div(
      integers.mul(integers.sub(block.end, block.first), bytes), countTiles());
  Value pace = integers.ceilDiv(stepBytes, countTiles());
  prefetchLines(
      next, integers.add(integers.mul(tile, part), integers.mul(step, pace)),
      llvm::divideCeilSigned(stepBytes * steps * schedule.tileRows,
                             schedule.blockRows * kCacheLineBytes));
}

/// Several tiles share the lines of each step of the next block. A single one
/// has no time to spare, and fetches just ahead of itself.
void ProductEmitter::prefetchAhead(LoadOp load, Value tile, int64_t steps) {
  const Poly &index = kernel.getIndex(load);
  std::optional<Poly> stride = kernel.getStride(index, reduced.front());
  if (!stride)
    return;
  int64_t tiles = schedule.blockRows / schedule.tileRows;
  int64_t width = getByteWidth(load.getType());
  int64_t lines = llvm::divideCeilSigned(
      schedule.tileColumns * (writtenOut != 0 ? 1 : terms) * width,
      kCacheLineBytes);
  int64_t share = llvm::divideCeilSigned(lines, tiles);
  int64_t ahead = schedule.block;
  if (tiles == 1)
    ahead = llvm::divideCeilSigned(
        kBytesAhead, std::clamp<int64_t>(std::llround(stride->estimate()), 1,
                                         schedule.tileColumns * terms) *
                         width);
  Value first =
      integers.mul(integers.rem(tile, llvm::divideCeilSigned(lines, share)),
                   share * kCacheLineBytes);
  Poly apart = kernel.getStride(index, reduced.back()).value_or(0) * terms;
  for (int64_t step : llvm::seq(writtenOut != 0 ? 1 : steps))
    prefetchLines(
        e.getAddress(e.buffers[getBufferNumber(load)], load.getType(),
                     e.emitIndex(index + *stride * ahead + apart * step)),
        first, share);
}

/// The scales and zeros of a group are streams too slow for the hardware to
/// follow. A single tile fetches them as far ahead as the weights.
void ProductEmitter::prefetchGroup() {
  SmallVector<LoadOp> streamed = getStreamedLoads();
  if (schedule.blockRows > schedule.tileRows || streamed.empty())
    return;
  auto getBytes = [&](LoadOp load) {
    return getStride(load, reduced.front()) * getByteWidth(load.getType());
  };
  int64_t groups = kBytesAhead / std::max<int64_t>(getBytes(streamed[0]), 1);
  BodyEmitter::Scope scope(e);
  e.bindAxis(schedule.laneAxis, firstColumn);
  for (Value factor : {product.column, product.scale})
    for (LoadOp load : getRunningLoads(kernel, factor, schedule.laneAxis))
      if (int64_t bytes = getBytes(load); bytes > 0 &&
                                          bytes <= kMaxPanelRowBytes &&
                                          !llvm::is_contained(streamed, load))
        prefetchLines(e.getAddress(e.buffers[getBufferNumber(load)],
                                   load.getType(),
                                   e.emitIndex(kernel.getIndex(load))),
                      integers.get(bytes * std::max<int64_t>(groups, 1)),
                      llvm::divideCeilSigned(bytes, kCacheLineBytes));
}

/// The columns of a strip usually follow each other in memory. So each square
/// fetches as much of the next strip, in the order of its addresses.
void ProductEmitter::prefetchSquare(Value column, Value position) {
  if (fetchesBetweenTiles())
    return;
  BodyEmitter::Scope scope(e);
  e.bindAxis(schedule.laneAxis, integers.add(column, schedule.tileColumns));
  e.bindAxis(reduced.back(), position);
  for (LoadOp load : getRunningLoads(kernel, product.column, reduced.back())) {
    if (getPitch(load) ||
        (!schedule.cached &&
         kernel.getRowLength().estimate() *
                 static_cast<double>(getByteWidth(load.getType())) >
             kMaxFetchedColumnBytes))
      continue;
    Value here = e.emitIndex(kernel.getIndex(load));
    BodyEmitter::Scope atStart(e);
    for (unsigned axis : reduced)
      e.bindAxis(axis, integers.get(0));
    Value start = e.emitIndex(kernel.getIndex(load));
    e.prefetch(
        getBufferNumber(load),
        integers.add(start, integers.mul(integers.sub(here, start), lanes)),
        lanes * getSquareLength(), Prefetch::IntoL2);
  }
}

/// After a group's last block comes the first of the next group.
void ProductEmitter::prefetchNextBlock(Range block, Value tile) {
  BodyEmitter::Scope scope(e);
  Value next = integers.add(item.number, 1);
  Value inGroup = integers.less(next, item.group.end);
  Value hasBlocks = integers.less(block.end, e.getExtent(reduced.front()));
  auto choose = [&](Value sameBlock, Value nextBlock, Value nextGroup) {
    return b.createOrFold<arith::SelectOp>(
        inGroup, sameBlock,
        b.createOrFold<arith::SelectOp>(hasBlocks, nextBlock, nextGroup));
  };
  SmallVector<Range> ranges = e.bindItem(choose(next, item.group.first, next));
  for (auto [axis, range] :
       llvm::zip(kernel.getAxes(/*reduced=*/false), ranges))
    e.bindAxis(axis, range.first);
  for (unsigned axis : reduced)
    e.bindAxis(axis, integers.get(0));
  e.bindAxis(reduced.front(), choose(block.first, block.end, integers.get(0)));

  // The block lies in pieces that follow each other `across`, and run `along`.
  unsigned along = schedule.laneAxis, across = reduced.back();
  int64_t length = schedule.tileColumns;
  int64_t pieces =
      std::min<int64_t>(schedule.blockSteps * terms,
                        std::llround(kernel.getRowLength().estimate()));
  if (product.isCrossed) {
    std::swap(along, across);
    std::swap(length, pieces);
  }
  for (LoadOp load : getRunningLoads(kernel, product.column, along)) {
    const Poly &index = kernel.getIndex(load);
    int64_t line = kCacheLineBytes / getByteWidth(load.getType());
    int64_t lines = llvm::divideCeilSigned(length, line);
    Value start = e.emitIndex(index);
    Value stride = e.emitIndex(kernel.getStride(index, across).value_or(0));
    Value share = integers.ceilDiv(pieces * lines, countTiles());
    Value first = integers.mul(tile, share);
    e.emitLoop({first, integers.add(first, share)}, 1, [&](Value number) {
      Value piece = integers.mul(integers.div(number, lines), stride);
      Value within = integers.mul(integers.rem(number, lines), line);
      e.prefetch(getBufferNumber(load),
                 integers.add(start, integers.add(piece, within)), 1,
                 Prefetch::IntoL2);
    });
  }
}

/// The lines of a tile's results, and of any residual, arrive while its last
/// sums are made.
void ProductEmitter::prefetchEpilogue(Range block, Value row, int64_t height) {
  std::optional<unsigned> axis = schedule.contraction->rowAxis;
  if (!axis)
    return;
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(scf::IfOp::create(b, isLast(block)).thenBlock());
  auto prefetch = [&](auto access, Prefetch kind) {
    const Poly &index = kernel.getIndex(access);
    AxisSet axes = kernel.getAxesOf(index);
    if (!index.dependsOnData() && (axes >> *axis & 1) != 0 &&
        (axes & kernel.getAxisSet(/*reduced=*/true)) == 0 &&
        kernel.getStride(index, schedule.laneAxis) == 1)
      e.prefetch(getBufferNumber(access), index, schedule.tileColumns, kind);
  };
  for (int64_t i : llvm::seq(height)) {
    BodyEmitter::Scope scope(e);
    e.bindAxis(*axis, integers.add(row, i));
    e.bindAxis(schedule.laneAxis, firstColumn);
    for (StoreOp store : kernel.getStores(Per::Row))
      prefetch(store, Prefetch::ForWriting);
    for (LoadOp load : kernel.getOps<LoadOp>())
      prefetch(load, Prefetch::IntoL2);
  }
}
