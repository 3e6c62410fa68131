//===- TileAttention.cpp - Attention that never stores all its scores -----===//
//
// A *tile* is a few queries of one head, with the keys that any of them may
// see. Its scores stay in the cache of the thread that computes it.
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Dialect/NVPrims/IR/SizeOrigin.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"

#include <cmath>

namespace mlir::nvprims {
#define GEN_PASS_DEF_TILEATTENTIONPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using Sizes = PrimBuilder::Sizes;

/// Each tile transposes its keys anew: with 48 queries, attention on 1,024 keys
/// took a tenth longer than with this many.
constexpr int64_t kMaxTileRows = 128;
/// Tiles of half as many skip more of a short sequence's masked keys.
constexpr int64_t kLeastLongSequence = 512;
/// A search of the mask does not pay for so few keys.
constexpr int64_t kMaxUnsearchedKeys = 64;

namespace {
/// A run of positions along one axis.
struct Span {
  OpFoldResult first, count;
};

class Tiler {
public:
  Tiler(RewriterBase &rewriter, Location loc, const Attention &whole)
      : rewriter(rewriter), b(rewriter, loc), whole(whole) {}

  Value buildResult();
  SmallVector<Value> buildGradients(Value gradient);

private:
  struct Tile {
    Attention operands;
    Span queries, keys;
  };

  Value get(OpFoldResult index) {
    return getValueOrCreateConstantIndexOp(rewriter, b.loc, index);
  }
  template <typename OpTy>
  OpFoldResult compute(OpFoldResult lhs, OpFoldResult rhs) {
    return getAsOpFoldResult(
        rewriter.createOrFold<OpTy>(b.loc, get(lhs), get(rhs)));
  }
  Span getAll(Value matrices) {
    return {b.index(0), b.sizes(matrices).end()[-2]};
  }

  void joinSharingHeads();
  int64_t chooseTileRows();
  OpFoldResult countTiles();
  /// Starts a loop over the heads, and then over `more`.
  scf::ForallOp beginTasks(ArrayRef<OpFoldResult> more, ValueRange results);
  void endTasks(scf::ForallOp tasks, ValueRange matrices, ArrayRef<Span> rows);
  /// Returns these rows and columns of a matrix, or of the current head's.
  Value cut(Value matrices, Span rows, std::optional<Span> columns = {});
  Value insert(Value rows, Value matrix, Span place);
  Span findUnmasked(Value mask);
  Tile buildTile(Value number);

