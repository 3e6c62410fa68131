"""Attention and its gradients. The compiler chooses between its own form and ATen's kernel."""

import math
from collections.abc import Sequence
from typing import Any

from ..._training import attention as dropping
from ..places import is_view
from ..sizes import Shape, floor_div, is_static
from ..syntax import float_literal
from ..value import Value
from .table import Call, aten, lowers, optional_operands, runs_on_host

_BACKWARD = aten._scaled_dot_product_flash_attention_for_cpu_backward.default


def _by_group(x: Value, query: Value) -> list[Any]:
    """The shape of a key or a value with an axis for the heads of `query` that share each."""
    batch, heads, *rest = x.shape
    return [batch, heads, floor_div(query.shape[1], heads), *rest]


def _for_each_head(x: Value, query: Value) -> Value:
    if x.shape[1] != query.shape[1]:
        shape = [x.shape[0], query.shape[1], *x.shape[2:]]
        x = x.broadcast(_by_group(x, query), [0, 1, 3, 4]).view(shape)
    return x.expand((*query.shape[:2], *x.shape[2:]))


def _write(
    name: str,
    tensors: Sequence[Value],
    scores: Shape,
    mask: Value | None,
    scale: float,
    causal: bool,
    factor: float | None = None,
) -> str:
    """The op on `tensors`, whose scores have that shape. Only dropout has a factor."""
    return (
        f"nvtensor.{name} {', '.join(x.name for x in tensors)}"
        f"{optional_operands(mask=mask and mask.expand(scores))}"
        f"{'' if factor is None else f' factor {float_literal(factor)}'}"
        f" scale {float_literal(scale)}{' causal' * causal} : {', '.join(x.type for x in tensors)}"
    )


def _write_if_known(
    name: str, tensors: Sequence[Value], mask: Value | None, scale: Any, causal: bool
) -> str | None:
    """The op on `tensors`, which end in the query, the key and the value, if its scale is known."""
    *_, query, key, _ = tensors
    if scale is None and is_static(query.shape[-1]):
        scale = 1 / math.sqrt(query.shape[-1])
    if not isinstance(scale, float):
        return None
    return _write(name, tensors, (*query.shape[:-1], key.shape[-2]), mask, scale, causal)


def _either(own: Value, offered: Any) -> Value:
    text = f"nvtensor.either {own.name}, {offered.value.assume(own.shape).name} : {{}}"
    return own.builder.op(text, own.shape, own.dtype)


def _needs_more_than_backward(node: Any) -> bool:
    return any(
        _needs_more_than_backward(user) if is_view(user) else user.target is not _BACKWARD
        for user in node.users
    )


@lowers(aten._scaled_dot_product_flash_attention_for_cpu.default)
def attention(
    c: Call,
    query: Value,
    key: Value,
    value: Value,
    dropout: float = 0.0,
    causal: bool = False,
    *,
    attn_mask: Value | None = None,
    scale: float | None = None,
) -> Any:
    tensors = [query, *(_for_each_head(x, query) for x in (key, value))]
    text = _write_if_known("attention", tensors, attn_mask, scale, causal)
    # Only ATen's kernel gives the logarithms of the sums, which only its own backward needs.
    sums = (user for user in c.node.users if user.args[1:] == (1,))
    if text is None or any(map(_needs_more_than_backward, sums)):
        return c.importer.call_host(c.node)
    own = c.builder.op(text + " -> {}", c.shape, c.dtype)
    if c.importer.standalone:
        return [own, None]
    offered, logarithms = c.importer.call_host(c.node)
    return [_either(own, offered), logarithms]


@lowers(_BACKWARD)
def attention_backward(
    c: Call,
    gradient: Value,
    query: Value,
    key: Value,
    value: Value,
    output: Value,
    logarithms: Value,
    dropout: float,
    causal: bool,
    *,
    attn_mask: Value | None = None,
    scale: float | None = None,
) -> Any:
    inputs = [query, *(_for_each_head(x, query) for x in (key, value))]
    text = _write_if_known("attention_backward", [gradient, *inputs], attn_mask, scale, causal)
    offered = c.importer.call_host(c.node)
    if text is None or not key.shape[0] == value.shape[0] == query.shape[0]:
        return offered

    def summed(own: Value, x: Value) -> Value:
        return own if own.shape == x.shape else own.view(_by_group(x, query)).sum([2])

    gradients = c.builder.ops(text, *((x.shape, x.dtype) for x in inputs))
    return list(map(_either, map(summed, gradients, (query, key, value)), offered))


@lowers(dropping.FORWARD)
def dropout_attention(c: Call, *args: Any) -> Value:
    *tensors, mask, factor, scale, causal = args
    text = _write("dropout_attention", tensors, tensors[-1].shape, mask, scale, causal, factor)
    return c.builder.op(text + " -> {}", c.shape, c.dtype)


@lowers(dropping.BACKWARD)
def dropout_attention_backward(c: Call, *args: Any) -> list[Value]:
    *tensors, mask, factor, scale, causal = args
    name = "dropout_attention_backward"
    text = _write(name, tensors, tensors[-1].shape, mask, scale, causal, factor)
    return c.builder.ops(text, *((x.shape, x.dtype) for x in tensors[1:4]))


runs_on_host(
    aten._scaled_dot_product_flash_attention,
    aten._scaled_dot_product_flash_attention_backward,
    aten._scaled_dot_product_efficient_attention,
    aten._scaled_dot_product_efficient_attention_backward,
    aten._scaled_dot_product_cudnn_attention,
    aten._scaled_dot_product_cudnn_attention_backward,
)
