"""Sizes, strides and layouts, as integers or as sympy expressions.

Nothing here adds a guard: an answer holds for every value that the guards let the symbols take.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import sympy
import torch

from .. import _torch

Size: TypeAlias = Any  # an int or a sympy expression
Shape: TypeAlias = tuple[Size, ...]

_UNKNOWN_SIZE = 1024
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def plain(value: Any) -> Any:
    """A number where `value` is known, or else its sympy expression."""
    if type(value) is int:
        return value
    if isinstance(value, SYMBOLIC):
        # To broadcast or squeeze, PyTorch guards that a size such as n // 2 is 1, but it goes on
        # writing the expression.
        hint = value.node.hint
        if type(hint) is int and hint in (0, 1) and _torch.statically_known_true(value == hint):
            return hint
        value = value.node.expr
    if not isinstance(value, sympy.Basic) or value.free_symbols:
        return value
    if value in (sympy.true, sympy.false):
        return bool(value)
    return int(value) if value.is_integer else float(value)


def shape_of(sizes: Iterable[Any]) -> Shape:
    return tuple([size if type(size) is int else plain(size) for size in sizes])


def likely_sizes(fake: torch.Tensor) -> list[int]:
    """Those of the traced call, and a guess for those that depend on data."""
    return [s if isinstance(s, int) else int(s.node.hint or _UNKNOWN_SIZE) for s in fake.shape]


def estimate_bytes(fake: torch.Tensor) -> int:
    return int(math.prod(likely_sizes(fake)) * fake.dtype.itemsize)


def is_static(*sizes: Size) -> bool:
    return all(isinstance(size, int) for size in sizes)


def free_symbols(sizes: Any) -> set[sympy.Symbol]:
    if isinstance(sizes, (tuple, list)):
        return {symbol for size in sizes for symbol in free_symbols(size)}
    return sizes.free_symbols if isinstance(sizes, sympy.Basic) else set()


def product(sizes: Iterable[Size]) -> Size:
    return plain(math.prod(sizes))


def floor_div(a: Size, b: Size) -> Size:
    return a // b if is_static(a, b) else plain(_torch.FloorDiv(a, b))


def smaller(a: Size, b: Size) -> Size:
    return min(a, b) if is_static(a, b) else plain(_torch.Min(a, b))


def larger(a: Size, b: Size) -> Size:
    return max(a, b) if is_static(a, b) else plain(_torch.Max(a, b))


def from_end(position: Size, size: Size) -> Size:
    """Counts a negative position from the end of an axis."""
    if isinstance(position, int):
        return plain(position + size) if position < 0 else position
    if position.is_nonnegative:
        return position
    return position - size * larger(smaller(position, 0), -1)


def dense_strides(shape: Shape, order: Sequence[int]) -> Shape:
    """The strides of a dense tensor whose axes lie in `order`, outermost first."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = stride
        stride = stride * shape[axis]
    return shape_of(strides)


def _unless_empty(size: Size) -> Size:
    """Drops the max(1, n) that PyTorch puts into strides for the sake of empty tensors."""
    if isinstance(size, int):
        return size
    return sympy.expand(
        size.replace(
            lambda e: isinstance(e, (_torch.Max, sympy.Max)) and len(e.args) == 2 and 1 in e.args,
            lambda e: e.args[0] * e.args[1],
        )
    )


def dense_order(tensor: torch.Tensor) -> tuple[int, ...] | None:
    """The axes from the outermost in memory to the innermost, or None unless dense."""
    shape, strides = shape_of(tensor.shape), shape_of(tensor.stride())
    if 0 in shape:
        return tuple(range(len(shape)))
    left = {axis: _unless_empty(strides[axis]) for axis, size in enumerate(shape) if size != 1}
    order: list[int] = []
    expected = 1
    while left:
        axis = next((axis for axis in reversed(left) if left[axis] == expected), None)
        if axis is None:
            return None
        del left[axis]
        order.insert(0, axis)
        expected = _unless_empty(expected * shape[axis])
    # An axis of size 1 may lie anywhere. It follows the axis before it.
    for axis, size in enumerate(shape):
        if size == 1:
            order.insert(order.index(axis - 1) + 1 if axis else 0, axis)
    return tuple(order)


def inverse(permutation: Sequence[int]) -> list[int]:
    return sorted(range(len(permutation)), key=permutation.__getitem__)


def to_python(value: Any) -> str:
    """Python source for a size, or a tuple of sizes, in which each symbol is a variable."""
    if isinstance(value, tuple):
        return "(" + "".join(f"{to_python(item)}, " for item in value) + ")"
    if isinstance(value, sympy.Basic):
        return f"({_torch.PythonPrinter().doprint(value)})"
    return repr(value)
