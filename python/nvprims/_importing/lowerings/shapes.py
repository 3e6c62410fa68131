"""Views, and other ops that only move elements."""

from collections.abc import Sequence
from typing import Any

import torch

from ..._errors import Unsupported
from ..sizes import (
    Shape,
    Size,
    dense_order,
    floor_div,
    free_symbols,
    from_end,
    inverse,
    larger,
    plain,
    product,
    shape_of,
    smaller,
)
from ..value import Value
from .table import Call, aten, lowers, prims, static

lowers(
    aten.alias,
    aten.clone,
    aten.detach,
    aten.expand,
    aten.lift_fresh,
    aten.lift_fresh_copy,
    prims.clone,
    prims.view_of,
)(lambda c, x, *_, **__: x)
lowers(aten.view.default, aten._unsafe_view, aten._reshape_alias, aten.view_copy.default)(
    lambda c, x, *_: x.view(c.shape)
)
lowers(aten.permute, prims.transpose)(lambda c, x, dims: x.permute([x.axis(d) for d in dims]))
lowers(aten.t)(lambda c, x: x.permute(range(x.rank)[::-1]))
lowers(aten.transpose.int)(lambda c, x, a, b: x.swap(a, b) if x.rank else x)
lowers(aten.unsqueeze)(lambda c, x, dim: x.unsqueeze(dim % (x.rank + 1)))
lowers(aten.flip, prims.rev)(lambda c, x, dims: x.reverse([x.axis(d) for d in dims if x.rank]))
lowers(prims.broadcast_in_dim)(lambda c, x, shape, dims: x.broadcast(c.shape, dims))


@lowers(aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims, prims.squeeze)
def squeeze(c: Call, x: Value, dims: Any = None) -> Value:
    dims = range(x.rank) if dims is None else [dims] if isinstance(dims, int) else dims
    return x.squeeze(*{x.axis(dim) for dim in dims if x.rank and x.shape[dim] == 1})


@lowers(aten.view.dtype)
def view_dtype(c: Call, x: Value, dtype: torch.dtype) -> Value:
    if dtype == x.dtype:
        return x
    if dtype.itemsize != x.dtype.itemsize or dtype.is_complex or dtype == torch.bool:
        raise Unsupported(f"it reads {x.dtype} as {dtype}")
    return x.bitcast(dtype)


@lowers(aten.view_as_real)
def view_as_real(c: Call, x: Value) -> Value:
    real, imag = (x.apply(part).unsqueeze(x.rank) for part in ("real", "imag"))
    return real.cat([imag], x.rank)


@lowers(aten.view_as_complex)
def view_as_complex(c: Call, x: Value) -> Value:
    real, imag = (_select(x, x.rank - 1, part) for part in (0, 1))
    return real.apply("complex", imag)


def clamp_position(position: Size | None, size: Size, default: Size) -> Size:
    if position is None:
        return default
    if isinstance(position, int) and position >= 2**62:
        return size
    return smaller(larger(from_end(position, size), 0), size) if position != 0 else 0


def _bind_offset(c: Call, axis: int, start: Size) -> None:
    """Where a view starts at a position read from data, its storage offset is a new symbol."""
    offset = plain(c.result.storage_offset())
    if not isinstance(offset, int):
        viewed = c.node.args[0].meta["val"]
        known = plain(viewed.storage_offset()) + start * plain(viewed.stride(axis))
        if offset.is_Symbol and offset not in free_symbols(known):
            c.builder.bind(offset, lambda: c.builder.index(known))


@lowers(aten.slice.Tensor)
def slice_(
    c: Call, x: Value, dim: int = 0, start: Size = None, end: Size = None, step: int = 1
) -> Value:
    static(step)
    axis = x.axis(dim)
    start, size = clamp_position(start, x.shape[axis], 0), c.shape[axis]
    if not isinstance(size, int) and not c.builder.knows(size):
        end = clamp_position(end, x.shape[axis], x.shape[axis])
        size = floor_div(larger(end - start, 0) + step - 1, step)
    _bind_offset(c, axis, start)
    return x.narrow(axis, start, size, step)


def _select(x: Value, axis: int, index: Size) -> Value:
    return x.narrow(axis, from_end(index, x.shape[axis]), 1).squeeze(axis)


@lowers(aten.select.int)
def select(c: Call, x: Value, dim: int, index: Size) -> Value:
    _bind_offset(c, x.axis(dim), from_end(index, x.shape[dim]))
    return _select(x, x.axis(dim), index)


lowers(aten.unbind.int)(
    lambda c, x, dim=0: [_select(x, x.axis(dim), i) for i in range(len(c.result))]
)


