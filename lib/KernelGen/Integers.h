//===- Integers.h - Index arithmetic in generated code --------------------===//

#ifndef NVPRIMS_LIB_KERNELGEN_INTEGERS_H
#define NVPRIMS_LIB_KERNELGEN_INTEGERS_H

#include "Analysis/Polynomial.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace mlir::nvprims {

/// Builds folded arith ops on one integer type, or on vectors of it.
class Integers {
public:
  /// A value of the type, or a number that becomes one.
  struct Operand {
    Operand(Value value) : value(value) {}
    Operand(int64_t number) : number(number) {}
    Value value;
    int64_t number = 0;
  };

  Integers(ImplicitLocOpBuilder &b, Type type) : b(b), type(type) {}

  Type getType() const { return type; }
  /// Makes a constant, or converts a signed value to the type.
  Value get(Operand operand) const;
  Value add(Operand lhs, Operand rhs) const;
  Value sub(Operand lhs, Operand rhs) const;
  Value mul(Operand lhs, Operand rhs) const;
  Value min(Operand lhs, Operand rhs) const;
  Value max(Operand lhs, Operand rhs) const;
  Value equal(Operand lhs, Operand rhs) const;
  Value less(Operand lhs, Operand rhs) const;
  /// Whether 0 <= lhs < rhs.
  Value below(Operand lhs, Operand rhs) const;

  // These take no negative operand, and treat a divisor of 0 as 1.
  Value div(Operand lhs, Operand rhs) const;
  Value rem(Operand lhs, Operand rhs) const;
  Value ceilDiv(Operand lhs, Operand rhs) const;

  /// Evaluates `poly`. `getAtom` gives each atom's value, or null for a name or
  /// a quotient that is to be computed from its parts.
  Value evaluate(const Poly &poly,
                 function_ref<Value(const Atom *)> getAtom) const;
  /// Evaluates a polynomial in a kernel's symbols.
  Value evaluate(const Poly &poly, ValueRange symbols) const;

private:
  ImplicitLocOpBuilder &b;
  Type type;
};

} // namespace mlir::nvprims

#endif // NVPRIMS_LIB_KERNELGEN_INTEGERS_H