  RewriterBase &rewriter;
  PrimBuilder b;
  Attention whole;
  /// Where the current task stands along the batch axes.
  Sizes head;
};
} // namespace

/// Returns `x` of view(broadcast(x)), if that repeats each of its heads.
static Value matchSharedHeads(Value matrices) {
  auto view = matrices.getDefiningOp<ViewOp>();
  auto repeat =
      view ? view.getInput().getDefiningOp<BroadcastInDimOp>() : nullptr;
  if (!repeat || getRank(matrices) != 4 || getRank(repeat) != 5)
    return {};
  ArrayRef<int64_t> to = view.getType().getShape(),
                    from = repeat.getType().getShape();
  SmallVector<int64_t> own(from);
  own[2] = 1;
  SmallVector<int64_t> given(5, 1);
  for (auto [axis, size] :
       llvm::zip(repeat.getDims(), repeat.getInput().getType().getShape()))
    given[axis] = size;
  bool isPlain = llvm::is_sorted(repeat.getDims()) && given == own &&
                 from[1] > 0 && from[2] > 0 && from[4] > 0 &&
                 to[1] == from[1] * from[2] && to[3] == from[4] &&
                 haveSameSize(view, 2, repeat, 3) &&
                 haveSameSize(view, 0, repeat, 0);
  return isPlain ? repeat.getResult() : Value();
}

/// In decoding, the queries of heads that share their keys make one tile, which
/// reads those once.
void Tiler::joinSharingHeads() {
  Value keys = matchSharedHeads(whole.key),
        values = matchSharedHeads(whole.value);
  if (!keys || !values || whole.causal ||
      getTensorType(whole.query).getDimSize(2) != 1)
    return;
  int64_t heads = getTensorType(keys).getDimSize(1),
          group = getTensorType(keys).getDimSize(2);
  if (getTensorType(values).getDimSize(1) != heads)
    return;
  auto regroup = [&](Value x, OpFoldResult rows) {
    Sizes sizes = b.sizes(x);
    return b.view(x, {sizes.front(), b.index(heads), rows, sizes.back()});
  };
  auto takeFirst = [&](Value repeated) {
    Sizes sizes = b.sizes(repeated);
    sizes[2] = b.index(1);
    return regroup(b.create<SliceOp>(repeated, Sizes(5, b.index(0)), sizes,
                                     SmallVector<int64_t>(5, 1)),
                   sizes[3]);
  };
  whole.query = regroup(whole.query, b.index(group));
  whole.mask = whole.mask ? regroup(whole.mask, b.index(group)) : Value();
  whole.key = takeFirst(keys);
  whole.value = takeFirst(values);
}

/// Tiles of a static number of queries are equal where they can be.
int64_t Tiler::chooseTileRows() {
  int64_t rows = getTensorType(whole.query).getShape().end()[-2];
  bool skips = (whole.causal || whole.mask) && rows < kLeastLongSequence;
  int64_t most = kMaxTileRows / (skips ? 2 : 1);
  if (rows <= 0)
    return most;
  for (int64_t even = std::min(rows, most); 2 * even > most; --even)
    if (rows % even == 0)
      return even;
  return llvm::divideCeilSigned(rows, llvm::divideCeilSigned(rows, most));
}

OpFoldResult Tiler::countTiles() {
  int64_t rows = chooseTileRows();
  return compute<arith::FloorDivSIOp>(
      compute<arith::AddIOp>(getAll(whole.query).count, b.index(rows - 1)),
      b.index(rows));
}

scf::ForallOp Tiler::beginTasks(ArrayRef<OpFoldResult> more,
                                ValueRange results) {
  Sizes bounds = b.sizes(whole.query);
  bounds.pop_back_n(2);
  llvm::append_range(bounds, more);
  auto tasks =
      b.create<scf::ForallOp>(bounds, results, /*mapping=*/std::nullopt);
  head = getAsOpFoldResult(
      ValueRange(tasks.getInductionVars()).drop_back(more.size()));
  rewriter.setInsertionPoint(tasks.getTerminator());
  return tasks;
}

void Tiler::endTasks(scf::ForallOp tasks, ValueRange matrices,
                     ArrayRef<Span> rows) {
  for (auto [matrix, span, result] :
       llvm::zip(matrices, rows, tasks.getRegionOutArgs())) {
    rewriter.setInsertionPoint(tasks.getTerminator());
    Sizes offsets = head, sizes(head.size(), b.index(1));
    offsets.append({span.first, b.index(0)});
    sizes.append({span.count, b.sizes(matrix).back()});
    Value part = b.view(b.convert(matrix, getElementTypeOrSelf(result)), sizes);
    rewriter.setInsertionPointToEnd(tasks.getTerminator().getBody());
    b.create<tensor::ParallelInsertSliceOp>(part, result, offsets, sizes,
                                            Sizes(sizes.size(), b.index(1)));
  }
  rewriter.setInsertionPointAfter(tasks);
}

Value Tiler::cut(Value matrices, Span rows, std::optional<Span> columns) {
  Span across = columns.value_or(Span{b.index(0), b.sizes(matrices).back()});
  Sizes offsets(ArrayRef(head).take_front(getRank(matrices) - 2));
  Sizes sizes(offsets.size(), b.index(1));
  offsets.append({rows.first, across.first});
  sizes.append({rows.count, across.count});
  return b.view(b.create<SliceOp>(matrices, offsets, sizes,
                                  SmallVector<int64_t>(sizes.size(), 1)),
                {rows.count, across.count});
}

Value Tiler::insert(Value rows, Value matrix, Span place) {
  Sizes sizes = {place.count, b.sizes(matrix).back()};
  return b.create<tensor::InsertSliceOp>(b.view(rows, sizes), matrix,
                                         Sizes{place.first, b.index(0)}, sizes,
                                         Sizes(2, b.index(1)));
}

/// Returns the keys from the first to the last that some row of `mask` shows.
Span Tiler::findUnmasked(Value mask) {
  Type i32 = rewriter.getI32Type();
  auto findGreatest = [&](Value x) -> Value {
    auto max = b.create<AmaxOp>(x, ArrayRef<int64_t>{0});
    max->setDiscardableAttr(kMayBeEmptyAttrName, rewriter.getUnitAttr());
    return max;
  };
  Value isHidden = b.binary<EqOp>(findGreatest(mask), -HUGE_VAL);
  Sizes length = b.sizes(isHidden);
  Value position = b.convert(b.iota(0, length), i32);
  // How many keys lie up to the last that is shown, and from the first on.
  auto count = [&](Value distance) -> OpFoldResult {
    Value most = b.create<tensor::ExtractOp>(
        findGreatest(b.where(isHidden, 0.0, distance)), ValueRange());
    return compute<arith::MaxSIOp>(
        b.create<arith::IndexCastOp>(rewriter.getIndexType(), most).getResult(),
        b.index(0));
  };
  OpFoldResult end = count(b.add(position, 1.0));
  OpFoldResult rest = count(
      b.sub(b.convert(b.fillWithSize(position, length[0]), i32), position));
  OpFoldResult first =
      compute<arith::MinSIOp>(compute<arith::SubIOp>(length[0], rest), end);
  return {first, compute<arith::SubIOp>(end, first)};
}

Tiler::Tile Tiler::buildTile(Value number) {
  OpFoldResult rows = b.index(chooseTileRows()),
               length = getAll(whole.query).count;
  Span queries{compute<arith::MulIOp>(number, rows), rows},
      keys = getAll(whole.key);
  if (getConstantIntValue(length).value_or(-1) % chooseTileRows() != 0 ||
      !getConstantIntValue(length))
    queries.count = compute<arith::MinSIOp>(
        rows, compute<arith::SubIOp>(length, queries.first));
  if (whole.causal && length != rows)
    keys.count = compute<arith::MinSIOp>(
        keys.count, compute<arith::AddIOp>(queries.first, queries.count));
  if (whole.mask &&
      getConstantIntValue(keys.count).value_or(INT64_MAX) > kMaxUnsearchedKeys)
    keys = findUnmasked(cut(whole.mask, queries, keys));
  Attention tile = whole;
  tile.query = cut(whole.query, queries);
  tile.key = cut(whole.key, keys);
  tile.value = cut(whole.value, keys);
  tile.mask = whole.mask ? cut(whole.mask, queries, keys) : Value();
  tile.diagonal = compute<arith::SubIOp>(queries.first, keys.first);
  return {tile, queries, keys};
}

Value Tiler::buildResult() {
  auto getSizes = [&] {
    Sizes sizes = b.sizes(whole.query);
    sizes.back() = b.sizes(whole.value).back();
    return sizes;
  };
  Sizes sizes = getSizes();
  joinSharingHeads();
  scf::ForallOp tasks = beginTasks(
      countTiles(), b.full(getElementTypeOrSelf(whole.query), 0, getSizes()));
  Tile tile = buildTile(tasks.getInductionVars().back());
  endTasks(tasks, tile.operands.buildResult(b), tile.queries);
  return b.view(tasks.getResult(0), sizes);
}

/// The tiles of a head add to the gradients of its keys and values in turn.
SmallVector<Value> Tiler::buildGradients(Value gradient) {
  SmallVector<Value> inputs = {whole.query, whole.key, whole.value};
  auto rows = llvm::map_to_vector(inputs, [&](Value x) { return getAll(x); });
  // Without a batch, there is still a task.
  Sizes more(getRank(whole.query) == 2 ? 1 : 0, b.index(1));
  scf::ForallOp tasks = beginTasks(
      more,
      llvm::map_to_vector(inputs, [&](Value x) { return b.fullLike(x, 0); }));
  auto zeros = llvm::map_to_vector(inputs, [&](Value x) {
    return b.full(rewriter.getF32Type(), 0, ArrayRef(b.sizes(x)).take_back(2));
  });
  auto loop = b.create<scf::ForOp>(get(b.index(0)), get(countTiles()),
                                   get(b.index(1)), zeros);
  rewriter.setInsertionPointToStart(loop.getBody());
  Tile tile = buildTile(loop.getInductionVar());
  SmallVector<Value> parts =
      tile.operands.buildGradients(b, cut(gradient, tile.queries));
  SmallVector<Value> totals(loop.getRegionIterArgs());
  totals[0] = insert(parts[0], totals[0], tile.queries);
  for (unsigned i : {1, 2})
    totals[i] = insert(b.add(parts[i], cut(totals[i], tile.keys)), totals[i],
                       tile.keys);
  b.create<scf::YieldOp>(totals);
  endTasks(tasks, loop.getResults(), rows);
  return tasks.getResults();
}

/// Positions in a tile have 32 bits.
static bool isTileable(const Attention &attention) {
  auto fits = [](Value x) {
    return llvm::all_of(getTensorType(x).getShape(), [](int64_t size) {
      return size != 0 && size < INT32_MAX;
    });
  };
  return nvtensor::isLibraryType(getElementTypeOrSelf(attention.query)) &&
         fits(attention.query) && fits(attention.value);
}

namespace {
struct TileAttention : nvprims::impl::TileAttentionPassBase<TileAttention> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](Operation *op) {
      rewriter.setInsertionPoint(op);
      if (auto forward = dyn_cast<nvtensor::AttentionOp>(op);
          forward && isTileable(forward))
        replaceWithCast(rewriter, op,
                        Tiler(rewriter, op->getLoc(), forward).buildResult());
      else if (auto backward = dyn_cast<nvtensor::AttentionBackwardOp>(op);
               backward && isTileable(backward))
        replaceWithCast(rewriter, op,
                        Tiler(rewriter, op->getLoc(), backward)
                            .buildGradients(backward.getGradient()));
    });
  }
};
} // namespace