@lowers(aten.split.Tensor, aten.split_with_sizes, aten.unsafe_split, aten.unsafe_split_with_sizes)
def split(c: Call, x: Value, sizes: Any, dim: int = 0) -> list[Value]:
    pieces, start = [], 0
    for piece in c.result:
        size = plain(piece.shape[dim])
        pieces.append(x.narrow(x.axis(dim), start, size))
        start += size
    return pieces


@lowers(aten.cat.default)
def cat(c: Call, tensors: Sequence[Value], dim: int = 0) -> Value:
    axis = dim % len(c.shape)
    first, *rest = (x.to(c.dtype) for x in tensors if x.rank == len(c.shape) and x.shape[axis] != 0)
    return first.cat(rest, axis)


@lowers(aten.stack)
def stack(c: Call, tensors: Sequence[Value], dim: int = 0) -> Value:
    return cat(c, [x.unsqueeze(dim % len(c.shape)) for x in tensors], dim)


@lowers(aten.repeat)
def repeat(c: Call, x: Value, repeats: Sequence[Size]) -> Value:
    x = x.unsqueeze(*range(len(repeats) - x.rank))
    tiled = [size for pair in zip(repeats, x.shape) for size in pair]
    return x.broadcast(tiled, range(1, len(tiled), 2)).view(c.shape)


@lowers(aten.unfold)
def unfold(c: Call, x: Value, dim: int, size: int, step: int) -> Value:
    static(size, step)
    return x.window([x.axis(dim)], [size], [step]) if x.rank else x.view(c.shape)


def pad_or_crop(
    x: Value, value: Any, low: Sequence[Size], high: Sequence[Size], interior: Sequence[int] = ()
) -> Value:
    """Pads, and then removes elements where an amount is negative."""
    x = x.pad(value, [larger(n, 0) for n in low], [larger(n, 0) for n in high], interior)
    starts = [larger(-n, 0) for n in low]
    return x.slice(starts, [n - a + smaller(b, 0) for n, a, b in zip(x.shape, starts, high)])


@lowers(aten.constant_pad_nd)
def constant_pad(c: Call, x: Value, amounts: Sequence[Size], value: Any = 0) -> Value:
    amounts = [*amounts, *[0] * (2 * x.rank - len(amounts))]
    return pad_or_crop(x, value, amounts[-2::-2], amounts[::-2])


@lowers(
    *(getattr(aten, f"{kind}_pad{n}d") for kind in ("reflection", "replication") for n in (1, 2, 3))
)
def pad_from_edges(c: Call, x: Value, amounts: Sequence[Size]) -> Value:
    reflects = "reflection" in str(c.node.target)

    def margin(axis: int, size: Size, at_end: bool) -> list[Value]:
        if size == 0:
            return []
        last = x.shape[axis] - 1
        if reflects:
            return [x.narrow(axis, last - size if at_end else 1, size).reverse([axis])]
        return [x.narrow(axis, last if at_end else 0, 1).expand(x.resized(axis, size))]

    low, high = ([0] * x.rank for _ in range(2))
    for axis, before, after in zip(reversed(range(x.rank)), amounts[::2], amounts[1::2]):
        low[axis], high[axis] = smaller(before, 0), smaller(after, 0)
        ends = margin(axis, larger(before, 0), False), margin(axis, larger(after, 0), True)
        pieces = [*ends[0], x, *ends[1]]
        x = pieces[0].cat(pieces[1:], axis)
    return pad_or_crop(x, 0, low, high)


def _spread(x: Value, shape: Shape, axis: int, start: Size, step: int) -> Value:
    """Zeros of this shape, with `x` where a slice would take it from."""
    static(step)
    if x.shape[axis] == 0:
        return x.builder.full(0, shape, x.dtype)
    start = clamp_position(start, shape[axis], 0)
    after = shape[axis] - start - (x.shape[axis] - 1) * step - 1
    return x.pad(0, x.along(axis, start), x.along(axis, after), x.along(axis, step - 1))


def overlay(x: Value, piece: Value, offsets: Sequence[Size]) -> Value:
    """`x` with a block replaced by `piece`."""
    if piece.shape == x.shape:
        return piece
    after = [whole - start - size for whole, start, size in zip(x.shape, offsets, piece.shape)]
    inside = x.builder.full(True, piece.shape, torch.bool).pad(False, offsets, after)
    return inside.where(piece.pad(0, offsets, after), x)


@lowers(aten.slice_backward)
def slice_backward(
    c: Call, gradient: Value, sizes: Any, dim: int, start: Size, end: Size, step: int
) -> Value:
    return _spread(gradient, c.shape, gradient.axis(dim), start, step)


