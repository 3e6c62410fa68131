//===- LinalgBuilder.cpp - Shorthands for linalg.generic ------------------===//

#include "LinalgBuilder.h"

#include "Dialect/NVPrims/IR/Combiners.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::nvprims;

static Type getSignless(Type element) {
  return element.isUnsignedInteger() ? getRegisterType(element) : element;
}

Type LinalgBuilder::getAccumulatorType(Type element) {
  if (!accumulateInF64 || element.isInteger())
    return getRegisterType(element);
  return isa<ComplexType>(element) ? getComplexType(getF64Type())
                                   : getF64Type();
}

MixedSizes LinalgBuilder::getSizes(Value tensor) {
  return createSizes(*this, getLoc(), toSignless(tensor));
}

MixedSizes LinalgBuilder::getResultSizes() {
  ReifiedRankedShapedTypeDims shapes;
  (void)detail::reifySizes(op, *this, shapes);
  return shapes.front();
}

Lanes LinalgBuilder::getIndex(OpFoldResult size) {
  return {*this, getValueOrCreateConstantIndexOp(*this, getLoc(), size)};
}

Lanes LinalgBuilder::getSize(Value tensor, int64_t axis) {
  return getIndex(
      tensor::getMixedSize(*this, getLoc(), toSignless(tensor), axis));
}

Lanes LinalgBuilder::getProduct(ArrayRef<OpFoldResult> sizes) {
  Value product = getIndex(getIndexAttr(1));
  for (OpFoldResult size : sizes)
    product = createOrFold<arith::MulIOp>(product, getIndex(size));
  return {*this, product};
}

Lanes LinalgBuilder::getNumber(Type type, double value) {
  type = getRegisterType(type);
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Lanes re = getNumber(complex.getElementType(), value);
    return re.wrap(complex::CreateOp::create(*this, type, re, re.like(0)));
  }
  return {*this, arith::ConstantOp::create(*this, getElementAttr(type, value))};
}

Value LinalgBuilder::toSignless(Value tensor) {
  RankedTensorType type = getTensorType(tensor);
  if (!type.getElementType().isUnsignedInteger())
    return tensor;
  return UnrealizedConversionCastOp::create(
             *this, type.clone(getSignless(type.getElementType())), tensor)
      .getResult(0);
}

Value LinalgBuilder::createEmpty(ArrayRef<OpFoldResult> sizes, Type element) {
  return tensor::EmptyOp::create(*this, sizes, getSignless(element));
}

Value LinalgBuilder::createFilled(ArrayRef<OpFoldResult> sizes, Value element) {
  return linalg::FillOp::create(*this, element,
                                createEmpty(sizes, element.getType()))
      .getResult(0);
}

Access LinalgBuilder::access(Value tensor, ArrayRef<int64_t> loops) {
  return {tensor, llvm::map_to_vector(loops, [&](int64_t loop) {
            return getAffineDimExpr(loop);
          })};
}

Access LinalgBuilder::access(Value tensor) {
  return access(tensor, getAxes(0, getTensorType(tensor).getRank()));
}

Operation *LinalgBuilder::createGeneric(ArrayRef<Access> inputs,
                                        ArrayRef<Access> outputs,
                                        function_ref<Values(ValueRange)> body) {
  Values tensors;
  SmallVector<ArrayRef<AffineExpr>> positions;
  unsigned numLoops = 0;
  for (const Access &operand : llvm::concat<const Access>(inputs, outputs)) {
    tensors.push_back(toSignless(operand.tensor));
    positions.push_back(operand.position);
    for (AffineExpr expr : operand.position)
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        numLoops = std::max(numLoops, loop.getPosition() + 1);
  }
  auto maps = llvm::map_to_vector(positions, [&](ArrayRef<AffineExpr> exprs) {
    return AffineMap::get(numLoops, 0, exprs, getContext());
  });
  auto iterators = llvm::map_to_vector(llvm::seq(numLoops), [&](unsigned loop) {
    return maps.back().isFunctionOfDim(loop) ? utils::IteratorType::parallel
                                             : utils::IteratorType::reduction;
  });
  ValueRange inits = ValueRange(tensors).take_back(outputs.size());
  auto generic = linalg::GenericOp::create(
      *this, inits.getTypes(), ValueRange(tensors).take_front(inputs.size()),
      inits, maps, iterators);

  InsertionGuard guard(*this);
  Block *block = createBlock(&generic.getRegion());
  for (Value tensor : tensors)
    block->addArgument(getElementTypeOrSelf(tensor), getLoc());
  linalg::YieldOp::create(*this, body(block->getArguments()));
  return generic;
}

Values LinalgBuilder::generic(ArrayRef<Access> inputs, ArrayRef<Access> outputs,
                              function_ref<Values(ArrayRef<Lanes>)> body) {
  auto onElements = [&](ValueRange elements) {
    SmallVector<Lanes> arguments;
    for (Value element : elements)
      arguments.push_back(widen(element));
    Values results = body(arguments);
    for (auto [result, old] :
         llvm::zip_equal(results, elements.drop_front(inputs.size())))
      result = narrow(result, old.getType());
    return results;
  };
  return createGeneric(inputs, outputs, onElements)->getResults();
}

Value LinalgBuilder::map(ArrayRef<OpFoldResult> sizes, Type element,
                         ArrayRef<Access> inputs, Body body) {
  // An op that reads its output could not be fused, so that stays unwidened.
  auto onElements = [&](ValueRange elements) {
    SmallVector<Lanes> arguments;
    for (Value input : elements.drop_back())
      arguments.push_back(widen(input));
    return Values{narrow(body(arguments), element)};
  };
  return createGeneric(inputs, access(createEmpty(sizes, element)), onElements)
      ->getResult(0);
}

