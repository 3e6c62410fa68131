"""Which of PyTorch's own decompositions run during tracing.

An op with a lowering is never decomposed: a lowering costs no tracing and keeps eager's strides.
"""

import string
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F

from .. import _torch
from .lowerings import LOWERINGS, ON_HOST

aten = torch.ops.aten

_BEYOND_CORE = """
    _addmm_activation _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d as_strided_copy bucketize
    dist grid_sampler_2d narrow_copy permute_copy special_ndtr tril_indices triu_indices
    unbind_copy upsample_bicubic2d upsample_nearest1d upsample_nearest2d upsample_nearest3d
""".split()

# These would trade one ATen call for several, or change its random numbers.
_KEPT_WHOLE = (aten.bernoulli, aten.multi_margin_loss)
# The `mask_type` of a mask with a row for each sequence.
_KEY_PADDING = 1


def _unique_consecutive(
    x: torch.Tensor, return_inverse: bool = False, return_counts: bool = False, dim: Any = None
) -> Any:
    """PyTorch infers the wrong rank for a negative `dim`."""
    if dim is None or dim >= 0:
        return NotImplemented
    return aten.unique_consecutive.default(x, return_inverse, return_counts, dim + x.ndim)


def _trilinear(*arguments: Any) -> torch.Tensor:
    """Each of three tensors lacks the axes in its list. The fourth list has the summed ones."""
    tensors, (*lacking, summed) = arguments[:3], arguments[3:7]
    axes = string.ascii_letters[: tensors[0].ndim + len(lacking[0])]

    def without(dims: list[int]) -> str:
        return "".join(a for a in axes if a not in [axes[dim] for dim in dims])

    return torch.einsum(f"{','.join(map(without, lacking))}->{without(summed)}", *tensors)


def _encoder_layer(
    x: torch.Tensor, width: int, heads: int, *rest: Any, mask: Any = None, mask_type: Any = None
) -> Any:
    """What `TransformerEncoderLayer` calls in inference. Any nonzero in its mask hides a key."""
    if x.is_nested or not x.numel():
        return NotImplemented
    qkv, projection, (uses_gelu, norm_first, eps) = rest[0:2], rest[2:4], rest[4:7]
    norms, up, down = (rest[7:9], rest[9:11]), rest[11:13], rest[13:15]
    mask, mask_type = (*rest[15:], *(mask, mask_type)[len(rest) - 15 :])
    batch, length, _ = x.shape

    def linear(y: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return torch.addmm(bias, y.reshape(batch * length, -1), weight.t()).view(batch, length, -1)

    def attend(y: torch.Tensor) -> torch.Tensor:
        q, k, v = linear(y, *qkv).view(batch, length, 3, heads, -1).permute(2, 0, 3, 1, 4)
        if mask is None:
            y = F.scaled_dot_product_attention(q, k, v)
        else:
            shown = mask[:, None, None] == 0 if mask_type == _KEY_PADDING else mask == 0
            y = F.scaled_dot_product_attention(q, k, v, shown)
            y = torch.where(shown.any(-1, keepdim=True), y, torch.nan)
        return linear(y.transpose(1, 2), *projection)

    def feed_forward(y: torch.Tensor) -> torch.Tensor:
        return linear((F.gelu if uses_gelu else F.relu)(linear(y, *up)), *down)

    for block, (weight, bias) in zip((attend, feed_forward), norms):
        if norm_first:
            x = block(F.layer_norm(x, [width], weight, bias, eps)) + x
        else:
            x = F.layer_norm(block(x) + x, [width], weight, bias, eps)
    return x


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(_torch.core_aten_decompositions())
    table.update(_torch.get_decompositions([getattr(aten, name) for name in _BEYOND_CORE]))
    table[aten._trilinear.default] = _trilinear
    table[aten._transformer_encoder_layer_fwd.default] = _encoder_layer
    return {
        op: function
        for op, function in table.items()
        if op not in LOWERINGS
        and op not in ON_HOST
        and op.overloadpacket not in _KEPT_WHOLE
        and not _torch.schema(op).is_mutable
    } | {aten.unique_consecutive.default: _unique_consecutive}
