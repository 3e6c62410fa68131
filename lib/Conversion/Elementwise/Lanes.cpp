//===- Lanes.cpp - Infix notation for arith and math ops ------------------===//

#include "Lanes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvprims;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

Type Lanes::getElementType() const { return getElementTypeOrSelf(value); }

Type Lanes::getTypeWith(Type element) const {
  if (auto vector = dyn_cast<VectorType>(getType()))
    return vector.clone(element);
  return element;
}

Lanes Lanes::like(Operand operand) const {
  if (operand.value)
    return wrap(operand.value);
  Type element = getElementType();
  TypedAttr attr;
  if (isFloat())
    attr = builder->getFloatAttr(element, operand.real);
  else if (element.isIndex())
    attr = builder->getIndexAttr(operand.integer);
  else
    attr = builder->getIntegerAttr(
        element, APInt(64, operand.integer).trunc(getWidth()));
  if (auto vector = dyn_cast<VectorType>(getType()))
    attr = DenseElementsAttr::get(vector, Attribute(attr));
  return wrap(arith::ConstantOp::create(*builder, attr));
}

Lanes Lanes::operator+(Operand rhs) const {
  return isFloat() ? apply<arith::AddFOp>(rhs) : apply<arith::AddIOp>(rhs);
}
Lanes Lanes::operator-(Operand rhs) const {
  return isFloat() ? apply<arith::SubFOp>(rhs) : apply<arith::SubIOp>(rhs);
}
Lanes Lanes::operator*(Operand rhs) const {
  return isFloat() ? apply<arith::MulFOp>(rhs) : apply<arith::MulIOp>(rhs);
}
Lanes Lanes::operator/(Operand rhs) const {
  return isFloat() ? apply<arith::DivFOp>(rhs) : apply<arith::DivSIOp>(rhs);
}
Lanes Lanes::operator&(Operand rhs) const { return apply<arith::AndIOp>(rhs); }
Lanes Lanes::operator|(Operand rhs) const { return apply<arith::OrIOp>(rhs); }
Lanes Lanes::operator^(Operand rhs) const { return apply<arith::XOrIOp>(rhs); }
Lanes Lanes::operator<<(Operand rhs) const { return apply<arith::ShLIOp>(rhs); }
Lanes Lanes::operator>>(Operand rhs) const {
  return apply<arith::ShRUIOp>(rhs);
}
Lanes Lanes::shiftRightSigned(Operand rhs) const {
  return apply<arith::ShRSIOp>(rhs);
}
Lanes Lanes::operator-() const {
  return isFloat() ? apply<arith::NegFOp>() : like(0) - *this;
}

static Lanes compare(Lanes lhs, Lanes::Operand rhs, CmpFPredicate onFloats,
                     CmpIPredicate onIntegers) {
  Value other = lhs.like(rhs);
  ImplicitLocOpBuilder &b = lhs.getBuilder();
  if (lhs.isFloat())
    return lhs.wrap(arith::CmpFOp::create(b, onFloats, lhs, other));
  return lhs.wrap(arith::CmpIOp::create(b, onIntegers, lhs, other));
}

Lanes Lanes::operator<(Operand rhs) const {
  return compare(*this, rhs, CmpFPredicate::OLT, CmpIPredicate::slt);
}
Lanes Lanes::operator<=(Operand rhs) const {
  return compare(*this, rhs, CmpFPredicate::OLE, CmpIPredicate::sle);
}
Lanes Lanes::operator>(Operand rhs) const {
  return compare(*this, rhs, CmpFPredicate::OGT, CmpIPredicate::sgt);
}
Lanes Lanes::operator>=(Operand rhs) const {
  return compare(*this, rhs, CmpFPredicate::OGE, CmpIPredicate::sge);
}
Lanes Lanes::eq(Operand rhs) const {
  return compare(*this, rhs, CmpFPredicate::OEQ, CmpIPredicate::eq);
}
Lanes Lanes::ne(Operand rhs) const {
  return compare(*this, rhs, CmpFPredicate::UNE, CmpIPredicate::ne);
}
Lanes Lanes::lessUnsigned(Operand rhs) const {
  return compare(*this, rhs, CmpFPredicate::OLT, CmpIPredicate::ult);
}
Lanes Lanes::isNan() const {
  return compare(*this, *this, CmpFPredicate::UNO, CmpIPredicate::ne);
}

Lanes Lanes::abs() const {
  if (isFloat())
    return apply<math::AbsFOp>();
  return apply<arith::MaxSIOp>(-*this);
}

Lanes Lanes::fma(Operand factor, Operand addend) const {
  Lanes lhs = like(factor), rhs = like(addend);
  return apply<math::FmaOp>(lhs, rhs);
}

Lanes Lanes::atLeast(Operand bound) const {
  Lanes other = like(bound);
  return select(other > *this, other, *this);
}

Lanes Lanes::atMost(Operand bound) const {
  Lanes other = like(bound);
  return select(other < *this, other, *this);
}

Lanes Lanes::polynomial(ArrayRef<double> coefficients) const {
  Lanes sum = like(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = sum.fma(*this, coefficient);
  return sum;
}

Lanes Lanes::asInteger() const {
  Type type = getTypeWith(builder->getIntegerType(getWidth()));
  return wrap(arith::BitcastOp::create(*builder, type, value));
}

Lanes Lanes::asFloat() const {
  Type element = builder->getF32Type();
  if (getWidth() == 64)
    element = builder->getF64Type();
  return wrap(arith::BitcastOp::create(*builder, getTypeWith(element), value));
}

Lanes Lanes::to(Type element) const {
  if (element == getElementType())
    return *this;
  ImplicitLocOpBuilder &b = *builder;
  Type type = getTypeWith(element);
  if (element.isIndex() || getElementType().isIndex())
    return wrap(arith::IndexCastOp::create(b, type, value));
  bool widens = element.getIntOrFloatBitWidth() > getWidth();
  if (isa<FloatType>(element)) {
    if (!isFloat())
      return wrap(arith::SIToFPOp::create(b, type, value));
    if (widens)
      return wrap(arith::ExtFOp::create(b, type, value));
    return wrap(arith::TruncFOp::create(b, type, value));
  }
  if (isFloat())
    return wrap(arith::FPToSIOp::create(b, type, value));
  if (widens)
    return wrap(arith::ExtSIOp::create(b, type, value));
  return wrap(arith::TruncIOp::create(b, type, value));
}

Lanes Lanes::toUnsigned(Type element) const {
  if (isa<FloatType>(element))
    return wrap(arith::UIToFPOp::create(*builder, getTypeWith(element), value));
  if (element.getIntOrFloatBitWidth() > getWidth())
    return wrap(arith::ExtUIOp::create(*builder, getTypeWith(element), value));
  return to(element);
}

Lanes nvprims::select(Lanes condition, Lanes onTrue, Lanes::Operand onFalse) {
  return onTrue.wrap(arith::SelectOp::create(onTrue.getBuilder(), condition,
                                             onTrue, onTrue.like(onFalse)));
}

Lanes nvprims::select(Lanes condition, double onTrue, Lanes onFalse) {
  Lanes constant = onFalse.isFloat()
                       ? onFalse.like(onTrue)
                       : onFalse.like(static_cast<int64_t>(onTrue));
  return select(condition, constant, onFalse);
}