Value LinalgBuilder::copy(ArrayRef<OpFoldResult> sizes, const Access &input) {
  Value empty = createEmpty(sizes, getElementTypeOrSelf(input.tensor));
  return createGeneric(input, access(empty),
                       [](ValueRange elements) { return Values{elements[0]}; })
      ->getResult(0);
}

Value LinalgBuilder::sum(ArrayRef<OpFoldResult> sizes,
                         ArrayRef<int64_t> position, Type element,
                         ArrayRef<Access> inputs, Body term) {
  Type type = getAccumulatorType(element);
  Value zeros = createFilled(sizes, getNumber(type, 0));
  Access total = access(zeros, position);
  auto getTerm = [&](ArrayRef<Lanes> x) {
    SmallVector<Lanes> converted;
    for (Lanes input : x.take_front(inputs.size()))
      converted.push_back(convert(input, type));
    return term(converted);
  };
  auto add = [&](Value x, Value y) { return apply<AddOp>(type, {x, y}); };
  auto sub = [&](Value x, Value y) { return apply<SubOp>(type, {x, y}); };
  if (!accumulateInF64 || type.isInteger() ||
      type != getElementTypeOrSelf(inputs[0].tensor))
    return generic(inputs, total, [&](ArrayRef<Lanes> x) {
      return Values{add(x.back(), getTerm(x))};
    })[0];

  // No type is wider than the terms, so what each addition rounds away is
  // found by Knuth's two-sum and added at the end.
  Access lost = access(createFilled(sizes, getNumber(type, 0)), position);
  Values parts = generic(inputs, {total, lost}, [&](ArrayRef<Lanes> x) {
    Value before = x[inputs.size()], next = getTerm(x);
    Value after = add(before, next), added = sub(after, before);
    Value error = add(sub(before, sub(after, added)), sub(next, added));
    return Values{after, add(x.back(), error)};
  });
  return map(sizes, type, {access(parts[0]), access(parts[1])},
             [&](ArrayRef<Lanes> x) {
               // An infinite total makes what was lost NaN.
               Lanes finite = apply<EqOp>(type, {x[1], x[1]}, getI1Type());
               return select(finite, add(x[0], x[1]), x[0]);
             });
}

Lanes LinalgBuilder::getCounter(int64_t loop) {
  return {*this, linalg::IndexOp::create(*this, loop)};
}

Values LinalgBuilder::getCounters(int64_t count) {
  Values counters;
  for (int64_t loop : llvm::seq(count))
    counters.push_back(getCounter(loop));
  return counters;
}

Lanes LinalgBuilder::extract(Value tensor, ValueRange position) {
  return {*this,
          tensor::ExtractOp::create(*this, toSignless(tensor), position)};
}

Lanes LinalgBuilder::widen(Value element) {
  Lanes value(*this, element);
  if (!isNarrowFloat(element.getType()))
    return value;
  // LLVM would move a select before the extension, where x86 flushes denormals.
  if (element.getType().isBF16())
    return value.wrap(emitWiden(*this, value.asInteger(), element.getType()));
  return value.to(getF32Type());
}

Value LinalgBuilder::narrow(Value value, Type element) {
  if (value.getType() == element)
    return value;
  value = convert({*this, value}, getRegisterType(element));
  if (!isNarrowFloat(element))
    return value;
  return arith::BitcastOp::create(*this, element,
                                  emitNarrow(*this, value, element));
}

Lanes LinalgBuilder::convert(Lanes value, Type type) {
  if (value.getType() == type)
    return value;
  return apply<ConvertElementTypeOp>(value.getType(), Value(value), type);
}

Value LinalgBuilder::getFill(TypedAttr number) {
  if (auto complex = dyn_cast<complex::NumberAttr>(number)) {
    Lanes re = getNumber(getRealType(number.getType()),
                         complex.getReal().convertToDouble());
    return complex::CreateOp::create(
        *this, number.getType(), re,
        re.like(complex.getImag().convertToDouble()));
  }
  if (auto integer = dyn_cast<IntegerAttr>(number))
    number =
        getIntegerAttr(getRegisterType(number.getType()), integer.getValue());
  return arith::ConstantOp::create(*this, number);
}

Values LinalgBuilder::combine(ValueRange lhs, ValueRange rhs) {
  Block &body = *getCombiner(op);
  IRMapping values;
  values.map(body.getArguments().take_front(lhs.size()), lhs);
  values.map(body.getArguments().drop_front(lhs.size()), rhs);
  auto lookUp = [&](ValueRange sources) {
    return llvm::map_to_vector(
        sources, [&](Value source) { return values.lookup(source); });
  };
  for (Operation &inner : body.without_terminator()) {
    Value result = inner.getResult(0);
    Type to = getElementTypeOrSelf(result);
    if (TypedAttr number = getCombinerConstant(&inner)) {
      values.map(result, widen(getFill(number)));
      continue;
    }
    Type from = getElementTypeOrSelf(inner.getOperands().back());
    Values operands = lookUp(inner.getOperands());
    values.map(
        result,
        isFloat8(from) || isFloat8(to)
            ? createOrFold<arith::BitcastOp>(getSignless(to), operands[0])
            : emitElementwise(*this, inner.getName(), from, to, operands, {}));
  }
  return lookUp(body.back().getOperands());
}

void LinalgBuilder::check(Value holds, const Twine &message) {
  cf::AssertOp::create(*this, holds, message.str());
}
