//===- TileScores.cpp - Attention that is written out, in tiles -----------===//
//
// matmul(f(matmul(q, k)), v) -> the same for a few rows at a time, where `f`
// works on each row of the scores by itself. Its ops stay as they are, so it
// may be any kind of softmax, with any mask or bias.
//
//===----------------------------------------------------------------------===//

#include "Analysis/ReductionShape.h"
#include "Analysis/SizeAnalysis.h"
#include "Decompositions.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "Dots.h"
#include "HiddenKeys.h"
#include "SizeChecks.h"
#include "TileBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"

#include <cmath>

namespace mlir::nvprims {
#define GEN_PASS_DEF_TILESCORESPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using nvtensor::MatmulOp;
using Sizes = PrimBuilder::Sizes;

/// The scores of fewer queries are far smaller than the keys.
constexpr int64_t kMinQueries = 16;
/// With fewer keys, the search of a mask costs what skipping them saves.
constexpr int64_t kMinSkippedKeys = 256;
/// Bounds the ops of masks and biases that each tile computes for itself.
constexpr int64_t kMaxOwnOps = 64;

namespace {
/// The result of a batched matmul, and all that is computed from it. Each such
/// value is *wide*, with an element for each score, or has one for each row.
class Scores {
public:
  Scores(MatmulOp first, SizeAnalysis &sizes)
      : first(first), sizes(sizes), builder(first), b(builder, first.getLoc()) {
  }

  /// Returns the matmul in which they all end, or null.
  MatmulOp findEnd();
  /// Returns what stands for that matmul's result.
  Value buildTiles();

private:
  bool isWide(Value value) {
    return sizes.getNumElements(value) == sizes.getNumElements(first);
  }
  bool hasRowsOfKeys(Value value) {
    return getRank(value) != 0 && isWide(value) &&
           sizes.getSizes(value).back() == sizes.getSizes(first).back();
  }
  bool keepsRowsApart(Operation *op);
  /// Returns all matrices of `x` along one batch axis.
  Value flatten(Value x, OpFoldResult rows, OpFoldResult columns);
  Value load(Value value, bool wide, SmallVector<Operation *> shapeOps = {});
  Span findNeededKeys(KeyMask mask, Value areFinite);
  Value buildTile(Operation *op);

