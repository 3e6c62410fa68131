"""Batch, layer and group normalisation, and their gradients."""

from collections.abc import Sequence
from typing import Any

from ..sizes import Size, floor_div, product
from ..syntax import float_literal
from ..value import Value, compute_type
from .reductions import mean_of
from .table import Call, aten, lowers, optional_operands, static

Optional = Value | None


def _all_but_channels(x: Value) -> list[int]:
    return [axis for axis in range(x.rank) if axis != 1]


def _flat(values: Any) -> Any:
    """Eager takes a value for each channel in any shape."""
    return values and values.view([product(values.shape)])


def _per_channel(values: Value, x: Value) -> Value:
    return values.to(x.dtype).broadcast(x.shape, [1])


@lowers(aten._native_batch_norm_legit_functional)
def batch_norm(
    c: Call,
    x: Value,
    weight: Optional,
    bias: Optional,
    mean: Optional,
    variance: Optional,
    training: bool,
    momentum: float,
    eps: float,
) -> list[Any]:
    static(eps)
    stored: tuple[Any, ...] = mean, variance
    weight, bias, mean, variance = map(_flat, (weight, bias, mean, variance))
    running = {} if training else {"running_mean": mean, "running_var": variance}
    operands = optional_operands(weight=weight, bias=bias, **running)
    statistic = ((x.shape[1],), compute_type(x.dtype))
    results = c.builder.ops(
        f"nvprims.native_batch_norm {x.require('f').name}{operands}{' training' * training}"
        f" eps {float_literal(eps)} : {x.type}",
        (x.shape, x.dtype),
        statistic,
        statistic,
    )
    if training and mean and variance:
        axes = _all_but_channels(x)
        batch_variance, batch_mean = x.widen().var_mean(axes)
        count = batch_mean.like(product(x.shape[axis] for axis in axes))
        mean = batch_mean * momentum + mean.widen() * (1 - momentum)
        unbiased = batch_variance * (count / (count - 1))
        variance = unbiased * momentum + variance.widen() * (1 - momentum)
    return [*results, *(new and new.view(old.shape) for new, old in zip((mean, variance), stored))]


@lowers(aten._native_batch_norm_legit_no_training)
def batch_norm_inference(c: Call, *args: Any) -> list[Any]:
    return batch_norm(c, *args[:5], False, *args[5:])[:3]  # type: ignore[call-arg]


@lowers(aten._native_batch_norm_legit.no_stats)
def batch_norm_without_statistics(c: Call, *args: Any) -> list[Any]:
    return batch_norm(c, *args[:3], None, None, *args[3:])[:3]  # type: ignore[call-arg]


@lowers(aten._batch_norm_with_update_functional)
def batch_norm_with_reserve(c: Call, *args: Any) -> list[Any]:
    results = batch_norm(c, *args[:5], True, *args[5:])  # type: ignore[call-arg]
    return [*results[:3], c.full(0), *results[3:]]


@lowers(aten.native_batch_norm_backward.default)
def batch_norm_backward(
    c: Call,
    gradient: Value,
    x: Value,
    weight: Optional,
    running_mean: Value,
    running_variance: Value,
    mean: Value,
    invstd: Value,
    training: bool,
    eps: float,
    wanted: Sequence[bool],
) -> list[Value]:
    gradient, x, axes = gradient.widen(), x.widen(), _all_but_channels(x)
    if not training:
        mean, invstd = running_mean, (running_variance.to(x.dtype) + eps).apply("rsqrt")
    invstd = invstd.to(x.dtype)
    centred = x - _per_channel(mean, x)
    total, dot = gradient.sum(axes), (gradient * centred).sum(axes)
    if training:
        count = product(x.shape[axis] for axis in axes)
        slope = _per_channel(dot * invstd * invstd / count, x)
        gradient = gradient - _per_channel(total / count, x) - centred * slope
    return [gradient * _per_channel(invstd * weight if weight else invstd, x), dot * invstd, total]


@lowers(aten.native_layer_norm.default)
def layer_norm(
    c: Call, x: Value, shape: Sequence[Size], weight: Optional, bias: Optional, eps: float
) -> list[Value]:
    static(eps)
    first = x.rank - len(shape)
    statistic = (x.shape[:first], compute_type(x.dtype))
    y, *statistics = c.builder.ops(
        f"nvtensor.layer_norm {x.require('f').name}{optional_operands(weight=weight, bias=bias)}"
        f" dim {first} eps {float_literal(eps)} : {x.type}",
        (x.shape, x.dtype),
        statistic,
        statistic,
    )
    return [y, *(values.unsqueeze(*range(first, x.rank)) for values in statistics)]


@lowers(aten.native_layer_norm_backward.default)
def layer_norm_backward(
    c: Call,
    gradient: Value,
    x: Value,
    shape: Sequence[Size],
    mean: Value,
    invstd: Value,
    weight: Optional,
    bias: Optional,
    wanted: Sequence[bool],
) -> list[Value]:
    first = x.rank - len(shape)
    rows, row = list(range(first)), list(range(first, x.rank))
    gradient = gradient.widen()
    normal = (x.widen() - mean.widen()) * invstd.widen()
    scaled = gradient * weight.widen() if weight else gradient
    inner = scaled - mean_of(scaled, row, True) - normal * mean_of(scaled * normal, row, True)
    return [inner * invstd.widen(), (gradient * normal).sum(rows), gradient.sum(rows)]


@lowers(aten.native_group_norm.default)
def group_norm(
    c: Call,
    x: Value,
    weight: Optional,
    bias: Optional,
    batch: Size,
    channels: Size,
    area: Size,
    groups: int,
    eps: float,
) -> list[Value]:
    x, per_group = x.widen(), [batch, groups, floor_div(channels, groups)]
    grouped = x.view([*per_group, *x.shape[2:]])
    is_channels_last = x.rank > 2 and c.node.args[0].meta["val"].stride(1) == 1
    if weight and is_channels_last and 1 not in x.shape[1:]:
        return _group_norm_by_channels(x, grouped, weight, bias, eps)
    variance, mean = grouped.var_mean(range(2, grouped.rank))
    invstd = (variance + eps).apply("rsqrt")
    y = (grouped - mean.broadcast(grouped.shape, [0, 1])) * invstd.broadcast(grouped.shape, [0, 1])
    y = y.view(x.shape)
    y = y * _per_channel(weight, y) if weight else y
    return [y + _per_channel(bias, y) if bias else y, mean, invstd]


def _group_norm_by_channels(
    x: Value, grouped: Value, weight: Value, bias: Optional, eps: float
) -> list[Value]:
    """A group is only a few bytes of each channels-last pixel, so whole pixels are read."""
    within, centres = grouped.var_mean(range(3, grouped.rank))
    between, mean = centres.var_mean([2])
    invstd = (between + mean_of(within, [2], False) + eps).apply("rsqrt")

    def by_group(values: Value) -> Value:
        return values.to(x.dtype).view([1, *grouped.shape[1:3]])

    scale = invstd.unsqueeze(2) * by_group(weight)
    shift = -mean.unsqueeze(2) * scale
    shift = shift + by_group(bias) if bias else shift
    scale, shift = (v.view(x.shape[:2]).broadcast(x.shape, [0, 1]) for v in (scale, shift))
    return [x * scale + shift, mean, invstd]
