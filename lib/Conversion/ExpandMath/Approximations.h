//===- Approximations.h - Math functions without branches -----------------===//

#ifndef NVPRIMS_LIB_CONVERSION_EXPANDMATH_APPROXIMATIONS_H
#define NVPRIMS_LIB_CONVERSION_EXPANDMATH_APPROXIMATIONS_H

#include "Conversion/Elementwise/Lanes.h"

namespace mlir::nvprims::approx {

// These two take f32 or f64, and the others f32.
Lanes exp(Lanes x);
Lanes log(Lanes x);

Lanes acos(Lanes x);
Lanes asin(Lanes x);
Lanes atan(Lanes x);
Lanes atan2(Lanes y, Lanes x);
Lanes atanh(Lanes x);
Lanes cosh(Lanes x);
Lanes erf(Lanes x);
Lanes erfc(Lanes x);
Lanes expm1(Lanes x);
Lanes log10(Lanes x);
Lanes log1p(Lanes x);
Lanes log2(Lanes x);
Lanes pow(Lanes x, Lanes y);
/// Errs by 3e-6, and only between -126 and 127.
Lanes shortExp2(Lanes x);
Lanes sinh(Lanes x);
Lanes tanh(Lanes x);

/// Up to this magnitude, three f32 terms of pi / 2 reduce an angle accurately.
inline constexpr double kMaxAngle = 65536;
Lanes cos(Lanes x);
Lanes sin(Lanes x);
Lanes tan(Lanes x);

} // namespace mlir::nvprims::approx

#endif // NVPRIMS_LIB_CONVERSION_EXPANDMATH_APPROXIMATIONS_H
