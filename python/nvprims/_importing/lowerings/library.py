"""Matrix products and convolution."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..value import Value, compute_type
from .table import Call, aten, lowers, optional_operands, per_axis, static


def matmul(a: Value, b: Value) -> Value:
    shape = (*a.shape[:-1], b.shape[-1])
    if a.shape[-1] == 0:
        return a.builder.full(0, shape, a.dtype)
    text = f"nvtensor.matmul {a.require('ifc').name}, {b.name} : {a.type}, {b.type} -> {{}}"
    return a.builder.op(text, shape, a.dtype)


def _times_vector(a: Value, b: Value) -> Value:
    return matmul(a, b.unsqueeze(1)).squeeze(1)


lowers(aten.mm.default, aten.bmm.default)(lambda c, a, b: matmul(a, b))
lowers(aten.mv)(lambda c, a, b: _times_vector(a, b))
lowers(aten.dot)(lambda c, a, b: (a.widen() * b.widen()).sum([0]))


def _scaled_sum(
    c: Call,
    addend: Value,
    multiply: Callable[..., Value],
    a: Value,
    b: Value,
    beta: Any,
    alpha: Any,
) -> Any:
    """Eager scales and adds before it rounds to 16 bits, which ATen's kernel does at full speed."""
    if a.dtype != compute_type(a.dtype) and (alpha, beta) != (1, 0) and not c.importer.standalone:
        return c.importer.call_host(c.node)
    term = multiply(a, b) if (alpha, beta) == (1, 0) else multiply(a.widen(), b.widen())
    term = term if alpha == 1 else term * alpha
    return term if beta == 0 else term + (addend if beta == 1 else addend.widen() * beta)


@lowers(aten.addmm.default, aten.baddbmm.default)
def addmm(c: Call, addend: Value, a: Value, b: Value, beta: Any = 1, alpha: Any = 1) -> Any:
    is_bias = (alpha, beta, addend.shape) == (1, 1, b.shape[-1:]) and b.rank == 2
    if a.dtype.itemsize == 2 and is_bias:
        text = f"nvtensor.matmul {a.name}, {b.name}{optional_operands(bias=addend)}"
        return c.builder.op(f"{text} : {a.type}, {b.type} -> {{}}", c.shape, a.dtype)
    return _scaled_sum(c, addend, matmul, a, b, beta, alpha)


@lowers(aten.addmv)
def addmv(c: Call, addend: Value, a: Value, b: Value, beta: Any = 1, alpha: Any = 1) -> Any:
    return _scaled_sum(c, addend, _times_vector, a, b, beta, alpha)


def _summed_over_batch(a: Value, b: Value) -> Value:
    depth = a.shape[0] * a.shape[2]
    return matmul(a.swap(0, 1).view([a.shape[1], depth]), b.view([depth, b.shape[2]]))


@lowers(aten.addbmm)
def addbmm(c: Call, addend: Value, a: Value, b: Value, beta: Any = 1, alpha: Any = 1) -> Any:
    return _scaled_sum(c, addend, _summed_over_batch, a, b, beta, alpha)


def _lacks_library(c: Call, x: Value) -> bool:
    """A generated convolution is some thirty times slower than ATen's."""
    return x.dtype == torch.float64 and not c.importer.standalone


def _geometry(
    x: Value, weight: Value, stride: Any, padding: Any, dilation: Any, transposed: bool, groups: int
) -> str:
    static(groups)
    if x.dtype not in (torch.float16, torch.bfloat16, torch.float32):
        # No library takes it, and its decomposition is for windows of known size.
        static(*weight.shape[2:])
    stride, padding, dilation = (per_axis(v, x.rank - 2) for v in (stride, padding, dilation))
    flags = f" groups {groups}" * (groups != 1) + " transposed" * transposed
    return f"stride {stride} padding {padding} dilation {dilation}{flags}"


@lowers(aten.convolution.default, aten._convolution.default)
def convolution(
    c: Call,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: int,
    *_: Any,
) -> Any:
    if _lacks_library(c, x):
        return c.importer.call_host(c.node)
    geometry = _geometry(x, weight, stride, padding, dilation, transposed, groups)
    if transposed and any(output_padding):
        geometry += f" output_padding {per_axis(output_padding, x.rank - 2)}"
    return c.builder.op(
        f"nvtensor.conv {x.require('ifc').name}, {weight.name}{optional_operands(bias=bias)}"
        f" {geometry} : {x.type}, {weight.type} -> {{}}",
        c.shape,
        x.dtype,
    )


@lowers(aten.convolution_backward.default)
def convolution_backward(
    c: Call,
    gradient: Value,
    x: Value,
    weight: Value,
    bias_sizes: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    transposed: bool,
    output_padding: Any,
    groups: int,
    wanted: Sequence[bool],
) -> Any:
    if _lacks_library(c, x):
        return c.importer.call_host(c.node)
    geometry = _geometry(x, weight, stride, padding, dilation, transposed, groups)

    def gradient_for(name: str, result: Value, other: Value) -> Value:
        if 0 in gradient.shape:
            return result.like(0)
        return c.builder.op(
            f"nvtensor.conv_backward_{name} {gradient.require('f').name}, {other.name}"
            f"{c.builder.sizes(result.shape)} {geometry} : {gradient.type}, {other.type} -> {{}}",
            result.shape,
            result.dtype,
        )

    return [
        gradient_for("input", x, weight) if wanted[0] else None,
        gradient_for("weight", weight, x) if wanted[1] else None,
        gradient.sum([0, *range(2, x.rank)]) if wanted[2] else None,
    ]
