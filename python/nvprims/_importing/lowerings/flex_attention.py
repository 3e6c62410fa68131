"""flex_attention, as PyTorch's own formula on one block of queries at a time."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule
from torch.fx.node import map_arg

from ... import _torch
from ..sizes import Shape, is_static, shape_of
from ..value import Value
from .control_flow import for_each_row
from .table import Call, lowers, static

# The scores of a block stay in a CPU's last cache. A GPU needs more to be kept busy.
_CPU_SCORES, _GPU_SCORES = 1 << 21, 1 << 26
# Fewer rows would make slow matmuls.
_LEAST_ROWS = 64


def _count_blocks(c: Call, query: Value, key: Value) -> int:
    scores = (*query.shape[:-1], key.shape[2])
    if not is_static(*scores):
        return 1
    limit, rows = _GPU_SCORES if c.importer.targets_gpu else _CPU_SCORES, int(scores[2])
    most = min(math.ceil(math.prod(scores) / limit), rows // _LEAST_ROWS)
    return next((count for count in range(most, 1, -1) if rows % count == 0), 1)


def _count_results(c: Call) -> int:
    """Without the statistics of its rows, a block runs in tiles on the CPU."""
    return 1 if all(user.args[1:] == (0,) for user in c.node.users) else len(c.result)


def _trace_block(c: Call, blocks: int, score: GraphModule, mask: GraphModule) -> GraphModule:
    """A function of a block of queries, its first row, the key, the value and all buffers."""
    query, key, value, _, _, scale, options, for_score, for_mask = map_arg(
        c.node.args, lambda node: node.meta.get("val")
    )

    def attend(query: Tensor, first: Tensor, key: Tensor, value: Tensor, *buffers: Any) -> Any:
        def score_from(s: Tensor, b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Any:
            return score(s, b, h, i + first, j, *buffers[: len(for_score)])

        def mask_from(b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Any:
            return mask(b, h, i + first, j, *buffers[len(for_score) :])

        results = _torch.math_attention(query, key, value, score_from, (mask_from,), scale, options)
        return results[: _count_results(c)]

    with query.fake_mode, torch.no_grad():
        block = query.new_empty((*query.shape[:2], query.shape[2] // blocks, query.shape[3]))
        first = query.new_empty((), dtype=torch.int64)
        return c.importer.trace(attend, block, first, key, value, *for_score, *for_mask)


@lowers(torch.ops.higher_order.flex_attention)
def flex_attention(
    c: Call, query: Value, key: Value, _: Value, score: Any, block_mask: Any, scale: Any, *rest: Any
) -> Any:
    c.importer.require_compiled([node.meta["val"] for node in c.node.args[:3]])
    static(scale)
    blocks = _count_blocks(c, query, key)
    graph = _trace_block(c, blocks, score, block_mask[-1])
    args = c.importer.held(c.node.args)
    others = [*args[1:3], *args[7], *args[8]]
    results = c.result[: _count_results(c)]
    unused = [None] * (len(c.result) - len(results))
    if blocks == 1:
        first = c.builder.full(0, (), torch.int64)
        return [*c.importer.inline(graph, [query, first, *others]), *unused]

    def split(shape: Shape) -> Shape:
        return (*shape[:2], blocks, shape[2] // blocks, *shape[3:])

    queries = query.view(split(query.shape)).swap(1, 2).swap(0, 1)
    firsts = c.builder.iota(blocks) * (query.shape[2] // blocks)
    stacks = [
        c.builder.full(0, split(shape_of(y.shape)), y.dtype).swap(1, 2).swap(0, 1) for y in results
    ]
    stacks = for_each_row(c, graph, [], [queries, firsts], others, stacks)
    joined = (x.swap(0, 1).swap(1, 2).view(shape_of(y.shape)) for x, y in zip(stacks, results))
    return [*joined, *unused]
