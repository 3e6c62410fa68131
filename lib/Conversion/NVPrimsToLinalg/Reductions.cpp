//===- Reductions.cpp - Reductions and running sums -----------------------===//

#include "Dialect/NVPrims/IR/PrimBuilder.h"
#include "Lowerings.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nvprims;

static SmallVector<int64_t> getKeptAxes(Value input, ArrayRef<int64_t> dims) {
  return getOtherAxes(dims, getTensorType(input).getRank());
}

/// Rounds a tensor of accumulators to `element`.
static Value round(LinalgBuilder &b, Value tensor, Type element) {
  if (element.isInteger() || getElementTypeOrSelf(tensor) == element)
    return tensor;
  return b.map(b.getSizes(tensor), element, b.access(tensor),
               [](ArrayRef<Lanes> x) { return x[0]; });
}

/// Returns the elements at position 0 of `dims`.
static Value createFirst(LinalgBuilder &b, Value input,
                         ArrayRef<int64_t> dims) {
  MixedSizes sizes = b.getResultSizes();
  Access first = b.access(input, getAxes(0, std::ssize(sizes)));
  for (int64_t axis : dims)
    first.position.insert(first.position.begin() + axis,
                          b.getAffineConstantExpr(0));
  return b.copy(sizes, first);
}

template <typename Combine, typename OpTy>
static Values lowerExtremum(LinalgBuilder &b, OpTy op) {
  Value input = op.getInput();
  Access result = b.access(createFirst(b, input, op.getDims()),
                           getKeptAxes(input, op.getDims()));
  return b.generic(b.access(input), result, [&](ArrayRef<Lanes> x) {
    return Values{b.apply<Combine>(getElementTypeOrSelf(input), {x[1], x[0]})};
  });
}

static Values lower(LinalgBuilder &b, AmaxOp op) {
  return lowerExtremum<MaximumOp>(b, op);
}

static Values lower(LinalgBuilder &b, AminOp op) {
  return lowerExtremum<MinimumOp>(b, op);
}

static Values lower(LinalgBuilder &b, ArgmaxOp op) {
  Value input = op.getInput();
  Type element = getElementTypeOrSelf(input), i64 = b.getI64Type();
  int64_t dim = op.getDim();
  SmallVector<int64_t> kept = getKeptAxes(input, dim);
  Value first = createFirst(b, input, dim);
  Value zeros = b.createFilled(b.getResultSizes(), b.getNumber(i64, 0));
  Values results =
      b.generic(b.access(input), {b.access(first, kept), b.access(zeros, kept)},
                [&](ArrayRef<Lanes> x) {
                  Lanes wins = ~b.apply<LeOp>(element, {x[0], x[1]});
                  wins = wins & x[1].eq(x[1]);
                  return Values{select(wins, x[0], x[1]),
                                select(wins, b.getCounter(dim).to(i64), x[2])};
                });
  return {results[1]};
}

static Values lower(LinalgBuilder &b, SumOp op) {
  Type element = op.getType().getElementType();
  Value sum = b.sum(
      b.getResultSizes(), getKeptAxes(op.getInput(), op.getDims()), element,
      b.access(op.getInput()), [](ArrayRef<Lanes> x) { return x[0]; });
  return {round(b, sum, element)};
}

static Values lower(LinalgBuilder &b, ProdOp op) {
  Type element = op.getType().getElementType();
  Value ones = b.createFilled(b.getResultSizes(), b.getNumber(element, 1));
  Values product =
      b.generic(b.access(op.getInput()),
                b.access(ones, getKeptAxes(op.getInput(), op.getDims())),
                [&](ArrayRef<Lanes> x) {
                  return Values{b.apply<MulOp>(element, {x[1], x[0]})};
                });
  return {round(b, product[0], element)};
}

Moments nvprims::createMoments(LinalgBuilder &b, Value input,
                               ArrayRef<int64_t> dims, double correction) {
  Type type = b.getAccumulatorType(getElementTypeOrSelf(input));
  SmallVector<int64_t> kept = getKeptAxes(input, dims);
  MixedSizes all = b.getSizes(input), sizes = pick(all, kept);
  Lanes count = b.getProduct(pick(all, dims)).to(b.getI64Type()).to(type);
  auto average = [&](ArrayRef<Access> inputs, Lanes divisor,
                     LinalgBuilder::Body term) {
    return b.map(sizes, type, b.access(b.sum(sizes, kept, type, inputs, term)),
                 [&](ArrayRef<Lanes> x) { return x[0] / divisor; });
  };
  Value mean =
      average(b.access(input), count, [](ArrayRef<Lanes> x) { return x[0]; });
  Value variance =
      average({b.access(input), b.access(mean, kept)},
              (count - correction).atLeast(0), [](ArrayRef<Lanes> x) {
                Lanes deviation = x[0] - x[1];
                return deviation * deviation;
              });
  return {variance, mean};
}

template <typename OpTy>
  requires llvm::is_one_of<OpTy, VarOp, VarMeanOp>::value
static Values lower(LinalgBuilder &b, OpTy op) {
  Type element = getElementTypeOrSelf(op.getInput());
  Moments moments = createMoments(b, op.getInput(), op.getDims(),
                                  op.getCorrection().convertToDouble());
  Values results = {round(b, moments.variance, element)};
  if (op->getNumResults() == 2)
    results.push_back(round(b, moments.mean, element));
  return results;
}

static Values lower(LinalgBuilder &b, CumsumOp op) {
  Type element = op.getType().getElementType();
  Type type = b.getAccumulatorType(element);
  MixedSizes sizes = b.getResultSizes();
  // The summed axis gets the innermost loop, which carries the running sum.
  SmallVector<int64_t> axes = getKeptAxes(op.getInput(), op.getDim());
  axes.push_back(op.getDim());
  Values bounds;
  for (int64_t axis : axes)
    bounds.push_back(b.getIndex(sizes[axis]));
  Values zeros(axes.size(), b.getIndex(b.getIndexAttr(0)));
  Values ones(axes.size(), b.getIndex(b.getIndexAttr(1)));

  auto body = [&](OpBuilder &inner, Location, ValueRange counters,
                  ValueRange carried) -> scf::ValueVector {
    OpBuilder::InsertionGuard guard(b);
    b.restoreInsertionPoint(inner.saveInsertionPoint());
    Values position(axes.size());
    for (auto [axis, counter] : llvm::zip(axes, counters))
      position[axis] = counter;
    Lanes next = b.convert(b.widen(b.extract(op.getInput(), position)), type);
    Lanes sum = b.apply<AddOp>(type, {carried[1], next});
    sum = select(Lanes(b, counters.back()).eq(0), next, sum);
    return {tensor::InsertOp::create(b, b.narrow(sum, element), carried[0],
                                     position),
            sum};
  };
  Values initial = {b.createEmpty(sizes, element), b.getNumber(type, 0)};
  return {scf::buildLoopNest(b, b.getLoc(), zeros, bounds, ones, initial, body)
              .results[0]};
}

Values nvprims::lowerReduction(LinalgBuilder &b, Operation *op) {
  return TypeSwitch<Operation *, Values>(op)
      .Case<AmaxOp, AminOp, ArgmaxOp, CumsumOp, ProdOp, SumOp, VarMeanOp,
            VarOp>([&](auto known) { return lower(b, known); })
      .Default(Values());
}
