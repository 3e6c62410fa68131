//===- ProductEmitter.h - The sums of a contraction -----------------------===//
//
// An item is a block of rows times a strip of columns. Its sums wait in an
// array on the stack. For each block of steps, a *tile* of a few rows sums the
// products in registers, one after another, and adds that to the array. This
// order is the same for any number of rows or threads. A short epilogue takes
// the last block's totals straight from the registers.
//
//===----------------------------------------------------------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_CPU_PRODUCTEMITTER_H
#define NVPRIMS_LIB_KERNELGEN_CPU_PRODUCTEMITTER_H

#include "KernelGen/CPU/KernelEmitter.h"

namespace mlir::nvprims {

/// Emits the sums of one product for one item.
class ProductEmitter {
public:
  using Prefetch = KernelEmitter::Prefetch;
  using Range = KernelEmitter::Range;
  using Values = KernelEmitter::Values;

  ProductEmitter(KernelEmitter &e, const Product &product,
                 const KernelEmitter::ProductItem &item);

  void clear();
  /// Adds the products of `block`, which is a range of the outermost reduced
  /// axis. Only sums with a scale must have been cleared before the first.
  void add(Range block);
  /// The same for items of one tile each, which take every step together. They
  /// have no scale, and do not finish in registers.
  static void addInterleaved(MutableArrayRef<ProductEmitter> items,
                             Range block);

private:
  static constexpr int64_t kHighHalf = 0xffff0000;

  // Products.cpp: the loops. Steps are numbered within their block.
  using Run =
      function_ref<Values(Range run, Value firstStep, ValueRange carried)>;
  using Step =
      function_ref<Values(Value step, bool isFirst, ValueRange carried)>;
  /// Visits each run along the innermost reduced axis in `block`.
  Values emitRuns(Range block, ValueRange initial, Run body, size_t level = 0,
                  Value number = {});
  /// Each round of its loop takes so many steps `together`.
  Values emitSteps(Range run, Value firstStep, ValueRange initial,
                   int64_t together, Step body);
  int64_t countTogether(int64_t most) const;
  /// Returns the part of `run` that squares cover, and leaves it the rest.
  Range takeSquares(Range &run, Value &firstStep);
  void stage(Range block);
  Value multiplyAdd(Value row, Value column, Value sum);
  Values addSquares(Range squares, Value row, ValueRange initial);
  void addStep(Value step, Value row, MutableArrayRef<Value> totals);
  Value isLast(Range block);
  Values addEarlierSums(Range block, Value row, const Values &totals);
  /// Leaves the sums so far on the stack, or runs the epilogue on the last.
  void endTile(Range block, Value row, const Values &totals);
  Value getZeros();
  void emitTile(Range block, Value row, int64_t height);
  Value getSumIndex(Value row, int64_t number);
  Value getStagedIndex(Value step, Integers::Operand column);

  // ProductFactors.cpp. Each vector holds a factor at one step or the words
  // that hold it at several.
  Value joinSteps(function_ref<Value(int64_t)> emitStep);
  Value emitFactor(Value factor);
  Value emitRow(Value row);
  /// Binds the lanes to the columns of the register `number`.
  void bindColumns(int64_t number);
  Value emitColumns(Value factor, int64_t number);
  /// Returns the columns from `offset` on, for each step of the square at
  /// `position`. It computes each column along its steps, and transposes them.
  Values emitSquare(Value offset, Value position);
  int64_t getSquareLength() const;

  // ProductHints.cpp.
  /// Whether the columns of a block lie in many pieces, and enough tiles share
  /// the fetching of the next.
  bool fetchesBetweenTiles() const;
  /// Returns 0 unless it is constant.
  int64_t getStride(nvkernel::LoadOp load, unsigned axis) const;
  std::optional<int64_t> getPitch(nvkernel::LoadOp load) const;
  SmallVector<nvkernel::LoadOp> getStreamedLoads() const;
  Value countTiles() const;
  void prefetchLines(Value address, Value offset, int64_t lines);
  /// Fetches for the `steps` from `step` on, in one of the next two ways.
  void prefetchSteps(Range block, Value tile, Value step, int64_t steps);
  void prefetchPiece(nvkernel::LoadOp load, int64_t pitch, Range block,
                     Value tile, Value step, int64_t steps);
  void prefetchAhead(nvkernel::LoadOp load, Value tile, int64_t steps);
  void prefetchGroup();
  void prefetchSquare(Value column, Value position);
  void prefetchNextBlock(Range block, Value tile);
  void prefetchEpilogue(Range block, Value row, int64_t height);

  KernelEmitter &e;
  ImplicitLocOpBuilder &b;
  const Kernel &kernel;
  const CpuSchedule &schedule;
  const Integers &integers;
  Product product;
  KernelEmitter::ProductItem item;
  /// The positions of the axes along which the item has one element.
  SmallVector<std::pair<unsigned, Value>> place;
  Range rows = item.rows;
  Value firstColumn = item.columns.first, sums;
  SmallVector<unsigned> reduced = kernel.getAxes(/*reduced=*/true);
  int64_t lanes = schedule.registerLanes;
  int64_t registers = schedule.tileColumns / lanes;
  int64_t terms = product.terms;
  /// The steps of the innermost axis, if it is no loop, or else 0.
  int64_t writtenOut;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_CPU_PRODUCTEMITTER_H
