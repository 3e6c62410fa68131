//===- ElementBuilderRows.cpp - Reductions and scans as kernel ops --------===//

#include "KernelGen/Outline/ElementBuilder.h"

#include "Analysis/ReductionShape.h"
#include "Dialect/NVPrims/IR/Combiners.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::nvkernel;
using namespace mlir::nvprims;

ScalarBuilder::Tuple ElementBuilder::applyCombiner(ScalarBuilder &s,
                                                   Operation *op,
                                                   ValueRange lhs,
                                                   ValueRange rhs) {
  Block &body = *getCombiner(op);
  IRMapping values;
  values.map(body.getArguments().take_front(lhs.size()), lhs);
  values.map(body.getArguments().drop_front(lhs.size()), rhs);
  auto getType = [](Value value) {
    return isFloat8(getElementTypeOrSelf(value))
               ? getStoredType(value)
               : getComputeType(getElementTypeOrSelf(value));
  };
  auto lookUp = [&](Value value) {
    return s.convert(values.lookup(value), getType(value));
  };
  for (Operation &inner : body.without_terminator()) {
    Value result = inner.getResult(0), element;
    if (TypedAttr number = getCombinerConstant(&inner))
      element = s.getConstant(
          isFloat8(number.getType())
              ? IntegerAttr::get(
                    getType(result),
                    cast<FloatAttr>(number).getValue().bitcastToAPInt())
              : number);
    else if (isa<BitcastOp>(inner))
      element = s.apply(BitcastOp::getOperationName(),
                        s.convert(lookUp(inner.getOperand(0)),
                                  getStoredType(inner.getOperand(0))),
                        getStoredType(result));
    else
      element = s.apply(inner.getName().getStringRef(),
                        llvm::map_to_vector(inner.getOperands(), lookUp),
                        getType(result));
    values.map(result, element);
  }
  return llvm::map_to_vector(body.back().getOperands(), lookUp);
}

ValueRange ElementBuilder::combineRow(Operation *op) {
  Tuple terms;
  SmallVector<Attribute> identity;
  for (Value input : op->getOperands().take_front(op->getNumResults())) {
    Type type = getComputeType(getElementTypeOrSelf(input));
    terms.push_back(convert(get(input, getIndex(input, true, true)), type));
    identity.push_back(getElementAttr(type, 0));
  }
  SmallVector<Value> row = getAxes(/*reduced=*/true);
  if (Operation *sole = getSoleOp(*getCombiner(op));
      serial && isa_and_nonnull<MulOp, MaximumOp, MinimumOp>(sole)) {
    if (isF32Product(op))
      terms[0] = convert(terms[0], b.getF64Type());
    return combine(/*scan=*/true, sole->getName().getStringRef(), terms[0], row)
        .getDefiningOp()
        ->getResults();
  }

  // A combiner need have no identity, so the last member marks the real tuples.
  terms.push_back(getConstant(b.getI1Type(), 1));
  identity.push_back(getElementAttr(b.getI1Type(), 0));
  return combine(
      serial, terms, row, identity,
      [&](ScalarBuilder &s, ValueRange lhs, ValueRange rhs) {
        Tuple tuple = applyCombiner(s, op, lhs.drop_back(), rhs.drop_back());
        for (auto [both, left, right] : llvm::zip(tuple, lhs, rhs))
          both = s.apply<WhereOp>(
              rhs.back(), s.apply<WhereOp>(lhs.back(), both, right), left);
        tuple.push_back(s.apply<BitwiseOrOp>(lhs.back(), rhs.back()));
        return tuple;
      });
}

Value ElementBuilder::buildReduce(OpResult result, bool unrolled,
                                  ArrayRef<Index> points, Value guard) {
  auto op = cast<ReduceOp>(result.getOwner());
  auto getTuple = [&](ValueRange tensors, const Index &index) {
    return llvm::map_to_vector(tensors, [&](Value tensor) {
      return convert(get(tensor, index, guard),
                     getComputeType(getElementTypeOrSelf(tensor)));
    });
  };
  Tuple total = getTuple(op.getInits(), {});
  unsigned number = result.getResultNumber();
  if (!unrolled) {
    ValueRange row = combineRow(op);
    Value both = applyCombiner(*this, op, total, row.drop_back())[number];
    return apply<WhereOp>(row.back(), both, total[number]);
  }
  for (const Index &point : points)
    total = applyCombiner(*this, op, total, getTuple(op.getInputs(), point));
  return total[number];
}

/// (maximum, first position that holds it). NaN is the greatest.
static ScalarBuilder::Tuple combineArgmax(ScalarBuilder &s, ValueRange a,
                                          ValueRange b) {
  // Whether `x` is greater than `y`, or as great.
  auto reaches = [&](Value x, Value y) {
    Value isOrdered = s.apply<GeOp>(x, y);
    return isa<FloatType>(x.getType())
               ? s.apply<BitwiseOrOp>(isOrdered, s.apply<NeOp>(x, x))
               : isOrdered;
  };
  Value isEarlier = s.apply<LtOp>(b[1], a[1]);
  Value prevails = s.apply<BitwiseOrOp>(
      isEarlier, s.apply<BitwiseNotOp>(reaches(a[0], b[0])));
  Value wins = s.apply<BitwiseAndOp>(prevails, reaches(b[0], a[0]));
  return {s.apply<WhereOp>(wins, b[0], a[0]),
          s.apply<WhereOp>(wins, b[1], a[1])};
}

