//===- ChunkLoop.cpp - The loop that takes the logits in chunks of rows ---===//

#include "Training/Logits.h"

#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "Dialect/NVPrims/IR/SizeOrigin.h"
#include "Dialect/NVPrims/IR/Tags.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::nvprims;
using nvtensor::MatmulOp;
using Sizes = PrimBuilder::Sizes;

namespace {

/// Builds the loop at the end of the block. In it, every tensor that has rows
/// is a matrix with those of one chunk.
class ChunkLoop {
public:
  ChunkLoop(Logits &logits, ArrayRef<Logits::Exit> exits, SizeAnalysis &sizes);

  LogicalResult build(int64_t chunkRows);

private:
  /// Returns the chunk of `value`, which has `width` elements for each of the
  /// rows of `part`. The other rows hold anything.
  Value get(Value value, SliceOp part, int64_t width);
  Value compute(Value value, SliceOp part, int64_t width);
  Value computeBroadcast(BroadcastInDimOp op, SliceOp part);
  Value computeExit(const Logits::Exit &exit);
  Value load(Value value, SliceOp part, int64_t width);
  /// Returns a value for the loop to read, and notes if it cannot.
  Value use(Value value);
  Sizes getSizes(Value tensor, std::optional<int64_t> width = {});
  Value finish(const Logits::Exit &exit, Value result);
  int64_t getWidth(const Logits::Exit &exit) const;

  Logits &logits;
  ArrayRef<Logits::Exit> exits;
  SizeAnalysis &sizes;
  Block &block;
  OpBuilder outerBuilder, innerBuilder;
  PrimBuilder outside, inside;
  /// What cannot be computed before the loop.
  DenseSet<Value> pending;
  DenseMap<std::tuple<Value, Operation *, int64_t>, Value> chunks;
  OpFoldResult rows, first, count;
  bool hasFailed = false;
};

} // namespace

ChunkLoop::ChunkLoop(Logits &logits, ArrayRef<Logits::Exit> exits,
                     SizeAnalysis &sizes)
    : logits(logits), exits(exits), sizes(sizes),
      block(*logits.product->getBlock()), outerBuilder(block.getTerminator()),
      innerBuilder(outerBuilder),
      outside(outerBuilder, logits.product.getLoc()),
      inside(innerBuilder, logits.product.getLoc()) {
  pending.insert(logits.product);
  for (Operation *op = logits.product; op; op = op->getNextNode())
    if (!isMemoryEffectFree(op))
      pending.insert_range(op->getResults());
  addDependents(block, pending);
}

Value ChunkLoop::use(Value value) {
  hasFailed |= pending.contains(value);
  return value;
}

/// Returns sizes that do not wait for the loop, with `width` as the last.
Sizes ChunkLoop::getSizes(Value tensor, std::optional<int64_t> width) {
  Sizes result;
  for (auto [axis, size] : llvm::enumerate(getTensorType(tensor).getShape())) {
    if (ShapedType::isStatic(size)) {
      result.push_back(outside.index(size));
      continue;
    }
    auto [value, from] = getSizeOrigin({tensor, static_cast<int64_t>(axis)});
    if (from == SizeRule::Symbol::kWholeValue)
      result.push_back(use(value));
    else
      result.push_back(
          tensor::getMixedSize(outerBuilder, outside.loc, use(value), from));
  }
  if (width)
    result.back() = outside.index(*width);
  return result;
}

Value ChunkLoop::load(Value value, SliceOp part, int64_t width) {
  value = use(value);
  if (part) {
    Sizes some = getSizes(part, width), all = getSizes(part.getInput(), width);
    Sizes low = part.getMixedOffsets(), high;
    auto getIndex = [&](OpFoldResult size) {
      return use(
          getValueOrCreateConstantIndexOp(outerBuilder, outside.loc, size));
    };
    auto subtract = [&](OpFoldResult lhs, OpFoldResult rhs) {
      return getAsOpFoldResult(outerBuilder.createOrFold<arith::SubIOp>(
          outside.loc, getIndex(lhs), getIndex(rhs)));
    };
    for (auto [whole, size, before] : llvm::zip(all, some, low))
      high.push_back(subtract(subtract(whole, size), before));
    value =
        outside.create<PadOp>(outside.view(value, some),
                              outside.full(getElementTypeOrSelf(value), 0, {}),
                              low, high, SmallVector<int64_t>(low.size(), 0));
  }
  return inside.create<SliceOp>(
      outside.view(value, {rows, outside.index(width)}),
      Sizes{first, inside.index(0)}, Sizes{count, inside.index(width)},
      ArrayRef<int64_t>{1, 1});
}

