//===- ExpandWinograd.cpp - 3 x 3 convolutions with fewer products --------===//

#include "Decompositions.h"
#include "PackWeights.h"
#include "SizeChecks.h"
#include "TileBuilder.h"
#include "Winograd.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::nvprims {
#define GEN_PASS_DEF_EXPANDWINOGRADPASS
#include "nvprims/Conversion/NVTensorToNVPrims/Passes.h.inc"
} // namespace mlir::nvprims

using namespace mlir;
using namespace mlir::nvprims;
using nvtensor::ConvBackwardInputOp;
using nvtensor::ConvOp;
using Sizes = PrimBuilder::Sizes;
using Ints = SmallVector<int64_t>;

/// With fewer channels, the transforms outweigh the products.
constexpr int64_t kMinChannels = 16, kMinChannelsWithStride = 64;
/// Transformed weights are 16/9 as large, or 25/9 with a stride. With fewer
/// tiles, reading them or making them in each call costs what the method saves.
constexpr int64_t kMinTiles = 16, kMinTilesWithStride = 40;
constexpr int64_t kMinTilesToTransformWeights = 96;
/// The tiles of one task. Where all weights fit in L2, few keep them there.
/// Otherwise many read them less often.
constexpr int64_t kCachedWeightBytes = 1 << 19;
constexpr int64_t kFewTiles = 32, kManyTiles = 112;
/// Threads share fewer tasks less evenly than they share each kernel.
constexpr int64_t kLeastTasks = 6;

namespace {
/// A convolution, or the gradient for its input as one.
class Expander {
public:
  Expander(RewriterBase &rewriter, Operation *op, unsigned vectorBits)
      : rewriter(rewriter), b(rewriter, op->getLoc()), op(op),
        vectorBits(vectorBits) {}

  LogicalResult match(Constants &constants);
  void rewrite();

private:
  Value toPixels(Value images) { return b.transpose(images, {0, 2, 3, 1}); }
  OpFoldResult times(OpFoldResult lhs, OpFoldResult rhs) {
    return b.compute<arith::MulIOp>(lhs, rhs);
  }
  /// A block has a run of the images, and of their rows and columns of tiles.
  using Block = std::array<Span, 3>;
  Value cut(Value x, const Block &block);
  Block getPixels(Block tiles);
  Value buildBlock(Value weights, const Block &block);
  Value buildTasks(Value weights, int64_t tilesInTask);
  Value buildResult(Value taps);

  RewriterBase &rewriter;
  TileBuilder b;
  Operation *op;
  unsigned vectorBits;
  int64_t stride = 1, channels = 0, filters = 0, minTiles = 0;
  Ints padding;
  Value bias, residual;
  nvtensor::Activation activation = nvtensor::Activation::None;
  /// The sizes of the result, with its channels last.
  Sizes shape;
  /// The images, the rows and columns of tiles in each, and all tiles.
  Sizes grid;
  OpFoldResult numTiles;
  /// Whether no tile reaches past the result.
  bool fitsTiles = false;
};
} // namespace

LogicalResult Expander::match(Constants &constants) {
  auto isPlain = [&](auto conv) {
    stride = conv.getStride()[0];
    padding.assign(conv.getPadding().begin(), conv.getPadding().end());
    return conv.getChannelsLast() && !conv.getTransposed() &&
           conv.getGroups() == 1 && llvm::all_equal(conv.getStride()) &&
           conv.getDilation() == ArrayRef<int64_t>{1, 1};
  };
  RankedTensorType weight = getTensorType(op->getOperand(1));
  if (!weight.getElementType().isF32() || !weight.hasStaticShape() ||
      weight.getShape().drop_front(2) != ArrayRef<int64_t>{3, 3} ||
      constants.contains(op->getOperand(0)))
    return failure();
  filters = weight.getDimSize(0);
  channels = weight.getDimSize(1);
  if (auto conv = dyn_cast<ConvOp>(op)) {
    if (!isPlain(conv) || stride > 2)
      return failure();
    bias = conv.getBias();
    residual = conv.getResidual();
    activation = conv.getActivation();
  } else {
    if (!isPlain(cast<ConvBackwardInputOp>(op)) || stride != 1 ||
        *llvm::max_element(padding) > 2)
      return failure();
    std::swap(filters, channels);
    for (int64_t &size : padding)
      size = 2 - size;
  }
  minTiles = !constants.contains(op->getOperand(1))
                 ? kMinTilesToTransformWeights
             : stride == 1 ? kMinTiles
                           : kMinTilesWithStride;
  RankedTensorType result = getTensorType(op->getResult(0));
  int64_t height = result.getDimSize(2), width = result.getDimSize(3);
  fitsTiles = height > 0 && height % 2 == 0 && width > 0 && width % 2 == 0;
  // A result one element wide wastes half of each tile.
  return success(
      filters % Winograd::kFilterGroup == 0 &&
      std::min(channels, filters) >=
          (stride == 1 ? kMinChannels : kMinChannelsWithStride) &&
      height != 1 && width != 1 && !llvm::is_contained(result.getShape(), 0) &&
      !llvm::is_contained(getTensorType(op->getOperand(0)).getShape(), 0) &&
      (!result.hasStaticShape() ||
       result.getDimSize(0) * ((height + 1) / 2) * ((width + 1) / 2) >=
           minTiles));
}

