"""Adds the gradient of a random layer to a graph."""

from collections.abc import Callable
from typing import Any

import torch

from .generator import Generator
from .graph import Value, require
from .layer_ops import draw_attention, optional, score_bound, softmax, statistic_type
from .pointwise import FLOATS
from .primitive_ops import require_tame


def norm_backward(g: Generator, rows: Value | None = None) -> None:
    """The statistics and the weight lie along any axes, or on `rows` as in a layer norm."""
    x, fixed = rows or g.pick(FLOATS, range(1, 6)), g.chance(0.2)
    rank, dtype = len(x.shape), statistic_type(x)
    kept, affine = g.rng.choice([g.subset(rank), list(range(rank - 1))]), g.subset(rank)
    kept, affine = ([0], [1]) if rows else (kept, affine)
    statistics = [g.operand([x.shape[i] for i in kept], dtype) for _ in range(2)]
    operands = [g.operand(x.shape, x.data.dtype), x, *statistics]
    weight = optional(g, operands, "weight", [x.shape[i] for i in affine])
    require_tame(*operands)
    require(x.data.numel())

    def spread(t: torch.Tensor, dims: list[int]) -> torch.Tensor:
        return t.reshape([size if i in dims else 1 for i, size in enumerate(x.shape)])

    def total(t: torch.Tensor, dims: list[int]) -> torch.Tensor:
        return t.sum_to_size(spread(t.new_empty([x.shape[i] for i in dims]), dims).shape)

    def gradients(sign: int, dy: Any, x: Any, mean: Any, invstd: Any, *w: Any) -> list[Any]:
        normal = (x + sign * spread(mean, kept)) * spread(invstd, kept)
        inner = dy * spread(w[0], affine) if w else dy
        if not fixed:
            shared = total(inner, kept) + normal * total(inner * normal, kept)
            inner = inner + sign * shared * mean.numel() / x.numel()
        sums = [total(t, affine).view([x.shape[i] for i in affine]) for t in (dy * normal, dy)]
        return [inner * spread(invstd, kept), *sums]

    def scale(y: torch.Tensor, *xs: torch.Tensor) -> torch.Tensor:
        bounds = gradients(1, *map(abs, xs))
        return sum(bound for bound in bounds if bound.shape == y.shape)

    g.graph.emit(
        f"nvtensor.norm_backward $0, $1, $2, $3{weight} statistic_dims {kept}"
        f" weight_dims {affine} {'fixed' * fixed} : $t0, $t1, $t2, $t3",
        operands,
        lambda *xs: gradients(-1, *xs),
        scale,
        [dtype] * 3,
    )


def on_long_rows(g: Generator) -> None:
    """Rows that a GPU's threads share, and may keep in shared memory."""
    shape = [g.rng.choice([2, 5, 19]), g.rng.choice([136, 328, 1000, 1031, 2056])]
    g.max_elements = max(g.max_elements, shape[0] * shape[1])
    g.rng.choice([norm_backward, softmax])(g, g.argument(g.data(shape, g.dtype(FLOATS))))


def attention_backward(g: Generator) -> None:
    operands, name, text, weights = draw_attention(g)
    query, _, value = operands[:3]
    gradient = g.operand([*query.shape[:-1], value.shape[-1]], query.data.dtype)
    require_tame(gradient)
    last = len(operands)

    def function(*xs: torch.Tensor) -> Any:
        q, k, v, *mask, dy = xs
        return torch.func.vjp(lambda q, k, v: weights(q, k, *mask) @ v, q, k, v)[1](dy)

    def scale(y: torch.Tensor, *xs: torch.Tensor) -> torch.Tensor:
        q, k, v, *mask, dy = xs
        p, outer = weights(q, k, *mask), dy.abs() @ v.abs().mT
        # A dropped weight still has a gradient, through the sum of its row.
        undropped = weights(q, k, *(x if x.is_floating_point() else x | True for x in mask))
        scores = undropped * (outer + (p * outer).sum(-1, keepdim=True)) * 0.25
        bounds = [scores @ k.abs(), scores.mT @ q.abs(), p.mT @ dy.abs()]
        return sum(bound for bound in bounds if bound.shape == y.shape) * score_bound(q, k, *mask)

    g.graph.emit(
        f"nvtensor.{name}_backward ${last}, {text.replace(': $t0', f': $t{last}, $t0')}",
        [*operands, gradient],
        function,
        scale,
        [query.data.dtype] * 3,
    )


WEIGHTS: dict[Callable[[Generator], object], float] = {
    attention_backward: 1,
    norm_backward: 2,
    on_long_rows: 0.5,
}
