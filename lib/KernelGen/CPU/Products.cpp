//===- Products.cpp - The loops of a contraction --------------------------===//
//
// An item is a block of rows times a strip of columns. Its sums wait in an
// array on the stack. For each block of steps, a *tile* of a few rows takes its
// sums into registers and adds the products to them. Each sum thus takes its
// terms one after another, whatever the number of rows or threads.
//
//===----------------------------------------------------------------------===//

#include "KernelGen/CPU/KernelEmitter.h"

#include "Conversion/Elementwise/Lanes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "nvprims/Dialect/NVPrims/IR/NVPrims.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

/// How far a tile that streams its columns from memory fetches ahead.
constexpr int64_t kBytesAhead = 4096;
constexpr int64_t kMaxWrittenOut = 8;
constexpr int64_t kHighHalf = 0xffff0000;

/// An inner axis that only picks bits of a word, as of its nibbles, is written
/// out. Its steps then share the load, and have constant shifts.
static int64_t countWrittenOut(const Kernel &kernel, const Product &product) {
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  int64_t steps =
      kernel.axes[reduced.back()].getExtent().getConstant().value_or(0);
  bool loads = llvm::any_of(getLoads(kernel, product.column), [&](LoadOp load) {
    return (kernel.getAxesOf(load) >> reduced.back() & 1) != 0;
  });
  return reduced.size() > 1 && steps <= kMaxWrittenOut && !loads ? steps : 0;
}

/// Returns the product in f32(bytes * scale), where both factors are bf16 and
/// many steps share the scale: the form of quantised weights.
static ApplyOp matchScaledBytes(const Kernel &kernel, Value factor) {
  ApplyOp wide = matchApply<ConvertElementTypeOp>(factor);
  ApplyOp scaled = wide && wide.getType().isF32()
                       ? matchApply<MulOp>(wide.getInputs()[0])
                       : nullptr;
  unsigned step = kernel.getAxes(/*reduced=*/true).back();
  return scaled && scaled.getType().isBF16() &&
                 hasEightBits(scaled.getInputs()[0]) &&
                 (kernel.getAxesOf(scaled.getInputs()[1]) >> step & 1) == 0
             ? scaled
             : nullptr;
}

/// Rounds bytes * scale to bf16 in two instructions, where integer ops take
/// six. The product p has at most 16 bits, so adding 2^16 p to it in f32 keeps
/// eight of them, with ties to even. Where that could overflow, all stay.
static Value roundScaledBytes(Lanes bytes, Lanes scale) {
  Lanes shifted = select(scale.abs() < 0x1p103, scale * -0x1p16, 0);
  return bytes.fma(shifted, bytes * (scale - shifted));
}

namespace mlir::nvprims {

/// Emits the sums of one product for one item.
class ProductEmitter {
public:
  using Range = KernelEmitter::Range;
  using Values = KernelEmitter::Values;

  ProductEmitter(KernelEmitter &e, const Product &product, Range rows,
                 Value firstColumn)
      : e(e), b(e.b), kernel(e.kernel), schedule(e.schedule),
        integers(e.integers), product(product), rows(rows),
        firstColumn(firstColumn),
        sums(e.rowArrays.at(product.sum->getResult(0))) {}

  void emit();

private:
  using Step = function_ref<Values(Value number, ValueRange carried)>;
  Values emitSteps(Range block, ValueRange initial, Step body, size_t level = 0,
                   Value number = {});
  void bindRegister(int64_t number);
  Value emitFactor(Value factor);
  Value emitColumns(int64_t number, Value step);
  Value multiplyAdd(Value row, Value column, Value sum);
  void emitTile(Range block, Value row, int64_t height, bool isFirst);
  void prefetch(Value tile);
  void prefetchResults(Value row);
  Value getSumIndex(Value row, int64_t number) {
    return integers.add(
        integers.mul(integers.sub(row, rows.first), schedule.tileColumns),
        number * lanes);
  }
  Value getStagedIndex(Value step, int64_t number) {
    return integers.add(integers.mul(step, schedule.tileColumns),
                        number * lanes);
  }

  KernelEmitter &e;
  ImplicitLocOpBuilder &b;
  const Kernel &kernel;
  const CpuSchedule &schedule;
  const Integers &integers;
  Product product;
  Range rows;
  Value firstColumn, sums;
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  int64_t lanes = schedule.registerLanes;
  int64_t registers = schedule.tileColumns / lanes;
  int64_t terms = product.inPairs ? 2 : 1;
  /// The steps of the innermost axis, if it is no loop, or else 0.
  int64_t writtenOut = countWrittenOut(kernel, product);
  Type word = product.inPairs ? Type(b.getI32Type()) : b.getF32Type();
};

} // namespace mlir::nvprims

