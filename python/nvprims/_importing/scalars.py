"""Finds the numbers that may not fit the integer tensors which they meet.

Eager refuses such a number in one op and wraps it around in the next, so ATen is left to decide.
"""

from typing import Any

import torch
from torch.fx import Node

from .. import _torch
from .externs import is_built_in
from .schemas import complete_arguments

aten = torch.ops.aten

# These take any number. A size that meets an int32 tensor in them is common, and has to fuse.
_TAKE_ANY = (aten.arange, aten.eq, aten.ge, aten.gt, aten.le, aten.lt, aten.ne, aten.remainder)


def _fits(number: Any, dtype: torch.dtype, op: Any) -> bool:
    limits = torch.iinfo(dtype)
    if isinstance(number, (int, float)):
        return bool(limits.min <= number <= limits.max)
    if not isinstance(number, torch.SymInt) or dtype == torch.int64 or op in _TAKE_ANY:
        return True
    return bool(_torch.statically_known_true((number >= limits.min) & (number <= limits.max)))


def overflows(node: Node) -> bool:
    fake = node.meta.get("val")
    if not (isinstance(fake, torch.Tensor) and is_built_in(node.target)):
        return False
    if fake.is_floating_point() or fake.is_complex() or fake.dtype == torch.bool:
        return False
    arguments, _ = complete_arguments(node.target, node.args, node.kwargs)
    return not all(
        _fits(x.meta["val"] if isinstance(x, Node) else x, fake.dtype, node.target.overloadpacket)
        for declared, x in zip(_torch.schema(node.target).arguments, arguments)
        if "number" in str(declared.type)
    )
