"""Checks what Dynamo's guards leave unchecked about the inputs of a call."""

import logging
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.fx import GraphModule

from .. import _torch
from .._calling import frozen, native
from .._errors import CompileError

log = logging.getLogger("nvprims")

Function = Callable[..., Any]


def is_plain(x: Any) -> bool:
    plain_type = type(x) in (torch.Tensor, torch.nn.Parameter)
    return plain_type and x.layout == torch.strided and not x.is_nested and _torch.has_storage(x)


def describe_sharing(inputs: Sequence[Any], positions: Collection[int]) -> list[tuple[Any, ...]]:
    """All that tracing assumes of those among these inputs that share a storage."""
    groups: dict[int, list[int]] = {}
    for i in sorted(positions):
        if is_plain(inputs[i]):
            groups.setdefault(_torch.storage_id(inputs[i]), []).append(i)
    return [
        (i, group[0], *_torch.describe_view(inputs[i]))
        for group in groups.values()
        for i in group
        if len(group) > 1
    ]


def _call_region(region: GraphModule, _identifier: str, *operands: Any) -> Any:
    return region(*operands)


def _open_regions(graph: GraphModule) -> None:
    """The op that calls a `nested_compile_region` has a backward only while it is traced."""
    for module in graph.modules():
        if isinstance(module, GraphModule):
            for node in module.graph.nodes:
                if node.target is torch.ops.higher_order.invoke_subgraph:
                    node.target = _call_region
            module.recompile()


class WayOut:
    """Runs the graph as Dynamo captured it, on eager's kernels."""

    def __init__(self, graph: GraphModule, allowed: bool) -> None:
        self._graph, self._allowed = graph, allowed
        self._given: set[str] = set()

    def because(self, reason: str) -> Function:
        if not self._allowed:
            raise CompileError(f"nvprims cannot compile a graph: {reason}")
        if not self._given:
            _open_regions(self._graph)
        if reason not in self._given:
            self._given.add(reason)
            log.warning("a whole graph runs on ATen: %s", reason)
        forward: Function = self._graph.forward
        return forward


def _has_tangent(args: Sequence[Any]) -> bool:
    tensors = (x for x in args if isinstance(x, torch.Tensor))
    return any(forward_ad.unpack_dual(x).tangent is not None for x in tensors)


def guard(
    run: Callable[[list[Any]], Any],
    way_out: WayOut,
    inputs: Sequence[Any],
    changed: Collection[int],
) -> Function:
    """Returns `run` as a function of arguments like `inputs`, of which it changes `changed`."""

    def call(*args: Any) -> Any:
        if forward_ad._current_level >= 0 and _has_tangent(args):
            return way_out.because("an input is a dual tensor")(*args)
        return run([*args])

    if not changed:
        return call
    find_overlaps = native.bridge().find_overlaps
    plain = [i for i, x in enumerate(inputs) if is_plain(x)]
    written = [number for number, i in enumerate(plain) if i in changed]
    traced = find_overlaps(([inputs[i] for i in plain], written))
    involved = {plain[number] for overlap in traced for number in overlap[:2]}
    sharing = describe_sharing(inputs, involved)
    # Tracing knows of an overlap only within one storage.
    storages = {plain[n]: _torch.storage_id(inputs[plain[n]]) for pair in traced for n in pair[:2]}
    if any(storages[plain[i]] != storages[plain[j]] for i, j, _ in traced):
        traced = None

    def call_and_change(*args: Any) -> Any:
        overlaps = find_overlaps(([args[i] for i in plain], written))
        if frozen.is_in_use():
            frozen.forget(args[i] for i in changed)
        if overlaps and (overlaps != traced or describe_sharing(args, involved) != sharing):
            return way_out.because("inputs overlap otherwise than when it was traced")(*args)
        if sharing and not overlaps:
            return way_out.because("inputs that overlapped when it was traced do not")(*args)
        return call(*args)

    return call_and_change