/// Binds the reduced axes to each step of `block`, which is a range of the
/// first. `body` gets the step's number in the block.
ProductEmitter::Values ProductEmitter::emitSteps(Range block,
                                                 ValueRange initial, Step body,
                                                 size_t level, Value number) {
  unsigned axis = reduced[level];
  bool isLast = level + 1 == reduced.size();
  int64_t step = isLast ? terms : 1;
  Range range = level == 0 ? block : Range{integers.get(0), e.getExtent(axis)};
  auto visit = [&](Value at, ValueRange carried) {
    e.bindAxis(axis, at);
    Value own = integers.div(integers.sub(at, range.first), step);
    if (number)
      own = integers.add(integers.mul(number, integers.div(range.end, step)),
                         own);
    return isLast ? body(own, carried)
                  : emitSteps(block, carried, body, level + 1, own);
  };
  if (!isLast || writtenOut == 0)
    return e.emitLoop(range, step, initial, visit);
  Values carried(initial);
  for (int64_t at = 0; at < writtenOut; at += step) {
    BodyEmitter::Scope scope(e);
    carried = visit(integers.get(at), carried);
  }
  return carried;
}

void ProductEmitter::bindRegister(int64_t number) {
  const Poly &extent = kernel.axes[schedule.laneAxis].getExtent();
  int64_t end = (number + 1) * lanes, known = extent.getConstant().value_or(1);
  bool fits = extent.divideExactly(schedule.tileColumns) ||
              (extent.getConstant() && end <= known % schedule.tileColumns);
  Value first = integers.add(firstColumn, number * lanes);
  e.bindLanes(schedule.laneAxis, first, lanes,
              fits
                  ? Value()
                  : e.createMask(first, e.getExtent(schedule.laneAxis), lanes));
}

/// Returns a vector of the factor at this step, or of the words that hold it at
/// this step and the next.
Value ProductEmitter::emitFactor(Value factor) {
  if (ApplyOp scaled = matchScaledBytes(kernel, factor)) {
    Lanes bytes(b, e.emitLanes(scaled.getInputs()[0]));
    return roundScaledBytes(bytes,
                            bytes.wrap(e.emitLanes(scaled.getInputs()[1])));
  }
  if (!product.inPairs)
    return e.emitLanes(factor);
  auto type = VectorType::get(lanes, word);
  if (LoadOp load = getPairLoad(kernel, factor, schedule.laneAxis)) {
    Value address =
        e.getAddress(e.buffers[getBufferNumber(load)], load.getType(),
                     e.emitIndex(kernel.getIndex(load)));
    if (factor == product.row)
      return vector::BroadcastOp::create(
          b, type, LLVM::LoadOp::create(b, word, address, /*alignment=*/2));
    if (Value mask = e.getState().mask)
      return LLVM::MaskedLoadOp::create(b, type, address, mask,
                                        Integers(b, type).get(0), 2);
    return LLVM::LoadOp::create(b, type, address, /*alignment=*/2);
  }
  Value step = e.getState().positions[reduced.back()];
  auto emitBits = [&](int64_t later) {
    BodyEmitter::Scope scope(e);
    e.bindAxis(reduced.back(), integers.add(step, later));
    return Lanes(b, e.emitLanes(factor)).asInteger();
  };
  Lanes low = emitBits(0) >> 16;
  return low | (emitBits(1) & kHighHalf);
}

Value ProductEmitter::emitColumns(int64_t number, Value step) {
  if (schedule.cached)
    return e.loadScratch(e.staged, getStagedIndex(step, number), word, lanes);
  BodyEmitter::Scope scope(e);
  bindRegister(number);
  return emitFactor(product.column);
}

/// In pairs, this is one instruction of AVX-512 BF16.
Value ProductEmitter::multiplyAdd(Value row, Value column, Value sum) {
  Lanes x(b, row), y(b, column);
  if (!product.inPairs)
    return x.fma(y, x.wrap(sum));
  Lanes xHigh = (x & kHighHalf).asFloat(), yHigh = (y & kHighHalf).asFloat();
  Lanes partial = xHigh.fma(yHigh, x.wrap(sum));
  Lanes xLow = (x << 16).asFloat();
  return xLow.fma((y << 16).asFloat(), partial);
}

/// Several tiles share the fetching of the next block of steps. A single one
/// has no time to spare, and fetches just ahead of itself.
void ProductEmitter::prefetch(Value tile) {
  if (writtenOut != 0 && !isZeroInteger(e.getState().positions[reduced.back()]))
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
                        std::max<int64_t>(std::llround(stride->estimate()), 1) *
                            width);
    Value address =
        e.getAddress(e.buffers[getBufferNumber(load)], load.getType(),
                     e.emitIndex(index + *stride * ahead));
    Value first = integers.mul(tile, share * kCacheLineBytes);
    for (int64_t line : llvm::seq(share))
      LLVM::Prefetch::create(
          b,
          e.getAddress(address, b.getI8Type(),
                       integers.add(first, line * kCacheLineBytes)),
          /*rw=*/0, /*hint=*/tiles > 1 ? 2 : 3, /*cache=*/1);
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

