"""Arithmetic, comparisons and selection, with eager's type promotion."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy
import torch

from ... import _torch
from ..._errors import Unsupported
from ..builder import is_float
from ..sizes import estimate_bytes
from ..value import Value, compute_type, kind_of
from .table import Call, aten, lowers, prims, static


def _type_of_number(number: Any) -> torch.dtype:
    if isinstance(number, (bool, sympy.logic.boolalg.BooleanFunction, sympy.Rel)):
        return torch.bool
    if isinstance(number, complex):
        return torch.get_default_dtype().to_complex()
    if isinstance(number, float) or is_float(number):
        return torch.get_default_dtype()
    return torch.int64


def common_type(*operands: Any) -> torch.dtype:
    """torch.result_type: numbers and 0-d tensors count only where they are of a higher kind."""
    tiers = (
        [x.dtype for x in operands if isinstance(x, Value) and x.rank],
        [x.dtype for x in operands if isinstance(x, Value) and not x.rank],
        [_type_of_number(x) for x in operands if not isinstance(x, Value)],
    )
    result, *lower = [reduce(torch.promote_types, tier) for tier in tiers if tier]
    for dtype in lower:
        if "bifc".index(kind_of(dtype)) > "bifc".index(kind_of(result)):
            keeps_width = dtype.is_complex and result.is_floating_point
            result = compute_type(result).to_complex() if keeps_width else dtype
    return result


def operand(c: Call, x: Any, dtype: torch.dtype | None = None) -> Value:
    """A tensor or a number, rounded to the result's type or to `dtype`."""
    dtype = dtype or c.dtype
    return x.to(dtype) if isinstance(x, Value) else c.builder.full(x, c.shape, dtype)


def _scalar_or_rounded(c: Call, x: Any) -> Value:
    """In the type of the computation. Eager does not round a scalar factor to 16 bits first."""
    if isinstance(x, Value) and x.rank:
        return x.to(c.dtype).widen()
    return operand(c, x, compute_type(c.dtype))


def formula(*ops: Any) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Registers a function of tensors that is computed in at least f32, and rounded once."""

    def register(function: Callable[..., Value]) -> Callable[..., Value]:
        @lowers(*ops)
        def lowering(c: Call, *args: Any, **kwargs: Any) -> Value:
            wide = (x.to(c.dtype).widen() if isinstance(x, Value) else x for x in args)
            return function(*wide, **kwargs)

        return function

    return register


def _divisor(c: Call, b: Any) -> Any:
    """On a GPU, eager's integer division by zero raises nothing and promises no value."""
    if c.importer.device.type == "cpu" or c.dtype.is_floating_point or not isinstance(b, Value):
        return b
    b = operand(c, b)
    return b.eq(0).where(1, b) if b.kind == "i" else b


def _primitive(name: str) -> Callable[..., Value]:
    return lambda c, x, *others: operand(c, x).apply(name, *others)


def _comparison(name: str) -> Callable[..., Value]:
    def lowering(c: Call, a: Any, b: Any) -> Value:
        dtype = common_type(a, b)
        return operand(c, a, dtype).apply(name, b)

    return lowering


for _name in """
    acos asin atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor cos cosh erf erfc
    exp expm1 lgamma log log10 log1p log2 maximum minimum neg reciprocal rsqrt sign
    sin sinh sqrt tan
""".split():
    lowers(getattr(aten, _name))(_primitive(_name))
lowers(aten.fmod)(lambda c, a, b: operand(c, a).apply("fmod", _divisor(c, b)))
lowers(aten.remainder)(lambda c, a, b: operand(c, a).apply("remainder", _divisor(c, b)))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    lowers(getattr(aten, _name))(_comparison(_name))
for _name in ("ceil", "floor", "trunc", "round"):
    lowers(getattr(aten, _name).default)(
        lambda c, x, name=_name: x if x.kind in "bi" else x.apply(name)
    )
for _name in ("and", "or", "xor"):
    lowers(getattr(aten, f"logical_{_name}"))(_primitive(f"bitwise_{_name}"))
lowers(aten.logical_not)(_primitive("bitwise_not"))
lowers(aten.bitwise_left_shift, aten.__lshift__)(_primitive("shift_left"))
lowers(aten.bitwise_right_shift, aten.__rshift__)(_primitive("shift_right"))
lowers(aten.abs)(lambda c, x: x if x.kind == "b" else abs(x))
lowers(aten.isnan)(lambda c, x: x.ne(x))
lowers(aten._conj, aten._conj_physical, aten.conj_physical)(lambda c, x: operand(c, x).conj())
lowers(aten._neg_view)(lambda c, x: -x)


