"""Which of PyTorch's own decompositions run during tracing.

An op with a lowering is never decomposed: a lowering costs no tracing and keeps eager's strides.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from . import _torch
from ._lowerings import LOWERINGS

aten = torch.ops.aten

_BEYOND_CORE = """
    _addmm_activation _upsample_nearest_exact1d _upsample_nearest_exact2d
    _upsample_nearest_exact3d adaptive_max_pool2d adaptive_max_pool3d as_strided_copy bucketize
    dist grid_sampler_2d narrow_copy permute_copy special_ndtr tril_indices triu_indices
    unbind_copy upsample_bicubic2d upsample_nearest1d upsample_nearest2d upsample_nearest3d
""".split()

# These would trade one ATen call for several, or change its random numbers.
_KEPT_WHOLE = (aten.bernoulli, aten.isin, aten.multi_margin_loss, aten.special_log_ndtr)


def _unique_consecutive(
    x: torch.Tensor, return_inverse: bool = False, return_counts: bool = False, dim: Any = None
) -> Any:
    """PyTorch infers the wrong rank for a negative `dim`."""
    if dim is None or dim >= 0:
        return NotImplemented
    return aten.unique_consecutive.default(x, return_inverse, return_counts, dim + x.ndim)


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(_torch.core_aten_decompositions())
    table.update(_torch.get_decompositions([getattr(aten, name) for name in _BEYOND_CORE]))
    table[aten.unique_consecutive.default] = _unique_consecutive
    return {
        op: function
        for op, function in table.items()
        if op not in LOWERINGS
        and op.overloadpacket not in _KEPT_WHOLE
        and not _torch.schema(op).is_mutable
    }
