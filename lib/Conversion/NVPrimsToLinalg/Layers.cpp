//===- Layers.cpp - Activations, norms, softmax, attention and pooling ----===//
//
// These follow the ops' definitions directly. They share nothing with
// --convert-nvtensor-to-nvprims, so the reference target can check that pass.
//
//===----------------------------------------------------------------------===//

#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "Lowerings.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::nvprims;
using namespace mlir::nvtensor;

Lanes nvprims::emitActivation(Activation kind, Lanes x) {
  auto relu6 = [](Lanes y) { return y.atLeast(0).atMost(6); };
  auto gate = [&](Lanes signedStep) { return (signedStep + 1) * (x * 0.5); };
  switch (kind) {
  case Activation::None:
    return x;
  case Activation::Relu:
    return x.atLeast(0);
  case Activation::Relu6:
    return relu6(x);
  case Activation::Gelu:
    return gate((x * std::sqrt(0.5)).apply<math::ErfOp>());
  case Activation::GeluTanh:
    return gate(((x * x * x * 0.044715 + x) * std::sqrt(2 / std::numbers::pi))
                    .apply<math::TanhOp>());
  case Activation::Silu:
    return x / ((-x).apply<math::ExpOp>() + 1);
  case Activation::Sigmoid:
    return x.like(1) / ((-x).apply<math::ExpOp>() + 1);
  case Activation::Tanh:
    return x.apply<math::TanhOp>();
  case Activation::HardSwish:
    return x * relu6(x + 3) / 6;
  case Activation::HardSigmoid:
    return relu6(x + 3) / 6;
  }
  llvm_unreachable("unknown activation");
}

static Values lower(LinalgBuilder &b, ActivationOp op) {
  return {b.map(b.getResultSizes(), op.getType().getElementType(),
                b.access(op.getInput()), [&](ArrayRef<Lanes> x) {
                  return emitActivation(op.getKind(), x[0]);
                })};
}

//===----------------------------------------------------------------------===//
// Norms
//===----------------------------------------------------------------------===//

/// Returns the output, the mean and the inverse deviation. The moments lie
/// along `statisticAxes`, and the weight and the bias along `affineAxes`.
template <typename OpTy>
static Values normalize(LinalgBuilder &b, OpTy op, Moments moments,
                        ArrayRef<int64_t> statisticAxes,
                        ArrayRef<int64_t> affineAxes) {
  Type element = getElementTypeOrSelf(op.getInput());
  Type type = b.getAccumulatorType(element);
  auto invert = [&](Lanes variance) {
    Lanes sum = variance.to(type) + op.getEps().convertToDouble();
    return sum.like(1) / sum.template apply<math::SqrtOp>();
  };
  SmallVector<Access> inputs = {b.access(op.getInput()),
                                b.access(moments.mean, statisticAxes),
                                b.access(moments.variance, statisticAxes)};
  for (Value parameter : {op.getWeight(), op.getBias()})
    if (parameter)
      inputs.push_back(b.access(parameter, affineAxes));
  MixedSizes sizes = b.getResultSizes();
  Value output = b.map(sizes, element, inputs, [&](ArrayRef<Lanes> x) {
    Lanes y = (x[0].to(type) - x[1].to(type)) * invert(x[2]);
    if (op.getWeight())
      y = y * x[3].to(type);
    return op.getBias() ? y + x.back().to(type) : y;
  });
  sizes = pick(sizes, statisticAxes);
  element = getComputeType(element);
  return {output,
          b.map(sizes, element, b.access(moments.mean),
                [](ArrayRef<Lanes> x) { return x[0]; }),
          b.map(sizes, element, b.access(moments.variance),
                [&](ArrayRef<Lanes> x) { return invert(x[0]); })};
}

static Values lower(LinalgBuilder &b, NativeBatchNormOp op) {
  Value input = op.getInput();
  Moments moments = {op.getRunningVar(), op.getRunningMean()};
  if (op.getTraining())
    moments = createMoments(b, input, getOtherAxes(1, getRank(input)), 0);
  return normalize(b, op, moments, 1, 1);
}