/// Returns null unless `op` repeats a number for each row, or one row.
Value ChunkLoop::computeBroadcast(BroadcastInDimOp op, SliceOp part) {
  Value input = op.getInput();
  Sizes chunk = {count, inside.index(logits.classes)};
  bool isEven = getRank(input) == 0 || op.getDims().back() != getRank(op) - 1 ||
                op.getInput().getType().getShape().back() == 1;
  if (isEven) {
    if (sizes.getNumElements(input) * logits.classes ==
        sizes.getNumElements(op))
      return inside.broadcast(get(input, part, 1), {0, 1}, chunk);
    input = outside.broadcast(use(input), op.getDims(), getSizes(op, 1));
    return inside.broadcast(load(input, part, 1), {0, 1}, chunk);
  }
  if (sizes.getNumElements(input) != logits.classes)
    return {};
  if (auto iota = input.getDefiningOp<IotaOp>();
      iota && iota.getDimAttr().getInt() == getRank(input) - 1)
    return inside.convert(inside.iota(1, chunk), getElementTypeOrSelf(input));
  return inside.broadcast(outside.view(use(input), chunk[1]), 1, chunk);
}

Value ChunkLoop::computeExit(const Logits::Exit &exit) {
  SliceOp part = logits.wide.at(exit.source);
  Value chunk = get(exit.source, part, logits.classes);
  inside.loc = exit.op->getLoc();
  if (auto gather = dyn_cast<GatherOp>(exit.op))
    return inside.create<GatherOp>(chunk, get(gather.getIndex(), part, 1), 1);
  if (auto matmul = dyn_cast<MatmulOp>(exit.op)) {
    bool isLeft = matmul.getLhs() == exit.source;
    Value other = use(isLeft ? matmul.getRhs() : matmul.getLhs());
    if (!exit.sumsRows)
      return clone(innerBuilder, exit.op,
                   getTensorType(chunk).clone(
                       {getTensorType(chunk).getDimSize(0), getWidth(exit)},
                       matmul.getType().getElementType()),
                   {chunk, other})
          ->getResult(0);
    int64_t axis =
        (isLeft ? matmul.getTransposeRhs() : !matmul.getTransposeLhs()) ? 1 : 0;
    Sizes offsets(2, inside.index(0)), some = getSizes(other);
    offsets[axis] = first;
    some[axis] = count;
    other =
        inside.create<SliceOp>(other, offsets, some, ArrayRef<int64_t>{1, 1});
    return clone(innerBuilder, exit.op, matmul.getType(),
                 {isLeft ? chunk : other, isLeft ? other : chunk})
        ->getResult(0);
  }
  if (exit.sumsRows)
    return inside.create<SumOp>(inside.widen(chunk), 0);
  Type type =
      getTensorType(chunk).clone(getTensorType(chunk).getDimSize(0),
                                 getElementTypeOrSelf(exit.op->getResult(0)));
  Operation *reduction = clone(innerBuilder, exit.op, type, chunk);
  if (auto argmax = dyn_cast<ArgmaxOp>(reduction))
    argmax.setDim(1);
  else
    reduction->setAttr("dims", innerBuilder.getDenseI64ArrayAttr(1));
  return inside.view(reduction->getResult(0), {count, inside.index(1)});
}

Value ChunkLoop::compute(Value value, SliceOp part, int64_t width) {
  Operation *op = value.getDefiningOp();
  // What is not stored whole anyway is computed in the loop.
  if (!op || (!pending.contains(value) && width != logits.classes))
    return load(value, part, width);
  Sizes chunk = {count, inside.index(width)};
  auto type = RankedTensorType::get(decomposeMixedValues(chunk).first,
                                    getElementTypeOrSelf(value));
  if (op == logits.product) {
    auto operands = llvm::to_vector(op->getOperands());
    operands[0] = load(operands[0], nullptr,
                       getTensorType(operands[0]).getShape().back());
    return clone(innerBuilder, op, type, operands)->getResult(0);
  }
  if (const auto *exit =
          llvm::find_if(exits, [&](auto &own) { return own.op == op; });
      exit != exits.end() && !exit->sumsRows && getWidth(*exit) == width &&
      logits.wide.at(exit->source) == part)
    return computeExit(*exit);
  if (op->hasTrait<Pointwise>()) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return get(operand, part, width);
    });
    return clone(innerBuilder, op, type, operands)->getResult(0);
  }
  if (sizes.isReshape(op) &&
      (width == 1 ||
       (getRank(op->getOperand(0)) != 0 &&
        getTensorType(op->getOperand(0)).getShape().back() == width)))
    return get(op->getOperand(0), part, width);
  if (logits.wide.contains(value) && isa<SliceOp>(op))
    return get(op->getOperand(0), nullptr, width);
  if (auto pad = dyn_cast<PadOp>(op); pad && logits.wide.contains(value)) {
    SliceOp kept = logits.wide.at(pad.getInput());
    Value isKept = outside.full(outerBuilder.getI1Type(), 1, getSizes(kept, 1));
    Value some = get(pad.getInput(), kept, width);
    return inside.where(inside.broadcast(load(isKept, kept, 1), {0, 1}, chunk),
                        some, inside.broadcast(use(pad.getValue()), {}, chunk));
  }
  if (auto full = dyn_cast<FullOp>(op))
    return createFull(innerBuilder, op->getLoc(), full.getValue(), chunk);
  if (auto iota = dyn_cast<IotaOp>(op);
      iota && iota.getDimAttr().getInt() == getRank(value) - 1)
    return inside.convert(inside.iota(1, chunk), type.getElementType());
  auto broadcast = dyn_cast<BroadcastInDimOp>(op);
  Value repeated =
      broadcast && width != 1 ? computeBroadcast(broadcast, part) : nullptr;
  return repeated ? repeated : load(value, part, width);
}

