"""Writes through slices, which tracing turns into a `slice_scatter` or `select_scatter` each.

A small part of a large tensor is inserted in place. Any other write is a choice between two
elements, which fuses.
"""

from typing import Any

import torch
from torch.fx import Node

from .._sizes import Size, estimate_bytes, from_end, shape_of
from .._value import Value
from .shapes import clamp_position, select_scatter, slice_scatter
from .table import Call, aten, lowers

# A kernel of its own costs about as much as a pass over this many bytes in the cache.
_MIN_BYTES = 1 << 16
_MAX_SHARE = 1 / 4
_VIEWS = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
}


def _is_same_view(a: Node, b: Node) -> bool:
    """Tracing repeats the views that lead to a write."""
    repeats = a.target in _VIEWS.values() and (a.target, a.args[1:]) == (b.target, b.args[1:])
    return a is b or (repeats and _is_same_view(a.args[0], b.args[0]))


def _nested_writes(node: Node) -> list[Node]:
    """`node`, the write into the view that it puts back, and so on."""
    base, piece, *place = node.args
    view = piece.args[0] if piece.target in _VIEWS and not piece.kwargs else None
    puts_back = view and (view.target, list(view.args[1:])) == (_VIEWS[node.target], place)
    return [
        node,
        *(_nested_writes(piece) if puts_back and _is_same_view(view.args[0], base) else ()),
    ]


def _insert(c: Call, x: Value, writes: list[Node]) -> Value | None:
    axes = list(range(x.rank))
    offsets: list[Size] = [0] * x.rank
    steps: list[Size] = [1] * x.rank
    for write in writes:
        shape, given = shape_of(write.meta["val"].shape), c.importer.value(write.args[2:])
        dim, start, _, step = (*given, *(0, None, None, 1)[len(given) :])
        if write.target is aten.select_scatter.default:
            axis, start = axes.pop(dim), from_end(start, shape[dim])
        else:
            axis, start = axes[dim], clamp_position(start, shape[dim], 0)
        offsets[axis] += start * steps[axis]
        steps[axis] *= step
    piece = c.importer.value(writes[-1].args[1])
    if piece.rank != len(axes) or not all(isinstance(step, int) for step in steps):
        return None
    piece = piece.to(x.dtype).unsqueeze(*(axis for axis in range(x.rank) if axis not in axes))
    lists = f"{c.builder.mixed(offsets)} {c.builder.mixed(piece.shape)} {steps}"
    text = f"tensor.insert_slice {piece.name} into {x.name}{lists} : {piece.type} into {{}}"
    return c.builder.op(text, x.shape, x.dtype)


@lowers(aten.slice_scatter, aten.select_scatter)
def write(c: Call, x: Value, *args: Any, **kwargs: Any) -> Value:
    writes, whole = _nested_writes(c.node), estimate_bytes(c.result)
    part = estimate_bytes(writes[-1].args[1].meta["val"])
    # Upstream's ops have no unsigned or complex elements once they are lowered.
    exits = c.importer.standalone or c.importer.options.target == "reference"
    suits = x.kind != "c" and not (x.dtype == torch.uint8 and exits) and not kwargs
    gains = whole >= _MIN_BYTES and 0 < part <= whole * _MAX_SHARE
    if suits and gains and (inserted := _insert(c, x, writes)):
        return inserted
    selects = c.node.target is aten.select_scatter.default
    return (select_scatter if selects else slice_scatter)(c, x, *args, **kwargs)
