"""Checks what Dynamo's guards leave unchecked about the inputs of a call."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.fx import GraphModule

from .. import _torch
from .._calling import frozen, native
from .._errors import CompileError
from .compiled_graph import CompiledGraph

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
    """Runs the graph as Dynamo captured it, on eager's kernels. With no graph, it raises."""

    def __init__(self, graph: GraphModule | None) -> None:
        self._graph = graph
        self._given: set[str] = set()

    def because(self, reason: str) -> Function:
        if self._graph is None:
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


@dataclass
class Assumptions:
    """What tracing took for granted of the inputs, in a form that can be pickled."""

    num_inputs: int
    are_plain: bool
    # The inputs that are changed, the plain tensors, and the former by their places in the latter.
    changed: set[int]
    plain: list[int]
    written: list[int]
    # None where tracing could not know of them.
    overlaps: list[tuple[int, ...]] | None
    involved: set[int]
    sharing: list[tuple[Any, ...]]

    @staticmethod
    def of(inputs: Sequence[Any], parts: Sequence[CompiledGraph]) -> "Assumptions":
        known = [part.facts.changed for part in parts]
        changed = {i for positions in known for i in positions or ()}
        if None in known:
            changed = {i for i, x in enumerate(inputs) if isinstance(x, torch.Tensor)}
        plain = [i for i, x in enumerate(inputs) if is_plain(x)]
        numbers = sum(isinstance(x, (int, torch.SymInt)) for x in inputs)
        written = [number for number, i in enumerate(plain) if i in changed]
        find_overlaps = native.bridge().find_overlaps
        overlaps = find_overlaps(([inputs[i] for i in plain], written)) if changed else []
        involved = {plain[number] for overlap in overlaps for number in overlap[:2]}
        # Tracing knows of an overlap only within one storage.
        storages = {i: _torch.storage_id(inputs[i]) for i in involved}
        is_known = all(storages[plain[i]] == storages[plain[j]] for i, j, _ in overlaps)
        return Assumptions(
            len(inputs),
            len(plain) + numbers == len(inputs),
            changed,
            plain,
            written,
            overlaps if is_known else None,
            involved,
            describe_sharing(inputs, involved),
        )


def enter(
    function: Function, parts: Sequence[CompiledGraph], way_out: WayOut, assumed: Assumptions
) -> Function:
    """Returns AOTAutograd's `function`, which runs `parts`, behind a check of each call."""
    if len(parts) == 1 and parts[0].facts.is_self_contained and assumed.are_plain:
        # AOTAutograd's wrappers have nothing to do here, and cost more than a small kernel.
        (part,) = parts
        if assumed.num_inputs == part.program.plan.num_inputs:
            run = part.call_and_mark if part.facts.dynamic_outputs else part.call
            return _guard(run, way_out, assumed)
    return _guard(lambda args: function(*args), way_out, assumed)


def _guard(run: Callable[[list[Any]], Any], way_out: WayOut, assumed: Assumptions) -> Function:
    def call(*args: Any) -> Any:
        if forward_ad._current_level >= 0 and _has_tangent(args):
            return way_out.because("an input is a dual tensor")(*args)
        return run([*args])

    if not assumed.changed:
        return call
    find_overlaps, plain, sharing = native.bridge().find_overlaps, assumed.plain, assumed.sharing

    def call_and_change(*args: Any) -> Any:
        overlaps = find_overlaps(([args[i] for i in plain], assumed.written))
        if frozen.is_in_use():
            frozen.forget(args[i] for i in assumed.changed)
        if overlaps and (
            overlaps != assumed.overlaps or describe_sharing(args, assumed.involved) != sharing
        ):
            return way_out.because("inputs overlap otherwise than when it was traced")(*args)
        if sharing and not overlaps:
            return way_out.because("inputs that overlapped when it was traced do not")(*args)
        return call(*args)

    return call_and_change