Value ChunkLoop::get(Value value, SliceOp part, int64_t width) {
  if (Value known = chunks.lookup({value, part, width}))
    return known;
  Value chunk = compute(value, part, width);
  return chunks[{value, part, width}] = chunk;
}

int64_t ChunkLoop::getWidth(const Logits::Exit &exit) const {
  auto matmul = dyn_cast<MatmulOp>(exit.op);
  return matmul ? matmul.getType().getShape().back() : 1;
}

/// Gives a result of the loop the type of the exit that it replaces.
Value ChunkLoop::finish(const Logits::Exit &exit, Value result) {
  Value old = exit.op->getResult(0);
  if (SliceOp part = logits.wide.at(exit.source)) {
    result = outside.view(result, getSizes(part.getInput(), getWidth(exit)));
    result = outside.create<SliceOp>(result, part.getMixedOffsets(),
                                     getSizes(part, getWidth(exit)),
                                     part.getSteps());
  }
  return outside.cast(outside.view(result, getSizes(old)), old.getType());
}

/// Moves ops up to just before the first that needs them.
static void restoreOrder(Block &block) {
  DenseSet<Operation *> placed;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    SmallVector<Operation *> stack = {op};
    while (!stack.empty()) {
      Operation *top = stack.back();
      size_t depth = stack.size();
      SetVector<Value> inputs(top->operand_begin(), top->operand_end());
      getUsedValuesDefinedAbove(top->getRegions(), inputs);
      for (Value input : inputs)
        if (Operation *source = input.getDefiningOp();
            source && source->getBlock() == &block && !placed.contains(source))
          stack.push_back(source);
      if (stack.size() == depth && placed.insert(stack.pop_back_val()).second &&
          top != op)
        top->moveBefore(op);
    }
  }
}

LogicalResult ChunkLoop::build(int64_t chunkRows) {
  auto getIndex = [&](OpFoldResult size) {
    return getValueOrCreateConstantIndexOp(outerBuilder, outside.loc, size);
  };
  rows = outside.index(1);
  for (OpFoldResult size : getSizes(logits.product, 1))
    rows = getAsOpFoldResult(outerBuilder.createOrFold<arith::MulIOp>(
        outside.loc, getIndex(rows), getIndex(size)));
  auto initial = llvm::map_to_vector(exits, [&](const Logits::Exit &exit) {
    Value old = exit.op->getResult(0);
    Type element = getElementTypeOrSelf(old);
    return exit.sumsRows
               ? outside.full(getComputeType(element), 0, getSizes(old))
               : outside.full(element, 0,
                              {rows, outside.index(getWidth(exit))});
  });
  Value step = getIndex(outside.index(chunkRows)), end = getIndex(rows);
  auto loop = outside.create<scf::ForOp>(getIndex(outside.index(0)), end, step,
                                         initial);
  loop->setDiscardableAttr(kRecomputeAttrName,
                           outerBuilder.getStringAttr("never"));
  outerBuilder.setInsertionPoint(loop);
  innerBuilder.setInsertionPointToStart(loop.getBody());
  first = loop.getInductionVar();
  count = outside.index(chunkRows);
  if (getConstantIntValue(rows).value_or(1) % chunkRows != 0)
    count = inside
                .create<arith::MinSIOp>(step, inside.create<arith::SubIOp>(
                                                  end, loop.getInductionVar()))
                .getResult();

  SmallVector<Value> next;
  for (auto [exit, carried] : llvm::zip(exits, loop.getRegionIterArgs())) {
    if (exit.sumsRows) {
      next.push_back(inside.add(carried, computeExit(exit)));
      continue;
    }
    int64_t width = getWidth(exit);
    next.push_back(inside.create<tensor::InsertSliceOp>(
        get(exit.op->getResult(0), logits.wide.at(exit.source), width), carried,
        Sizes{first, inside.index(0)}, Sizes{count, inside.index(width)},
        Sizes(2, inside.index(1))));
  }
  inside.create<scf::YieldOp>(next);
  outerBuilder.setInsertionPointAfter(loop);
  SmallVector<Value> results;
  for (auto [exit, result] : llvm::zip(exits, loop.getResults()))
    results.push_back(finish(exit, result));
  if (hasFailed)
    return failure();
  for (auto [exit, result] : llvm::zip(exits, results)) {
    exit.op->getResult(0).replaceAllUsesWith(result);
    exit.op->erase();
  }
  restoreOrder(block);
  return success();
}

LogicalResult nvprims::computeInChunks(Logits &logits,
                                       ArrayRef<Logits::Exit> exits,
                                       int64_t chunkRows, SizeAnalysis &sizes) {
  return ChunkLoop(logits, exits, sizes).build(chunkRows);
}