  MatmulOp first, last;
  SizeAnalysis &sizes;
  OpBuilder builder;
  TileBuilder b;
  /// The ops between the two matmuls, and each result's tile as a matrix.
  SmallVector<Operation *> ops;
  DenseMap<Value, Value> tiles;
  OpFoldResult batch, queries, keys;
  Span rows, columns;
  int64_t numOwnOps = 0;
};
} // namespace

static bool isBatched(MatmulOp op) {
  auto isEmpty = [](Type type) {
    return llvm::is_contained(cast<ShapedType>(type).getShape(), 0);
  };
  return getRank(op.getLhs()) > 2 &&
         getRank(op.getLhs()) == getRank(op.getRhs()) &&
         nvtensor::isLibraryType(getElementTypeOrSelf(op.getLhs())) &&
         llvm::none_of(op->getOperandTypes(), isEmpty);
}

bool Scores::keepsRowsApart(Operation *op) {
  if (op->getNumResults() != 1 || op->getBlock() != first->getBlock() ||
      !isa<RankedTensorType>(op->getResultTypes()[0]))
    return false;
  Value input = op->getOperand(0), result = op->getResult(0);
  if (op->hasTrait<Pointwise>() || sizes.isReshape(op))
    return true;
  if (isa<AmaxOp, AminOp, SumOp>(op))
    return hasRowsOfKeys(input) &&
           getReducedAxes(op) == SmallVector<int64_t>{getRank(input) - 1};
  auto broadcast = dyn_cast<BroadcastInDimOp>(op);
  if (!broadcast || isWide(input) || !hasRowsOfKeys(result))
    return false;
  return getRank(input) == 0 ||
         broadcast.getDims().back() != getRank(result) - 1 ||
         getTensorType(input).getShape().back() == 1;
}

MatmulOp Scores::findEnd() {
  if (!isBatched(first) || first.getTransposeResult())
    return {};
  SmallVector<Poly> shape = sizes.getSizes(first);
  if (shape.back() == 1 ||
      shape.end()[-2].getConstant().value_or(INT64_MAX) < kMinQueries)
    return {};
  SetVector<Operation *> found(llvm::from_range, first->getUsers());
  for (size_t i = 0; i < found.size(); ++i) {
    auto matmul = dyn_cast<MatmulOp>(found[i]);
    if (matmul ? last != nullptr : !keepsRowsApart(found[i]))
      return {};
    if (matmul)
      last = matmul;
    else
      found.insert_range(found[i]->getUsers());
  }
  auto isScores = [&](Value value) {
    return value && (value == first || found.contains(value.getDefiningOp()));
  };
  if (!last || last->getBlock() != first->getBlock() || !isBatched(last) ||
      last.getTransposeLhs() || !isScores(last.getLhs()) ||
      llvm::count_if(last->getOperands(), isScores) != 1 ||
      !hasRowsOfKeys(last.getLhs()) ||
      sizes.getSizes(last.getLhs()).end()[-2] != shape.end()[-2])
    return {};
  found.remove(last);
  ops = llvm::to_vector(found);
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  return last;
}

Value Scores::flatten(Value x, OpFoldResult rows, OpFoldResult columns) {
  return b.view(x, {batch, rows, columns});
}

/// Returns the tile of what `shapeOps`, from last to first, make of `value`. A
/// formula with an element for each query and key is computed in the tile.
Value Scores::load(Value value, bool wide, SmallVector<Operation *> shapeOps) {
  if (Value known = shapeOps.empty() ? tiles.lookup(value) : Value())
    return known;
  Operation *op = value.getDefiningOp();
  if (op && op->hasTrait<Rearranges>()) {
    shapeOps.push_back(op);
    return load(op->getOperand(0), wide, shapeOps);
  }
  Poly matrix = getProduct(ArrayRef(sizes.getSizes(first)).take_back(2));
  if (wide && op && op->hasTrait<Pointwise>() &&
      op->getBlock() == first->getBlock() &&
      sizes.getNumElements(value).divideExactly(matrix) &&
      numOwnOps++ < kMaxOwnOps) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return load(operand, wide, shapeOps);
    });
    Type type = getTensorType(operands[0]).clone(getElementTypeOrSelf(value));
    return clone(builder, op, type, operands)->getResult(0);
  }
  for (Operation *shapeOp : llvm::reverse(shapeOps)) {
    auto operands = llvm::to_vector(shapeOp->getOperands());
    operands[0] = value;
    Type type =
        getTensorType(shapeOp->getResult(0)).clone(getElementTypeOrSelf(value));
    value = clone(builder, shapeOp, type, operands)->getResult(0);
  }
  return wide ? b.cut(flatten(value, queries, keys), rows, columns)
              : b.cut(flatten(value, queries, b.index(1)), rows);
}

/// Returns the run of keys that some row of the tile sees, and one more that
/// stands for all others. A weight of zero hides no value that is not finite.
Span Scores::findNeededKeys(KeyMask mask, Value areFinite) {
  Value condition =
      b.view(load(mask.condition, /*wide=*/true), {rows.count, keys});
  numOwnOps = 0;
  Value zeros = b.full(builder.getF32Type(), 0, {rows.count, keys});
  Value ones = b.fullLike(zeros, 1);
  Value isHidden = b.binary<EqOp>(
      b.findGreatest(mask.hidesIfTrue ? b.where(condition, zeros, ones)
                                      : b.where(condition, ones, zeros)),
      0.0);
  Value isFinite = b.view(b.cut(areFinite, {b.index(0), b.index(1)}), Sizes());
  Span shown = b.findShown(b.binary<BitwiseAndOp>(
      isHidden, b.broadcastLike(isFinite, {}, isHidden)));
  OpFoldResult count = b.compute<arith::MinSIOp>(
      b.compute<arith::AddIOp>(shown.count, b.index(1)), keys);
  return {b.compute<arith::MinSIOp>(shown.first,
                                    b.compute<arith::SubIOp>(keys, count)),
          count};
}

Value Scores::buildTile(Operation *op) {
  b.loc = op->getLoc();
  Value input = op->getOperand(0), result = op->getResult(0);
  Sizes shape = {rows.count, isWide(result) ? columns.count : b.index(1)};
  if (sizes.isReshape(op))
    return tiles.at(input);
  if (isa<BroadcastInDimOp>(op))
    return b.broadcast(b.view(tiles.at(input), rows.count), 0, shape);
  auto type = RankedTensorType::get(decomposeMixedValues(shape).first,
                                    getElementTypeOrSelf(result));
  if (op->hasTrait<Pointwise>()) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return b.view(load(operand, isWide(result)), shape);
    });
    return clone(builder, op, type, operands)->getResult(0);
  }
  Operation *reduction =
      clone(builder, op, type.clone(type.getDimSize(0)), tiles.at(input));
  reduction->setAttr("dims", builder.getDenseI64ArrayAttr(1));
  return b.view(reduction->getResult(0), shape);
}

