"""Recognises the programs that tracing gets wrong, which then run as PyTorch captured them."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node

from . import _torch
from ._errors import NeedsEager
from ._importer import describe
from ._joint import is_in_backward
from ._sizes import shape_of

aten = torch.ops.aten


def all_nodes(graph: GraphModule) -> Iterator[Node]:
    """Those of its subgraphs too."""
    for module in graph.modules():
        if isinstance(module, GraphModule):
            yield from module.graph.nodes


def _example(argument: Any) -> Any:
    return argument.meta.get("example_value") if isinstance(argument, Node) else argument


def _resizes_by_another_factor(node: Node) -> bool:
    """Where a size stays or doubles, some of eager's kernels ignore the factor that was given."""
    name = getattr(node.target, "__name__", "")
    if node.op != "call_function" or not ("interpolate" in name or "upsample" in name):
        return False
    source, *others = map(_example, _torch.tree_leaves((node.args, node.kwargs)))
    result = _example(node)
    exact = not any(isinstance(x, (float, torch.SymFloat)) and x % 1 != 0 for x in others)
    if exact or not all(isinstance(x, torch.Tensor) for x in (source, result)):
        return False
    factors = [x for x in others if isinstance(x, (float, torch.SymFloat, int)) and x != 0]
    sizes = list(zip(source.shape[2:], result.shape[2:]))
    if len(factors) != len(sizes):
        factors = [0] * len(sizes)
    # Comparing symbolic sizes adds guards, so other sizes are looked at anew.
    return any(
        (new == old and factor != 1) or (new == 2 * old and factor != 2)
        for (old, new), factor in zip(sizes, factors)
    )


def check_captured(graph: GraphModule) -> None:
    """Raises NeedsEager for what shows in Dynamo's graph."""
    for node in all_nodes(graph):
        if _resizes_by_another_factor(node):
            raise NeedsEager("it interpolates by a factor that eager's kernel may ignore")


def _covers_once(unfold: Node) -> bool:
    """Whether the windows of `unfold` are the whole of its operand."""
    source, axis, size, step = unfold.args
    shape = shape_of(source.meta["val"].shape)
    return bool(size == step and isinstance(size, int) and (not shape or shape[axis] % size == 0))


def check_functional(graph: GraphModule, *, may_fall_back: bool) -> None:
    """Raises NeedsEager for what shows once a write to a view has become a pure op."""
    inputs = graph.graph.find_nodes(op="placeholder")
    stores = graph.graph.find_nodes(op="call_function", target=aten.copy_.default)
    changes_inputs = bool(stores or _torch.changed_by_epilogue(inputs))
    # Tracing itself makes overlapping inputs into strided views of one base.
    has_shared_inputs = any(map(_torch.is_synthetic_base, inputs))
    if has_shared_inputs and may_fall_back:
        raise NeedsEager("it changes an input that overlaps another, which costs their whole base")
    unfolds = (node for node in all_nodes(graph) if node.target is aten.unfold.default)
    windows_tile = all(map(_covers_once, unfolds))
    for node in all_nodes(graph):
        if is_in_backward(node):
            continue
        # Tracing puts changed windows back by their gradient's formula, which it then decomposes.
        origin = str(node.meta.get("original_aten"))
        if not windows_tile and origin.startswith("aten.unfold_backward"):
            raise NeedsEager("it writes through windows with gaps or overlaps")
        by_address = node.target in (aten.as_strided.default, aten.as_strided_scatter.default)
        if by_address and changes_inputs and not has_shared_inputs:
            raise NeedsEager(f"{describe(node)} addresses storage, and an input is changed")
