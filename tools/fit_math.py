"""Fits the f32 polynomials of --nvprims-expand-math and of the short forms.

python tools/fit_math.py > lib/Conversion/Elementwise/Coefficients.h
"""

import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath as mp  # type: ignore[import-untyped]
import numpy as np

Function = Callable[[Any], Any]


class Fit(NamedTuple):
    """A polynomial in `v` for `target(v)`.

    `weight(v)` turns its absolute error into the relative error of the result.
    """

    name: str
    formula: str
    degree: int
    low: float
    high: float
    target: Function
    weight: Function


def odd_series(name: str, function: Function, degree: int, limit: float) -> Fit:
    return Fit(
        name,
        f"{name.lower()}(x) = x + x^3 P(x^2)",
        degree,
        0,
        limit**2,
        lambda v: (function(mp.sqrt(v)) / mp.sqrt(v) - 1) / v,
        lambda v: v * mp.sqrt(v) / function(mp.sqrt(v)),
    )


def scaled_erfc(q: Any) -> Any:
    x = 2 * q / (1 - q)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


FITS = [
    Fit(
        "Exp",
        "exp(x) = 1 + x + x^2 P(x)",
        4,
        -0.3467,
        0.3467,
        lambda v: (mp.expm1(v) - v) / v**2,
        lambda v: v**2 / mp.expm1(v),
    ),
    Fit(
        "Log",
        "log(1 + x) = x + x^2 P(x)",
        8,
        0.5**0.5 - 1,
        2**0.5 - 1,
        lambda v: (mp.log1p(v) - v) / v**2,
        lambda v: v**2 / mp.log1p(v),
    ),
    Fit(
        "Erf",
        "erfc(x) = exp(-x + x P(x))",
        8,
        0,
        4.25,
        lambda v: mp.log(mp.erfc(v)) / v + 1,
        # The floor keeps the polynomial near its target where erf rounds to 1.
        lambda v: v * (mp.erfc(v) + 1e-6) / mp.erf(v),
    ),
    Fit(
        "Erfc",
        "erfc(x) = exp(-x^2) (1 + q P(q)) / (1 + 2x), where q = x / (x + 2)",
        9,
        0,
        10.1 / 12.1,
        lambda v: (scaled_erfc(v) - 1) / v,
        lambda v: v / scaled_erfc(v),
    ),
    odd_series("Sin", mp.sin, 2, 0.79),
    Fit(
        "Cos",
        "cos(x) = 1 + x^2 P(x^2)",
        3,
        0,
        0.79**2,
        lambda v: (mp.cos(mp.sqrt(v)) - 1) / v,
        lambda v: v / mp.cos(mp.sqrt(v)),
    ),
    odd_series("Asin", mp.asin, 4, 0.5),
    odd_series("Atan", mp.atan, 7, 1),
    Fit(
        "ShortExp2",
        "exp2(x) = 1 + x P(x)",
        3,
        -0.5,
        0.5,
        lambda v: (2**v - 1) / v,
        lambda v: v / 2**v,
    ),
    Fit(
        "ShortErfc",
        "erfc(x) = exp2(x P(x))",
        6,
        0,
        4,
        lambda v: mp.log(mp.erfc(v), 2) / v,
        lambda v: v * mp.log(2),
    ),
]


def minimax(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Lawson's method: least squares, with more weight wherever the error is large."""
    weights = np.ones(len(values))
    for _ in range(200):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis * root[:, None], values * root, rcond=None)[0]
        weights *= np.abs(basis @ solution - values) + 1e-30
        weights /= weights.sum()
    return solution


def solve(fit: Fit) -> tuple[list[float], float]:
    """Rounds one coefficient at a time, and lets the later ones make up for it."""
    angles = (np.arange(600) + 0.5) * np.pi / 600
    points = fit.low + (fit.high - fit.low) * (1 - np.cos(angles)) / 2
    weight = np.array([abs(float(fit.weight(mp.mpf(v)))) for v in points])
    rest = weight * np.array([float(fit.target(mp.mpf(v))) for v in points])
    basis = weight[:, None] * np.vander(points, fit.degree + 1, increasing=True)
    coefficients = []
    for power in range(fit.degree + 1):
        coefficients.append(float(np.float32(minimax(basis[:, power:], rest)[0])))
        rest -= coefficients[-1] * basis[:, power]
    return coefficients, float(np.abs(rest).max())


def main() -> None:
    mp.mp.dps = 50
    guard = "NVPRIMS_LIB_CONVERSION_ELEMENTWISE_COEFFICIENTS_H"
    print("//===- Coefficients.h - Written by tools/fit_math.py ".ljust(75, "-") + "===//")
    print(f"\n#ifndef {guard}\n#define {guard}\n\n// clang-format off")
    print("namespace mlir::nvprims {\n")
    for fit in FITS:
        coefficients, error = solve(fit)
        print(f"/// {fit.formula}.")
        print(f"/// The relative error on [{fit.low:.4g}, {fit.high:.4g}] is {error:.1e}.")
        print(f"inline constexpr double k{fit.name}Polynomial[] = {{")
        numbers = " ".join(f"{c:.9g}," for c in coefficients)
        print(textwrap.indent(textwrap.fill(numbers, 76), "    ") + "\n};\n")
    print(f"}} // namespace mlir::nvprims\n// clang-format on\n\n#endif // {guard}")


if __name__ == "__main__":
    main()
