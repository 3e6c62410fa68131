//===- Evaluate.cpp - Pointwise ops on known numbers ----------------------===//

#include "Canonicalization.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::nvprims;

constexpr APFloat::roundingMode kNearest = APFloat::rmNearestTiesToEven;

static TypedAttr getBool(Operation *op, bool value) {
  return IntegerAttr::get(IntegerType::get(op->getContext(), 1), value);
}

static bool isUnsigned(Type type) {
  return type.isUnsignedInteger() || type.isInteger(1);
}

static APSInt getInteger(TypedAttr attr) {
  return APSInt(cast<IntegerAttr>(attr).getValue(), isUnsigned(attr.getType()));
}

static TypedAttr convert(Operation *op, TypedAttr input, Type type) {
  auto real = dyn_cast<FloatAttr>(input);
  if (type.isInteger(1))
    return getBool(op, real ? !real.getValue().isZero()
                            : !getInteger(input).isZero());
  if (isa<IntegerType>(type)) {
    unsigned width = type.getIntOrFloatBitWidth();
    if (!real)
      return IntegerAttr::get(type, APInt(getInteger(input).extOrTrunc(width)));
    APSInt result(width, isUnsigned(type));
    bool exact = false;
    if (real.getValue().convertToInteger(result, APFloat::rmTowardZero,
                                         &exact) == APFloat::opInvalidOp)
      return {};
    return IntegerAttr::get(type, APInt(result));
  }

  // As in PyTorch, the way to a 16-bit float leads through f32.
  const auto &wide = cast<FloatType>(getComputeType(type)).getFloatSemantics();
  APFloat result = real ? real.getValue() : APFloat(wide);
  if (!real)
    result.convertFromAPInt(getInteger(input), !isUnsigned(input.getType()),
                            kNearest);
  bool rounded = false;
  result.convert(wide, kNearest, &rounded);
  result.convert(cast<FloatType>(type).getFloatSemantics(), kNearest, &rounded);
  return FloatAttr::get(type, result);
}

template <typename Number>
static TypedAttr compare(Operation *op, const Number &a, const Number &b) {
  return llvm::TypeSwitch<Operation *, TypedAttr>(op)
      .Case([&](EqOp) { return getBool(op, a == b); })
      .Case([&](NeOp) { return getBool(op, a != b); })
      .Case([&](LtOp) { return getBool(op, a < b); })
      .Case([&](LeOp) { return getBool(op, a <= b); })
      .Case([&](GtOp) { return getBool(op, a > b); })
      .Case([&](GeOp) { return getBool(op, a >= b); })
      .Default(TypedAttr());
}

/// f32 is wide enough that computing in it and rounding to 16 bits, as kernels
/// do, gives the correctly rounded result of each of these ops.
static TypedAttr evaluateFloat(Operation *op, Type type, const APFloat &a,
                               const APFloat &b) {
  auto get = [&](const APFloat &value) -> TypedAttr {
    // The bits of a NaN are the hardware's choice.
    return value.isNaN() ? FloatAttr() : FloatAttr::get(type, value);
  };
  return llvm::TypeSwitch<Operation *, TypedAttr>(op)
      .Case([&](AddOp) { return get(a + b); })
      .Case([&](SubOp) { return get(a - b); })
      .Case([&](MulOp) { return get(a * b); })
      .Case([&](DivOp) { return get(a / b); })
      .Case([&](NegOp) { return get(-a); })
      .Case([&](AbsOp) { return get(abs(a)); })
      .Case([&](ReciprocalOp) {
        return get(APFloat::getOne(a.getSemantics()) / a);
      })
      .Default([&](Operation *) { return compare(op, a, b); });
}

static TypedAttr evaluateInteger(Operation *op, Type type, const APSInt &a,
                                 const APSInt &b) {
  auto get = [&](const APInt &value) { return IntegerAttr::get(type, value); };
  return llvm::TypeSwitch<Operation *, TypedAttr>(op)
      .Case([&](AddOp) { return get(type.isInteger(1) ? a | b : a + b); })
      .Case([&](SubOp) { return get(a - b); })
      .Case([&](MulOp) { return get(a * b); })
      .Case([&](NegOp) { return get(-a); })
      .Case([&](MaximumOp) { return get(std::max(a, b)); })
      .Case([&](MinimumOp) { return get(std::min(a, b)); })
      .Case([&](BitwiseAndOp) { return get(a & b); })
      .Case([&](BitwiseOrOp) { return get(a | b); })
      .Case([&](BitwiseXorOp) { return get(a ^ b); })
      .Case([&](BitwiseNotOp) { return get(~a); })
      .Default([&](Operation *) { return compare(op, a, b); });
}

TypedAttr nvprims::evaluate(Operation *op, ArrayRef<TypedAttr> operands) {
  Type type = getElementTypeOrSelf(op->getResult(0));
  TypedAttr a = operands.front(), b = operands.back();
  if (!type.isIntOrFloat() || !a.getType().isIntOrFloat() || isa<WhereOp>(op))
    return {};
  if (isa<ConvertElementTypeOp>(op))
    return convert(op, a, type);
  if (auto real = dyn_cast<FloatAttr>(a))
    return evaluateFloat(op, type, real.getValue(),
                         cast<FloatAttr>(b).getValue());
  return evaluateInteger(op, type, getInteger(a), getInteger(b));
}