# From this size on, a call of ATen costs less than one of the slow kernels below.
_LARGE_BYTES = 1 << 16


def _is_large_on_the_cpu(c: Call) -> bool:
    importer = c.importer
    is_whole_op = c.result is c.node.meta["val"]  # and not one member of a foreach
    may_call = is_whole_op and not (importer.standalone or importer.targets_gpu)
    return may_call and estimate_bytes(c.result) >= _LARGE_BYTES


def _interleaves(c: Call) -> bool:
    """Kernels store the parts of a complex output one by one, five times slower than ATen."""
    is_output = any(user.op == "output" for user in c.node.users)
    return c.dtype.is_complex and is_output and _is_large_on_the_cpu(c)


@lowers(aten._to_copy, prims.convert_element_type, prims.device_put)
def convert(c: Call, x: Value, *_: Any, **__: Any) -> Any:
    return c.importer.call_host(c.node) if x.kind != "c" and _interleaves(c) else x


@lowers(aten.copy.default)
def copy(c: Call, destination: Value, source: Any, non_blocking: bool = False) -> Value:
    source = operand(c, source)
    return source.squeeze(*range(source.rank - destination.rank))


@lowers(aten.complex)
def complex_(c: Call, real: Value, imag: Value) -> Any:
    return c.importer.call_host(c.node) if _interleaves(c) else real.apply("complex", imag)


lowers(aten.polar)(lambda c, r, t: (r * t.apply("cos")).apply("complex", r * t.apply("sin")))


def _add(c: Call, name: str, a: Any, b: Any, alpha: Any) -> Value:
    if alpha == 1 and all(isinstance(x, Value) and x.dtype == c.dtype for x in (a, b)):
        return a.apply(name, b)
    if c.importer.device.type == "cpu":
        # Unlike its products and its CUDA kernels, eager's CPU sum rounds scalars to 16 bits.
        a, b, factor = (operand(c, x).widen() for x in (a, b, alpha))
    else:
        a, b, factor = (_scalar_or_rounded(c, x) for x in (a, b, alpha))
    return a.apply(name, b if alpha == 1 else b * factor)


lowers(aten.add)(lambda c, a, b, alpha=1: _add(c, "add", a, b, alpha))
lowers(aten.sub)(lambda c, a, b, alpha=1: _add(c, "sub", a, b, alpha))
lowers(aten.rsub)(lambda c, a, b, alpha=1: _add(c, "sub", b, a, alpha))


def _scale(c: Call, name: str, a: Any, b: Any) -> Value:
    if isinstance(b, Value) and (b.rank or b.dtype == c.dtype):
        return operand(c, a).apply(name, b)
    return operand(c, a).widen().apply(name, _scalar_or_rounded(c, b))


@lowers(aten.mul)
def mul(c: Call, a: Any, b: Any) -> Value:
    return a.scale_weights(b) if c.node.meta.get("scales_weights") else _scale(c, "mul", a, b)


@lowers(aten.div, aten.true_divide)
def div(c: Call, a: Any, b: Any, rounding_mode: str | None = None) -> Value:
    if rounding_mode is None:
        return _scale(c, "div", a, b)
    if rounding_mode == "floor":
        return floor_divide(c, a, b)
    return _scale(c, "div", a, _divisor(c, b)).apply("trunc")


@lowers(aten.floor_divide)
def floor_divide(c: Call, a: Any, b: Any) -> Value:
    a, b = operand(c, a).widen(), _scalar_or_rounded(c, _divisor(c, b))
    rest = a.apply("fmod", b)
    rounded_up = rest.ne(0) & (rest < 0).ne(b < 0)
    if a.kind == "i":
        return a / b - rounded_up.to(a.dtype)
    # As Python does: the quotient of the exact multiple is an integer but for its rounding.
    exact = (a - rest) / b - rounded_up.to(a.dtype)
    floor = exact.apply("floor")
    floor = (exact - floor > 0.5).where(floor + 1, floor)
    return b.eq(0).where(a / b, exact.eq(0).where(copysign(a.like(0), a / b), floor))