Value Expander::cut(Value x, const Block &block) {
  Sizes sizes = b.sizes(x), offsets(sizes.size(), b.index(0));
  for (auto [axis, span] : llvm::enumerate(block))
    std::tie(offsets[axis], sizes[axis]) = std::tie(span.first, span.count);
  return b.create<SliceOp>(x, offsets, sizes, Ints(sizes.size(), 1));
}

Expander::Block Expander::getPixels(Block tiles) {
  for (int axis : {1, 2}) {
    auto &[first, count] = tiles[axis];
    bool isWhole = count == grid[axis];
    first = times(first, b.index(2));
    count = times(count, b.index(2));
    if (isWhole)
      count = shape[axis];
    else if (getConstantIntValue(shape[axis]).value_or(1) % 2 != 0)
      count = b.compute<arith::MinSIOp>(
          count, b.compute<arith::SubIOp>(shape[axis], first));
  }
  return tiles;
}

/// Returns the result's pixels in these tiles.
Value Expander::buildBlock(Value weights, const Block &block) {
  Winograd winograd(b, stride);
  int64_t side = winograd.getSide(), step = 2 * stride;
  Value x = padLastAxes(
      b, toPixels(op->getOperand(0)), b.builder.getF32FloatAttr(0),
      {padding[0], padding[1], 0}, {padding[0] + step, padding[1] + step, 0});
  x = cut(b.create<WindowOp>(x, Ints{1, 2}, Ints(2, side), Ints(2, step),
                             Ints(2, 1)),
          block);
  OpFoldResult images = block[0].count, rows = block[1].count,
               columns = block[2].count;
  SmallVector<Value> pixels =
      winograd.convolve(b.view(x, {images, rows, columns, b.index(channels),
                                   b.index(side * side)}),
                        weights);

  Block kept = getPixels(block);
  Value addends = residual ? cut(toPixels(residual), kept) : Value();
  auto finish = [&](Value sums, Value addend) {
    return buildEpilogue(b, sums, bias, addend, activation,
                         b.builder.getF32Type());
  };
  OpFoldResult zero = b.index(0), one = b.index(1), two = b.index(2);
  Sizes pixel = {images, rows, one, columns, one, shape.back()};
  for (auto [number, sums] : llvm::enumerate(pixels)) {
    sums = b.view(sums, pixel);
    if (!fitsTiles)
      continue;
    Value addend;
    if (addends)
      addend = b.create<SliceOp>(
          b.view(addends, {images, rows, two, columns, two, shape.back()}),
          Sizes{zero, zero, b.index(number / 2), zero, b.index(number % 2),
                zero},
          pixel, Ints(6, 1));
    sums = finish(sums, addend);
  }
  Value upper = b.create<CatOp>(ArrayRef(pixels).take_front(2), 4);
  Value lower = b.create<CatOp>(ArrayRef(pixels).take_back(2), 4);
  Value tiles =
      b.view(b.create<CatOp>(ValueRange{upper, lower}, 2),
             {images, times(rows, two), times(columns, two), shape.back()});
  if (fitsTiles)
    return tiles;
  for (Span &span : kept)
    span.first = zero;
  return finish(cut(tiles, kept), addends);
}

