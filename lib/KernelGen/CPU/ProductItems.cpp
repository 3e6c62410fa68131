//===- ProductItems.cpp - The items of a contraction ----------------------===//

#include "KernelGen/CPU/ProductEmitter.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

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
      getConstantIntValue(integers.ceilDiv(depth, schedule.block)) == 1 &&
      !contraction.hasScales();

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
      emitLoop({integers.get(0), depth}, schedule.block, [&](Value step) {
        body({step, integers.min(integers.add(step, schedule.block), depth)});
      });
    };
    for (const Product &product : contraction.products) {
      if (schedule.interleavesStrips) {
        SmallVector<ProductEmitter, 0> items;
        for (int64_t number : llvm::seq(schedule.strips)) {
          Scope scope(*this);
          items.emplace_back(*this, product, bind(integers.add(first, number)));
          if (!isOneBlock)
            items.back().clear();
        }
        forEachBlock([&](Range block) {
          ProductEmitter::addInterleaved(items, block, isOneBlock);
        });
        continue;
      }
      if (!isOneBlock)
        forEachItem([&](const ProductItem &item) {
          ProductEmitter(*this, product, item).clear();
        });
      forEachBlock([&](Range block) {
        forEachItem([&](const ProductItem &item) {
          ProductEmitter(*this, product, item).add(block, isOneBlock);
        });
      });
    }
    forEachItem([&](const ProductItem &item) { emitEpilogue(item); });
  });
}
