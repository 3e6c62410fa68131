"""Activation functions, softmax, and their gradients."""

import math
from typing import Any

from ..value import Value
from .pointwise import formula, operand
from .table import Call, aten, lowers

for _name in ("silu", "hardswish", "hardsigmoid"):
    lowers(getattr(aten, _name))(lambda c, x, kind=_name: x.activation(kind))


@lowers(aten.relu)
def relu(c: Call, x: Value) -> Value:
    return x.activation("relu") if x.kind == "f" else x.maximum(0)


@lowers(aten.tanh)
def tanh(c: Call, x: Value) -> Value:
    return operand(c, x).apply("tanh")


@lowers(aten.sigmoid)
def sigmoid(c: Call, x: Value) -> Value:
    x = operand(c, x)
    return x.activation("sigmoid") if x.kind == "f" else 1 / ((-x).apply("exp") + 1)


@lowers(aten.gelu)
def gelu(c: Call, x: Value, approximate: str = "none") -> Value:
    return x.activation("gelu_tanh" if approximate == "tanh" else "gelu")


@lowers(aten.hardtanh)
def hardtanh(c: Call, x: Value, low: Any = -1, high: Any = 1) -> Value:
    if (low, high) == (0, 6) and x.kind == "f":
        return x.activation("relu6")
    return x.maximum(low).minimum(high)


@formula(aten.leaky_relu)
def leaky_relu(x: Value, slope: Any = 0.01) -> Value:
    return (x > 0).where(x, x * slope)


@formula(aten.mish)
def mish(x: Value) -> Value:
    # tanh(log(1 + e)) is n / (n + 2), where n = e (e + 2). Past 20 that rounds to 1.
    e = x.minimum(20).apply("exp")
    n = e * (e + 2)
    return x * (n / (n + 2))


@formula(aten.elu)
def elu(x: Value, alpha: Any = 1, scale: Any = 1, input_scale: Any = 1) -> Value:
    return (x > 0).where(x * scale, (x * input_scale).apply("expm1") * (alpha * scale))


@lowers(aten.threshold_backward)
def threshold_backward(c: Call, gradient: Value, x: Value, threshold: Any) -> Value:
    return (x.widen() <= threshold).where(0, gradient)


formula(aten.tanh_backward)(lambda gradient, y: gradient * (1 - y * y).conj())
formula(aten.sigmoid_backward)(lambda gradient, y: gradient * ((1 - y) * y).conj())


@formula(aten.silu_backward)
def silu_backward(gradient: Value, x: Value) -> Value:
    gate = x.activation("sigmoid")
    return gradient * gate * (1 + x * (1 - gate))


@formula(aten.gelu_backward)
def gelu_backward(gradient: Value, x: Value, approximate: str = "none") -> Value:
    if approximate == "tanh":
        beta, kappa = math.sqrt(2 / math.pi), 0.044715
        square = x * x
        t = ((x + square * x * kappa) * beta).apply("tanh")
        slope = (1 + square * (3 * kappa)) * beta
        return gradient * ((1 + t) * 0.5 + x * 0.5 * (1 - t * t) * slope)
    cdf = ((x * math.sqrt(0.5)).apply("erf") + 1) * 0.5
    density = (x * x * -0.5).apply("exp") * (1 / math.sqrt(2 * math.pi))
    return gradient * (cdf + x * density)


def _softmax(x: Value, dim: int, log: bool = False) -> Value:
    if x.rank == 0:
        return _softmax(x.unsqueeze(0), 0, log).squeeze(0)
    text = f"nvtensor.softmax {x.require('f').name} dim {x.axis(dim)}{' log' * log} : {{}}"
    return x.builder.op(text, x.shape, x.dtype)


def _row(x: Value, dim: int) -> list[int]:
    return [x.axis(dim)] if x.rank else []


lowers(aten._softmax)(lambda c, x, dim, to_float: _softmax(operand(c, x), dim))
lowers(aten._log_softmax)(lambda c, x, dim, to_float: _softmax(operand(c, x), dim, log=True))


@lowers(aten._safe_softmax)
def safe_softmax(c: Call, x: Value, dim: int, dtype: Any = None) -> Value:
    x = operand(c, x)
    return x.reduce("amax", _row(x, dim), keep=True).eq(-math.inf).where(0, _softmax(x, dim))


@lowers(aten._softmax_backward_data)
def softmax_backward(c: Call, gradient: Value, y: Value, dim: int, dtype: Any) -> Value:
    gradient, y = gradient.widen(), y.widen()
    return y * (gradient - (gradient * y).sum(_row(y, dim), keep=True))


@lowers(aten._log_softmax_backward_data)
def log_softmax_backward(c: Call, gradient: Value, y: Value, dim: int, dtype: Any) -> Value:
    gradient = gradient.widen()
    return gradient - y.widen().apply("exp") * gradient.sum(_row(y, dim), keep=True)
