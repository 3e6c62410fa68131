//===- Approximations.cpp - Math functions without branches ---------------===//

#include "Approximations.h"

#include "Conversion/Elementwise/Coefficients.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <bit>
#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::nvprims;
using std::numbers::ln2;
using std::numbers::log2e;
using std::numbers::pi;

static bool isDouble(Lanes x) { return x.getWidth() == 64; }
static int getFractionBits(Lanes x) { return isDouble(x) ? 52 : 23; }
static int getBias(Lanes x) { return isDouble(x) ? 1023 : 127; }

/// What rounding `value` to f32 leaves over.
static double getLowPart(double value) {
  return value - static_cast<float>(value);
}

static Lanes getSignBit(Lanes x) { return x.asInteger() & 0x80000000; }

/// Negates `value` where `x` has its sign bit set.
static Lanes flipBy(Lanes value, Lanes x) {
  Lanes sign = getSignBit(x);
  return (value.asInteger() ^ sign).asFloat();
}

/// x + x^3 P(x^2).
static Lanes oddSeries(Lanes x, Lanes square, ArrayRef<double> coefficients) {
  return (square.polynomial(coefficients) * square).fma(x, x);
}

namespace {
struct Nearest {
  Lanes value;
  /// An integer whose low bits are the value plus the offset.
  Lanes bits;
};
} // namespace

/// Rounds x * factor to an integer, by adding a number so large that its last
/// bit counts ones.
static Nearest roundProduct(Lanes x, double factor, int offset) {
  double shift = std::ldexp(1.5, getFractionBits(x)) + offset;
  Lanes sum = x.fma(factor, shift);
  return {sum - shift, sum.asInteger()};
}

//===----------------------------------------------------------------------===//
// Exponentials
//===----------------------------------------------------------------------===//

static Lanes powerOfTwo(Lanes biasedExponent) {
  return (biasedExponent << getFractionBits(biasedExponent)).asFloat();
}

static Lanes subtractLn2Times(Lanes x, Lanes n) {
  constexpr double kLowPartInF64 = 0x1.abc9e3b39803fp-56;
  return n.fma(isDouble(x) ? -kLowPartInF64 : -getLowPart(ln2), n.fma(-ln2, x));
}

/// exp(x) * 2^power, for a power of 0 or -1.
static Lanes scaledExp(Lanes x, int power) {
  // Scaling in two halves reaches the denormals and overflows at the right
  // place. At the lower bound both halves are zero, so a masked element never
  // takes the slow path that CPUs have for underflow.
  int bias = getBias(x);
  x = x.atLeast((-2 * bias - power) * ln2).atMost((bias + 3) * ln2);
  Nearest n = roundProduct(x, log2e, 2 * bias + power);
  Lanes r = subtractLn2Times(x, n.value);

  SmallVector<double> series = {1, 1};
  if (isDouble(x))
    for (int k = 2; k <= 13; ++k)
      series.push_back(series.back() / k);
  else
    llvm::append_range(series, kExpPolynomial);
  Lanes half = n.bits >> 1;
  Lanes partial = r.polynomial(series) * powerOfTwo(half);
  return partial * powerOfTwo(n.bits - half);
}

Lanes approx::exp(Lanes x) { return scaledExp(x, 0); }

Lanes approx::shortExp2(Lanes x) {
  x = x.atLeast(-getBias(x)).atMost(getBias(x));
  Nearest n = roundProduct(x, 1, getBias(x));
  Lanes r = x - n.value;
  return r.polynomial(kShortExp2Polynomial).fma(r, 1) * powerOfTwo(n.bits);
}

/// exp(r) * scale - 1.
static Lanes scaledExpm1(Lanes r, Lanes scale) {
  Lanes q = r.polynomial(kExpPolynomial).fma(r * r, r);
  return scale.fma(q, scale - 1);
}

/// expm1(x) for |x| <= 20. It skips the low part of log 2, which matters only
/// where its callers saturate.
static Lanes boundedExpm1(Lanes x) {
  Nearest n = roundProduct(x, log2e, getBias(x));
  Lanes r = n.value.fma(-ln2, x);
  return scaledExpm1(r, powerOfTwo(n.bits));
}

Lanes approx::expm1(Lanes x) {
  Lanes bounded = x.atLeast(-20).atMost(89);
  Nearest n = roundProduct(bounded, log2e, getBias(x));
  Lanes r = subtractLn2Times(bounded, n.value);
  // 2^128 is no f32, so there half of it is doubled afterwards.
  Lanes top = n.value > 127;
  Lanes result = scaledExpm1(r, powerOfTwo(select(top, n.bits - 1, n.bits)));
  result = select(top, result * 2, result);
  return select(x.eq(0), x, result);
}

