//===- Lgamma.cpp - The logarithm of the gamma function -------------------===//
//
// Computes in f64 even for an f32 operand, since the reflection formula cancels
// near the function's negative zeros.
//
//===----------------------------------------------------------------------===//

#include "Lgamma.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::nvprims;
using std::numbers::pi;

/// From here on, eight terms of Stirling's series are exact to an f64.
static constexpr int kStirlingStart = 10;

/// zeta(k) - 1, as a partial sum and the Euler-Maclaurin estimate of the rest.
static double zetaMinusOne(int k) {
  constexpr double kTerms = 1000;
  double sum =
      std::pow(kTerms, -k) * (kTerms / (k - 1) + 0.5 + k / (12 * kTerms));
  for (double n = kTerms - 1; n >= 2; --n)
    sum += std::pow(n, -k);
  return sum;
}

/// lgamma(2 + t) for |t| <= 1/2. Each Taylor term gains two bits.
static Lanes lgammaNearTwo(Lanes t, int terms) {
  SmallVector<double> series = {1 - std::numbers::egamma};
  for (int k = 2; k <= terms; ++k)
    series.push_back((k % 2 ? -1 : 1) * zetaMinusOne(k) / k);
  return t.polynomial(series) * t;
}

/// sin(pi t) / pi for |t| <= 1/2.
static Lanes scaledSine(Lanes t) {
  SmallVector<double> series = {1};
  for (int k = 2; k <= 20; k += 2)
    series.push_back(-series.back() * pi * pi / (k * (k + 1)));
  return (t * t).polynomial(series) * t;
}

/// What Stirling's series adds to (x - 1/2) (log x - 1).
static Lanes stirlingTail(Lanes x) {
  Lanes inverse = x.like(1) / x;
  return (inverse * inverse)
      .polynomial({1. / 12, -1. / 360, 1. / 1260, -1. / 1680, 1. / 1188,
                   -691. / 360360, 1. / 156, -3617. / 122400})
      .fma(inverse, 0.5 * std::log(2 * pi) - 0.5);
}

Lanes nvprims::emitLgamma(Lanes input) {
  Lanes x = input.to(input.getBuilder().getF64Type());
  Lanes reflects = x < -0.5;
  Lanes y = select(reflects, -x, x);
  Lanes n = y.apply<math::RoundEvenOp>();
  Lanes t = y - n;

  // gamma(y) is gamma(2 + t) times `factor`, or divided by it below 3/2.
  Lanes factor = select(n.eq(0), y.fma(y, y).abs(), 1);
  factor = select(n.eq(1), y, factor);
  for (int k = 2; k < kStirlingStart; ++k)
    factor = select(n > k, factor * (t + k), factor);
  Lanes large = y >= kStirlingStart;
  Lanes logarithm = select(large, y, factor).apply<math::LogOp>();
  Lanes nearTwo = lgammaNearTwo(t, input.getWidth() == 32 ? 22 : 27);
  Lanes recurrence = nearTwo + select(n < 2, -logarithm, logarithm);
  Lanes tail = stirlingTail(y);
  Lanes shifted = y - 0.5;
  Lanes result = select(large, shifted.fma(logarithm - 1, tail), recurrence);

  // gamma(-y) gamma(y) = -pi / (y sin(pi y)).
  Lanes product = (scaledSine(t) * y).abs();
  Lanes reflected = -product.apply<math::LogOp>() - result;
  result = select(reflects, select(t.eq(0), INFINITY, reflected), result);
  return select(x.abs().eq(INFINITY), INFINITY, result)
      .to(input.getElementType());
}