def slice_scatter(
    c: Call,
    x: Value,
    piece: Value,
    dim: int = 0,
    start: Size = None,
    end: Size = None,
    step: int = 1,
) -> Value:
    axis = x.axis(dim)
    piece = piece.to(x.dtype).expand(x.resized(axis, piece.shape[axis]))
    if piece.shape == x.shape:
        return piece
    inside = c.builder.full(True, tuple(x.along(axis, piece.shape[axis], 1)), torch.bool)
    inside = _spread(inside, tuple(x.along(axis, x.shape[axis], 1)), axis, start, step)
    return inside.where(_spread(piece, x.shape, axis, start, step), x)


def select_scatter(c: Call, x: Value, piece: Value, dim: int, index: Size) -> Value:
    axis = x.axis(dim)
    chosen = c.builder.iota(x.shape[axis], axis, x.rank).eq(from_end(index, x.shape[axis]))
    return chosen.where(piece.to(x.dtype).unsqueeze(axis), x)


@lowers(aten.select_backward)
def select_backward(c: Call, gradient: Value, sizes: Any, dim: int, index: Size) -> Value:
    return select_scatter(c, c.full(0), gradient, dim, index)


def diagonal_last(x: Value, dim1: int, dim2: int) -> list[int]:
    pair = [x.axis(dim1), x.axis(dim2)]
    return [axis for axis in range(x.rank) if axis not in pair] + pair


@lowers(aten.diagonal.default)
def diagonal(c: Call, x: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    static(offset)
    x = x.permute(diagonal_last(x, dim1, dim2))
    *batch, rows, columns = x.shape
    start = offset if offset >= 0 else -offset * columns
    places = c.builder.iota(c.shape[-1], len(batch), len(c.shape)) * (columns + 1) + start
    return x.view([*batch, rows * columns]).gather(len(batch), places)


def diagonal_scatter(x: Value, piece: Value, offset: int, dim1: int, dim2: int) -> Value:
    if 0 in piece.shape:
        return x
    order = diagonal_last(x, dim1, dim2)
    x = x.permute(order)
    rows, columns = x.shape[-2:]
    piece = _spread(piece, (*x.shape[:-2], columns), x.rank - 2, max(offset, 0), 1)
    chosen = (x.builder.iota(columns, 1, 2) - x.builder.iota(rows, 0, 2)).eq(offset)
    return chosen.where(piece.to(x.dtype).unsqueeze(x.rank - 2), x).permute(inverse(order))


def _storage(c: Call, node: torch.fx.Node) -> tuple[Value, Value, tuple[int, ...], Size]:
    """The dense tensor that `node` views: as it is, flat, its axis order and its offset."""
    root = c.importer.held(node).root
    fake, whole = root.fake, root.value
    order = whole and dense_order(fake)
    if order is None or fake.dtype != c.dtype or node.meta["val"].is_conj():
        raise Unsupported("it reads the storage of a tensor that is not dense")
    flat = whole.permute(order).view([product(whole.shape)])
    return whole, flat, order, plain(fake.storage_offset())


def _positions(c: Call, sizes: Sequence[Size], strides: Sequence[Size], start: Size) -> Value:
    places = c.builder.full(start, (), torch.int64)
    for axis, (size, stride) in enumerate(zip(sizes, strides)):
        places = places + c.builder.iota(size, axis, len(sizes)) * stride
    return places.view([product(sizes)])


@lowers(aten.as_strided, prims.as_strided)
def as_strided(c: Call, x: Value, sizes: Any, strides: Any, offset: Size = None) -> Any:
    root = c.importer.held(c.node.args[0]).root
    # A view of the host's own tensor may reach outside that tensor.
    if root.register and not (root.is_overwritten or c.importer.standalone or root.token):
        return c.importer.call_host(c.node)
    _, flat, _, first = _storage(c, c.node.args[0])
    start, count = plain(c.result.storage_offset()) - first, product(sizes)
    if (order := dense_order(c.result)) is not None:
        block = flat.narrow(0, start, count).view([c.shape[axis] for axis in order])
        return block.permute(inverse(order))
    return flat.gather(0, _positions(c, sizes, strides, start)).view(c.shape)


@lowers(aten.as_strided_scatter)
def as_strided_scatter(
    c: Call, x: Value, piece: Value, sizes: Any, strides: Any, offset: Size = None
) -> Value:
    base = c.node.args[0]
    whole, flat, order, first = _storage(c, base)
    own, viewed = base.meta["val"], c.importer.held(base).root.fake
    if whole.shape != x.shape or shape_of(own.stride()) != shape_of(viewed.stride()):
        raise Unsupported("it writes to the storage of a view")
    places = _positions(c, sizes, strides, 0 if offset is None else offset - first)
    flat = flat.scatter(0, places, piece.view(places.shape))
    return flat.view([x.shape[axis] for axis in order]).permute(inverse(order))
