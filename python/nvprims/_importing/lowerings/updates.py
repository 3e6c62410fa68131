"""Writes through slices, which tracing turns into a `slice_scatter` or `select_scatter` each.

A small part of a large tensor is inserted in place, as is any part of a large static input. Any
other write is a choice between two elements, which fuses.
"""

from typing import Any

import torch
from torch.fx import Node

from ..sizes import Size, estimate_bytes, from_end, inverse, is_static, shape_of
from ..value import Value
from .shapes import clamp_position, diagonal_last, diagonal_scatter, select_scatter, slice_scatter
from .table import Call, aten, lowers, static

# A kernel of its own costs about as much as a pass over this many bytes in the cache.
_MIN_BYTES = 1 << 16
_MAX_SHARE = 1 / 4
_SCATTERS = {
    getattr(aten, name) for name in ("index_add", "index_copy", "index_fill", "index_put")
} | {aten.scatter, aten.scatter_add, aten.scatter_reduce}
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


def insert(x: Value, piece: Value, offsets: list[Size], steps: list[Size]) -> Value:
    lists = " ".join(map(x.builder.mixed, (offsets, piece.shape, steps)))
    text = f"tensor.insert_slice {piece.name} into {x.name}{lists} : {piece.type} into {{}}"
    return x.builder.op(text, x.shape, x.dtype)


def can_insert(c: Call, x: Value) -> bool:
    # Upstream's ops have no unsigned or complex elements once they are lowered.
    exits = c.importer.standalone or c.importer.options.target == "reference"
    return x.kind != "c" and not (x.dtype == torch.uint8 and exits)


def _ends_in_input(c: Call, write: Node) -> bool:
    """Whether this write, and any that follow it, give the new value of an input."""
    while later := [x for x in write.users if x.target in _VIEWS and x.args[0] is write]:
        write = later[0]
    return write in c.importer.new_values.values()


def _is_worth_inserting(c: Call, x: Value, piece: Node) -> bool:
    whole, part = estimate_bytes(c.result), estimate_bytes(piece.meta["val"])
    # A scatter changes a view where it lies, however large that is.
    scatters = getattr(_source_of_copy(piece).target, "overloadpacket", None) in _SCATTERS
    # So does any kernel, where the compiler can tell that it reads only what it writes.
    in_place = scatters or (is_static(*x.shape) and _ends_in_input(c, c.node))
    gains = in_place or part <= whole * _MAX_SHARE
    return whole >= _MIN_BYTES and part > 0 and gains and can_insert(c, x)


def _source_of_copy(node: Node) -> Node:
    """What `node` copies without converting it, or else `node`."""
    source = node.args[1] if node.target is aten.copy.default else None
    same = (
        isinstance(source, Node)
        and getattr(source.meta["val"], "dtype", None) == node.meta["val"].dtype
    )
    return node.args[1] if same else node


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
    if piece.rank != len(axes):
        return None
    piece = piece.to(x.dtype).unsqueeze(*(axis for axis in range(x.rank) if axis not in axes))
    return insert(x, piece, offsets, steps)


@lowers(aten.slice_scatter, aten.select_scatter)
def write(c: Call, x: Value, *args: Any, **kwargs: Any) -> Value:
    writes = _nested_writes(c.node)
    piece = writes[-1].args[1]
    # `x[i] += 1` ends by assigning `x[i]` to itself.
    if not kwargs and _puts_back(writes[-1], _source_of_copy(piece)):
        return x
    gains = not kwargs and _is_worth_inserting(c, x, piece)
    if gains and (inserted := _insert(c, x, writes)):
        return inserted
    selects = c.node.target is aten.select_scatter.default
    return (select_scatter if selects else slice_scatter)(c, x, *args, **kwargs)


@lowers(aten.diagonal_scatter)
def write_diagonal(
    c: Call, x: Value, piece: Value, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Value:
    static(offset)
    if not _is_worth_inserting(c, x, c.node.args[1]):
        return diagonal_scatter(x, piece, offset, dim1, dim2)
    strides = c.node.args[0].meta["val"].stride()
    # The two axes merge without a copy only in the order in which they lie.
    if strides[dim1] < strides[dim2]:
        offset, dim1, dim2 = -offset, dim2, dim1
    order = diagonal_last(x, dim1, dim2)
    x = x.permute(order)
    *batch, rows, columns = x.shape
    offsets = [0] * len(batch) + [offset if offset >= 0 else -offset * columns]
    steps = [1] * len(batch) + [columns + 1]
    flat = insert(x.view([*batch, rows * columns]), piece.to(x.dtype), offsets, steps)
    return flat.view(x.shape).permute(inverse(order))