Lanes approx::tanh(Lanes x) {
  Lanes a = x.abs().atMost(10);
  Lanes u = boundedExpm1(a + a);
  return flipBy(u / (u + 2), x);
}

Lanes approx::cosh(Lanes x) {
  Lanes half = scaledExp(x.abs(), -1);
  return half + half.like(0.25) / half;
}

Lanes approx::sinh(Lanes x) {
  Lanes a = x.abs(), half = scaledExp(a, -1);
  Lanes far = half - half.like(0.25) / half;
  Lanes near = oddSeries(a, a * a, {1. / 6, 1. / 120, 1. / 5040, 1. / 362880});
  return flipBy(select(a < 1, near, far), x);
}

Lanes approx::erf(Lanes x) {
  Lanes a = x.abs().atMost(4.25);
  // Two short chains of instructions wait less than one long one.
  ArrayRef<double> terms = kErfPolynomial;
  Lanes square = a * a, high = a.polynomial(terms.drop_front(4));
  Lanes low = a.polynomial(terms.take_front(4));
  Lanes exponent = high.fma(square * square, low).fma(a, -a);
  return flipBy(boundedExpm1(exponent).abs(), x);
}

Lanes approx::erfc(Lanes x) {
  Lanes a = x.abs().atMost(10.1);
  Lanes q = a / (a + 2);
  Lanes numerator = q.polynomial(kErfcPolynomial).fma(q, 1);
  Lanes factor = numerator / a.fma(2, 1);
  // exp magnifies the rounding error of the square, so that is put back.
  Lanes square = a * a;
  factor = (-a).fma(a, square).fma(factor, factor);
  Lanes tail = exp(-square) * factor;
  return select(x < 0, tail.like(2) - tail, tail);
}

//===----------------------------------------------------------------------===//
// Logarithms
//===----------------------------------------------------------------------===//

namespace {
/// log(x) = exponent * log(2) + rest, for a positive and finite x.
struct Logarithm {
  Lanes exponent, rest;
};
} // namespace

/// log(1 + f) = 2 atanh(s), where s = f / (2 + f), with the leading terms
/// exact.
static Lanes logNearOneInF64(Lanes f) {
  SmallVector<double> series;
  for (int k = 3; k <= 21; k += 2)
    series.push_back(2.0 / k);
  Lanes s = f / (f + 2), z = s * s, halfSquare = f * f * 0.5;
  Lanes correction = z.polynomial(series).fma(z, halfSquare);
  return f + s.fma(correction, -halfSquare);
}

static Logarithm splitLogarithm(Lanes x) {
  int bits = getFractionBits(x);
  Lanes denormal = x < std::ldexp(1.0, 1 - getBias(x));
  Lanes raw = select(denormal, x * std::ldexp(1.0, bits), x).asInteger();
  // Counting from sqrt(1/2) centres the mantissa on 1.
  constexpr double kRoot = std::numbers::sqrt2 / 2;
  int64_t start = isDouble(x)
                      ? std::bit_cast<int64_t>(kRoot)
                      : std::bit_cast<int32_t>(static_cast<float>(kRoot));
  Lanes power = (raw - start).shiftRightSigned(bits);
  Lanes f = (raw - (power << bits)).asFloat() - 1;
  Lanes exponent = power.to(x.getBuilder().getI32Type()).to(x.getElementType());
  exponent = select(denormal, exponent - bits, exponent);
  if (isDouble(x))
    return {exponent, logNearOneInF64(f)};
  return {exponent, (f.polynomial(kLogPolynomial) * f).fma(f, f)};
}

/// Keeps `result` where x is positive and finite.
static Lanes withLogarithmEdges(Lanes x, Lanes result) {
  result = select(x < INFINITY, result, x);
  result = select(x < 0, NAN, result);
  return select(x.eq(0), -INFINITY, result);
}

Lanes approx::log(Lanes x) {
  auto [exponent, rest] = splitLogarithm(x);
  return withLogarithmEdges(x, exponent.fma(ln2, rest));
}

Lanes approx::log2(Lanes x) {
  auto [exponent, rest] = splitLogarithm(x);
  return withLogarithmEdges(x, rest.fma(log2e, exponent));
}

Lanes approx::log10(Lanes x) {
  using std::numbers::log10e;
  auto [exponent, rest] = splitLogarithm(x);
  Lanes low = exponent * getLowPart(ln2 * log10e);
  low = rest.fma(log10e, rest.fma(getLowPart(log10e), low));
  return withLogarithmEdges(x, exponent.fma(ln2 * log10e, low));
}

Lanes approx::log1p(Lanes x) {
  Lanes sum = x + 1;
  auto [exponent, rest] = splitLogarithm(sum);
  Lanes lost = (x - (sum - 1)) / sum;
  Lanes result = withLogarithmEdges(sum, exponent.fma(ln2, rest + lost));
  return select(x.eq(0), x, result);
}

