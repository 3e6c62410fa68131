//===- Layers.cpp - Activations and softmax -------------------------------===//

#include "Decompositions.h"

#include <limits>
#include <numbers>

using namespace mlir;
using namespace mlir::nvprims;
using nvtensor::Activation;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Only a result of 16 bits lets the costly ops of a formula be approximate.
static bool isNarrow(Type result) { return getComputeType(result) != result; }

//===----------------------------------------------------------------------===//
// Activations
//===----------------------------------------------------------------------===//

/// Keeps NaN and -0, as PyTorch does.
static Value buildRelu(PrimBuilder &b, Value x) {
  return b.where(b.binary<LtOp>(x, 0.0), 0.0, x);
}

static Value buildRelu6(PrimBuilder &b, Value x) {
  x = buildRelu(b, x);
  return b.where(b.binary<GtOp>(x, 6.0), 6.0, x);
}

Value nvprims::buildActivation(PrimBuilder &b, Activation kind, Value x,
                               Type result) {
  bool isRough = isNarrow(result ? result : getElementTypeOrSelf(x));
  auto roughly = [&](Value y) { return isRough ? b.approximate(y) : y; };
  if (!llvm::is_contained(
          {Activation::None, Activation::Relu, Activation::Relu6}, kind))
    x = b.widen(x);
  auto onePlusExp = [&](Value y) {
    return b.add(roughly(b.create<ExpOp>(y)), 1.0);
  };
  switch (kind) {
  case Activation::None:
    return x;
  case Activation::Relu:
    return buildRelu(b, x);
  case Activation::Relu6:
    return buildRelu6(b, x);
  case Activation::Gelu: {
    if (isRough) {
      Value twice =
          roughly(b.create<ErfcOp>(b.mul(x, -std::numbers::sqrt2 / 2)));
      return b.mul(b.mul(x, 0.5), twice);
    }
    Value erf = b.create<ErfOp>(b.mul(x, std::numbers::sqrt2 / 2));
    Value half = b.mul(x, 0.5);
    return b.mul(half, b.add(erf, 1.0));
  }
  case Activation::GeluTanh: {
    // (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel.
    double factor = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    Value slope = b.add(b.mul(b.mul(x, x), factor * 0.044715), factor);
    return roughly(b.div(x, onePlusExp(b.mul(x, slope))));
  }
  case Activation::Silu:
    return roughly(b.div(x, onePlusExp(b.create<NegOp>(x))));
  case Activation::Sigmoid:
    return roughly(b.create<ReciprocalOp>(onePlusExp(b.create<NegOp>(x))));
  case Activation::Tanh:
    return roughly(b.create<TanhOp>(x));
  case Activation::HardSwish:
    return b.div(b.mul(x, buildRelu6(b, b.add(x, 3.0))), 6.0);
  case Activation::HardSigmoid:
    return b.div(buildRelu6(b, b.add(x, 3.0)), 6.0);
  }
  llvm_unreachable("unknown activation");
}

static LogicalResult decomposeActivation(nvtensor::ActivationOp op,
                                         PatternRewriter &rewriter) {
  PrimBuilder b(rewriter, op.getLoc());
  replaceWithCast(rewriter, op,
                  buildActivation(b, op.getKind(), op.getInput()));
  return success();
}

//===----------------------------------------------------------------------===//
// Softmax
//===----------------------------------------------------------------------===//

Softmax nvprims::buildSoftmaxParts(PrimBuilder &b, Value x, int64_t dim,
                                   bool mayBeMasked, bool storesMaxima) {
  bool isRough = isNarrow(getElementTypeOrSelf(x));
  x = b.widen(x);
  Value max = b.create<AmaxOp>(x, ArrayRef(dim));
  if (getTensorType(x).isDynamicDim(dim))
    max.getDefiningOp()->setDiscardableAttr(kMayBeEmptyAttrName,
                                            b.builder.getUnitAttr());
  if (mayBeMasked)
    max = b.where(b.binary<EqOp>(max, -kInfinity), 0.0, max);
  if (storesMaxima)
    max = b.create<MaterializeOp>(max);
  Value shifted =
      b.sub(x, b.broadcastLike(max, getOtherAxes(dim, getRank(x)), x));
  Value exp = b.create<ExpOp>(shifted);
  if (isRough)
    exp = b.approximate(exp);
  return {shifted, exp, b.create<SumOp>(exp, ArrayRef(dim))};
}

static Value buildSoftmax(PrimBuilder &b, Value x, int64_t dim, bool isLog) {
  if (getTensorType(x).getDimSize(dim) == 0)
    return x;
  auto [shifted, exp, sum] =
      buildSoftmaxParts(b, x, dim, /*mayBeMasked=*/false);
  SmallVector<int64_t> rows = getOtherAxes(dim, getRank(x));
  if (isLog)
    return b.sub(shifted, b.broadcastLike(b.create<LogOp>(sum), rows, exp));
  return b.mul(exp, b.broadcastLike(b.create<ReciprocalOp>(sum), rows, exp));
}

static LogicalResult decomposeSoftmax(nvtensor::SoftmaxOp op,
                                      PatternRewriter &rewriter) {
  PrimBuilder b(rewriter, op.getLoc());
  replaceWithCast(
      rewriter, op,
      buildSoftmax(b, op.getInput(), op.getDimAttr().getInt(), op.getLog()));
  return success();
}

void nvprims::populateSoftmaxPatterns(RewritePatternSet &patterns) {
  patterns.add(decomposeSoftmax);
}

void nvprims::populateLayerPatterns(RewritePatternSet &patterns) {
  patterns.add(decomposeActivation);
  populateAttentionPatterns(patterns);
  populateSoftmaxPatterns(patterns);
}