static Values lower(LinalgBuilder &b, LayerNormOp op) {
  SmallVector<int64_t> rows = getAxes(0, op.getDim());
  SmallVector<int64_t> row = getOtherAxes(rows, getRank(op.getInput()));
  return normalize(b, op, createMoments(b, op.getInput(), row, 0), rows, row);
}

//===----------------------------------------------------------------------===//
// Softmax and attention
//===----------------------------------------------------------------------===//

/// Maps each element, its row's maximum and its row's sum of exp(element -
/// maximum) through `finish`.
static Value createSoftmax(LinalgBuilder &b, Value input, int64_t dim,
                           function_ref<Value(Lanes, Lanes, Lanes)> finish) {
  Type element = getElementTypeOrSelf(input);
  Type type = b.getAccumulatorType(element);
  SmallVector<int64_t> rows = getOtherAxes(dim, getRank(input));
  MixedSizes sizes = b.getSizes(input);
  Value lowest =
      b.createFilled(pick(sizes, rows), b.getNumber(type, -INFINITY));
  Value maximum = b.generic(
      b.access(input), b.access(lowest, rows), [&](ArrayRef<Lanes> x) {
        return Values{b.apply<MaximumOp>(type, {x[1], x[0].to(type)})};
      })[0];
  SmallVector<Access> inputs = {b.access(input), b.access(maximum, rows)};
  Value sum =
      b.sum(pick(sizes, rows), rows, element, inputs, [](ArrayRef<Lanes> x) {
        return (x[0] - x[1]).apply<math::ExpOp>();
      });
  inputs.push_back(b.access(sum, rows));
  return b.map(sizes, element, inputs, [&](ArrayRef<Lanes> x) {
    return finish(x[0].to(type), x[1], x[2]);
  });
}

static Values lower(LinalgBuilder &b, SoftmaxOp op) {
  return {createSoftmax(
      b, op.getInput(), op.getDim(), [&](Lanes x, Lanes maximum, Lanes sum) {
        return op.getLog() ? x - maximum - sum.apply<math::LogOp>()
                           : (x - maximum).apply<math::ExpOp>() / sum;
      })};
}

static Values lower(LinalgBuilder &b, AttentionOp op) {
  Type element = op.getType().getElementType();
  Type type = b.getAccumulatorType(element);
  int64_t rank = getRank(op), row = rank - 2, column = rank - 1, inner = rank;
  auto batched = [&](int64_t first, int64_t second) {
    SmallVector<int64_t> loops = getAxes(0, row);
    loops.append({first, second});
    return loops;
  };
  auto multiply = [](ArrayRef<Lanes> x) { return x[0] * x[1]; };

  MixedSizes sizes = b.getSizes(op.getQuery());
  sizes[column] = b.getSizes(op.getKey())[row];
  Value products = b.sum(sizes, batched(row, column), type,
                         {b.access(op.getQuery(), batched(row, inner)),
                          b.access(op.getKey(), batched(column, inner))},
                         multiply);
  SmallVector<Access> inputs = {b.access(products)};
  if (op.getMask())
    inputs.push_back(b.access(op.getMask()));
  Value scores = b.map(sizes, type, inputs, [&](ArrayRef<Lanes> x) {
    Lanes score = x[0] * op.getScale().convertToDouble();
    if (op.getMask())
      score = score + x[1].to(type);
    if (!op.getCausal())
      return score;
    return select(b.getCounter(column) > b.getCounter(row), -INFINITY, score);
  });
  Value weights =
      createSoftmax(b, scores, column, [](Lanes x, Lanes maximum, Lanes sum) {
        Lanes weight = (x - maximum).apply<math::ExpOp>() / sum;
        return select(maximum.eq(-INFINITY), 0, weight);
      });

  sizes = b.getResultSizes();
  Value sums = b.sum(sizes, batched(row, column), type,
                     {b.access(weights, batched(row, inner)),
                      b.access(op.getValue(), batched(inner, column))},
                     multiply);
  return {b.map(sizes, element, b.access(sums),
                [](ArrayRef<Lanes> x) { return x[0]; })};
}

//===----------------------------------------------------------------------===//
// Pooling
//===----------------------------------------------------------------------===//

namespace {
/// One element of one window.
struct Tap {
  /// Some element of the input, unless `inInput`.
  Lanes value;
  Lanes inInput, inInputOrPadding;
  /// The row-major position within the pooled axes.
  Lanes position;
};
} // namespace

