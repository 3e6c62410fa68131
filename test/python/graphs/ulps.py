"""Measures the worst error of each f32 math function, and prints a table."""

import argparse
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch

from .module import Module
from .pointwise import PRIMITIVES

# The errors that docs/numerics.md promises, in units in the last place.
BOUNDS = {
    **dict.fromkeys(["sqrt"], 0.5),
    **dict.fromkeys(["lgamma", "pow"], 1),
    **dict.fromkeys(["acos", "exp", "log", "rsqrt"], 1.5),
    **dict.fromkeys(["atan", "cos", "cosh", "expm1", "log10", "log1p", "log2", "sin", "sinh"], 2),
    **dict.fromkeys(["asin", "atan2", "atanh", "erf", "tanh"], 3),
    **dict.fromkeys(["erfc", "tan"], 5),
}
CHUNK = 1 << 18


class Worst(NamedTuple):
    ulps: float
    at: list[float]


def sweep(step: int) -> Iterator[torch.Tensor]:
    """Yields every `step`th f32, after the special values and those hard to reduce."""
    special = torch.tensor([0, 1e-45, 0.5, 1, 2, 3.4028234e38, math.inf, math.nan])
    hard = (torch.arange(1, 50000, dtype=torch.float64) * (math.pi / 2)).float()
    yield torch.cat([special, hard, -special, -hard])
    for start in range(-(1 << 31), 1 << 31, step * CHUNK):
        end = min(start + step * CHUNK, 1 << 31)
        yield torch.arange(start, end, step).int().view(torch.float32)


def second_operand(name: str, x: torch.Tensor) -> torch.Tensor:
    """Draws operands for which the result is neither trivial nor out of range."""
    noise = torch.rand(len(x), generator=torch.Generator().manual_seed(0)) * 2 - 1
    if name == "atan2":
        return x * noise * 4
    exponent = noise * 160 / x.abs().log2()
    return torch.where(x < 0, exponent.round(), exponent)


def count_ulps(actual: torch.Tensor, exact: torch.Tensor) -> torch.Tensor:
    rounded = exact.float()
    ulp = torch.exp2(exact.abs().log2().floor().clamp(-126, 127) - 23)
    # Overflow counts as the power of two that follows the largest f32.
    error = (actual.double().clamp(-(2.0**128), 2.0**128) - exact).abs() / ulp
    error = error.nan_to_num(math.inf, math.inf)
    error[(actual.isnan() & exact.isnan()) | (actual.isinf() & (actual == rounded))] = 0
    error[(exact == 0) & (actual.signbit() != exact.signbit())] = math.inf
    return error


def measure(name: str, step: int, target: str = "cpu") -> Worst:
    primitive = PRIMITIVES[name]
    names = ["%x", "%y"][: primitive.arity]
    arguments = ", ".join(f"{name}: tensor<?xf32>" for name in names)
    module = Module(
        f"""func.func @main({arguments}) -> tensor<?xf32> {{
          %r = nvprims.{name} {", ".join(names)} : tensor<?xf32>
          return %r : tensor<?xf32>
        }}""",
        target,
    )
    worst = Worst(0, [])
    for x in sweep(step):
        operands = [x] if primitive.arity == 1 else [x, second_operand(name, x)]
        actual = torch.empty_like(x)
        module.run(operands, [actual])
        ulps, index = count_ulps(actual, primitive(*(x.double() for x in operands))).max(0)
        worst = max(worst, Worst(ulps.item(), [x[index].item() for x in operands]))
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=sorted(BOUNDS))
    parser.add_argument("--step", type=int, default=1021, help="1 tries every f32")
    parser.add_argument("--target", default="cpu")
    arguments = parser.parse_args()
    print("| Function | Bound | Worst seen | At |\n|---|---|---|---|")
    passed = True
    for name in arguments.functions:
        worst = measure(name, arguments.step, arguments.target)
        at = ", ".join(f"{x:.9g}" for x in worst.at)
        print(f"| {name} | {BOUNDS[name]} | {worst.ulps:.2f} | {at} |", flush=True)
        passed &= worst.ulps <= BOUNDS[name]
    return 0 if passed else 1


if __name__ == "__main__":
    raise SystemExit(main())
