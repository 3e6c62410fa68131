//===- Products.cpp - The tiles of a contraction --------------------------===//

#include "KernelGen/CPU/ProductEmitter.h"

#include "Conversion/Elementwise/Lanes.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

/// With one step in each round, counting and fetching are a fifth of a tile's
/// instructions. That cost a tenth of the time on a core that runs two threads.
constexpr int64_t kStepsTogether = 4;

ProductEmitter::ProductEmitter(KernelEmitter &e, const Product &product,
                               const KernelEmitter::ProductItem &item)
    : e(e), b(e.b), kernel(e.kernel), schedule(e.schedule),
      integers(e.integers), product(product), item(item),
      sums(e.getSums(product, item)),
      writtenOut(countWrittenOut(kernel, product)) {
  for (auto [axis, tile] :
       llvm::zip(kernel.getAxes(/*reduced=*/false), schedule.tile))
    if (tile == 1)
      place.push_back({axis, e.getState().positions[axis]});
}

Value ProductEmitter::getSumIndex(Value row, int64_t number) {
  return integers.add(
      integers.mul(integers.sub(row, rows.first), schedule.tileColumns),
      number * lanes);
}

Value ProductEmitter::getStagedIndex(Value step, Integers::Operand column) {
  return integers.add(integers.mul(step, schedule.tileColumns), column);
}

ProductEmitter::Values ProductEmitter::emitRuns(Range block, ValueRange initial,
                                                Run body, size_t level,
                                                Value number) {
  unsigned axis = reduced[level];
  Range range = level == 0 ? block : Range{integers.get(0), e.getExtent(axis)};
  Value before = number ? integers.mul(number, range.end) : integers.get(0);
  if (level + 1 == reduced.size())
    return body(range,
                number ? integers.mul(number, integers.div(range.end, terms))
                       : before,
                initial);
  return e.emitLoop(range, 1, initial, [&](Value at, ValueRange carried) {
    e.bindAxis(axis, at);
    return emitRuns(block, carried, body, level + 1,
                    integers.add(before, integers.sub(at, range.first)));
  });
}

ProductEmitter::Values ProductEmitter::emitSteps(Range run, Value firstStep,
                                                 ValueRange initial,
                                                 int64_t together, Step body) {
  auto visit = [&](Value first, ValueRange before) {
    Value step = integers.add(
        firstStep, integers.div(integers.sub(first, run.first), terms));
    Values carried(before);
    for (int64_t number : llvm::seq(together)) {
      BodyEmitter::Scope scope(e);
      e.bindAxis(reduced.back(), integers.add(first, number * terms));
      carried = body(integers.add(step, number), number == 0, carried);
    }
    return carried;
  };
  return writtenOut != 0 ? visit(integers.get(0), initial)
                         : e.emitLoop(run, together * terms, initial, visit);
}

int64_t ProductEmitter::countTogether(int64_t most) const {
  if (writtenOut != 0)
    return llvm::divideCeilSigned(writtenOut, terms);
  const Poly &extent = kernel.axes[reduced.back()].getExtent();
  while (most > 1 &&
         !(extent.divideExactly(most * terms) &&
           (reduced.size() > 1 || schedule.block % (most * terms) == 0)))
    most /= 2;
  return most;
}

ProductEmitter::Range ProductEmitter::takeSquares(Range &run,
                                                  Value &firstStep) {
  if (!product.isCrossed || writtenOut != 0)
    return {run.first, run.first};
  int64_t side = getSquareLength();
  bool areAll = kernel.axes[reduced.back()].getExtent().divideExactly(side) &&
                (reduced.size() > 1 || schedule.block % side == 0);
  Range squares = run;
  if (!areAll)
    squares.end = integers.sub(
        run.end, integers.rem(integers.sub(run.end, run.first), side));
  firstStep = integers.add(
      firstStep, integers.div(integers.sub(squares.end, run.first), terms));
  run.first = squares.end;
  return squares;
}

