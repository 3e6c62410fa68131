//===- Products.cpp - The loops of a contraction --------------------------===//

#include "KernelGen/CPU/ProductEmitter.h"

#include "Conversion/Elementwise/Lanes.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

constexpr int64_t kMaxWrittenOut = 8;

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

ProductEmitter::ProductEmitter(KernelEmitter &e, const Product &product,
                               const KernelEmitter::ProductItem &item)
    : e(e), b(e.b), kernel(e.kernel), schedule(e.schedule),
      integers(e.integers), product(product), item(item),
      sums(e.getSums(product, item)),
      writtenOut(countWrittenOut(kernel, product)) {}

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
                                                 Step body) {
  auto visit = [&](Value at, ValueRange carried) {
    e.bindAxis(reduced.back(), at);
    return body(integers.add(firstStep,
                             integers.div(integers.sub(at, run.first), terms)),
                carried);
  };
  if (writtenOut == 0)
    return e.emitLoop(run, terms, initial, visit);
  Values carried(initial);
  for (int64_t at = 0; at < writtenOut; at += terms) {
    BodyEmitter::Scope scope(e);
    carried = visit(integers.get(at), carried);
  }
  return carried;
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
    emitSteps(run, laterStep, {}, [&](Value step, ValueRange) {
      for (int64_t number : llvm::seq(registers))
        pending.push_back(
            {getStagedIndex(step, number * lanes), emitColumns(number)});
      return writtenOut == 0 ? storePending() : Values();
    });
    return storePending();
  });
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

void ProductEmitter::emitTile(Range block, Value row, int64_t height,
                              bool isAll) {
  Values totals(height * registers,
                e.getIdentity(CombiningOpInterface(product.sum), lanes)[0]);
  for (int64_t i : llvm::seq(height))
    prefetchResults(integers.add(row, i));
  Value tile = integers.div(integers.sub(row, rows.first), schedule.tileRows);
  if (fetchesBetweenTiles())
    prefetchNextBlock(block, tile);
  Type word = product.inPairs ? Type(b.getI32Type()) : b.getF32Type();
  auto addStep = [&](Value step, ValueRange before) {
    prefetchStep(tile);
    Values columns, after;
    for (int64_t number : llvm::seq(registers))
      columns.push_back(
          schedule.cached
              ? e.loadScratch(e.staged, getStagedIndex(step, number * lanes),
                              word, lanes)
              : emitColumns(number));
    for (int64_t i : llvm::seq(height)) {
      Value factor = emitRow(integers.add(row, i));
      for (Value column : columns)
        after.push_back(multiplyAdd(factor, column, before[after.size()]));
    }
    return after;
  };
  totals =
      emitRuns(block, totals, [&](Range run, Value step, ValueRange before) {
        Values added(before);
        if (!schedule.cached)
          added = addSquares(takeSquares(run, step), row, added);
        return emitSteps(run, step, added, addStep);
      });
  for (int64_t i : llvm::seq(height * registers)) {
    Value index = getSumIndex(integers.add(row, i / registers), i % registers);
    Lanes total(b, totals[i]);
    if (!isAll)
      total =
          total + total.wrap(e.loadScratch(sums, index, b.getF32Type(), lanes));
    e.storeScratch(sums, index, total);
  }
}

void ProductEmitter::clear() {
  e.emitLoop({integers.get(0), getSumIndex(rows.end, 0)}, lanes,
             [&](Value index) {
               e.storeScratch(
                   sums, index,
                   e.getIdentity(CombiningOpInterface(product.sum), lanes)[0]);
             });
}

void ProductEmitter::add(Range block, bool isAll) {
  if (schedule.cached)
    stage(block);
  Value next = rows.first;
  for (int64_t height : schedule.heights) {
    Value end = integers.sub(
        rows.end, integers.rem(integers.sub(rows.end, next), height));
    e.emitLoop({next, end}, height,
               [&](Value row) { emitTile(block, row, height, isAll); });
    next = end;
  }
}

Value KernelEmitter::getSums(const Product &product, const ProductItem &item) {
  Value place = integers.sub(item.number, item.group.first);
  return getAddress(
      rowArrays.at(product.sum->getResult(0)), b.getF32Type(),
      integers.mul(place, schedule.blockRows * schedule.tileColumns));
}

void KernelEmitter::emitEpilogue(const ProductItem &item) {
  const Contraction &contraction = *schedule.contraction;
  emitLoop(item.rows, 1, [&](Value row) {
    if (contraction.rowAxis)
      bindAxis(*contraction.rowAxis, row);
    Value start = integers.sub(
        integers.mul(integers.sub(row, item.rows.first), schedule.tileColumns),
        item.columns.first);
    emitLaneLoop(item.columns, {}, [&](Value column, ValueRange) {
      for (const Product &product : contraction.products) {
        Value sum = product.sum->getResult(0);
        bind(sum,
             loadScratch(getSums(product, item), integers.add(start, column),
                         sum.getType(), schedule.lanes));
      }
      emitStores(kernel.getStores(Per::Row));
      return Values();
    });
  });
}

void KernelEmitter::emitContraction(Range tasks) {
  const Contraction &contraction = *schedule.contraction;
  for (const Product &product : contraction.products)
    rowArrays[product.sum->getResult(0)] = allocate(
        b.getF32Type(), integers.get(schedule.strips * schedule.blockRows *
                                     schedule.tileColumns));
  if (schedule.cached)
    staged = allocate(b.getF32Type(),
                      integers.get(schedule.blockSteps * schedule.tileColumns));
  SmallVector<unsigned> parallel = kernel.getAxes(/*reduced=*/false);
  Value depth = getExtent(kernel.getAxes(/*reduced=*/true).front());
  bool isOneBlock =
      getConstantIntValue(integers.ceilDiv(depth, schedule.block)) == 1;

  emitLoop(tasks, schedule.strips, [&](Value first) {
    Range group{first,
                integers.min(integers.add(first, schedule.strips), tasks.end)};
    auto forEachItem = [&](function_ref<void(const ProductItem &)> body) {
      auto visit = [&](Value number) {
        Scope scope(*this);
        SmallVector<Range> ranges = bindItem(number);
        auto getRange = [&](unsigned axis) {
          return ranges[llvm::find(parallel, axis) - parallel.begin()];
        };
        body({number, group,
              contraction.rowAxis ? getRange(*contraction.rowAxis)
                                  : Range{integers.get(0), integers.get(1)},
              getRange(schedule.laneAxis)});
      };
      schedule.strips == 1 ? visit(first) : emitLoop(group, 1, visit);
    };
    for (const Product &product : contraction.products) {
      if (!isOneBlock)
        forEachItem([&](const ProductItem &item) {
          ProductEmitter(*this, product, item).clear();
        });
      emitLoop({integers.get(0), depth}, schedule.block, [&](Value step) {
        Range block{step,
                    integers.min(integers.add(step, schedule.block), depth)};
        forEachItem([&](const ProductItem &item) {
          ProductEmitter(*this, product, item).add(block, isOneBlock);
        });
      });
    }
    forEachItem([&](const ProductItem &item) { emitEpilogue(item); });
  });
}
