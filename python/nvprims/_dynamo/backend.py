"""The torch.compile backend."""

import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

import torch
from torch.fx import GraphModule, Node

from .. import _torch
from .._calling.cudagraphs import describe_capture, find_obstacle
from .._calling.frozen import find_weights, guard_buffers, note_changed
from .._errors import NeedsEager, Unsupported
from .._importing.decompositions import decompositions
from .._importing.program import import_graph
from .._options import Options
from .._training.halves import find_half, is_thin
from .._training.partition import partition
from .attention import keep_attention_whole
from .compiled_graph import CompiledGraph, Facts, Input, collect_linked
from .entry import Assumptions, WayOut, enter, fetch_plainly
from .frame import is_called_directly
from .hazards import check_captured, check_functional, keep_aliases, keep_layouts
from .quantised import bound_nibbles, find_nibbles
from .saved import SavedGraph, recording
from .streams import compile_in_pieces, uses_streams
from .tracing_cache import caching, find_tag
from .watch import watch_inputs

Part = Literal["inference", "forward", "backward"]

_CUTS = ("chunk", "split", "split_with_sizes", "tensor_split", "unbind")


@contextmanager
def _with_denormals() -> Iterator[None]:
    """Constants must not depend on the floating-point mode of the thread that compiles."""
    flushes = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(False)
    try:
        yield
    finally:
        torch.set_flush_denormal(flushes)


class _Compilation:
    """Compiles the one or two ATen graphs that AOTAutograd makes of a captured graph."""

    def __init__(
        self, options: Options, weights: Sequence[int], nibbles: set[int], *, may_fail_late: bool
    ) -> None:
        self.options, self.weights, self.nibbles = options, weights, nibbles
        # Whether the first call may be the one to report an error of the compiler.
        self._may_fail_late = may_fail_late
        self.has_begun = False
        # Forward and backward are both recorded as CUDA graphs, or neither.
        self._obstacle: str | None = None

    def _examine(self, graph: GraphModule) -> None:
        """Takes the joint graph, or the one for inference."""
        self.has_begun = True
        check_functional(graph, may_fall_back=self.options.fallback)
        if self.options.cudagraphs:
            self._obstacle = find_obstacle(graph)

    def partition(self, joint: GraphModule, *args: Any, **kwargs: Any) -> Any:
        # A nested region is split first. Both of its parts are then inlined, and split anew.
        if _torch.is_nested_region(joint):
            return _torch.default_partition(joint, *args, **kwargs)
        self._examine(joint)
        try:
            return partition(self.options, joint, *args, **kwargs)
        except Unsupported as reason:
            raise NeedsEager(reason) from None

    def compile(self, part: Part, graph: GraphModule, inputs: Sequence[Any]) -> CompiledGraph:
        options, inference = self.options, part == "inference"
        if inference:
            self._examine(graph)
            bound_nibbles(graph, self.nibbles)
        origins = list(map(_torch.captured_position, graph.graph.find_nodes(op="placeholder")))
        frozen = [i for i, origin in enumerate(origins) if inference and origin in self.weights]
        stored = _find_stored(graph)
        facts = Facts(_find_changed(graph, part, stored), has_tokens=_torch.has_effect_tokens())
        _torch.decline_donated_buffers()
        half = find_half(graph) if is_thin(graph) else None
        try:
            with _torch.outside_tracing():
                program = half.program if half else import_graph(graph, options, frozen)
        except Unsupported as reason:
            raise NeedsEager(reason) from None
        plan = program.plan
        plan.is_unguarded = part == "backward"
        if options.cudagraphs:
            program.capture = describe_capture(graph, part, self._obstacle, plan.frozen, stored)
        if inference and _torch.needs_no_epilogue(graph.graph):
            facts.inputs, facts.versioned = _find_inputs(graph), _torch.find_versioned_inputs()
            facts.dynamic_outputs = _torch.find_dynamic_outputs()
        compiled = CompiledGraph(program, facts)
        if inference and self._may_fail_late and options.target_for(program.device.type) == "cpu":
            compiled.link_on_first_call()
        else:
            compiled.link(half and half.compiled)
        return compiled


def _find_inputs(graph: GraphModule) -> list[Input] | None:
    inputs = []
    for node in graph.graph.find_nodes(op="placeholder"):
        position = _torch.captured_position(node)
        if position is None or not _torch.is_input_or_part(node):
            return None
        inputs.append(Input(position, _torch.part_name(node)))
    return inputs


