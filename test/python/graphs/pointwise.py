"""Each pointwise primitive: its element types and its meaning in eager PyTorch."""

from collections.abc import Callable
from typing import NamedTuple

import torch

BOOL = (torch.bool,)
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
COMPLEXES = (torch.complex64, torch.complex128)
BITS = BOOL + INTEGERS
REALS = INTEGERS + FLOATS
ORDERED = BOOL + REALS
INEXACT = FLOATS + COMPLEXES
NUMERIC = REALS + COMPLEXES
ALL = BOOL + NUMERIC


class Primitive(NamedTuple):
    function: Callable[..., torch.Tensor]
    arity: int
    dtypes: tuple[torch.dtype, ...]
    # On real floats, the result is correctly rounded.
    exact: bool

    def __call__(self, *operands: torch.Tensor) -> torch.Tensor:
        """Computes 16-bit floats in f32, as eager does in all but a few scalar loops."""
        dtype = operands[0].dtype
        if dtype not in (torch.float16, torch.bfloat16):
            return self.function(*operands)
        result = self.function(*(x.float() for x in operands))
        return result.to(dtype) if result.is_floating_point() else result


def _divide(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if x.dtype not in INTEGERS:
        return x / y
    if x.dtype == torch.uint8:
        return x // y
    # Eager traps on the lowest integer over -1.
    return torch.where(y == -1, -x, x.div(y.where(y != -1, 1), rounding_mode="trunc"))


def _strided(x: torch.Tensor) -> torch.Tensor:
    """Leads eager to its scalar loop. Its vector loop gives NaN for a remainder whose quotient
    overflows, and infinity for `sinh` and `cosh` as soon as `exp` overflows."""
    return torch.stack([x, x], -1)[..., 0]


def _fmod(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if x.is_floating_point():
        return torch.fmod(_strided(x), y)
    return torch.fmod(x, y if x.dtype == torch.uint8 else y.where(y != -1, 1))


def _remainder(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if x.is_floating_point():
        return torch.remainder(_strided(x), y)
    return torch.remainder(x, y if x.dtype == torch.uint8 else y.where(y != -1, 1))


def _log1p(x: torch.Tensor) -> torch.Tensor:
    """A subnormal is its own result. Eager loses its last bit, and so gives 0 for the least."""
    return x.log1p().where(x.is_complex() | (x.abs() >= torch.finfo(x.dtype).tiny), x)


def _by_parts(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """Eager first multiplies a complex addend by 1 + 0i, which spreads infinities as NaN. Its
    vector loop negates a zero part to +0, where its scalar loop gives -0."""
    return lambda *xs: (
        torch.complex(function(*(x.real for x in xs)), function(*(x.imag for x in xs)))
        if xs[0].is_complex()
        else function(*xs)
    )


_SPELLINGS: dict[str, Callable[..., torch.Tensor]] = {
    "add": _by_parts(torch.add),
    "sub": _by_parts(torch.sub),
    "neg": _by_parts(torch.neg),
    "sinh": lambda x: _strided(x).sinh(),
    "cosh": lambda x: _strided(x).cosh(),
    "log1p": _log1p,
    "div": _divide,
    "fmod": _fmod,
    "remainder": _remainder,
    "shift_left": torch.bitwise_left_shift,
    "shift_right": torch.bitwise_right_shift,
}
_FAMILIES = [
    ("abs neg", 1, NUMERIC, True),
    ("real imag", 1, COMPLEXES, True),
    ("clone isfinite", 1, ALL, True),
    ("bitwise_not", 1, BITS, True),
    ("ceil floor round trunc", 1, REALS, True),
    ("sign", 1, ORDERED, True),
    ("reciprocal", 1, INEXACT, True),
    ("acos asin atan atanh cos cosh exp expm1 log log10 log1p log2", 1, INEXACT, False),
    ("rsqrt sin sinh sqrt tan tanh", 1, INEXACT, False),
    ("erf erfc lgamma", 1, FLOATS, False),
    ("add mul eq ne", 2, ALL, True),
    ("sub div", 2, NUMERIC, True),
    ("pow", 2, NUMERIC, False),
    ("atan2", 2, FLOATS, False),
    ("bitwise_and bitwise_or bitwise_xor", 2, BITS, True),
    ("fmod remainder", 2, REALS, True),
    ("maximum minimum ge gt le lt", 2, ORDERED, True),
    ("shift_left shift_right", 2, INTEGERS, True),
    ("complex", 2, (torch.float32, torch.float64), True),
]
PRIMITIVES = {
    name: Primitive(_SPELLINGS.get(name) or getattr(torch, name), arity, dtypes, exact)
    for names, arity, dtypes, exact in _FAMILIES
    for name in names.split()
}
DIVISIONS = ("div", "fmod", "remainder")
