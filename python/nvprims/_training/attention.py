"""Ops that keep attention with dropout whole.

For the CPU, PyTorch traces it as matmuls and a softmax, whose scores backward would need.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_library = torch.library.Library("nvprims", "FRAGMENT")
_SETTINGS = "Tensor keep, Tensor? mask, float factor, float scale, bool causal"
_library.define(f"dropout_attention(Tensor query, Tensor key, Tensor value, {_SETTINGS}) -> Tensor")
_library.define(
    "dropout_attention_backward(Tensor gradient, Tensor query, Tensor key, Tensor value, "
    f"{_SETTINGS}) -> (Tensor, Tensor, Tensor)"
)
_library.define(
    "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
    "float dropout_p=0.0, bool is_causal=False, *, float? scale=None, bool enable_gqa=False) "
    "-> Tensor"
)
FORWARD = torch.ops.nvprims.dropout_attention.default
BACKWARD = torch.ops.nvprims.dropout_attention_backward.default
# Stands for PyTorch's function of that name in a captured graph.
ATTENTION = torch.ops.nvprims.scaled_dot_product_attention.default


def _weights(query: Tensor, key: Tensor, mask: Tensor | None, scale: float, causal: bool) -> Tensor:
    scores = query.float() @ key.float().mT * scale + (0 if mask is None else mask)
    if causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    weights: Tensor = torch.ops.aten._safe_softmax(scores, -1)
    return weights


def _forward(query: Tensor, key: Tensor, value: Tensor, keep: Tensor, *settings: Any) -> Tensor:
    mask, factor, scale, causal = settings
    with torch.autocast("cpu", enabled=False):
        kept = _weights(query, key, mask, scale, causal) * (keep * factor)
        return (kept @ value.float()).to(query.dtype)


def _backward(gradient: Tensor, *operands: Any) -> tuple[Tensor, ...]:
    query, key, value, keep, mask, factor, scale, causal = operands
    with torch.autocast("cpu", enabled=False):
        weights, gradient = _weights(query, key, mask, scale, causal), gradient.float()
        pull = gradient @ value.float().mT * (keep * factor)
        scores = weights * (pull - (weights * pull).sum(-1, keepdim=True)) * scale
        kept = weights * (keep * factor)
        results = scores @ key.float(), scores.mT @ query.float(), kept.mT @ gradient
    return tuple(result.to(query.dtype) for result in results)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:5])
    ctx.settings = inputs[5:]


def _differentiate(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    # Only the formula has gradients of its own.
    function = _backward if torch.is_grad_enabled() else BACKWARD
    return *function(gradient, *ctx.saved_tensors, *ctx.settings), *[None] * 5


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    p: float = 0.0,
    causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if enable_gqa:
        key, value = (x.repeat_interleave(query.size(-3) // x.size(-3), -3) for x in (key, value))
    width = query.size(-1)
    if (
        not query.shape[:-2] == key.shape[:-2] == value.shape[:-2]
        or (mask is not None and (causal or mask.requires_grad))
        or (scale is None and not (isinstance(width, int) and width))
    ):
        return F.scaled_dot_product_attention(query, key, value, mask, p, causal, scale=scale)
    if mask is not None and mask.dtype == torch.bool:
        mask = query.new_zeros(()).masked_fill(~mask, -math.inf)
    if torch.is_autocast_enabled("cpu"):
        dtype = torch.get_autocast_dtype("cpu")
        query, key, value = (x.to(dtype) for x in (query, key, value))
        mask = mask if mask is None else mask.to(dtype)
    ones = query.new_ones((*query.shape[:-1], key.size(-2)), dtype=torch.float32)
    keep = torch.native_dropout(ones, p, True)[1]
    scale = 1 / math.sqrt(width) if scale is None else scale
    result: Tensor = FORWARD(query, key, value, keep, mask, 1 / (1 - p), scale, causal)
    return result


_library.impl(FORWARD, _forward, "CPU")
_library.impl(BACKWARD, _backward, "CPU")
_library.impl(ATTENTION, _attend, "CompositeImplicitAutograd")
torch.library.register_autograd(FORWARD, _differentiate, setup_context=_save, lib=_library)
torch.library.register_fake(
    FORWARD, lambda q, _, v, *__: q.new_empty(*q.shape[:-1], v.size(-1)), lib=_library
)
torch.library.register_fake(
    BACKWARD, lambda _, *xs: tuple(x.new_empty(x.shape) for x in xs[:3]), lib=_library
)
