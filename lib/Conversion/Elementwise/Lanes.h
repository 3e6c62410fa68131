//===- Lanes.h - Infix notation for arith and math ops --------------------===//

#ifndef NVPRIMS_LIB_CONVERSION_ELEMENTWISE_LANES_H
#define NVPRIMS_LIB_CONVERSION_ELEMENTWISE_LANES_H

#include "mlir/IR/Builders.h"

#include <concepts>

namespace mlir::nvprims {

/// A scalar or a vector, with the builder that emits the ops on it. Integers
/// count as signed unless a method says otherwise, and comparisons follow C.
class Lanes {
public:
  /// Another `Lanes`, or a number that takes the type of its fellow operand.
  class Operand {
  public:
    Operand(Lanes lanes) : value(lanes.value) {}
    Operand(double real) : real(real) {}
    template <std::integral T>
    Operand(T integer) : real(integer), integer(integer) {}

  private:
    friend Lanes;
    Value value;
    double real = 0;
    int64_t integer = 0;
  };

  Lanes(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}

  operator Value() const { return value; }
  ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  Type getType() const { return value.getType(); }
  Type getElementType() const;
  unsigned getWidth() const { return getElementType().getIntOrFloatBitWidth(); }
  bool isFloat() const { return isa<FloatType>(getElementType()); }
  /// The type with as many lanes of `element`.
  Type getTypeWith(Type element) const;

  /// Returns `operand` in this type.
  Lanes like(Operand operand) const;
  Lanes wrap(Value other) const { return {*builder, other}; }
  template <typename Op, typename... Others>
  Lanes apply(Others... others) const {
    return wrap(Op::create(*builder, value, like(others).value...));
  }

  Lanes operator+(Operand rhs) const;
  Lanes operator-(Operand rhs) const;
  Lanes operator*(Operand rhs) const;
  Lanes operator/(Operand rhs) const;
  Lanes operator&(Operand rhs) const;
  Lanes operator|(Operand rhs) const;
  Lanes operator^(Operand rhs) const;
  Lanes operator<<(Operand rhs) const;
  /// Shifts zeros in.
  Lanes operator>>(Operand rhs) const;
  Lanes shiftRightSigned(Operand rhs) const;
  Lanes operator-() const;
  Lanes operator~() const { return *this ^ -1; }
  Lanes operator<(Operand rhs) const;
  Lanes operator<=(Operand rhs) const;
  Lanes operator>(Operand rhs) const;
  Lanes operator>=(Operand rhs) const;
  Lanes eq(Operand rhs) const;
  Lanes ne(Operand rhs) const;
  Lanes lessUnsigned(Operand rhs) const;
  Lanes isNan() const;

  Lanes abs() const;
  /// this * factor + addend, rounded once.
  Lanes fma(Operand factor, Operand addend) const;
  /// These keep a NaN in this operand, and are one x86 instruction each.
  Lanes atLeast(Operand bound) const;
  Lanes atMost(Operand bound) const;
  /// Evaluates the polynomial whose constant term comes first.
  Lanes polynomial(ArrayRef<double> coefficients) const;

  /// The same bits as an integer, or as an f32 or f64.
  Lanes asInteger() const;
  Lanes asFloat() const;
  /// Converts the value. A float must fit the integer type that it goes to.
  Lanes to(Type element) const;
  Lanes toUnsigned(Type element) const;

private:
  ImplicitLocOpBuilder *builder;
  Value value;
};

Lanes select(Lanes condition, Lanes onTrue, Lanes::Operand onFalse);
Lanes select(Lanes condition, double onTrue, Lanes onFalse);

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_CONVERSION_ELEMENTWISE_LANES_H
