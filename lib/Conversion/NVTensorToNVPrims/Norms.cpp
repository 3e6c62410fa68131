//===- Norms.cpp - Batch, layer and group norm, and their gradients -------===//

#include "Decompositions.h"

using namespace mlir;
using namespace mlir::nvprims;
using Axes = SmallVector<int64_t>;

static Value buildInvStd(PrimBuilder &b, Value variance, const APFloat &eps) {
  return b.create<RsqrtOp>(b.add(variance, eps.convertToDouble()));
}

static LogicalResult decomposeLayerNorm(nvtensor::LayerNormOp op,
                                        PatternRewriter &rewriter) {
  PrimBuilder b(rewriter, op.getLoc());
  Value x = b.widen(op.getInput());
  int64_t dim = op.getDimAttr().getInt();
  SmallVector<int64_t> rows = getAxes(0, dim), row = getAxes(dim, getRank(x));
  auto moments = b.create<VarMeanOp>(x, row, APFloat(0.0));
  Value invstd = buildInvStd(b, moments.getVar(), op.getEps());
  Value y = b.sub(x, b.broadcastLike(moments.getMean(), rows, x));
  y = b.mul(y, b.broadcastLike(invstd, rows, x));
  if (op.getWeight())
    y = b.mul(y, b.broadcastLike(op.getWeight(), row, x));
  if (op.getBias())
    y = b.add(y, b.broadcastLike(op.getBias(), row, x));
  replaceWithCast(rewriter, op, {y, moments.getMean(), invstd});
  return success();
}

static LogicalResult decomposeBatchNorm(NativeBatchNormOp op,
                                        PatternRewriter &rewriter) {
  PrimBuilder b(rewriter, op.getLoc());
  Value x = b.widen(op.getInput());
  Type element = getElementTypeOrSelf(x);
  auto perChannel = [&](Value value) { return b.broadcastLike(value, 1, x); };

  Value mean, variance;
  if (op.getTraining()) {
    auto moments =
        b.create<VarMeanOp>(x, getOtherAxes(1, getRank(x)), APFloat(0.0));
    mean = moments.getMean();
    variance = moments.getVar();
  } else {
    mean = b.convert(op.getRunningMean(), element);
    variance = b.convert(op.getRunningVar(), element);
  }
  Value invstd = buildInvStd(b, variance, op.getEps());
  Value scale = op.getWeight() ? b.mul(invstd, op.getWeight()) : invstd;

  // A batch's mean may dwarf its deviation, so it is subtracted before scaling.
  Value y = x, shift = op.getBias();
  if (op.getTraining()) {
    y = b.sub(x, perChannel(mean));
  } else {
    Value offset = b.create<NegOp>(b.mul(mean, scale));
    shift = shift ? b.add(offset, shift) : offset;
  }
  y = b.mul(y, perChannel(scale));
  if (shift)
    y = b.add(y, perChannel(shift));
  replaceWithCast(rewriter, op, {y, mean, invstd});
  return success();
}

static LogicalResult decomposeGroupNorm(nvtensor::GroupNormOp op,
                                        PatternRewriter &rewriter) {
  PrimBuilder b(rewriter, op.getLoc());
  Value x = b.widen(op.getInput());
  int64_t groups = op.getGroupsAttr().getInt();
  PrimBuilder::Sizes whole = b.sizes(x), split = whole;
  split[1] = b.scale(whole[1], 1, groups);
  split.insert(split.begin() + 1, b.index(groups));
  Value grouped = b.view(x, split);

  // A group is only a few bytes of each channels-last pixel. So the moments of
  // each channel come first, for which whole pixels are read.
  bool byChannels = op.getChannelsLast() && getRank(x) > 2;
  auto moments = b.create<VarMeanOp>(
      grouped, getAxes(byChannels ? 3 : 2, getRank(grouped)), APFloat(0.0));
  Value mean = moments.getMean(), variance = moments.getVar();
  if (byChannels) {
    Value within = b.create<SumOp>(variance, 2);
    moments = b.create<VarMeanOp>(mean, 2, APFloat(0.0));
    mean = moments.getMean();
    variance = b.add(moments.getVar(),
                     b.div(within, b.fillWithSize(within, split[2])));
  }
  Value invstd = buildInvStd(b, variance, op.getEps());
  auto spread = [&](Value statistic) {
    if (!byChannels)
      return b.broadcast(statistic, {0, 1}, split);
    statistic = b.broadcast(statistic, {0, 1}, ArrayRef(split).take_front(3));
    // Stored for each channel, it lets vectors run across the groups.
    statistic = b.view(statistic, ArrayRef(whole).take_front(2));
    return b.broadcast(b.create<MaterializeOp>(statistic), {0, 1}, whole);
  };
  Value y = byChannels ? x : grouped;
  y = b.view(b.mul(b.sub(y, spread(mean)), spread(invstd)), whole);
  if (op.getWeight())
    y = b.mul(y, b.broadcastLike(op.getWeight(), 1, x));
  if (op.getBias())
    y = b.add(y, b.broadcastLike(op.getBias(), 1, x));
  replaceWithCast(rewriter, op, {y, mean, invstd});
  return success();
}

