"""The foreach ops of optimisers, as the op on each tensor."""

from typing import Any

from ... import _torch
from .table import LOWERINGS, Call, aten, functional_overloads, lowers


def _for_each(op: Any) -> Any:
    def lowering(c: Call, *args: Any, **kwargs: Any) -> list[Any]:
        results = []
        for i, result in enumerate(c.result):
            each = [arg[i] if isinstance(arg, (list, tuple)) else arg for arg in args]
            results.append(LOWERINGS[op](Call(c.importer, c.node, result), *each, **kwargs))
        return results

    return lowering


for _name in """
    abs acos add addcdiv addcmul asin atan ceil clamp_max clamp_min copy cos cosh div erf erfc exp
    expm1 floor lerp lgamma log log10 log1p log2 maximum minimum mul neg pow reciprocal round
    rsqrt sigmoid sign sin sinh sqrt sub tan tanh trunc zero
""".split():
    _op = next(op for op in functional_overloads(getattr(aten, _name)) if op in LOWERINGS)
    for _overload in functional_overloads(getattr(aten, f"_foreach_{_name}")):
        # In these, one tensor holds a factor for each member of the lists.
        if _name not in ("addcdiv", "addcmul") or _torch.overload_name(_overload) != "Tensor":
            lowers(_overload)(_for_each(_op))
lowers(aten._foreach_norm.Scalar)(
    lambda c, tensors, order=2, dtype=None: _for_each(aten.linalg_vector_norm.default)(
        c, tensors, order, dtype=dtype
    )
)
