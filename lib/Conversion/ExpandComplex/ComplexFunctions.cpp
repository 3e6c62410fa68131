//===- ComplexFunctions.cpp - Elementary functions of a complex tensor ----===//
//
// The formulas avoid cancellation and early overflow, and respect the sign of
// zero on branch cuts. Those for sqrt, tanh, asin and acos are Kahan's, from
// "Branch cuts for complex elementary functions".
//
//===----------------------------------------------------------------------===//

#include "ComplexFunctions.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::nvprims;

namespace {

/// A real or bool tensor in infix notation.
struct Real {
  PrimBuilder *b;
  Value value;

  operator Value() const { return value; }
  Real like(double number) const { return {b, b->fullLike(value, number)}; }
  template <typename Op>
  Real apply() const {
    return {b, b->create<Op>(value)};
  }
  template <typename Op>
  Real apply(auto rhs) const {
    return {b, b->binary<Op>(value, rhs)};
  }
  Real abs() const { return apply<AbsOp>(); }
  Real eq(auto rhs) const { return apply<EqOp>(rhs); }
  Real operator-() const { return apply<NegOp>(); }
  Real operator+(auto rhs) const { return apply<AddOp>(rhs); }
  Real operator-(auto rhs) const { return apply<SubOp>(rhs); }
  Real operator*(auto rhs) const { return apply<MulOp>(rhs); }
  Real operator/(auto rhs) const { return apply<DivOp>(rhs); }
  Real operator<(auto rhs) const { return apply<LtOp>(rhs); }
  Real operator>(auto rhs) const { return apply<GtOp>(rhs); }
  Real operator&(Real rhs) const { return apply<BitwiseAndOp>(rhs); }
  Real operator|(Real rhs) const { return apply<BitwiseOrOp>(rhs); }
};

struct Complex {
  Real x, y;

