"""Checks what Dynamo's guards leave unchecked about the inputs of a call."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.fx import GraphModule

from .. import _torch
from .._calling import frozen, native
from .._errors import CompileError
from .compiled_graph import CompiledGraph, Input
from .quantised import is_torchao

log = logging.getLogger("nvprims")

Function = Callable[..., Any]
Run = Callable[[list[Any]], Any]
Fetch = Callable[[Sequence[Any]], list[Any]]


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
    # Whether each is a number, a plain tensor or one of torchao's that is only read.
    are_known: bool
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
        quantised = sum(is_torchao(x) for i, x in enumerate(inputs) if i not in changed)
        written = [number for number, i in enumerate(plain) if i in changed]
        find_overlaps = native.bridge().find_overlaps
        overlaps = find_overlaps(([inputs[i] for i in plain], written)) if changed else []
        involved = {plain[number] for overlap in overlaps for number in overlap[:2]}
        # Tracing knows of an overlap only within one storage.
        storages = {i: _torch.storage_id(inputs[i]) for i in involved}
        is_known = all(storages[plain[i]] == storages[plain[j]] for i, j, _ in overlaps)
        return Assumptions(
            len(inputs),
            len(plain) + numbers + quantised == len(inputs),
            changed,
            plain,
            written,
            overlaps if is_known else None,
            involved,
            describe_sharing(inputs, involved),
        )


def make_picker(positions: Iterable[int]) -> Fetch:
    """A model has so many inputs that a loop in Python would show."""
    picker: Fetch = native.bridge().make_picker([*positions])
    return picker


def fetch_plainly(wanted: Sequence[Input]) -> Fetch:
    if any(x.part for x in wanted):
        return lambda args: [getattr(args[i], part) if part else args[i] for i, part in wanted]
    return make_picker(x.position for x in wanted)


def _call_directly(graph: CompiledGraph, positions: Sequence[int]) -> Run:
    """AOTAutograd's wrappers cost more than a small kernel, or than checking a large model."""
    run = graph.call_and_mark if graph.facts.dynamic_outputs else graph
    versioned = [positions[i] for i in graph.facts.versioned]
    pick_inputs, pick_versioned = make_picker(positions), make_picker(versioned)

    def call(inputs: list[Any]) -> Any:
        _torch.increment_versions(pick_versioned(inputs))
        return run(pick_inputs(inputs))

    return call if versioned or positions != [*range(len(positions))] else run


def enter(
    function: Function,
    parts: Sequence[CompiledGraph],
    way_out: WayOut,
    assumed: Assumptions,
    get_fetch: Callable[[Sequence[Input]], Fetch] = fetch_plainly,
) -> Function:
    """Returns AOTAutograd's `function`, which runs `parts`, behind a check of each call."""
    captured = [*map(Input, range(assumed.num_inputs))]
    taken = parts[0].facts.inputs if len(parts) == 1 and assumed.are_known else None
    if taken is None or {x.position for x in taken} != {x.position for x in captured}:
        return _guard(get_fetch(captured), function, way_out, assumed, takes_list=False)
    wanted = captured + [x for x in taken if x.part]
    positions = {x: position for position, x in enumerate(wanted)}
    run = _call_directly(parts[0], [positions[x] for x in taken])
    return _guard(get_fetch(wanted), run, way_out, assumed, takes_list=True)


def _guard(
    fetch: Fetch, run: Function, way_out: WayOut, assumed: Assumptions, *, takes_list: bool
) -> Function:
    """The lists that `fetch` gives start with the inputs of the captured graph."""
    find_overlaps, sharing = native.bridge().find_overlaps, assumed.sharing
    pick_plain, pick_changed = make_picker(assumed.plain), make_picker(assumed.changed)

    def prepare_change(inputs: list[Any]) -> str | None:
        overlaps = find_overlaps((pick_plain(inputs), assumed.written))
        if frozen.is_in_use():
            frozen.forget(pick_changed(inputs))
        if overlaps and (
            overlaps != assumed.overlaps or describe_sharing(inputs, assumed.involved) != sharing
        ):
            return "inputs overlap otherwise than when it was traced"
        if sharing and not overlaps:
            return "inputs that overlapped when it was traced do not"
        return None

    def call(*args: Any) -> Any:
        inputs = fetch(args)
        obstacle = prepare_change(inputs) if assumed.changed else None
        if forward_ad._current_level >= 0 and _has_tangent(inputs):
            obstacle = "an input is a dual tensor"
        if obstacle:
            return way_out.because(obstacle)(*inputs[: assumed.num_inputs])
        return run(inputs) if takes_list else run(*inputs)

    return call