void ProductEmitter::emitTile(Range block, Value row, int64_t height,
                              bool isFirst) {
  Values totals;
  for (int64_t i : llvm::seq(height * registers))
    totals.push_back(
        isFirst ? e.getIdentity(CombiningOpInterface(product.sum), lanes)[0]
                : e.loadScratch(sums,
                                getSumIndex(integers.add(row, i / registers),
                                            i % registers),
                                b.getF32Type(), lanes));
  for (int64_t i : llvm::seq(height))
    prefetchResults(integers.add(row, i));
  Value tile = integers.div(integers.sub(row, rows.first), schedule.tileRows);
  totals = emitSteps(block, totals, [&](Value step, ValueRange before) {
    prefetch(tile);
    Values columns, after;
    for (int64_t number : llvm::seq(registers))
      columns.push_back(emitColumns(number, step));
    for (int64_t i : llvm::seq(height)) {
      BodyEmitter::Scope scope(e);
      if (std::optional<unsigned> axis = schedule.contraction->rowAxis)
        e.bindAxis(*axis, integers.add(row, i));
      e.bindLanes(schedule.laneAxis, firstColumn, lanes);
      Value factor = emitFactor(product.row);
      for (Value column : columns)
        after.push_back(multiplyAdd(factor, column, before[after.size()]));
    }
    return after;
  });
  for (int64_t i : llvm::seq(height * registers))
    e.storeScratch(sums,
                   getSumIndex(integers.add(row, i / registers), i % registers),
                   totals[i]);
}

void ProductEmitter::emit() {
  Value depth = e.getExtent(reduced.front());
  bool isOneBlock =
      getConstantIntValue(integers.ceilDiv(depth, schedule.block)) == 1;
  if (!isOneBlock)
    e.emitLoop({integers.get(0), getSumIndex(rows.end, 0)}, lanes,
               [&](Value index) {
                 e.storeScratch(sums, index,
                                e.getIdentity(CombiningOpInterface(product.sum),
                                              lanes)[0]);
               });
  e.emitLoop({integers.get(0), depth}, schedule.block, [&](Value first) {
    Range block{first,
                integers.min(integers.add(first, schedule.block), depth)};
    if (schedule.cached)
      emitSteps(block, {}, [&](Value step, ValueRange) {
        for (int64_t number : llvm::seq(registers)) {
          BodyEmitter::Scope scope(e);
          bindRegister(number);
          e.storeScratch(e.staged, getStagedIndex(step, number),
                         emitFactor(product.column));
        }
        return Values();
      });
    Value next = rows.first;
    for (int64_t height : schedule.heights) {
      Value end = integers.sub(
          rows.end, integers.rem(integers.sub(rows.end, next), height));
      e.emitLoop({next, end}, height,
                 [&](Value row) { emitTile(block, row, height, isOneBlock); });
      next = end;
    }
  });
}

void KernelEmitter::emitContraction(Range tasks) {
  const Contraction &contraction = *schedule.contraction;
  for (const Product &product : contraction.products)
    rowArrays[product.sum->getResult(0)] =
        allocate(b.getF32Type(),
                 integers.get(schedule.blockRows * schedule.tileColumns));
  if (schedule.cached)
    staged = allocate(b.getF32Type(),
                      integers.get(schedule.blockSteps * schedule.tileColumns));
  SmallVector<unsigned> parallel = kernel.getAxes(/*reduced=*/false);
  Stores stores = kernel.getStores(Per::Row);

  emitLoop(tasks, 1, [&](Value item) {
    SmallVector<Range> ranges = bindItem(item);
    auto getRange = [&](unsigned axis) {
      return ranges[llvm::find(parallel, axis) - parallel.begin()];
    };
    Range columns = getRange(schedule.laneAxis);
    Range rows = contraction.rowAxis ? getRange(*contraction.rowAxis)
                                     : Range{integers.get(0), integers.get(1)};
    for (const Product &product : contraction.products)
      ProductEmitter(*this, product, rows, columns.first).emit();

    emitLoop(rows, 1, [&](Value row) {
      if (contraction.rowAxis)
        bindAxis(*contraction.rowAxis, row);
      Value start = integers.sub(
          integers.mul(integers.sub(row, rows.first), schedule.tileColumns),
          columns.first);
      emitLaneLoop(columns, {}, [&](Value column, ValueRange) {
        for (const Product &product : contraction.products) {
          Value sum = product.sum->getResult(0);
          bind(sum, loadScratch(rowArrays.at(sum), integers.add(start, column),
                                sum.getType(), schedule.lanes));
        }
        emitStores(stores);
        return Values();
      });
    });
  });
}