  Complex timesI() const { return {-y, x}; }
  Complex overI() const { return {y, -x}; }
  Complex scaled(double factor) const { return {x * factor, y * factor}; }
};

Real where(Real condition, auto onTrue, Real onFalse) {
  return {condition.b, condition.b->where(condition, onTrue, onFalse)};
}

Complex where(Real condition, Complex onTrue, Complex onFalse) {
  return {where(condition, onTrue.x, onFalse.x),
          where(condition, onTrue.y, onFalse.y)};
}

/// Negates `magnitude` where the sign bit of `sign` is set.
Real withSignOf(Real magnitude, Real sign) {
  RankedTensorType type = getTensorType(sign);
  Type bits = type.clone(
      IntegerType::get(type.getContext(), type.getElementTypeBitWidth()));
  Real integer = {sign.b, sign.b->create<BitcastOp>(bits, sign.value)};
  return where(integer < 0.0, -magnitude, magnitude);
}

/// A product that is zero where `factor` is, even beside an infinity or a NaN.
Real keepZero(Real factor, Real other) {
  Real unit = where(other < 0.0, -1.0, other.like(1));
  return factor * where(factor.eq(0.0), unit, other);
}

Real isInfinite(Complex z) {
  return z.x.abs().eq(INFINITY) | z.y.abs().eq(INFINITY);
}

/// The parts' magnitudes in order, and the square of their ratio.
struct Sides {
  explicit Sides(Complex z)
      : longer(z.x.abs().apply<MaximumOp>(z.y.abs())),
        shorter(z.x.abs().apply<MinimumOp>(z.y.abs())),
        ratio(where(longer.eq(shorter), 1.0, shorter / longer)) {}
  Real longer, shorter, ratio;
};

Real hypot(Complex z) {
  Sides sides(z);
  Real root = (sides.ratio * sides.ratio + 1.0).apply<SqrtOp>();
  return where(isInfinite(z), INFINITY, sides.longer * root);
}

Real asinh(Real v) {
  Real a = v.abs();
  Real small = (a + a * (a / (hypot({a, a.like(1)}) + 1.0))).apply<Log1pOp>();
  return withSignOf(where(a > 1e9, a.apply<LogOp>() + std::numbers::ln2, small),
                    v);
}

Complex multiply(Complex z, Complex w) {
  return {z.x * w.x - z.y * w.y, z.x * w.y + z.y * w.x};
}

/// Smith's method, as PyTorch has it.
Complex divide(Complex z, Complex w) {
  Real turns = w.x.abs() < w.y.abs();
  Complex top = where(turns, z.overI(), z), bottom = where(turns, w.overI(), w);
  Real ratio = bottom.y / bottom.x;
  Real scale = (bottom.x + bottom.y * ratio).apply<ReciprocalOp>();
  Complex quotient = {(top.x + top.y * ratio) * scale,
                      (top.y - top.x * ratio) * scale};
  return where(w.x.eq(0.0) & w.y.eq(0.0), Complex{z.x / 0.0, z.y / 0.0},
               quotient);
}

Complex reciprocal(Complex z) { return divide({z.x.like(1), z.x.like(0)}, z); }

Complex exp(Complex z) {
  // exp(x) alone may overflow where its product with a sine does not.
  Real large = z.x > 80.0;
  Real first = where(large, z.x * 0.5, z.x).apply<ExpOp>();
  Real second = where(large, first, first.like(1));
  Real y = where(z.x.eq(-INFINITY) & z.y.apply<IsFiniteOp>().eq(0.0), 0.0, z.y);
  return {first * y.apply<CosOp>() * second,
          keepZero(keepZero(y.apply<SinOp>(), first), second)};
}

Complex expm1(Complex z) {
  Real half = (z.y * 0.5).apply<SinOp>();
  return {z.x.apply<Expm1Op>() * z.y.apply<CosOp>() - half * half * 2.0,
          z.x.apply<ExpOp>() * z.y.apply<SinOp>()};
}

Complex log(Complex z) {
  auto [a, b, ratio] = Sides(z);
  Real nearOne = (a > 0.5) & (a < 2.0);
  Real excess = where(nearOne, (a - 1.0) * (a + 1.0) + b * b, ratio * ratio);
  Real re =
      excess.apply<Log1pOp>() * 0.5 + where(nearOne, 0.0, a.apply<LogOp>());
  return {where(isInfinite(z), INFINITY, re), z.y.apply<Atan2Op>(z.x)};
}

Complex log1p(Complex z) {
  Complex far = log({z.x + 1.0, z.y});
  Real near = (z.x * (z.x + 2.0) + z.y * z.y).apply<Log1pOp>() * 0.5;
  return {where((z.x.abs() < 0.5) & (z.y.abs() < 0.5), near, far.x), far.y};
}

Complex sqrt(Complex z) {
  Real root = where(Sides(z).longer > 1.0, 0.5, z.x.like(4096));
  Real scale = root * root;
  Complex scaled = {z.x.abs() * scale, z.y * scale};
  Real major = ((scaled.x + hypot(scaled)) * 0.5).apply<SqrtOp>() / root;
  Real minor = where(major.eq(0.0), 0.0, z.y.abs() / (major * 2.0));
  Real infinite = z.y.abs().eq(INFINITY);
  major = where(infinite, INFINITY, major);
  minor = where(infinite, INFINITY, minor);
  Real left = z.x < 0.0;
  return {where(left, minor, major),
          withSignOf(where(left, major, minor), z.y)};
}

Complex sinh(Complex z) {
  return {keepZero(z.x.apply<SinhOp>(), z.y.apply<CosOp>()),
          keepZero(z.y.apply<SinOp>(), z.x.apply<CoshOp>())};
}

Complex cosh(Complex z) {
  Real sinhX = z.x.apply<SinhOp>(), sinY = z.y.apply<SinOp>();
  return {z.x.apply<CoshOp>() * z.y.apply<CosOp>(),
          where(z.x.eq(0.0), keepZero(sinhX, sinY), keepZero(sinY, sinhX))};
}

Complex tanh(Complex z) {
  Real t = z.y.apply<TanOp>(), s = z.x.apply<SinhOp>();
  Real beta = t * t + 1.0, divisor = beta * s * s + 1.0;
  Complex near = {keepZero(s, beta * z.x.apply<CoshOp>() / divisor),
                  keepZero(t, divisor.apply<ReciprocalOp>())};
  Real decay = (z.x.abs() * -2.0).apply<ExpOp>();
  Complex far = {z.x.apply<SignOp>(), keepZero(decay, t / beta * 4.0)};
  return where(z.x.abs() > 20.0, far, near);
}

Complex asin(Complex z) {
  Complex p = sqrt({-z.x + 1.0, -z.y}), q = sqrt({z.x + 1.0, z.y});
  Complex finite = {z.x.apply<Atan2Op>(p.x * q.x - p.y * q.y),
                    asinh(p.x * q.y - p.y * q.x)};
  Complex infinite = {z.x.apply<Atan2Op>(z.y.abs()),
                      withSignOf(z.y.like(INFINITY), z.y)};
  return where(isInfinite(z), infinite, finite);
}

Complex acos(Complex z) {
  Complex p = sqrt({-z.x + 1.0, -z.y}), q = sqrt({z.x + 1.0, z.y});
  Complex finite = {p.x.apply<Atan2Op>(q.x) * 2.0,
                    asinh(q.x * p.y - q.y * p.x)};
  Complex infinite = {z.y.abs().apply<Atan2Op>(z.x),
                      withSignOf(z.y.like(-INFINITY), z.y)};
  return where(isInfinite(z), infinite, finite);
}

Complex atanh(Complex z) {
  Real a = z.x.abs(), distance = hypot({-a + 1.0, z.y});
  Real re = (a / distance / distance * 4.0).apply<Log1pOp>() * 0.25;
  re = where(distance < 1e-17,
             (distance.apply<LogOp>() - std::numbers::ln2) * -0.5, re);
  re = withSignOf(where(isInfinite(z), 0.0, re), z.x);
  return {re, (z.y.apply<Atan2Op>(z.x + 1.0) + z.y.apply<Atan2Op>(-z.x + 1.0)) *
                  0.5};
}

Complex pow(Complex z, Complex w) {
  Complex power = exp(multiply(w, log(z)));
  Real trivial = w.x.eq(0.0) & w.y.eq(0.0);
  return where(trivial, Complex{z.x.like(1), z.x.like(0)}, power);
}

} // namespace

