//===- TileAttention.cpp - Attention that never stores all its scores -----===//
//
// A *tile* is a few queries of one head, with the keys that any of them may
// see. Its scores stay in the cache of the thread that computes it.
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Dialect/NVPrims/IR/SizeOrigin.h"
#include "Dialect/NVTensor/IR/LibraryOps.h"
#include "SizeChecks.h"
#include "TileBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace mlir::nvprims {
#define GEN_PASS_DEF_TILEATTENTIONPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using Sizes = PrimBuilder::Sizes;

/// A search of the mask does not pay for so few keys.
constexpr int64_t kMaxUnsearchedKeys = 64;
/// The exponentials of a short row mostly wait for its maximum. Finding all
/// maxima first took 2 to 10% off attention up to this many keys.
constexpr int64_t kMaxShortRow = 256;

namespace {
class Tiler {
public:
  Tiler(OpBuilder &builder, Location loc, const Attention &whole)
      : b(builder, loc), whole(whole) {}

  Value buildResult();
  SmallVector<Value> buildGradients();

private:
  struct Tile {
    Attention operands;
    Span queries, keys;
  };

  void joinSharingHeads();
  Tiling chooseTiling() {
    return b.tileQueries(b.getRows(whole.query).count,
                         b.getRows(whole.key).count,
                         whole.causal || whole.mask);
  }
  Value insert(Value rows, Value matrix, Span place);
  Tile buildTile(const Tiling &tiling, Value number);

  TileBuilder b;
  Attention whole;
};
} // namespace

/// Returns the broadcast in view(broadcast(x)), if it repeats each head of `x`.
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
  if (!keys || !values || whole.causal || whole.keep ||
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

Value Tiler::insert(Value rows, Value matrix, Span place) {
  Sizes sizes = {place.count, b.sizes(matrix).back()};
  return b.create<tensor::InsertSliceOp>(b.view(rows, sizes), matrix,
                                         Sizes{place.first, b.index(0)}, sizes,
                                         Sizes(2, b.index(1)));
}

Tiler::Tile Tiler::buildTile(const Tiling &tiling, Value number) {
  Span queries = b.getTile(tiling, number), keys = b.getRows(whole.key);
  if (whole.causal)
    keys.count = b.compute<arith::MinSIOp>(
        keys.count, b.compute<arith::AddIOp>(queries.first, queries.count));
  if (whole.mask &&
      getConstantIntValue(keys.count).value_or(INT64_MAX) > kMaxUnsearchedKeys)
    keys = b.findShown(b.binary<EqOp>(
        b.findGreatest(b.cut(whole.mask, queries, keys)), -HUGE_VAL));
  Attention tile = whole;
  tile.query = b.cut(whole.query, queries);
  tile.key = b.cut(whole.key, keys);
  tile.value = b.cut(whole.value, keys);
  tile.mask = whole.mask ? b.cut(whole.mask, queries, keys) : Value();
  tile.keep = whole.keep ? b.cut(whole.keep, queries, keys) : Value();
  tile.gradient = whole.gradient ? b.cut(whole.gradient, queries) : Value();
  tile.diagonal = b.compute<arith::SubIOp>(queries.first, keys.first);
  tile.hasShortRows =
      getConstantIntValue(b.getRows(whole.key).count).value_or(INT64_MAX) <=
      kMaxShortRow;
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
  Tiling tiling = chooseTiling();
  scf::ForallOp tasks =
      b.beginTasks(whole.query, tiling.count,
                   b.full(getElementTypeOrSelf(whole.query), 0, getSizes()));
  Tile tile = buildTile(tiling, tasks.getInductionVars().back());
  b.endTasks(tasks, tile.operands.buildResult(b), tile.queries);
  return b.view(tasks.getResult(0), sizes);
}

/// The tiles of a head add to the gradients of its keys and values in turn.
SmallVector<Value> Tiler::buildGradients() {
  SmallVector<Value> inputs = {whole.query, whole.key, whole.value};
  auto rows =
      llvm::map_to_vector(inputs, [&](Value x) { return b.getRows(x); });
  // Without a batch, there is still a task.
  Sizes more(getRank(whole.query) == 2 ? 1 : 0, b.index(1));
  Tiling tiling = chooseTiling();
  scf::ForallOp tasks = b.beginTasks(
      whole.query, more,
      llvm::map_to_vector(inputs, [&](Value x) { return b.fullLike(x, 0); }));
  auto zeros = llvm::map_to_vector(inputs, [&](Value x) {
    return b.full(b.builder.getF32Type(), 0, ArrayRef(b.sizes(x)).take_back(2));
  });
  auto loop = b.create<scf::ForOp>(b.get(b.index(0)), b.get(tiling.count),
                                   b.get(b.index(1)), zeros);
  b.builder.setInsertionPointToStart(loop.getBody());
  Tile tile = buildTile(tiling, loop.getInductionVar());
  SmallVector<Value> parts = tile.operands.buildGradients(b);
  SmallVector<Value> totals(loop.getRegionIterArgs());
  totals[0] = insert(parts[0], totals[0], tile.queries);
  for (unsigned i : {1, 2})
    totals[i] = insert(b.add(parts[i], b.cut(totals[i], tile.keys)), totals[i],
                       tile.keys);
  b.create<scf::YieldOp>(totals);
  b.endTasks(tasks, loop.getResults(), rows);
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

static void tile(RewriterBase &rewriter, Operation *op,
                 const Attention &whole) {
  if (!isTileable(whole))
    return;
  // A slice would take an operand that is too long.
  insertSizeChecks(op);
  rewriter.setInsertionPoint(op);
  Tiler tiler(rewriter, op->getLoc(), whole);
  if (whole.gradient)
    replaceWithCast(rewriter, op, tiler.buildGradients());
  else
    replaceWithCast(rewriter, op, tiler.buildResult());
}

namespace {
struct TileAttention : nvprims::impl::TileAttentionPassBase<TileAttention> {
  void runOnOperation() override {
    using namespace nvtensor;
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<AttentionOp, AttentionBackwardOp, DropoutAttentionOp,
                DropoutAttentionBackwardOp>([&](auto attention) {
            tile(rewriter, op, Attention(attention));
          });
    });
  }
};
} // namespace
