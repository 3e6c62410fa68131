//===- ProductHints.cpp - The prefetches of a contraction -----------------===//

#include "KernelGen/CPU/ProductEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

/// How far a tile that streams its columns from memory fetches ahead.
constexpr int64_t kBytesAhead = 4096;
/// The steps of packed weights lie no further apart.
constexpr double kMaxPanelRowBytes = 256;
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

bool ProductEmitter::fetchesBetweenTiles() const {
  auto isScattered = [&](LoadOp load) {
    std::optional<Poly> stride =
        kernel.getStride(kernel.getIndex(load), reduced.back());
    return stride && stride->estimate() *
                             static_cast<double>(getByteWidth(load.getType())) >
                         kMaxPanelRowBytes;
  };
  return schedule.cached &&
         schedule.blockRows >= kLeastTilesToShareBlock * schedule.tileRows &&
         (product.isCrossed ||
          llvm::any_of(
              getRunningLoads(kernel, product.column, schedule.laneAxis),
              isScattered));
}

/// Several tiles share the fetching of the next block of steps. A single one
/// has no time to spare, and fetches just ahead of itself.
void ProductEmitter::prefetchStep(Value tile) {
  if (product.isCrossed || fetchesBetweenTiles() ||
      (writtenOut != 0 &&
       !isZeroInteger(e.getState().positions[reduced.back()])))
    return;
  BodyEmitter::Scope scope(e);
  e.bindAxis(schedule.laneAxis, firstColumn);
  int64_t tiles = llvm::divideCeilSigned(schedule.blockRows, schedule.tileRows);
  for (LoadOp load : getLoads(kernel, product.column)) {
    const Poly &index = kernel.getIndex(load);
    std::optional<Poly> stride = kernel.getStride(index, reduced.front());
    auto changesAlong = [&](unsigned axis) {
      return (kernel.getAxesOf(load) >> axis & 1) != 0;
    };
    if (!stride || !kernel.getInputs(load).empty() ||
        !changesAlong(schedule.laneAxis) ||
        !changesAlong(reduced.end()[writtenOut != 0 ? -2 : -1]))
      continue;
    int64_t width = getByteWidth(load.getType());
    int64_t lines = llvm::divideCeilSigned(
        schedule.tileColumns * (writtenOut != 0 ? 1 : terms) * width,
        kCacheLineBytes);
    int64_t share = llvm::divideCeilSigned(lines, tiles);
    int64_t ahead =
        tiles > 1 ? schedule.block
                  : llvm::divideCeilSigned(
                        kBytesAhead,
                        std::clamp<int64_t>(std::llround(stride->estimate()), 1,
                                            schedule.tileColumns * terms) *
                            width);
    Value address =
        e.getAddress(e.buffers[getBufferNumber(load)], load.getType(),
                     e.emitIndex(index + *stride * ahead));
    Value first =
        integers.mul(integers.rem(tile, llvm::divideCeilSigned(lines, share)),
                     share * kCacheLineBytes);
    for (int64_t line : llvm::seq(share))
      LLVM::Prefetch::create(
          b,
          e.getAddress(address, b.getI8Type(),
                       integers.add(first, line * kCacheLineBytes)),
          /*rw=*/0, /*hint=*/tiles > 1 ? 2 : 3, /*cache=*/1);
  }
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
    Value here = e.emitIndex(kernel.getIndex(load));
    BodyEmitter::Scope atStart(e);
    for (unsigned axis : reduced)
      e.bindAxis(axis, integers.get(0));
    Value start = e.emitIndex(kernel.getIndex(load));
    e.prefetch(
        getBufferNumber(load),
        integers.add(start, integers.mul(integers.sub(here, start), lanes)),
        lanes * getSquareLength(), KernelEmitter::Prefetch::IntoL2);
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
  Value tiles =
      integers.ceilDiv(integers.sub(rows.end, rows.first), schedule.tileRows);
  for (LoadOp load : getRunningLoads(kernel, product.column, along)) {
    const Poly &index = kernel.getIndex(load);
    int64_t line = kCacheLineBytes / getByteWidth(load.getType());
    int64_t lines = llvm::divideCeilSigned(length, line);
    Value start = e.emitIndex(index);
    Value stride = e.emitIndex(kernel.getStride(index, across).value_or(0));
    Value share = integers.ceilDiv(pieces * lines, tiles);
    Value first = integers.mul(tile, share);
    e.emitLoop({first, integers.add(first, share)}, 1, [&](Value number) {
      Value piece = integers.mul(integers.div(number, lines), stride);
      Value within = integers.mul(integers.rem(number, lines), line);
      e.prefetch(getBufferNumber(load),
                 integers.add(start, integers.add(piece, within)), 1,
                 KernelEmitter::Prefetch::IntoL2);
    });
  }
}

/// The lines of a row's results arrive while its sums are made.
void ProductEmitter::prefetchResults(Value row) {
  std::optional<unsigned> axis = schedule.contraction->rowAxis;
  if (!axis)
    return;
  BodyEmitter::Scope scope(e);
  e.bindAxis(*axis, row);
  e.bindAxis(schedule.laneAxis, firstColumn);
  for (StoreOp store : kernel.getStores(Per::Row)) {
    const Poly &index = kernel.getIndex(store);
    if (!index.dependsOnData() &&
        kernel.getStride(index, schedule.laneAxis) == 1)
      e.prefetch(getBufferNumber(store), index, schedule.tileColumns,
                 KernelEmitter::Prefetch::ForWriting);
  }
}