Value nvprims::createHypot(PrimBuilder &b, ComplexParts z) {
  return hypot({{&b, z.re}, {&b, z.im}});
}

ComplexParts nvprims::applyComplexFunction(PrimBuilder &b, Operation *op,
                                           ArrayRef<ComplexParts> operands) {
  Complex z = {{&b, operands.front().re}, {&b, operands.front().im}};
  Complex w = {{&b, operands.back().re}, {&b, operands.back().im}};
  auto real = [](Real x) { return Complex{x, {}}; };
  Complex result =
      TypeSwitch<Operation *, Complex>(op)
          .Case([&](AbsOp) { return real(hypot(z)); })
          .Case([&](AcosOp) { return acos(z); })
          .Case([&](AsinOp) { return asin(z); })
          .Case([&](AtanOp) { return atanh(z.timesI()).overI(); })
          .Case([&](AtanhOp) { return atanh(z); })
          .Case([&](CosOp) { return cosh(z.timesI()); })
          .Case([&](CoshOp) { return cosh(z); })
          .Case([&](DivOp) { return divide(z, w); })
          .Case([&](EqOp) { return real(z.x.eq(w.x) & z.y.eq(w.y)); })
          .Case([&](ExpOp) { return exp(z); })
          .Case([&](Expm1Op) { return expm1(z); })
          .Case([&](IsFiniteOp) {
            return real(z.x.apply<IsFiniteOp>() & z.y.apply<IsFiniteOp>());
          })
          .Case([&](LogOp) { return log(z); })
          .Case([&](Log10Op) { return log(z).scaled(std::numbers::log10e); })
          .Case([&](Log1pOp) { return log1p(z); })
          .Case([&](Log2Op) { return log(z).scaled(std::numbers::log2e); })
          .Case([&](MulOp) { return multiply(z, w); })
          .Case([&](NeOp) {
            return real(z.x.apply<NeOp>(w.x) | z.y.apply<NeOp>(w.y));
          })
          .Case([&](PowOp) { return pow(z, w); })
          .Case([&](ReciprocalOp) { return reciprocal(z); })
          .Case([&](RsqrtOp) { return reciprocal(sqrt(z)); })
          .Case([&](SinOp) { return sinh(z.timesI()).overI(); })
          .Case([&](SinhOp) { return sinh(z); })
          .Case([&](SqrtOp) { return sqrt(z); })
          .Case([&](TanOp) { return tanh(z.timesI()).overI(); })
          .Case([&](TanhOp) { return tanh(z); })
          .Default(Complex{});
  return {result.x, result.y};
}