/// dx = (g * w - mean(g * w) - normal * mean(g * w * normal)) * invstd, where
/// the means are over the axes that the statistics were.
static LogicalResult decomposeNormBackward(nvtensor::NormBackwardOp op,
                                           PatternRewriter &rewriter) {
  PrimBuilder b(rewriter, op.getLoc());
  Value x = b.widen(op.getInput());
  Value gradient = b.cast(op.getGradient(), x.getType());
  ArrayRef<int64_t> kept = op.getStatisticDims(), affine = op.getWeightDims();
  Value invstd = b.broadcastLike(op.getInvstd(), kept, x);
  Value normal =
      b.mul(b.sub(x, b.broadcastLike(op.getMean(), kept, x)), invstd);

  // Along the other axes neither a statistic nor the weight varies, so all four
  // sums start alike. These say where each kind then lies.
  Axes others, statisticAt, weightAt;
  for (int64_t axis : llvm::seq(getRank(x))) {
    int64_t place = axis - std::ssize(others);
    if (llvm::is_contained(kept, axis))
      statisticAt.push_back(place);
    if (llvm::is_contained(affine, axis))
      weightAt.push_back(place);
    else if (!llvm::is_contained(kept, axis))
      others.push_back(axis);
  }
  auto sum = [&](Value terms, ArrayRef<int64_t> axes) -> Value {
    return axes.empty() ? terms : b.create<SumOp>(terms, axes);
  };
  auto keep = [&](Value terms, ArrayRef<int64_t> axes) {
    return sum(terms, getOtherAxes(axes, getRank(terms)));
  };
  auto weigh = [&](Value terms, ArrayRef<int64_t> axes) {
    Value weight = op.getWeight();
    return weight ? b.mul(terms, b.broadcastLike(weight, axes, terms)) : terms;
  };
  auto average = [&](Value terms) {
    Value total = keep(weigh(terms, weightAt), statisticAt);
    Value count = b.fillWithSize(total, b.index(1));
    for (int64_t axis : getOtherAxes(kept, getRank(x)))
      count = b.mul(count, b.fillWithSize(total, b.sizes(x)[axis]));
    return b.broadcastLike(b.div(total, count), kept, x);
  };
  Value total = sum(gradient, others);
  Value dot = sum(b.mul(gradient, normal), others);
  Value inner = weigh(gradient, affine);
  if (!op.getFixed()) {
    inner = b.sub(inner, average(total));
    inner = b.sub(inner, b.mul(normal, average(dot)));
  }
  replaceWithCast(
      rewriter, op,
      {b.mul(inner, invstd), keep(dot, weightAt), keep(total, weightAt)});
  return success();
}

void nvprims::populateDerivedNormPatterns(RewritePatternSet &patterns) {
  patterns.add(decomposeGroupNorm);
  patterns.add(decomposeNormBackward);
}

void nvprims::populateNormPatterns(RewritePatternSet &patterns) {
  patterns.add(decomposeBatchNorm);
  patterns.add(decomposeLayerNorm);
  populateDerivedNormPatterns(patterns);
}