Value Scores::buildTiles() {
  insertSizeChecks(first);
  for (Operation *op : ops)
    insertSizeChecks(op);
  insertSizeChecks(last);
  builder.setInsertionPoint(last);
  Value query = orient(b, first.getLhs(), first.getTransposeLhs());
  Value key = orient(b, first.getRhs(), first.getTransposeRhs());
  Value value = orient(b, last.getRhs(), last.getTransposeRhs());
  Sizes shape = b.sizes(query), result = b.sizes(value);
  OpFoldResult depth = shape.pop_back_val(), width = result.back();
  result.end()[-2] = queries = shape.pop_back_val();
  keys = b.sizes(key).back();
  batch = b.index(1);
  for (OpFoldResult size : shape)
    batch = b.compute<arith::MulIOp>(batch, size);

  key = flatten(key, depth, keys);
  value = flatten(value, keys, width);

  std::optional<KeyMask> mask;
  if (getConstantIntValue(keys).value_or(INT64_MAX) >= kMinSkippedKeys)
    mask = findKeyMask(ops, last.getLhs(), [&](Value x) { return isWide(x); });
  Value areFinite;
  if (mask) {
    Value zeros = b.mul(b.widen(value), 0.0);
    Value sums = b.create<SumOp>(zeros, ArrayRef<int64_t>{1, 2});
    areFinite = flatten(b.binary<EqOp>(sums, 0.0), b.index(1), b.index(1));
  }
  Tiling tiling = b.tileQueries(queries, keys, /*skips=*/mask.has_value());
  Value zeros = b.full(builder.getF32Type(), 0, {batch, queries, width});
  scf::ForallOp tasks = b.beginTasks(zeros, tiling.count, zeros);
  rows = b.getTile(tiling, tasks.getInductionVars().back());
  columns = {b.index(0), keys};
  if (mask)
    columns = findNeededKeys(*mask, areFinite);
  Value sums = buildLayer(b, b.cut(flatten(query, queries, depth), rows),
                          b.cut(key, {b.index(0), depth}, columns));
  Value residual =
      first.getResidual() ? load(first.getResidual(), /*wide=*/true) : Value();
  Value bias = first.getBias();
  if (bias)
    bias = b.create<SliceOp>(bias, columns.first, columns.count,
                             ArrayRef<int64_t>{1});
  Value scores = buildEpilogue(b, sums, bias, residual, first.getActivation(),
                               first.getType().getElementType());
  tiles[first] = b.view(scores, {rows.count, columns.count});
  for (Operation *op : ops) {
    Value tile = buildTile(op);
    tiles[op->getResult(0)] = tile;
  }
  b.loc = last.getLoc();
  b.endTasks(tasks,
             buildLayer(b, tiles.at(last.getLhs()), b.cut(value, columns)),
             rows);
  return orient(
      b,
      buildEpilogue(b, b.view(tasks.getResult(0), result), last.getBias(),
                    orient(b, last.getResidual(), last.getTransposeResult()),
                    last.getActivation(), last.getType().getElementType()),
      last.getTransposeResult());
}

static void tileScores(func::FuncOp function, bool bf16Tiles) {
  SmallVector<MatmulOp> matmuls;
  function.walk([&](MatmulOp op) {
    if (isBatched(op) &&
        !(bf16Tiles && getElementTypeOrSelf(op.getLhs()).isBF16()))
      matmuls.push_back(op);
  });
  if (matmuls.size() < 2)
    return;
  // Nothing is replaced while the analysis is in use.
  SizeAnalysis sizes(function);
  llvm::MapVector<Operation *, Value> replacements;
  for (MatmulOp first : matmuls) {
    Scores scores(first, sizes);
    if (MatmulOp last =
            replacements.contains(first) ? nullptr : scores.findEnd();
        last && !replacements.contains(last))
      replacements[last] = scores.buildTiles();
  }
  IRRewriter rewriter(function.getContext());
  for (auto [last, value] : replacements) {
    rewriter.setInsertionPoint(last);
    replaceWithCast(rewriter, last, value);
  }
  eraseDeadOps(function);
}

namespace {
struct TileScores : nvprims::impl::TileScoresPassBase<TileScores> {
  using Base::Base;

  void runOnOperation() override {
    getOperation()->walk(
        [&](func::FuncOp function) { tileScores(function, bf16Tiles); });
  }
};
} // namespace
