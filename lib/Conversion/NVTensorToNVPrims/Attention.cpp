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
  if (!diagonal)
    return buildMatmul(b, lhs, rhs, /*bias=*/{}, transposeRhs);
  return buildLayer(b, lhs, orient(b, rhs, transposeRhs));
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
    Type type = b.builder.getIntegerType(diagonal ? 32 : 64);
    Value row = b.iota(last - 1, sizes), column = b.iota(last, sizes);
    if (diagonal)
      row = b.add(row, b.fillWithSize(row, diagonal));
    scores =
        b.where(b.binary<GtOp>(b.convert(column, type), b.convert(row, type)),
                -HUGE_VAL, scores);
  }
  Softmax parts = buildSoftmaxParts(b, scores, last, /*mayBeMasked=*/true);
  Value factors = b.create<ReciprocalOp>(parts.sum);
  return {parts.exp, b.where(b.binary<EqOp>(parts.sum, 0.0), 0.0, factors)};
}

Value Attention::buildResult(PrimBuilder &b) const {
  auto [weights, factors] = buildWeights(b);
  // The kernel of a tile's product scales its results, which spares a pass.
  if (diagonal)
    return scaleRows(b, multiply(b, weights, value, false), factors);
  return multiply(b, scaleRows(b, weights, factors), value, false);
}

SmallVector<Value> Attention::buildGradients(PrimBuilder &b,
                                             Value gradient) const {
  Value pull = multiply(b, gradient, value, /*transposeRhs=*/true);
  auto [weights, factors] = buildWeights(b);
  weights = scaleRows(b, weights, factors);
  int64_t last = getRank(weights) - 1;
  Value mean = b.create<SumOp>(b.mul(weights, pull), last);
  Value scores = b.sub(pull, b.broadcastLike(mean, getAxes(0, last), pull));
  scores = b.mul(b.mul(weights, scores), scale);
  return {multiply(b, scores, key, false),
          multiply(b, b.transposeMatrix(scores), query, false),
          multiply(b, b.transposeMatrix(weights), gradient, false)};
}

static LogicalResult decomposeAttention(nvtensor::AttentionOp op,
                                        PatternRewriter &rewriter) {
  PrimBuilder b(rewriter, op.getLoc());
  replaceWithCast(rewriter, op, Attention(op).buildResult(b));
  return success();
}

static LogicalResult
decomposeAttentionBackward(nvtensor::AttentionBackwardOp op,
                           PatternRewriter &rewriter) {
  PrimBuilder b(rewriter, op.getLoc());
  replaceWithCast(rewriter, op,
                  Attention(op).buildGradients(b, op.getGradient()));
  return success();
}

void nvprims::populateAttentionGradientPatterns(RewritePatternSet &patterns) {
  patterns.add(decomposeAttentionBackward);
}

void nvprims::populateAttentionPatterns(RewritePatternSet &patterns) {
  patterns.add(decomposeAttention);
  populateAttentionGradientPatterns(patterns);
}
