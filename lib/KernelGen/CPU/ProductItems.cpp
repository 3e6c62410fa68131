//===- ProductItems.cpp - The items of a contraction ----------------------===//

#include "KernelGen/CPU/ProductEmitter.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

Value KernelEmitter::getSums(const Product &product, const ProductItem &item) {
  Value place = integers.sub(item.number, item.group.first);
  return getAddress(
      rowArrays.at(product.sum->getResult(0)), b.getF32Type(),
      integers.mul(place, schedule.blockRows * schedule.tileColumns));
}

/// Transposes squares of the sums, so that the lanes run along the rows.
void KernelEmitter::emitCrossedEpilogue(const ProductItem &item) {
  const Contraction &contraction = *schedule.contraction;
  int64_t side = schedule.registerLanes;
  auto getPlace = [&](size_t product, Integers::Operand line) {
    return integers.mul(integers.add(line, product * side), side);
  };
  auto emitSquare = [&](Value row, Value column, Value mask) {
    for (auto [number, product] : llvm::enumerate(contraction.products)) {
      Values square;
      for (int64_t i : llvm::seq(side)) {
        Value own = integers.add(row, i);
        own = mask ? integers.min(own, integers.sub(item.rows.end, 1)) : own;
        Value index =
            integers.add(integers.mul(integers.sub(own, item.rows.first),
                                      schedule.tileColumns),
                         integers.sub(column, item.columns.first));
        square.push_back(loadScratch(getSums(product, item), index,
                                     product.getSumType(), side));
      }
      transposeVectors(square);
      for (int64_t i : llvm::seq(side))
        storeScratch(crossed, getPlace(number, integers.get(i)), square[i]);
    }
    Value end = integers.min(integers.add(column, side), item.columns.end);
    emitLoop({column, end}, 1, [&](Value own) {
      bindAxis(schedule.laneAxis, own);
      bindLanes(*contraction.rowAxis, row, side, mask);
      for (auto [number, product] : llvm::enumerate(contraction.products))
        bind(product.sum->getResult(0),
             loadScratch(crossed, getPlace(number, integers.sub(own, column)),
                         product.getSumType(), side));
      emitStores(kernel.getStores(Per::Row));
    });
  };
  Value middle = integers.sub(
      item.rows.end,
      integers.rem(integers.sub(item.rows.end, item.rows.first), side));
  emitLoop(item.columns, side, [&](Value column) {
    emitLoop({item.rows.first, middle}, side,
             [&](Value row) { emitSquare(row, column, Value()); });
    emitLoop({middle, item.rows.end}, side, [&](Value row) {
      emitSquare(row, column, createMask(row, item.rows.end, side));
    });
  });
}

void KernelEmitter::emitEpilogue(const ProductItem &item) {
  const Contraction &contraction = *schedule.contraction;
  if (contraction.storesAcross)
    return emitCrossedEpilogue(item);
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
  if (contraction.storesAcross)
    crossed =
        allocate(b.getF32Type(),
                 integers.get(std::ssize(contraction.products) *
                              schedule.registerLanes * schedule.registerLanes));
  SmallVector<unsigned> parallel = kernel.getAxes(/*reduced=*/false);
  Value depth = getExtent(kernel.getAxes(/*reduced=*/true).front());

  Range all = tasks;
  if (schedule.interleavesStrips)
    all = {
        integers.mul(tasks.first, schedule.strips),
        integers.min(integers.mul(tasks.end, schedule.strips), shares.items)};
  emitLoop(all, schedule.strips, [&](Value first) {
    Range group{first,
                integers.min(integers.add(first, schedule.strips), all.end)};
    // Interleaved items past the end repeat the last, into sums of their own.
    auto bind = [&](Value number) -> ProductItem {
      SmallVector<Range> ranges =
          bindItem(schedule.interleavesStrips
                       ? integers.min(number, integers.sub(group.end, 1))
                       : number);
      auto getRange = [&](unsigned axis) {
        return ranges[llvm::find(parallel, axis) - parallel.begin()];
      };
      return {number, group,
              contraction.rowAxis ? getRange(*contraction.rowAxis)
                                  : Range{integers.get(0), integers.get(1)},
              getRange(schedule.laneAxis)};
    };
    auto forEachItem = [&](function_ref<void(const ProductItem &)> body) {
      auto visit = [&](Value number) {
        Scope scope(*this);
        body(bind(number));
      };
      schedule.strips == 1 ? visit(first) : emitLoop(group, 1, visit);
    };
    auto forEachBlock = [&](function_ref<void(Range)> body) {
      // An empty block still gives the sums their zeros.
      emitLoop({integers.get(0), integers.max(depth, 1)}, schedule.block,
               [&](Value step) {
                 body({step, integers.min(integers.add(step, schedule.block),
                                          depth)});
               });
    };
    for (const Product &product : contraction.products) {
      if (schedule.interleavesStrips) {
        SmallVector<ProductEmitter, 0> items;
        for (int64_t number : llvm::seq(schedule.strips)) {
          Scope scope(*this);
          items.emplace_back(*this, product, bind(integers.add(first, number)));
        }
        forEachBlock(
            [&](Range block) { ProductEmitter::addInterleaved(items, block); });
        continue;
      }
      if (product.scale)
        forEachItem([&](const ProductItem &item) {
          ProductEmitter(*this, product, item).clear();
        });
      forEachBlock([&](Range block) {
        forEachItem([&](const ProductItem &item) {
          ProductEmitter(*this, product, item).add(block);
        });
      });
    }
    if (!schedule.finishesInRegisters)
      forEachItem([&](const ProductItem &item) { emitEpilogue(item); });
  });
}
