//===- Coefficients.h - Written by tools/fit_math.py ----------------------===//

#ifndef NVPRIMS_LIB_CONVERSION_ELEMENTWISE_COEFFICIENTS_H
#define NVPRIMS_LIB_CONVERSION_ELEMENTWISE_COEFFICIENTS_H

// clang-format off
namespace mlir::nvprims {

/// exp(x) = 1 + x + x^2 P(x).
/// The relative error on [-0.3467, 0.3467] is 1.4e-08.
inline constexpr double kExpPolynomial[] = {
    0.49999997, 0.166665465, 0.0416674353, 0.00836625881, 0.00138706458,
};

/// log(1 + x) = x + x^2 P(x).
/// The relative error on [-0.2929, 0.4142] is 4.2e-09.
inline constexpr double kLogPolynomial[] = {
    -0.499999881, 0.333333254, -0.250016093, 0.200020134, -0.166084304,
    0.141805962, -0.132475004, 0.129147291, -0.0762317032,
};

/// erfc(x) = exp(-x + x P(x)).
/// The relative error on [0, 4.25] is 1.2e-08.
inline constexpr double kErfPolynomial[] = {
    -0.128379181, -0.636618614, -0.102787703, 0.0191993099, 5.83638648e-05,
    -0.00154941319, 0.000560378539, -9.51646362e-05, 6.51189293e-06,
};

/// erfc(x) = exp(-x^2) (1 + q P(q)) / (1 + 2x), where q = x / (x + 2).
/// The relative error on [0, 0.8347] is 9.6e-09.
inline constexpr double kErfcPolynomial[] = {
    1.74323988, -3.2836895, 1.66916287, 0.554844677, -0.4906708, 0.0345516391,
    -0.612732828, 0.797950804, -0.308288962, 0.0239372086,
};

/// sin(x) = x + x^3 P(x^2).
/// The relative error on [0, 0.6241] is 4.2e-09.
inline constexpr double kSinPolynomial[] = {
    -0.166666538, 0.00833210628, -0.000195078464,
};

/// cos(x) = 1 + x^2 P(x^2).
/// The relative error on [0, 0.6241] is 1.3e-10.
inline constexpr double kCosPolynomial[] = {
    -0.5, 0.0416666456, -0.00138873036, 2.44312014e-05,
};

/// asin(x) = x + x^3 P(x^2).
/// The relative error on [0, 0.25] is 4.9e-09.
inline constexpr double kAsinPolynomial[] = {
    0.166667521, 0.0749530941, 0.0454691499, 0.0241847783, 0.0421583056,
};

/// atan(x) = x + x^3 P(x^2).
/// The relative error on [0, 1] is 1.7e-08.
inline constexpr double kAtanPolynomial[] = {
    -0.333331525, 0.199937686, -0.142110243, 0.106658928, -0.0755199343,
    0.0432094261, -0.0163665209, 0.00292035984,
};

/// exp2(x) = 1 + x P(x).
/// The relative error on [-0.5, 0.5] is 2.8e-06.
inline constexpr double kShortExp2Polynomial[] = {
    0.693124175, 0.240240961, 0.0559065118, 0.00958296936,
};

/// erfc(x) = exp2(x P(x)).
/// The relative error on [0, 4] is 3.8e-06.
inline constexpr double kShortErfcPolynomial[] = {
    -1.62805986, -0.91710335, -0.152384818, 0.0338689387, -0.00520490715,
    0.000482011295, -1.99763999e-05,
};

} // namespace mlir::nvprims
// clang-format on

#endif // NVPRIMS_LIB_CONVERSION_ELEMENTWISE_COEFFICIENTS_H