/// Folds each window's taps into tensors that start as `initial`.
template <typename OpTy>
static Values pool(LinalgBuilder &b, OpTy op, ArrayRef<int64_t> dilation,
                   ArrayRef<Value> initial,
                   function_ref<Values(Tap, ArrayRef<Lanes>)> fold) {
  Value input = op.getInput();
  int64_t rank = getRank(input), count = std::ssize(dilation);
  MixedSizes sizes = b.getResultSizes(), limits = b.getSizes(input);
  SmallVector<Access> outputs;
  for (Value value : initial)
    outputs.push_back(b.access(b.createFilled(sizes, value)));
  // As in linalg's own pooling ops, an unread operand gives the window's shape.
  Value shape = b.createEmpty(
      getAsIndexOpFoldResult(b.getContext(), op.getKernel()), b.getI8Type());
  Access window =
      b.access(shape, llvm::to_vector(llvm::seq(rank, rank + count)));

  return b.generic(window, outputs, [&](ArrayRef<Lanes> x) {
    Values at = b.getCounters(rank);
    Lanes inInput = b.getNumber(b.getI1Type(), 1), inPadded = inInput;
    Lanes position = b.getIndex(b.getIndexAttr(0));
    for (int64_t i : llvm::seq(count)) {
      int64_t axis = rank - count + i, padding = op.getPadding()[i];
      Lanes limit = b.getIndex(limits[axis]);
      Lanes start = Lanes(b, at[axis]) * op.getStride()[i] - padding;
      Lanes index = start + b.getCounter(rank + i) * dilation[i];
      Lanes inside = index.lessUnsigned(limit);
      inInput = inInput & inside;
      inPadded = inPadded & (index < limit + padding);
      position = position * limit + index;
      at[axis] = select(inside, index, 0);
    }
    return fold({b.widen(b.extract(input, at)), inInput, inPadded,
                 position.to(b.getI64Type())},
                x.drop_front());
  });
}

static Values lower(LinalgBuilder &b, MaxPoolOp op) {
  Type element = getElementTypeOrSelf(op.getInput());
  double lowest = -INFINITY;
  if (element.isUnsignedInteger())
    lowest = 0;
  else if (element.isInteger())
    lowest = -std::ldexp(1.0, element.getIntOrFloatBitWidth() - 1);
  Values initial = {b.narrow(b.getNumber(element, lowest), element),
                    b.getNumber(b.getI64Type(), -1)};
  return pool(b, op, op.getDilation(), initial,
              [&](Tap tap, ArrayRef<Lanes> x) {
                Lanes wins = b.apply<GtOp>(element, {tap.value, x[0]});
                wins = wins | tap.value.ne(tap.value);
                wins = (wins | (x[1] < 0)) & tap.inInput;
                return Values{select(wins, tap.value, x[0]),
                              select(wins, tap.position, x[1])};
              });
}

static Values lower(LinalgBuilder &b, AvgPoolOp op) {
  Type element = op.getType().getElementType();
  Type type = b.getAccumulatorType(element);
  Value zero = b.getNumber(type, 0);
  Values totals =
      pool(b, op, SmallVector<int64_t>(op.getKernel().size(), 1), {zero, zero},
           [&](Tap tap, ArrayRef<Lanes> x) {
             Lanes counts =
                 op.getCountPadding() ? tap.inInputOrPadding : tap.inInput;
             return Values{x[0] + select(tap.inInput, tap.value.to(type), 0),
                           x[1] + counts.toUnsigned(type)};
           });
  return {b.map(b.getResultSizes(), element,
                {b.access(totals[0]), b.access(totals[1])},
                [&](ArrayRef<Lanes> x) {
                  IntegerAttr divisor = op.getDivisorAttr();
                  return divisor ? x[0] / divisor.getInt() : x[0] / x[1];
                })};
}

Values nvprims::lowerLayer(LinalgBuilder &b, Operation *op) {
  return TypeSwitch<Operation *, Values>(op)
      .Case<ActivationOp, AttentionOp, AvgPoolOp, LayerNormOp, MaxPoolOp,
            NativeBatchNormOp, SoftmaxOp>(
          [&](auto known) { return lower(b, known); })
      .Default(Values());
}