def _find_stored(graph: GraphModule) -> list[Node]:
    """The inputs that this graph changes."""
    stores = graph.graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)
    inputs, half = graph.graph.find_nodes(op="placeholder"), find_half(graph)
    return [store.args[0] for store in stores] + [inputs[i] for i in (half.changed if half else ())]


def _find_changed(graph: GraphModule, part: Part, stored: Sequence[Node]) -> set[int] | None:
    """The inputs of the captured graph that this graph changes, or has its caller change."""
    inputs = graph.graph.find_nodes(op="placeholder")
    changed = set(map(_torch.captured_position, stored))
    if part != "backward":
        changed |= _torch.changed_positions(inputs)
    return None if None in changed else {position for position in changed if position is not None}


def _only_cuts(graph: GraphModule) -> bool:
    """Whether it only cuts its inputs into pieces, each of which AOTAutograd would cut anew."""

    def cuts(node: Node) -> bool:
        if node.target is operator.getitem:
            return isinstance(node.args[0].meta.get("example_value"), (tuple, list))
        return getattr(node.target, "__name__", node.target) in _CUTS

    return all(cuts(node) for node in graph.graph.nodes if node.op.startswith("call_"))


def compile_captured(
    graph: GraphModule, inputs: Sequence[Any], options: Options, *, use_cache: bool = True
) -> tuple[Callable[..., Any], list[CompiledGraph]]:
    """Returns what to call in place of `graph`, and its inference or forward and backward parts."""
    weights = find_weights(graph, inputs) if options.freezing else []
    is_direct = is_called_directly(graph, backend)
    compilation = _Compilation(
        options,
        weights,
        find_nibbles(inputs, weights),
        may_fail_late=is_direct and not _torch.suppresses_errors(),
    )
    way_out = WayOut(graph if options.fallback else None)

    def compiler(part: Part) -> Any:
        compile_graph = partial(compilation.compile, part)
        return _torch.SerializableAOTDispatchCompiler(CompiledGraph, compile_graph)

    compile_all = _torch.aot_autograd(
        fw_compiler=compiler("forward"),
        bw_compiler=compiler("backward"),
        inference_compiler=compiler("inference"),
        partition_fn=compilation.partition,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )
    will_be_saved = _torch.is_compiling_to_save()
    with collect_linked() as parts:
        try:
            check_captured(graph)
            keep_aliases(graph)
            keep_layouts(graph)
            tag = find_tag(graph, inputs, options, weights) if use_cache else None
            if not options.fallback_random:
                keep_attention_whole(graph)
            keeping = recording() if will_be_saved else caching(tag)
            with _with_denormals(), _torch.backward_without_autocast(), keeping:
                function = compile_all(graph, inputs)
        except NeedsEager as reason:
            return way_out.because(str(reason)), []
        except (AssertionError, NotImplementedError, RuntimeError) as error:
            if compilation.has_begun or parts or _torch.is_for_dynamo(error):
                raise
            return way_out.because(f"PyTorch cannot trace it: {error}"), []
    note_changed(inputs[i] for part in parts for i in part.facts.changed or ())
    assumptions = Assumptions.of(inputs, parts)
    if will_be_saved:
        return SavedGraph(function, parts, way_out, assumptions), parts
    _torch.omit_pregraph_range()
    if any(part.program.plan.frozen for part in parts):
        guard_buffers(inputs[i] for i in weights)
    get_fetch = partial(watch_inputs, graph) if is_direct else fetch_plainly
    return enter(function, parts, way_out, assumptions, get_fetch), parts


def _as_captured(graph: GraphModule) -> Callable[..., Any]:
    function: Callable[..., Any] = graph.forward
    return _torch.SerializableGraph(graph) if _torch.is_compiling_to_save() else function


def backend(
    graph: GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, object] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What `torch.compile(backend="nvprims")` calls with each graph that it captures."""
    parsed = Options.parse(options, mode)

    def compile_whole(graph: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        if _only_cuts(graph):
            return _as_captured(graph)
        function, parts = compile_captured(graph, inputs, parsed)
        return function if parts else _as_captured(graph)

    if uses_streams(graph):
        return compile_in_pieces(graph, partial(torch.compile, backend=compile_whole))
    return compile_whole(graph, inputs)