Lanes approx::atanh(Lanes x) {
  Lanes a = x.abs(), twice = a + a;
  return flipBy(log1p(twice / (a.like(1) - a)) * 0.5, x);
}

Lanes approx::pow(Lanes x, Lanes y) {
  Type f64 = x.getBuilder().getF64Type();
  Lanes a = x.abs(), logarithm = log(a.to(f64));
  Lanes result = exp(logarithm * y.to(f64)).to(x.getElementType());
  result = select(a.eq(1), 1, result);

  Lanes whole = y.apply<math::TruncOp>().eq(y), half = y * 0.5;
  Lanes odd = half.apply<math::TruncOp>().ne(half) & whole;
  result = select(odd, flipBy(result, x), result);
  Lanes negative = x < 0;
  negative = negative & x.ne(-INFINITY);
  result = select(negative & ~whole, NAN, result);
  return select(y.eq(0), 1, result);
}

//===----------------------------------------------------------------------===//
// Trigonometry
//===----------------------------------------------------------------------===//

namespace {
/// |x| = quadrant * pi / 2 + r.
struct Angle {
  Lanes quadrant, sinR, cosR;

  Lanes isOdd(Lanes n) const { return (n & 1).ne(0); }
  /// sin(n * pi / 2 + r).
  Lanes sine(Lanes n) const {
    Lanes value = select(isOdd(n), cosR, sinR);
    return flipBy(value, (n << 30).asFloat());
  }
};
} // namespace

static Angle reduceAngle(Lanes x) {
  constexpr double kHalfPiParts[] = {0x1.921fb6p0, -0x1.777a5cp-25,
                                     -0x1.ee59dap-50};
  Lanes r = x.abs();
  Nearest n = roundProduct(r, 2 / pi, 0);
  for (double part : kHalfPiParts)
    r = n.value.fma(-part, r);
  Lanes square = r * r;
  return {n.bits, oddSeries(r, square, kSinPolynomial),
          square.polynomial(kCosPolynomial).fma(square, 1)};
}

Lanes approx::sin(Lanes x) {
  Angle angle = reduceAngle(x);
  return flipBy(angle.sine(angle.quadrant), x);
}

Lanes approx::cos(Lanes x) {
  Angle angle = reduceAngle(x);
  return angle.sine(angle.quadrant + 1);
}

Lanes approx::tan(Lanes x) {
  Angle angle = reduceAngle(x);
  Lanes odd = angle.isOdd(angle.quadrant);
  Lanes top = select(odd, -angle.cosR, angle.sinR);
  return flipBy(top / select(odd, angle.sinR, angle.cosR), x);
}

/// `angle - x`, with the part of `angle` that f32 cannot hold.
static Lanes subtractFrom(double angle, Lanes x) {
  return x.like(angle) - (x - getLowPart(angle));
}

/// asin(a) up to 1/2, and acos(a) / 2 above.
static Lanes reducedAsin(Lanes a) {
  Lanes large = a > 0.5, rest = a.fma(-0.5, 0.5), square = a * a;
  Lanes sine = select(large, rest.apply<math::SqrtOp>(), a);
  return oddSeries(sine, select(large, rest, square), kAsinPolynomial);
}

Lanes approx::asin(Lanes x) {
  Lanes a = x.abs(), angle = reducedAsin(a);
  Lanes far = subtractFrom(pi / 2, angle + angle);
  return flipBy(select(a > 0.5, far, angle), x);
}

Lanes approx::acos(Lanes x) {
  Lanes a = x.abs(), angle = reducedAsin(a), twice = angle + angle;
  Lanes near = subtractFrom(pi / 2, flipBy(angle, x));
  Lanes left = subtractFrom(pi, twice);
  Lanes far = select(x < 0, left, twice);
  return select(a > 0.5, far, near);
}

/// The angle of a point in the first quadrant.
static Lanes firstQuadrantAngle(Lanes y, Lanes x) {
  Lanes steep = y > x, top = select(steep, x, y);
  Lanes ratio = top / select(steep, y, x);
  ratio = select(y.eq(x), y.ne(0).toUnsigned(y.getElementType()), ratio);
  Lanes angle = oddSeries(ratio, ratio * ratio, kAtanPolynomial);
  return select(steep, subtractFrom(pi / 2, angle), angle);
}

Lanes approx::atan(Lanes x) {
  Lanes a = x.abs();
  return flipBy(firstQuadrantAngle(a, a.like(1)), x);
}

Lanes approx::atan2(Lanes y, Lanes x) {
  Lanes height = y.abs(), angle = firstQuadrantAngle(height, x.abs());
  Lanes left = subtractFrom(pi, angle);
  return flipBy(select(x.asInteger() < 0, left, angle), y);
}
