"""ATen's products of quantised matrices."""

from functools import cache, reduce
from operator import add
from typing import Any

import torch

from ... import _torch
from ..sizes import is_static
from ..value import Value
from .library import matmul
from .table import Call, aten, lowers

# So many products of two bytes have an exact sum in f32.
_EXACT_TERMS = 1024
# A thinner matrix of bytes leaves most lanes of our kernel idle.
_LEAST_SIDE = 10


@lowers(aten._weight_int8pack_mm)
def weight_int8pack_mm(c: Call, x: Value, weight: Value, scales: Value) -> Any:
    """The sums are scaled before they are rounded, as they would overflow f16."""
    return matmul(x.widen(), weight.swap(0, 1).to(torch.float32)) * scales.widen()


@cache
def _find_block() -> int | None:
    """How many rows ATen packs together on this CPU: byte j has rows j and j + half of them."""
    with _torch.outside_tracing():
        rows = torch.arange(128 * 8, dtype=torch.int32, device="cpu").view(128, 8) * 7 % 127 % 16
        packed = aten._convert_weight_to_int4pack_for_cpu(rows, 1).flatten()
        for block in (32, 64):
            low, high = rows.view(-1, 2, block // 2, 8).permute(1, 0, 3, 2)
            if torch.equal((low + 16 * high).flatten().byte(), packed):
                return block
    return None


@lowers(aten._weight_int4pack_mm_for_cpu)
def weight_int4pack_mm(c: Call, x: Value, packed: Value, group: Any, scales: Value) -> Any:
    """Only frozen weights pay for being packed anew, in the order that our kernels read."""
    block, columns, depth = _find_block(), packed.shape[0], x.shape[1]
    is_frozen = c.importer.standalone or c.node.args[1] in c.importer.frozen
    if not (block and is_frozen and is_static(columns, depth, group)) or columns % block:
        return c.importer.call_host(c.node)
    pairs = packed.view([columns // block, 1, depth, block // 2]).to(torch.int32)
    shifts = (c.builder.iota(2) * 4).to(torch.int32).view([2, 1, 1])
    nibbles = pairs.apply("shift_right", shifts) & 15
    numbers = (nibbles - 8).to(torch.int8).permute([0, 1, 3, 2]).view([columns, depth])
    # The clamp changes nothing, and lets the compiler keep half a byte of each.
    numbers = numbers.maximum(-8).minimum(7).view([columns, depth // group, group])
    scale, zero = (scales.narrow(2, i, 1).swap(0, 1).widen() for i in (0, 1))
    weight = numbers.to(torch.float32).scale_weights(scale) + zero
    return matmul(x.widen(), weight.view([columns, depth]).swap(0, 1))


@lowers(aten._int_mm.default)
def int_mm(c: Call, a: Value, b: Value) -> Any:
    """ATen's is faster on a GPU, with AMX, and for a thin matrix. Ours on a GPU takes floats."""
    depth = a.shape[1]
    is_quick = c.importer.device.type == "cuda" or torch.cpu.get_capabilities().get("amx_int8")
    if not is_static(*b.shape) or depth == 0:
        return c.importer.call_host(c.node)
    if (is_quick or min(b.shape) < _LEAST_SIDE) and not c.importer.standalone:
        return c.importer.call_host(c.node)
    if not c.importer.targets_gpu:
        return matmul(a.to(torch.int32), b.to(torch.int32))
    # An unsigned byte is twice as large.
    terms = _EXACT_TERMS // (1 if a.dtype == torch.int8 else 2)

    def multiply(first: int) -> Value:
        count = min(terms, depth - first)
        left, right = a.narrow(1, first, count), b.narrow(0, first, count)
        return matmul(left.to(torch.float32), right.to(torch.float32)).to(torch.int32)

    return reduce(add, map(multiply, range(0, depth, terms)))
