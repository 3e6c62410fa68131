"""CPU kernels for ATen's CUDA attention ops, which refuse what the real ones cannot take."""

import math
from contextlib import contextmanager
from functools import cache
from unittest import mock

import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_map_only

aten = torch.ops.aten

KINDS = ("flash", "efficient", "cudnn")
# By the address of each seed that forward has given: that seed, and the elements that were kept.
_draws = {}


def _check(query, key, value, bias, kind):
    for name, x in {"query": query, "key": key, "value": value}.items():
        assert x.ndim == 4 and x.stride(-1) == 1, f"the rows of {name} are not dense"
        assert x.dtype == query.dtype, f"{name} has another type"
    if bias is None:
        return
    assert bias.dtype == query.dtype and bias.stride(-1) == 1
    if kind == "efficient":
        assert bias.shape == (*query.shape[:3], key.shape[2]), "the mask is not broadcast"
        strides = (step for size, step in zip(bias.shape[:3], bias.stride()) if size > 1)
        assert not any(step % 8 for step in strides), "the mask has lost its padding"


def _attend(query, key, value, bias, causal, scale, kept):
    key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], 1) for x in (key, value))
    scores = query.double() @ key.double().mT * (scale or 1 / math.sqrt(query.shape[-1]))
    scores = scores if bias is None else scores + bias
    if causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
    return (scores.softmax(-1).nan_to_num() * kept) @ value.double()


def _allocate(op, *args, **kwargs):
    """Zeros in the shapes and layouts that tracing expects of `op`."""
    args, kwargs = tree_map_only(
        torch.Tensor,
        lambda x: torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta"),
        (args, kwargs),
    )
    return tree_map_only(
        torch.Tensor,
        lambda x: torch.empty_strided(x.shape, x.stride(), dtype=x.dtype).zero_(),
        op(*args, **kwargs),
    )


def _named(op, args, kwargs):
    declared = op._schema.arguments
    defaults = {argument.name: argument.default_value for argument in declared}
    return defaults | dict(zip((argument.name for argument in declared), args)) | kwargs


def _forward(kind, seed_position):
    op = getattr(aten, f"_scaled_dot_product_{kind}_attention").default

    def kernel(*args, **kwargs):
        a = _named(op, args, kwargs)
        operands = a["query"], a["key"], a["value"], a.get("attn_bias")
        _check(*operands, kind)
        results, p = _allocate(op, *args, **kwargs), a["dropout_p"]
        kept = (torch.rand(*a["query"].shape[:3], a["key"].shape[2]) >= p) / (1 - p) if p else 1
        results[0].copy_(_attend(*operands, a["is_causal"], a["scale"], kept))
        _draws[results[seed_position].data_ptr()] = results[seed_position], kept
        return results

    return op, kernel


def _backward(kind):
    op = getattr(aten, f"_scaled_dot_product_{kind}_attention_backward").default

    def kernel(*args, **kwargs):
        a = _named(op, args, kwargs)
        operands = a["query"], a["key"], a["value"], a.get("attn_bias")
        _check(*operands, kind)
        # The real seed may be on another device than the traced one, so a copy would move it.
        assert a["philox_seed"].data_ptr() in _draws, "the seed is not the one that forward gave"
        kept = _draws[a["philox_seed"].data_ptr()][1]
        gradient = a.get("grad_out", a.get("grad_out_")).double()
        with torch._C._ForceDispatchKeyGuard(*_AUTOGRAD_ON), torch.enable_grad():
            leaves = [x if x is None else x.detach().requires_grad_() for x in operands]
            output = _attend(*leaves, a["is_causal"], a["scale"], kept)
            gradients = torch.autograd.grad(output, [x for x in leaves if x is not None], gradient)
        results = _allocate(op, *args, **kwargs)
        for result, gradient in zip(results, gradients):
            if result is not None:
                result.copy_(gradient)
        return results

    return op, kernel


_AUTOGRAD_ON = (
    torch._C._dispatch_tls_local_include_set(),
    torch._C._dispatch_tls_local_exclude_set(),
)


@cache
def _register():
    library = torch.library.Library("aten", "IMPL")
    for kind, seed_position in zip(KINDS, (6, 2, 6)):
        for op, kernel in (_forward(kind, seed_position), _backward(kind)):
            library.impl(op, kernel, "CPU")
    return library


def _as_cuda_chooses(kind):
    def attention(q, k, v, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, **_):
        mask, trains = attn_mask, torch.is_grad_enabled() and q.requires_grad
        if mask is not None and mask.dtype == torch.bool:
            mask = torch.where(mask, 0.0, -math.inf).to(q.dtype)
        settings = dropout_p, is_causal
        if kind == "flash" and mask is None:
            return aten._scaled_dot_product_flash_attention(q, k, v, *settings, scale=scale)[0]
        if kind == "cudnn":
            op = aten._scaled_dot_product_cudnn_attention
            return op(q, k, v, mask, trains, *settings, scale=scale)[0]
        if k.shape[1] != q.shape[1]:
            k, v = (x.repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (k, v))
        if mask is not None:
            length = mask.shape[-1]
            mask = F.pad(mask, (0, 8 - length % 8))[..., :length].expand(*q.shape[:3], length)
        op = aten._scaled_dot_product_efficient_attention
        return op(q, k, v, mask, trains, *settings, scale=scale)[0]

    return attention


@contextmanager
def cuda_attention(kind):
    """Has `scaled_dot_product_attention` call one of KINDS. Flash attention takes no mask."""
    _register()
    with mock.patch.object(F, "scaled_dot_product_attention", _as_cuda_chooses(kind)):
        yield
    _draws.clear()
