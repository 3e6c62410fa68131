//===- KernelEmitter.cpp - Loops, and CPU kernels without a reduction -----===//

#include "KernelGen/CPU/KernelEmitter.h"

#include "Conversion/Elementwise/Elementwise.h"
#include "Conversion/Elementwise/Lanes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvkernel;

KernelEmitter::KernelEmitter(ImplicitLocOpBuilder &b, const Kernel &kernel,
                             const CpuSchedule &schedule, ValueRange buffers,
                             ValueRange symbols, Value scratch)
    : BodyEmitter(b, kernel, buffers, symbols, b.getI64Type()),
      schedule(schedule), integers(getIntegers()), buffers(buffers),
      symbols(symbols), shares(kernel, schedule, integers, symbols),
      layout(kernel, schedule, shares, integers), scratch(scratch) {}

Value KernelEmitter::allocate(Type element, Value count) {
  return LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                                getRegisterType(element), count,
                                kCacheLineBytes);
}

Value KernelEmitter::getScratch(Value owner) {
  return getAddress(scratch, b.getI8Type(), layout.offsets.at(owner));
}

Value KernelEmitter::getExtent(unsigned axis) {
  return integers.evaluate(kernel.axes[axis].getExtent(), symbols);
}

/// A CPU's arithmetic gives one of its operands' NaNs, or else a NaN with no
/// payload.
bool KernelEmitter::keepsNanPayloads() const { return true; }

/// x86's maximum gives its second operand if either is NaN, and a NaN stays one
/// under a bitwise or. This needs no mask, which would triple the latency.
Value KernelEmitter::emitGreater(Value lhs, Value rhs) {
  Lanes x(b, lhs), y(b, rhs);
  if (!x.isFloat())
    return {};
  Lanes first = x.atLeast(y).asInteger();
  return (first | y.atLeast(x).asInteger()).asFloat();
}

/// A bf16 is the high half of its f32, so one shuffle converts many. Paired
/// lanes need none: a word holds an even and an odd position.
Value KernelEmitter::widen(Value bits, Type element) {
  auto type = dyn_cast<VectorType>(bits.getType());
  if (!type || !element.isBF16())
    return BodyEmitter::widen(bits, element);
  int64_t lanes = type.getNumElements();
  Value halves;
  if (schedule.pairsLanes && !getState().mask) {
    Lanes words(b, LLVM::BitcastOp::create(
                       b, VectorType::get(lanes / 2, b.getI32Type()), bits));
    Value even = words << 16;
    halves = vector::ShuffleOp::create(b, even, words & 0xffff0000,
                                       llvm::to_vector(llvm::seq(lanes)));
  } else {
    halves = vector::InterleaveOp::create(b, Integers(b, type).get(0), bits);
  }
  return LLVM::BitcastOp::create(b, type.clone(b.getF32Type()), halves);
}

Value KernelEmitter::narrow(Value f32, Type element, NanBits nans) {
  auto type = dyn_cast<VectorType>(f32.getType());
  if (!type || !element.isBF16())
    return BodyEmitter::narrow(f32, element, nans);
  int64_t lanes = type.getNumElements();
  Value rounded = emitRoundHighHalf(b, f32, nans);
  if (schedule.pairsLanes && !getState().mask) {
    auto takeHalf = [&](int64_t first) {
      auto half = llvm::to_vector(llvm::seq(first, first + lanes / 2));
      return Lanes(b, vector::ShuffleOp::create(b, rounded, rounded, half));
    };
    Lanes even = takeHalf(0) >> 16;
    return LLVM::BitcastOp::create(b, type.clone(b.getI16Type()),
                                   even | (takeHalf(lanes / 2) & 0xffff0000));
  }
  Value halves = LLVM::BitcastOp::create(
      b, VectorType::get(2 * lanes, b.getI16Type()), rounded);
  return vector::DeinterleaveOp::create(b, halves).getRes2();
}