void ProductEmitter::stage(Range block) {
  emitRuns(block, {}, [&](Range run, Value firstStep, ValueRange) {
    Value laterStep = firstStep;
    Range squares = takeSquares(run, laterStep);
    auto stageSquares = [&](Value offset) {
      e.emitLoop(squares, getSquareLength(), [&](Value at) {
        Value step = integers.add(
            firstStep, integers.div(integers.sub(at, squares.first), terms));
        for (Value columns : emitSquare(offset, at)) {
          e.storeScratch(e.staged, getStagedIndex(step, offset), columns);
          step = integers.add(step, 1);
        }
      });
    };
    if (squares.first != squares.end)
      e.emitLoop({integers.get(0), integers.get(schedule.tileColumns)}, lanes,
                 stageSquares);
    // Steps that are written out share their loads only if no store lies
    // between them.
    SmallVector<std::pair<Value, Value>> pending;
    auto storePending = [&] {
      for (auto [index, columns] : std::exchange(pending, {}))
        e.storeScratch(e.staged, index, columns);
      return Values();
    };
    emitSteps(run, laterStep, {}, countTogether(1),
              [&](Value step, bool, ValueRange) {
                for (int64_t number : llvm::seq(registers))
                  pending.push_back({getStagedIndex(step, number * lanes),
                                     emitColumns(product.column, number)});
                return writtenOut == 0 ? storePending() : Values();
              });
    return storePending();
  });
}

/// On words, this is one instruction of AVX-512 BF16 or of VNNI.
Value ProductEmitter::multiplyAdd(Value row, Value column, Value sum) {
  Lanes x(b, row), y(b, column);
  if (!product.isInWords())
    return x.fma(y, x.wrap(sum));
  if (terms == 4) {
    if (!product.row.getType().isUnsignedInteger())
      std::swap(x, y);
    Lanes total(b, sum);
    for (int64_t place : {0, 8, 16, 24}) {
      Lanes left = (place == 0 ? x : x >> place) & 0xff;
      Lanes right = (place == 24 ? y : y << (24 - place)).shiftRightSigned(24);
      total = total + left * right;
    }
    return total;
  }
  Lanes xHigh = (x & kHighHalf).asFloat(), yHigh = (y & kHighHalf).asFloat();
  Lanes partial = xHigh.fma(yHigh, x.wrap(sum));
  Lanes xLow = (x << 16).asFloat();
  return xLow.fma((y << 16).asFloat(), partial);
}

/// Adds the products of columns that are transposed in registers, and not
/// staged.
ProductEmitter::Values ProductEmitter::addSquares(Range squares, Value row,
                                                  ValueRange initial) {
  int64_t height = std::ssize(initial) / registers;
  auto add = [&](Value at, ValueRange before) {
    Values totals(before);
    for (int64_t number : llvm::seq(registers)) {
      Value position = at;
      for (Value columns : emitSquare(integers.get(number * lanes), at)) {
        BodyEmitter::Scope scope(e);
        e.bindAxis(reduced.back(), position);
        for (int64_t i : llvm::seq(height)) {
          Value &total = totals[i * registers + number];
          total = multiplyAdd(emitRow(integers.add(row, i)), columns, total);
        }
        position = integers.add(position, terms);
      }
    }
    return totals;
  };
  return e.emitLoop(squares, getSquareLength(), initial, add);
}

void ProductEmitter::addStep(Value step, Value row,
                             MutableArrayRef<Value> totals) {
  Type word = product.isInWords() ? Type(b.getI32Type()) : b.getF32Type();
  Values columns;
  for (int64_t number : llvm::seq(registers))
    columns.push_back(schedule.cached
                          ? e.loadScratch(e.staged,
                                          getStagedIndex(step, number * lanes),
                                          word, lanes)
                          : emitColumns(product.column, number));
  for (int64_t i : llvm::seq(std::ssize(totals) / registers)) {
    Value factor = emitRow(integers.add(row, i));
    for (auto [column, total] : llvm::zip(columns, totals.slice(i * registers)))
      total = multiplyAdd(factor, column, total);
  }
}

Value ProductEmitter::isLast(Range block) {
  return integers.equal(block.end, e.getExtent(reduced.front()));
}

ProductEmitter::Values ProductEmitter::addEarlierSums(Range block, Value row,
                                                      const Values &totals) {
  Values scales;
  for (int64_t number : llvm::seq(product.scale ? registers : 0))
    scales.push_back(emitColumns(product.scale, number));
  auto add = [&] {
    Values added;
    for (int64_t i : llvm::seq(std::ssize(totals))) {
      Lanes total(b, totals[i]);
      Lanes sum = total.wrap(e.loadScratch(
          sums, getSumIndex(integers.add(row, i / registers), i % registers),
          product.getSumType(), lanes));
      added.push_back(product.scale
                          ? total.fma(total.wrap(scales[i % registers]), sum)
                          : total + sum);
    }
    return added;
  };
  return product.scale
             ? add()
             : e.emitIf(
                   integers.equal(block.first, 0), [&] { return totals; }, add);
}

