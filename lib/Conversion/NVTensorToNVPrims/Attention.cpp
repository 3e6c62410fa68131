//===- Attention.cpp - The formulas of attention --------------------------===//

#include "Attention.h"

#include "Dots.h"

#include <cmath>

using namespace mlir;
using namespace mlir::nvprims;

static Value scaleRows(PrimBuilder &b, Value x, Value factors) {
  return b.mul(x, b.broadcastLike(factors, getAxes(0, getRank(x) - 1), x));
}

Value Attention::multiply(PrimBuilder &b, Value lhs, Value rhs,
                          bool transposeRhs) const {
  lhs = b.widen(lhs);
  rhs = b.widen(rhs);
  if (!isTile())
    return buildMatmul(b, lhs, rhs, /*bias=*/{}, transposeRhs);
  return buildLayer(b, lhs, orient(b, rhs, transposeRhs));
}

Value Attention::drop(PrimBuilder &b, Value weights) const {
  if (!keep)
    return weights;
  return b.mul(weights, b.where(keep, keepFactor, b.fullLike(weights, 0)));
}

std::pair<Value, Value> Attention::buildWeights(PrimBuilder &b) const {
  Value scores = b.mul(multiply(b, query, key, /*transposeRhs=*/true), scale);
  if (mask)
    scores = b.add(scores, mask);
  int64_t last = getRank(scores) - 1;
  PrimBuilder::Sizes sizes = b.sizes(scores);
  if (getTensorType(scores).getDimSize(last) == 0)
    return {scores, b.full(getElementTypeOrSelf(scores), 0,
                           ArrayRef(sizes).drop_back())};
  if (causal) {
    // Lanes of 32 bits compare twice as fast, and hold any tile's positions.
    Type type = b.builder.getIntegerType(isTile() ? 32 : 64);
    Value row = b.iota(last - 1, sizes), column = b.iota(last, sizes);
    if (isTile())
      row = b.add(row, b.fillWithSize(row, diagonal));
    scores =
        b.where(b.binary<GtOp>(b.convert(column, type), b.convert(row, type)),
                -HUGE_VAL, scores);
  }
  Softmax parts = buildSoftmaxParts(b, scores, last, /*mayBeMasked=*/true,
                                    /*storesMaxima=*/hasShortRows);
  Value factors = b.create<ReciprocalOp>(parts.sum);
  return {parts.exp, b.where(b.binary<EqOp>(parts.sum, 0.0), 0.0, factors)};
}

Value Attention::buildResult(PrimBuilder &b) const {
  auto [weights, factors] = buildWeights(b);
  weights = drop(b, weights);
  // The kernel of a tile's product scales its results, which spares a pass.
  if (isTile())
    return scaleRows(b, multiply(b, weights, value, false), factors);
  return multiply(b, scaleRows(b, weights, factors), value, false);
}

SmallVector<Value> Attention::buildGradients(PrimBuilder &b) const {
  Value pull = drop(b, multiply(b, gradient, value, /*transposeRhs=*/true));
  auto [weights, factors] = buildWeights(b);
  weights = scaleRows(b, weights, factors);
  int64_t last = getRank(weights) - 1;
  Value mean = b.create<SumOp>(b.mul(weights, pull), last);
  Value scores = b.sub(pull, b.broadcastLike(mean, getAxes(0, last), pull));
  scores = b.mul(b.mul(weights, scores), scale);
  return {multiply(b, scores, key, false),
          multiply(b, b.transposeMatrix(scores), query, false),
          multiply(b, b.transposeMatrix(drop(b, weights)), gradient, false)};
}

template <typename OpTy>
static LogicalResult decompose(OpTy op, PatternRewriter &rewriter) {
  PrimBuilder b(rewriter, op.getLoc());
  Attention attention(op);
  replaceWithCast(rewriter, op,
                  attention.gradient
                      ? attention.buildGradients(b)
                      : SmallVector<Value>{attention.buildResult(b)});
  return success();
}

void nvprims::populateTrainingAttentionPatterns(RewritePatternSet &patterns) {
  patterns.add(decompose<nvtensor::AttentionBackwardOp>);
  patterns.add(decompose<nvtensor::DropoutAttentionOp>);
  patterns.add(decompose<nvtensor::DropoutAttentionBackwardOp>);
}

void nvprims::populateAttentionPatterns(RewritePatternSet &patterns) {
  patterns.add(decompose<nvtensor::AttentionOp>);
  populateTrainingAttentionPatterns(patterns);
}