void KernelEmitter::emitFault(int64_t fault) {
  LLVM::StoreOp::create(b, Integers(b, b.getI32Type()).get(fault), faults);
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

KernelEmitter::Values KernelEmitter::emitLoop(Range range, int64_t step,
                                              ValueRange initial,
                                              LoopBody body) {
  Scope scope(*this);
  std::optional<int64_t> length =
      getConstantIntValue(integers.sub(range.end, range.first));
  if (length && *length <= step)
    return *length > 0 ? body(range.first, initial) : Values(initial);
  auto loop =
      scf::ForOp::create(b, range.first, range.end, integers.get(step), initial,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard restore(b);
  b.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(b,
                       body(loop.getInductionVar(), loop.getRegionIterArgs()));
  return loop.getResults();
}

void KernelEmitter::emitLoop(Range range, int64_t step,
                             function_ref<void(Value)> body) {
  emitLoop(range, step, {}, [&](Value position, ValueRange) {
    body(position);
    return Values();
  });
}

KernelEmitter::Values KernelEmitter::emitIf(Value condition,
                                            function_ref<Values()> onTrue,
                                            function_ref<Values()> onFalse) {
  auto emitSide = [&](function_ref<Values()> side) {
    Scope scope(*this);
    return side();
  };
  if (std::optional<int64_t> known = getConstantIntValue(condition))
    return emitSide(*known != 0 ? onTrue : onFalse);
  auto build = [&](function_ref<Values()> side) {
    return [&, side](OpBuilder &, Location) {
      scf::YieldOp::create(b, emitSide(side));
    };
  };
  return scf::IfOp::create(b, condition, build(onTrue), build(onFalse))
      .getResults();
}

Value KernelEmitter::getTailMask(unsigned axis, Value first, int64_t lanes) {
  if (kernel.axes[axis].getExtent().divideExactly(lanes))
    return {};
  return createMask(first, getExtent(axis), lanes);
}

KernelEmitter::Values
KernelEmitter::emitLaneLoop(Range range, ValueRange initial, LoopBody body) {
  unsigned axis = schedule.laneAxis;
  int64_t lanes = schedule.lanes;
  bool hasTail = !kernel.axes[axis].getExtent().divideExactly(lanes);
  Value middle = hasTail
                     ? integers.sub(range.end, integers.rem(range.end, lanes))
                     : range.end;
  Values results = emitLoop({range.first, middle}, lanes, initial,
                            [&](Value position, ValueRange carried) {
                              bindLanes(axis, position, lanes);
                              return body(position, carried);
                            });
  if (!hasTail)
    return results;
  return emitLoop(
      {middle, range.end}, lanes, results, [&](Value, ValueRange carried) {
        bindLanes(axis, middle, lanes, createMask(middle, range.end, lanes));
        return body(middle, carried);
      });
}

SmallVector<KernelEmitter::Range> KernelEmitter::bindItem(Value item) {
  SmallVector<unsigned> axes = kernel.getAxes(/*reduced=*/false);
  SmallVector<Range> ranges(axes.size());
  auto order = llvm::to_vector(llvm::reverse(llvm::seq(axes.size())));
  if (schedule.innermost) {
    llvm::erase(order, *schedule.innermost);
    order.insert(order.begin(), *schedule.innermost);
  }
  for (size_t i : order) {
    Value tiles = shares.tiles[i];
    Value tile = i == order.back() && getConstantIntValue(tiles) != 1
                     ? item
                     : integers.rem(item, tiles);
    item = integers.div(item, tiles);
    Value first = integers.mul(tile, schedule.tile[i]);
    ranges[i] = {first, integers.min(integers.add(first, schedule.tile[i]),
                                     getExtent(axes[i]))};
    if (schedule.tile[i] == 1)
      bindAxis(axes[i], first);
  }
  return ranges;
}

//===----------------------------------------------------------------------===//
// Pointwise kernels
//===----------------------------------------------------------------------===//

/// A window tests each of its loads for the padding, which few points meet. So
/// the others get a copy of `body` in which all tests hold.
void KernelEmitter::emitInsideOrAtEdge(function_ref<void()> body) {
  if (schedule.edgeTests.empty())
    return body();
  Value always = Integers(b, b.getI1Type()).get(1), isInside = always;
  for (Scope scope(*this); Value test : schedule.edgeTests)
    isInside = b.createOrFold<arith::AndIOp>(isInside, emit(test));
  auto emitBody = [&] {
    body();
    return Values();
  };
  auto emitInside = [&] {
    for (Value test : schedule.edgeTests)
      bind(test, always);
    return emitBody();
  };
  emitIf(isInside, emitInside, emitBody);
}

void KernelEmitter::emitPointwise(Value item) {
  SmallVector<Range> ranges = bindItem(item);
  auto forEachVector = [&](function_ref<void()> body) {
    hoist(kernel.getRoots(0));
    emitLaneLoop(ranges.back(), {}, [&](Value, ValueRange) {
      body();
      return Values();
    });
  };
  // An item has one point of each axis that is not among its last three.
  auto forEachPoint = [&](size_t fromEnd, function_ref<void()> body) {
    size_t axis = ranges.size() - fromEnd;
    if (ranges.size() < fromEnd || schedule.tile[axis] == 1)
      return body();
    hoist(kernel.getRoots(0));
    emitLoop(ranges[axis], 1, [&](Value position) {
      bindAxis(axis, position);
      body();
    });
  };
  auto forEachRow = [&](function_ref<void()> body) {
    forEachPoint(3,
                 [&] { forEachPoint(2, [&] { emitInsideOrAtEdge(body); }); });
  };
  bool isStrip = ranges.size() > 2 && schedule.tile.end()[-3] > 1;
  auto emitVector = [&] {
    if (!isStrip)
      prefetchAhead(0);
    prefetchGatheredRows();
    emitStores(kernel.getStores(0));
  };
  // Where one vector covers a row, what all rows share is computed once.
  if (isStrip || kernel.axes.back().getExtent().getConstant().value_or(
                     INT64_MAX) <= schedule.lanes)
    forEachVector([&] { forEachRow(emitVector); });
  else
    forEachRow([&] { forEachVector(emitVector); });
}

/// The first rounds exchange whole blocks of four lanes, and the last two
/// interleave within each block. On x86 each shuffle is then one instruction.
void KernelEmitter::transposeVectors(Values &rows) {
  int64_t side = std::ssize(rows), block = std::min<int64_t>(side, 4);
  for (int64_t apart = side / 2; apart >= block; apart /= 2) {
    Values next;
    for (int64_t i : llvm::seq(side)) {
      auto mask = llvm::map_to_vector(llvm::seq(side), [&](int64_t lane) {
        return (lane & ~apart) + (i & apart) + (lane & apart ? side : 0);
      });
      next.push_back(vector::ShuffleOp::create(b, rows[i & ~apart],
                                               rows[i | apart], mask));
    }
    rows = next;
  }
  for (int64_t round = block; round > 1; round /= 2) {
    Values next;
    for (int64_t i : llvm::seq(side)) {
      auto mask = llvm::map_to_vector(llvm::seq(side), [&](int64_t lane) {
        return lane - lane % block + i % 2 * (block / 2) + lane % block / 2 +
               lane % 2 * side;
      });
      int64_t first = i - i % block + i % block / 2;
      next.push_back(vector::ShuffleOp::create(b, rows[first],
                                               rows[first + block / 2], mask));
    }
    rows = next;
  }
}

/// Rows that lay a power of two apart would compete for the same cache sets.
static int64_t getTilePitch(const CpuSchedule &schedule) {
  return schedule.tile.back() + schedule.registerLanes;
}

/// Reads the square of `load` at `row` and `column`, in vectors along the
/// tile's axis. One at an edge is masked, and repeats the last column.
KernelEmitter::Values KernelEmitter::loadSquare(Value load, Value row,
                                                Value column, bool isAtEdge) {
  int64_t side = schedule.registerLanes;
  bool hasTail =
      isAtEdge && !kernel.axes.back().getExtent().divideExactly(side);
  Value mask = isAtEdge ? getTailMask(schedule.tileAxis, row, side) : Value();
  Values square;
  for (int64_t i : llvm::seq(side)) {
    Scope scope(*this);
    Value position = integers.add(column, i);
    if (hasTail)
      position =
          integers.min(position, integers.sub(getExtent(schedule.laneAxis), 1));
    bindAxis(schedule.laneAxis, position);
    bindLanes(schedule.tileAxis, row, side, mask);
    square.push_back(emit(load));
    if (!isAtEdge)
      prefetchSquare(load.getDefiningOp<LoadOp>());
  }
  return square;
}

/// Only the squares at an edge pay for masks and clamped positions.
KernelEmitter::Values KernelEmitter::loadWholeOrEdge(Value load, Value row,
                                                     Value column) {
  int64_t side = schedule.registerLanes;
  Value isAtEdge;
  for (auto [axis, first] :
       {std::pair(schedule.tileAxis, row), {schedule.laneAxis, column}}) {
    if (kernel.axes[axis].getExtent().divideExactly(side))
      continue;
    Value passes = integers.less(getExtent(axis), integers.add(first, side));
    isAtEdge = isAtEdge ? arith::OrIOp::create(b, isAtEdge, passes) : passes;
  }
  if (!isAtEdge)
    return loadSquare(load, row, column, /*isAtEdge=*/false);
  auto yield = [&](bool masked) {
    return [&, masked](OpBuilder &, Location) {
      scf::YieldOp::create(b, loadSquare(load, row, column, masked));
    };
  };
  return scf::IfOp::create(b, isAtEdge, yield(true), yield(false)).getResults();
}

/// Stores `load` in `tile` so that the lane axis is consecutive.
void KernelEmitter::fillTile(Value load, Value tile, Range rows,
                             Range columns) {
  int64_t side = schedule.registerLanes, width = getTilePitch(schedule);
  emitLoop(columns, side, [&](Value column) {
    emitLoop(rows, side, [&](Value row) {
      Values square = loadWholeOrEdge(load, row, column);
      transposeVectors(square);
      Value corner =
          integers.add(integers.mul(integers.sub(row, rows.first), width),
                       integers.sub(column, columns.first));
      for (int64_t i : llvm::seq(side))
        storeScratch(tile, integers.add(corner, i * width), square[i]);
    });
  });
}

void KernelEmitter::emitTranspose(Value item,
                                  const DenseMap<Value, Value> &tiles) {
  SmallVector<Range> ranges = bindItem(item);
  Range rows = ranges[schedule.tileAxis], columns = ranges.back();
  for (Value load : schedule.tiledLoads)
    fillTile(load, tiles.at(load), rows, columns);

  emitLoop(rows, 1, [&](Value row) {
    bindAxis(schedule.tileAxis, row);
    hoist(kernel.getRoots(0));
    Value start = integers.sub(
        integers.mul(integers.sub(row, rows.first), getTilePitch(schedule)),
        columns.first);
    emitLaneLoop(columns, {}, [&](Value column, ValueRange) {
      for (Value load : schedule.tiledLoads)
        bind(load, loadScratch(tiles.at(load), integers.add(start, column),
                               load.getType(), schedule.lanes));
      prefetchAhead(0);
      emitStores(kernel.getStores(0));
      return Values();
    });
  });
}

Value KernelEmitter::emitTasks(unsigned launch, Value begin, Value end) {
  Type i32 = b.getI32Type();
  faults = LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(), i32,
                                  integers.get(1));
  LLVM::StoreOp::create(b, Integers(b, i32).get(0), faults);
  // A static kernel has elements, so what no axis changes can be computed once.
  if (kernel.numSymbols == 0)
    hoist(kernel.getInputs(Stores(kernel.getOps<StoreOp>())));

  findStreamedResults();
  allocateInterleaved();
  Range tasks{begin, end};
  if (schedule.kind == ScheduleKind::Pointwise) {
    emitLoop(tasks, 1, [&](Value item) { emitPointwise(item); });
  } else if (schedule.kind == ScheduleKind::Transpose &&
             schedule.shortRow != 0) {
    emitLoop(tasks, 1, [&](Value item) { emitShortRows(item); });
  } else if (schedule.kind == ScheduleKind::Transpose) {
    DenseMap<Value, Value> tiles;
    int64_t size = schedule.tile[schedule.tileAxis] * getTilePitch(schedule);
    for (Value load : schedule.tiledLoads)
      tiles[load] = allocate(load.getType(), integers.get(size));
    emitLoop(tasks, 1, [&](Value item) { emitTranspose(item, tiles); });
  } else if (schedule.contraction) {
    emitContraction(tasks);
  } else if (schedule.split) {
    emitLoop(tasks, 1, [&](Value task) { emitSplitTask(launch, task); });
  } else if (launch == 0) {
    emitRowTasks(tasks);
  } else {
    emitLoop(tasks, 1, [&](Value block) { emitColumnTotals(block); });
  }
  // Streaming stores are not ordered with the release of the thread's work.
  if (!streamsResult.empty())
    LLVM::FenceOp::create(b, LLVM::AtomicOrdering::seq_cst);
  return LLVM::LoadOp::create(b, i32, faults);
}