void ProductEmitter::endTile(Range block, Value row, const Values &totals) {
  Values added = addEarlierSums(block, row, totals);
  auto keep = [&] {
    for (int64_t i : llvm::seq(std::ssize(added)))
      e.storeScratch(
          sums, getSumIndex(integers.add(row, i / registers), i % registers),
          added[i]);
    return Values();
  };
  auto finish = [&] {
    for (int64_t i : llvm::seq(std::ssize(added))) {
      BodyEmitter::Scope scope(e);
      bindColumns(i % registers);
      if (std::optional<unsigned> axis = schedule.contraction->rowAxis)
        e.bindAxis(*axis, integers.add(row, i / registers));
      e.bind(product.sum->getResult(0), added[i]);
      e.emitStores(kernel.getStores(Per::Row));
    }
    return Values();
  };
  if (schedule.finishesInRegisters)
    e.emitIf(isLast(block), finish, keep);
  else
    keep();
}

Value ProductEmitter::getZeros() {
  return e.getIdentity(CombiningOpInterface(product.sum), lanes)[0];
}

void ProductEmitter::emitTile(Range block, Value row, int64_t height) {
  prefetchEpilogue(block, row, height);
  Value tile = integers.div(integers.sub(row, rows.first), schedule.tileRows);
  if (fetchesBetweenTiles())
    prefetchNextBlock(block, tile);
  bool isRepeated = height == schedule.tileRows && schedule.blockRows > height;
  int64_t together = countTogether(isRepeated ? kStepsTogether : 1);
  auto visit = [&](Value step, bool isFirst, ValueRange before) {
    if (isFirst)
      prefetchSteps(block, tile, step, together);
    Values totals(before);
    addStep(step, row, totals);
    return totals;
  };
  auto addRun = [&](Range run, Value step, ValueRange before) {
    Values added(before);
    if (!schedule.cached)
      added = addSquares(takeSquares(run, step), row, added);
    return emitSteps(run, step, added, together, visit);
  };
  Values zeros(height * registers, getZeros());
  if (!product.scale ||
      (kernel.getAxesOf(product.scale) >> reduced.front() & 1) == 0)
    return endTile(block, row, emitRuns(block, zeros, addRun));
  // The terms that share a scale are summed by themselves.
  e.emitLoop(block, 1, [&](Value group) {
    e.bindAxis(reduced.front(), group);
    prefetchGroup();
    endTile(block, row,
            emitRuns(block, zeros, addRun, /*level=*/1,
                     integers.sub(group, block.first)));
  });
}

void ProductEmitter::addInterleaved(MutableArrayRef<ProductEmitter> items,
                                    Range block) {
  ProductEmitter &first = items.front();
  KernelEmitter &e = first.e;
  assert(!first.product.scale && !first.schedule.finishesInRegisters);
  size_t size = first.schedule.tileRows * first.registers;
  auto visit = [&](Value step, bool, ValueRange before) {
    Values totals(before);
    for (auto [number, item] : llvm::enumerate(items)) {
      BodyEmitter::Scope scope(e);
      for (auto [axis, position] : item.place)
        e.bindAxis(axis, position);
      item.addStep(step, item.rows.first,
                   MutableArrayRef(totals).slice(number * size, size));
    }
    return totals;
  };
  Values totals =
      first.emitRuns(block, Values(items.size() * size, first.getZeros()),
                     [&](Range run, Value step, ValueRange before) {
                       return first.emitSteps(run, step, before,
                                              first.countTogether(1), visit);
                     });
  for (auto [number, item] : llvm::enumerate(items))
    item.endTile(block, item.rows.first,
                 Values(ArrayRef(totals).slice(number * size, size)));
}

void ProductEmitter::clear() {
  e.emitLoop({integers.get(0), getSumIndex(rows.end, 0)}, lanes,
             [&](Value index) { e.storeScratch(sums, index, getZeros()); });
}

void ProductEmitter::add(Range block) {
  if (schedule.cached)
    stage(block);
  Value next = rows.first;
  for (int64_t height : schedule.heights) {
    Value end = integers.sub(
        rows.end, integers.rem(integers.sub(rows.end, next), height));
    e.emitLoop({next, end}, height,
               [&](Value row) { emitTile(block, row, height); });
    next = end;
  }
}