/// A task takes a part of a long row of tiles, some rows, or some small images.
Value Expander::buildTasks(Value weights, int64_t tilesInTask) {
  std::array<Tiling, 3> tilings;
  OpFoldResult room = b.index(tilesInTask), one = b.index(1);
  for (int axis : {2, 1, 0}) {
    // A row is cut only where that leaves it static.
    bool isWhole =
        axis == 2 && getConstantIntValue(grid[2]).value_or(0) <= kManyTiles;
    tilings[axis] =
        isWhole ? Tiling{grid[2], one, grid[2]} : b.tile(grid[axis], room);
    room = b.compute<arith::MaxSIOp>(
        b.compute<arith::FloorDivSIOp>(
            room, b.compute<arith::MaxSIOp>(grid[axis], one)),
        one);
  }
  Value zeros = b.full(b.builder.getF32Type(), 0, shape);
  scf::ForallOp tasks = b.beginTasks(
      {tilings[0].count, tilings[1].count, tilings[2].count}, zeros);
  Block block;
  for (int axis : llvm::seq(3))
    block[axis] = b.getTile(tilings[axis], tasks.getInductionVar(axis));
  Value part = buildBlock(weights, block);
  Sizes offsets(4, b.index(0)), sizes = b.sizes(part);
  for (auto [offset, span] : llvm::zip(offsets, getPixels(block)))
    offset = span.first;
  rewriter.setInsertionPointToEnd(tasks.getTerminator().getBody());
  b.create<tensor::ParallelInsertSliceOp>(part, tasks.getRegionOutArgs()[0],
                                          offsets, sizes, Sizes(4, one));
  rewriter.setInsertionPointAfter(tasks);
  return tasks.getResult(0);
}

Value Expander::buildResult(Value taps) {
  Value weights = Winograd(b, stride).transformWeights(taps);
  int64_t tilesInTask =
      getTensorType(weights).getNumElements() * 4 <= kCachedWeightBytes
          ? kFewTiles
          : kManyTiles;
  if (getConstantIntValue(numTiles).value_or(INT64_MAX) >=
      kLeastTasks * tilesInTask)
    return buildTasks(weights, tilesInTask);
  OpFoldResult zero = b.index(0);
  return buildBlock(weights,
                    {{{zero, grid[0]}, {zero, grid[1]}, {zero, grid[2]}}});
}

/// conv(x, w) -> if (it is safe) winograd(x, w) else conv(x, w)
void Expander::rewrite() {
  insertSizeChecks(op);
  rewriter.setInsertionPoint(op);
  ReifiedRankedShapedTypeDims shapes;
  if (failed(reifyResultShapes(rewriter, op, shapes)))
    return;
  shape = {shapes[0][0], shapes[0][2], shapes[0][3], b.index(filters)};
  auto countTiles = [&](OpFoldResult size) {
    return b.scale(b.compute<arith::AddIOp>(size, b.index(1)), 1, 2);
  };
  grid = {shape[0], countTiles(shape[1]), countTiles(shape[2])};
  numTiles = times(grid[0], times(grid[1], grid[2]));

  Value weight = op->getOperand(1);
  if (isa<ConvBackwardInputOp>(op))
    weight = b.create<ReverseOp>(b.transpose(weight, {1, 0, 2, 3}), Ints{2, 3});
  Winograd winograd(b, stride);
  Value taps = winograd.arrangeTaps(weight, vectorBits);
  Value isSafe = b.create<tensor::ExtractOp>(
      winograd.isSafe(toPixels(op->getOperand(0)), weight, taps), ValueRange());
  Value pays = rewriter.createOrFold<arith::CmpIOp>(
      b.loc, arith::CmpIPredicate::sge, b.get(numTiles),
      b.get(b.index(minTiles)));
  auto type = RankedTensorType::get(decomposeMixedValues(shape).first,
                                    b.builder.getF32Type());
  auto branch = b.create<scf::IfOp>(
      type, rewriter.createOrFold<arith::AndIOp>(b.loc, isSafe, pays),
      /*withElseRegion=*/true);
  rewriter.setInsertionPointToStart(branch.thenBlock());
  b.create<scf::YieldOp>(b.view(buildResult(taps), shape));
  rewriter.setInsertionPointToStart(branch.elseBlock());
  b.create<scf::YieldOp>(
      b.view(toPixels(rewriter.clone(*op)->getResult(0)), shape));
  rewriter.setInsertionPoint(op);
  replaceWithCast(
      rewriter, op,
      b.transpose(b.view(branch.getResult(0), shape), {0, 3, 1, 2}));
}

namespace {
struct ExpandWinograd : nvprims::impl::ExpandWinogradPassBase<ExpandWinograd> {
  using Base::Base;

  void runOnOperation() override {
    Constants constants;
    IRRewriter rewriter(&getContext(), &constants);
    getOperation()->walk([&](Operation *op) {
      if (!isa<ConvOp, ConvBackwardInputOp>(op) ||
          op->getParentOfType<scf::ForallOp>())
        return;
      if (Expander expander(rewriter, op, vectorBits);
          succeeded(expander.match(constants)))
        expander.rewrite();
    });
  }
};
} // namespace
