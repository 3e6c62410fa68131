//===- Integers.cpp - Index arithmetic in generated code ------------------===//

#include "KernelGen/Integers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::nvprims;
using arith::CmpIPredicate;

Value Integers::get(Operand operand) const {
  if (!operand.value) {
    Type element = getElementTypeOrSelf(type);
    APInt bits(64, operand.number, /*isSigned=*/true);
    TypedAttr value =
        b.getIntegerAttr(element, bits.trunc(element.getIntOrFloatBitWidth()));
    if (auto vector = dyn_cast<VectorType>(type))
      value = SplatElementsAttr::get(vector, value);
    return arith::ConstantOp::create(b, value);
  }
  Value value = operand.value;
  if (value.getType() == type)
    return value;
  if (getElementTypeOrSelf(value).getIntOrFloatBitWidth() >
      getElementTypeOrSelf(type).getIntOrFloatBitWidth())
    return b.createOrFold<arith::TruncIOp>(type, value);
  return b.createOrFold<arith::ExtSIOp>(type, value);
}

Value Integers::add(Operand lhs, Operand rhs) const {
  return b.createOrFold<arith::AddIOp>(get(lhs), get(rhs));
}

Value Integers::sub(Operand lhs, Operand rhs) const {
  return b.createOrFold<arith::SubIOp>(get(lhs), get(rhs));
}

Value Integers::mul(Operand lhs, Operand rhs) const {
  return b.createOrFold<arith::MulIOp>(get(lhs), get(rhs));
}

Value Integers::min(Operand lhs, Operand rhs) const {
  return b.createOrFold<arith::MinSIOp>(get(lhs), get(rhs));
}

Value Integers::max(Operand lhs, Operand rhs) const {
  return b.createOrFold<arith::MaxSIOp>(get(lhs), get(rhs));
}

Value Integers::equal(Operand lhs, Operand rhs) const {
  return b.createOrFold<arith::CmpIOp>(CmpIPredicate::eq, get(lhs), get(rhs));
}

Value Integers::less(Operand lhs, Operand rhs) const {
  return b.createOrFold<arith::CmpIOp>(CmpIPredicate::slt, get(lhs), get(rhs));
}

Value Integers::below(Operand lhs, Operand rhs) const {
  return b.createOrFold<arith::CmpIOp>(CmpIPredicate::ult, get(lhs), get(rhs));
}

Value Integers::div(Operand lhs, Operand rhs) const {
  return b.createOrFold<arith::DivUIOp>(get(lhs), max(rhs, 1));
}

Value Integers::rem(Operand lhs, Operand rhs) const {
  return b.createOrFold<arith::RemUIOp>(get(lhs), max(rhs, 1));
}

Value Integers::ceilDiv(Operand lhs, Operand rhs) const {
  return div(add(lhs, sub(max(rhs, 1), 1)), rhs);
}

Value Integers::evaluate(const Poly &poly,
                         function_ref<Value(const Atom *)> getAtom) const {
  auto evaluateAtom = [&](const Atom *atom) -> Value {
    if (Value value = getAtom(atom))
      return get(value);
    assert(atom->kind != Atom::Kind::Axis && atom->kind != Atom::Kind::Data &&
           "depends on more than the symbols");
    Value lhs = evaluate(atom->lhs, getAtom);
    if (atom->kind == Atom::Kind::Name)
      return lhs;
    Value rhs = evaluate(atom->rhs, getAtom);
    if (atom->lhs.isNonNegative())
      return div(lhs, rhs);
    // floor(a / b) = ~(~a / b) for a negative a.
    unsigned width = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
    Value sign = b.createOrFold<arith::ShRSIOp>(lhs, get(width - 1));
    Value quotient = div(b.createOrFold<arith::XOrIOp>(lhs, sign), rhs);
    return b.createOrFold<arith::XOrIOp>(quotient, sign);
  };
  Value sum;
  for (const Term &term : poly.getTerms()) {
    Value product = get(term.coefficient);
    for (const Atom *atom : term.atoms)
      product = mul(evaluateAtom(atom), product);
    sum = sum ? add(sum, product) : product;
  }
  return sum ? sum : get(0);
}

Value Integers::evaluate(const Poly &poly, ValueRange symbols) const {
  return evaluate(poly, [&](const Atom *atom) {
    bool isSymbol =
        atom->kind == Atom::Kind::Size || atom->kind == Atom::Kind::Integer;
    return isSymbol ? symbols[atom->number] : Value();
  });
}