_POWERS: dict[float, Callable[[Value], Value]] = {
    0: lambda x: x.like(1),
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: lambda x: x.apply("sqrt"),
    -0.5: lambda x: x.apply("rsqrt"),
    -1: lambda x: x.apply("reciprocal"),
    -2: lambda x: (x * x).apply("reciprocal"),
}


@lowers(aten.pow)
def pow_(c: Call, base: Any, exponent: Any) -> Any:
    # Kernels call libm for each element of an f64 power, where ATen has a vector form.
    if c.dtype == torch.float64 and isinstance(exponent, Value) and _is_large_on_the_cpu(c):
        return c.importer.call_host(c.node)
    base = operand(c, base).widen()
    if isinstance(exponent, (int, float)):
        if exponent < 0 and base.kind in "bi":
            raise Unsupported("an integer has a negative power")
        if exponent in _POWERS:
            return _POWERS[exponent](base)
    return base.apply("pow", operand(c, exponent))


@lowers(aten.where.self)
def where(c: Call, condition: Value, a: Value, b: Value) -> Value:
    return condition.where(operand(c, a), operand(c, b))


@lowers(aten.masked_fill)
def masked_fill(c: Call, x: Value, mask: Value, value: Any) -> Value:
    return mask.where(operand(c, value), x)


@lowers(aten.clamp, aten.clamp_min)
def clamp(c: Call, x: Value, low: Any = None, high: Any = None) -> Value:
    x = operand(c, x)
    x = x if low is None else x.maximum(low)
    return x if high is None else x.minimum(high)


lowers(aten.clamp_max)(lambda c, x, high: clamp(c, x, None, high))


def _sign_bit(x: Value) -> Value:
    if x.kind != "f":
        return x < 0
    return x.bitcast({2: torch.int16, 4: torch.int32, 8: torch.int64}[x.dtype.itemsize]) < 0


@formula(aten.copysign)
def copysign(x: Value, sign: Any) -> Value:
    sign = sign if isinstance(sign, Value) else x.like(sign)
    return _sign_bit(sign).where(-abs(x), abs(x))


@lowers(aten.isinf)
def isinf(c: Call, x: Value) -> Value:
    if x.kind == "c":
        return isinf(c, x.apply("real")) | isinf(c, x.apply("imag"))
    return abs(x).eq(math.inf) if x.kind == "f" else c.full(False)


lowers(aten.signbit)(lambda c, x: _sign_bit(x))
formula(aten.exp2)(lambda x: x.like(2).apply("pow", x))
formula(aten.fmax)(lambda a, b: (b.ne(b) | (a > b)).where(a, b))
formula(aten.fmin)(lambda a, b: (b.ne(b) | (a < b)).where(a, b))
formula(aten.addcmul)(lambda x, a, b, value=1: x + (a if value == 1 else a * value) * b)
formula(_torch.fma)(lambda a, b, x: a * b + x)
formula(aten.addcdiv)(lambda x, a, b, value=1: x + (a if value == 1 else a * value) / b)

# Beyond this, x * x + 1 rounds to x * x in every float type.
_HUGE = 2.0**28


@formula(aten.asinh)
def asinh(x: Value) -> Value:
    size = abs(x.require("f"))
    near = (size + size * size / ((size * size + 1).apply("sqrt") + 1)).apply("log1p")
    return copysign((size > _HUGE).where(size.apply("log") + math.log(2), near), x)


@formula(aten.acosh)
def acosh(x: Value) -> Value:
    past = x.require("f") - 1
    near = (past + past.apply("sqrt") * (x + 1).apply("sqrt")).apply("log1p")
    return (x > _HUGE).where(x.apply("log") + math.log(2), near)


@formula(aten.hypot)
def hypot(a: Value, b: Value) -> Value:
    return abs(a.apply("complex", b))


@formula(aten.lerp)
def lerp(start: Value, end: Value, weight: Any) -> Value:
    span = end - start
    if isinstance(weight, (int, float)):
        return start + span * weight if abs(weight) < 0.5 else end - span * (1 - weight)
    weight = weight if isinstance(weight, Value) else span.like(weight)
    return (abs(weight) < 0.5).where(start + span * weight, end - span * (1 - weight))


@formula(aten.round.decimals)
def round_decimals(x: Value, decimals: int) -> Value:
    static(decimals)
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return (x.require("f") / scale).apply("round") * scale
    return (x.require("f") * scale).apply("round") / scale
