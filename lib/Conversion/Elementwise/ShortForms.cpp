//===- ShortForms.cpp - Cheap math for 16-bit results ---------------------===//
//
// Each form errs by at most a quarter of an f16 ulp, so a 16-bit result stays
// within one. They rest on two ops that are marked `afn`, which each target
// lowers in its own way: a `math.exp2` that may flush a denormal result, and a
// division by a number of at least 2^-124. One that is also `arcp` may take a
// divisor past 2^126 for infinite.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Elementwise/Elementwise.h"

#include "Coefficients.h"
#include "Lanes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::nvprims;

static Lanes shortExp2(Lanes x) {
  return x.wrap(
      math::Exp2Op::create(x.getBuilder(), x, arith::FastMathFlags::afn));
}

static Lanes shortDivide(Lanes x, Lanes y) {
  return x.wrap(
      arith::DivFOp::create(x.getBuilder(), x, y, arith::FastMathFlags::afn));
}

/// The square reaches the denormals, which bf16 has too.
static Lanes shortExp(Lanes x) {
  Lanes root = shortExp2(x * (std::numbers::log2e / 2));
  return root * root;
}

/// Past 4 the result is only known to lie between 0 and 2e-8.
static Lanes shortErfc(Lanes x) {
  Lanes a = x.abs(), tail = shortExp2(a.polynomial(kShortErfcPolynomial) * a);
  return select(x < 0, tail.like(2) - tail, tail);
}

/// Seven terms of Lambert's continued fraction, up to where they reach 1.
static Lanes shortTanh(Lanes x) {
  constexpr double kLimit = 4.97, kScale = 135135;
  x = x.atLeast(-kLimit).atMost(kLimit);
  Lanes square = x * x;
  Lanes top =
      square.polynomial({1, 17325 / kScale, 378 / kScale, 1 / kScale}) * x;
  return shortDivide(
      top, square.polynomial({1, 62370 / kScale, 3150 / kScale, 28 / kScale}));
}

Value nvprims::emitShortForm(ImplicitLocOpBuilder &b, OperationName op,
                             ValueRange operands) {
  Lanes x(b, operands.front()), y(b, operands.back());
  StringRef name = op.stripDialect();
  if (!x.getElementType().isF32())
    return {};
  if (name == "div" || name == "reciprocal")
    return shortDivide(name == "div" ? x : x.like(1), y);
  if (name == "exp")
    return shortExp(x);
  if (name == "erfc")
    return shortErfc(x);
  return name == "tanh" ? shortTanh(x) : Value();
}

/// A quarter of the divisor has a normal reciprocal until e^y overflows.
Value nvprims::emitShortLogistic(ImplicitLocOpBuilder &b, Value x, Value y) {
  Lanes root = shortExp2(Lanes(b, y).fma(std::numbers::log2e / 2, -1));
  return root.wrap(arith::DivFOp::create(
      b, root.wrap(x) * 0.25, root.fma(root, 0.25),
      arith::FastMathFlags::afn | arith::FastMathFlags::arcp));
}

bool nvprims::isShortForm(Operation *op) {
  return isa<math::Exp2Op, arith::DivFOp>(op) &&
         getElementTypeOrSelf(op->getResult(0)).isF32() &&
         bitEnumContainsAll(cast<arith::ArithFastMathInterface>(op)
                                .getFastMathFlagsAttr()
                                .getValue(),
                            arith::FastMathFlags::afn);
}