Value ElementBuilder::buildReduction(OpResult result, const Index &index,
                                     Value guard) {
  Operation *op = result.getOwner();
  Value input = op->getOperand(0);
  Type type =
      getComputeType(getElementTypeOrSelf(isa<DotOp>(op) ? result : input));
  Index inputSizes = getSizes(input);
  SmallVector<int64_t> reduced =
      getReducedAxes(op).value_or(SmallVector<int64_t>());
  Index rowSizes = llvm::map_to_vector(
      reduced, [&](int64_t axis) { return inputSizes[axis]; });
  Poly count = getProduct(rowSizes);

  // An unrolled reduction visits each of its points. Any other has one, which
  // the loops move along the current row. Dynamic sizes that are known to be 1
  // give the kernel no loop.
  bool unrolled = isUnrolledReduction(op) || count == 1;
  SmallVector<Index> points;
  if (unrolled) {
    for (int64_t i : llvm::seq(count.getConstant().value_or(0))) {
      Index &point = points.emplace_back(index);
      for (auto [axis, position] :
           llvm::zip(reduced, indices.context.delinearize(i, rowSizes)))
        point.insert(point.begin() + axis, position);
    }
  } else {
    Index resultSizes = getSizes(result);
    if (serial || getExtent(/*reduced=*/true) != count ||
        linearize(index, resultSizes) !=
            linearize(getIndex(result, true, false), resultSizes))
      return reject(result, "is used outside the row that it reduces");
    points.push_back(getIndex(input, true, true));
    guard = nullptr;
  }

  using Element = function_ref<Value(Value, const Index &)>;
  auto getTerm = [&](const Index &point) {
    return convert(get(input, point, guard), type);
  };
  auto reduce = [&](StringRef primitive, Element element = nullptr) {
    Value total;
    if (unrolled && (primitive == AddOp::getOperationName() ||
                     primitive == MulOp::getOperationName()))
      total = getConstant(getIdentity(primitive, type));
    for (const Index &point : points) {
      Value x = element ? element(getTerm(point), point) : getTerm(point);
      if (!unrolled)
        return combine(/*scan=*/false, primitive, x, getAxes(/*reduced=*/true));
      total = total ? apply(primitive, {total, x}, x.getType(),
                            /*checked=*/false, /*guard=*/{},
                            isa<DotOp>(op) && type.isF32())
                    : x;
    }
    return total;
  };
  auto sum = [&](Element element = nullptr) {
    return reduce(AddOp::getOperationName(), element);
  };
  StringRef max = MaximumOp::getOperationName();
  StringRef min = MinimumOp::getOperationName();

  auto buildArgmax = [&]() -> Value {
    Type width = b.getIntegerType(
        count.getConstant().value_or(INT64_MAX) < INT32_MAX ? 32 : 64);
    auto getPlace = [&](const Index &point) {
      return getNumber(point[reduced[0]], width);
    };
    if (!unrolled)
      return combine(/*scan=*/false, {getTerm(points[0]), getPlace(points[0])},
                     getAxes(/*reduced=*/true),
                     {getIdentity(max, type), getIdentity(min, width)},
                     combineArgmax)[1];
    // A pooling window has its maximum at hand. If that is NaN, it equals none.
    Value greatest = reduce(max);
    return reduce(min, [&](Value x, const Index &point) {
      Value equals = apply<EqOp>(x, greatest);
      Value found = apply<BitwiseOrOp>(equals, apply<NeOp>(x, x));
      Value place = getPlace(point);
      return apply<WhereOp>(found, place, getNumber(count, width));
    });
  };

  // Two passes. The deviations from the first pass's mean sum to its rounding
  // error, which corrects both results.
  auto buildMoment = [&](double correction) {
    Value n = convert(getNumber(count, b.getI64Type()), type);
    Value mean = apply<DivOp>(sum(), n);
    auto deviate = [&](Value x, const Index &) {
      return apply<SubOp>(x, mean);
    };
    Value residue = sum(deviate);
    Value error = apply<DivOp>(residue, n);
    auto correct = [&](Value test, Value better, Value plain) {
      return apply<WhereOp>(apply<IsFiniteOp>(test), better, plain);
    };
    if (result.getResultNumber() == 1)
      return correct(error, apply<AddOp>(mean, error), mean);
    Value squares = sum([&](Value x, const Index &point) {
      Value deviation = deviate(x, point);
      return apply(MulOp::getOperationName(), {deviation, deviation}, type,
                   /*checked=*/false, /*guard=*/{}, /*approximate=*/true);
    });
    squares = correct(
        squares, apply<SubOp>(squares, apply<MulOp>(residue, error)), squares);
    Value zero = getConstant(type, 0);
    squares = apply<MaximumOp>(squares, zero);
    Value freedom = apply<SubOp>(n, getConstant(type, correction));
    return apply<DivOp>(squares, apply<MaximumOp>(freedom, zero));
  };

  Value value =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](ReduceOp) {
            return buildReduce(result, unrolled, points, guard);
          })
          .Case([&](SumOp) { return sum(); })
          .Case([&](DotOp dot) {
            Value total = sum([&](Value x, const Index &point) {
              Value y = convert(get(dot.getRhs(), point, guard), type);
              return apply(MulOp::getOperationName(), {x, y}, type,
                           /*checked=*/false, /*guard=*/{},
                           /*approximate=*/type.isF32());
            });
            if (!unrolled)
              total.getDefiningOp<ReductionOp>().setDot(true);
            return total;
          })
          .Case([&](ProdOp) { return reduce(MulOp::getOperationName()); })
          .Case([&](AmaxOp) { return reduce(max); })
          .Case([&](AminOp) { return reduce(min); })
          .Case<VarOp, VarMeanOp>([&](auto variance) {
            return buildMoment(variance.getCorrection().convertToDouble());
          })
          .Default([&](Operation *) { return buildArgmax(); });
  return convert(value, getElementTypeOrSelf(result));
}
