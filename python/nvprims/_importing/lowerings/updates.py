"""Writes through slices, which tracing turns into a `slice_scatter` or `select_scatter` each.

A small part of a large tensor is inserted in place. Any other write is a choice between two
elements, which fuses.
"""

from typing import Any

import torch
from torch.fx import Node

from ..sizes import (
    Size,
    dense_order,
    dense_strides,
    estimate_bytes,
    from_end,
    inverse,
    plain,
    product,
    shape_of,
)
from ..value import Value
from .shapes import clamp_position, select_scatter, slice_scatter
from .table import Call, aten, lowers

# A kernel of its own costs about as much as a pass over this many bytes in the cache.
_MIN_BYTES = 1 << 16
_MAX_SHARE = 1 / 4
# A scatter along a single axis is serial, which takes about a nanosecond for each element.
_MAX_SERIAL_ELEMENTS = 1 << 16
_VIEWS = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
}


def _is_same_view(a: Node, b: Node) -> bool:
    """Tracing repeats the views that lead to a write."""
    repeats = a.target in _VIEWS.values() and (a.target, a.args[1:]) == (b.target, b.args[1:])
    return a is b or (repeats and _is_same_view(a.args[0], b.args[0]))


def _puts_back(write: Node, view: Any) -> bool:
    base, _, *place = write.args
    same = isinstance(view, Node) and (view.target, [*view.args[1:]]) == (
        _VIEWS[write.target],
        place,
    )
    return same and _is_same_view(view.args[0], base)


def _nested_writes(node: Node) -> list[Node]:
    """`node`, the write into the view that it puts back, and so on."""
    piece = node.args[1]
    nests = piece.target in _VIEWS and not piece.kwargs and _puts_back(node, piece.args[0])
    return [node, *(_nested_writes(piece) if nests else ())]


def scatter_into_part(
    x: Value,
    fake: torch.Tensor,
    part: Value,
    axes: list[int],
    offsets: list[Size],
    steps: list[Size],
) -> Value | None:
    """Moves the scatter that gives `part` to all of `x`, of which it has these `axes`."""
    scatter, order = x.builder.scatters[part.name], dense_order(fake)
    count = product(scatter.places.shape)
    if order is None or (isinstance(count, int) and count > _MAX_SERIAL_ELEMENTS):
        return None
    strides, index = dense_strides(x.shape, order), scatter.places.to(torch.int64)
    places = index.like(plain(sum(offset * stride for offset, stride in zip(offsets, strides))))
    for own, axis in enumerate(axes):
        along = index if own == scatter.axis else x.builder.iota(part.shape[own], own, part.rank)
        places = places + along * plain(steps[axis] * strides[axis])
    places = ((index >= 0) & (index < part.shape[scatter.axis])).where(places, -1)
    stored = x.permute(order)
    flat = stored.view([product(x.shape)]).scatter(
        0, places.view([count]), scatter.updates.view([count]), scatter.accumulate
    )
    return flat.view(stored.shape).permute(inverse(order))


def _scatters_into_view(c: Call, write: Node) -> bool:
    """Whether `write` puts back the very view that a scatter has changed."""
    piece = write.args[1]
    scatter = c.builder.scatters.get(c.importer.value(piece).name)
    view = piece.args[0] if scatter and piece.args else None
    return bool(
        scatter and _puts_back(write, view) and scatter.input == c.importer.value(view).name
    )


def _insert(c: Call, x: Value, writes: list[Node]) -> Value | None:
    axes = list(range(x.rank))
    offsets: list[Size] = [0] * x.rank
    steps: list[Size] = [1] * x.rank
    for write in writes:
        shape, given = shape_of(write.meta["val"].shape), c.importer.value(write.args[2:])
        dim, start, _, step = given + [0, None, None, 1][len(given) :]
        if write.target is aten.select_scatter.default:
            axis, start = axes.pop(dim), from_end(start, shape[dim])
        else:
            axis, start = axes[dim], clamp_position(start, shape[dim], 0)
        offsets[axis] += start * steps[axis]
        steps[axis] *= step
    piece = c.importer.value(writes[-1].args[1])
    if piece.rank != len(axes) or not all(isinstance(step, int) for step in steps):
        return None
    if _scatters_into_view(c, writes[-1]) and c.importer.device.type == "cpu":
        fake = c.node.args[0].meta["val"]
        if whole := scatter_into_part(x, fake, piece, axes, offsets, steps):
            return whole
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
