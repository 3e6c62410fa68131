"""What the backend knows of torchao's quantised weights."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch.fx import GraphModule, Node

from .. import _torch

aten = torch.ops.aten

_NIBBLE_TYPES = (torch.int1, torch.int2, torch.int3, torch.int4)
_PRODUCTS = (aten.mm.default, aten.addmm.default)


def is_torchao(x: Any) -> bool:
    """Whether torchao flattens it, into a dictionary of its attributes."""
    flatten = getattr(type(x), "__tensor_flatten__", None)
    is_theirs = getattr(flatten, "__module__", None) == "torchao.utils"
    return is_theirs and isinstance(x.__tensor_flatten__()[1], dict)


def find_nibbles(inputs: Sequence[Any], weights: Sequence[int]) -> set[int]:
    """The weights that keep numbers of up to four bits in a byte each."""
    return {
        i
        for i in weights
        if is_torchao(inputs[i])
        and inputs[i].is_cpu
        and getattr(inputs[i], "target_dtype", None) in _NIBBLE_TYPES
    }


def _mark_scaling(first: Node) -> None:
    """A linear layer is one op, within which the expanded weights need not be rounded."""
    chain, name = [first], _torch.captured_name(first)
    while len(chain[-1].users) == 1 and chain[-1].target not in _PRODUCTS:
        chain += chain[-1].users
    if name and chain[-1].target in _PRODUCTS and _torch.captured_name(chain[-1]) == name:
        for factor, node in pairwise(chain):
            if node.target is aten.mul.Tensor and node.args[0] is factor:
                x, y = factor.meta["val"], node.meta["val"]
                node.meta["scales_weights"] = x.shape == y.shape and x.dtype == y.dtype


def bound_nibbles(graph: GraphModule, nibbles: set[int]) -> None:
    """Clamps their numbers and zeros, so that the compiler can pack them. None may change."""
    inputs = graph.graph.find_nodes(op="placeholder")
    stored = [
        x
        for x in inputs
        if _torch.captured_position(x) in nibbles
        and _torch.part_name(x) in ("qdata", "zero_point")
        and x.meta["val"].dtype == torch.int8
        and not any(user.op == "output" or user.target is aten.copy_.default for user in x.users)
    ]
    if not stored:
        return

    def call(op: Any, *args: Any) -> Node:
        node = graph.graph.call_function(op, args)
        node.meta["val"] = op(*torch.fx.map_arg(args, lambda arg: arg.meta["val"]))
        return node

    fits = None
    with graph.graph.inserting_before(inputs[-1].next):
        for x in stored:
            users, clamped = list(x.users), call(aten.clamp.default, x, -8, 7)
            for user in users:
                if _torch.part_name(x) == "qdata":
                    _mark_scaling(user)
                user.replace_input_with(x, clamped)
            kept = call(aten.all.default, call(aten.eq.Tensor, clamped, x))
            fits = call(aten.logical_and.default, fits, kept) if fits else kept
        message = "an int4 weight holds a number that needs more than four bits"
        graph.graph.call_function(aten._assert_async.msg, (fits, message))
