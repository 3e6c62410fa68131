"""The torch.compile backend."""

import logging
import pickle
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch.fx import GraphModule

from . import _cache, _library, _torch
from ._cudagraphs import Replayer, describe_capture, find_obstacle
from ._decompositions import decompositions
from ._errors import CompileError, Unsupported
from ._executable import compile_program, link, report_faults_at_exit
from ._options import Options
from ._partition import partition
from ._program import Part, Program, import_graph
from ._streams import compile_in_pieces, uses_streams

log = logging.getLogger("nvprims")

# The graphs that the current call of `compile_captured` has compiled or found in the cache.
_linked: ContextVar[list["CompiledGraph"] | None] = ContextVar("linked", default=None)


class CompiledGraph(_torch.OutputCode):
    """One ATen graph, in the form that AOTAutograd calls and caches.

    What it caches is the Program. The machine code is in the compiler's own cache.
    """

    def __init__(self, program: Program | GraphModule, self_contained: bool = False) -> None:
        self.program, self.self_contained = program, self_contained
        self.module: _library.Module | None = None
        _torch.mark_boxed(self)

    def link(self) -> None:
        program = self.program
        if isinstance(program, Program):
            with _torch.outside_tracing():
                self.module = compile_program(program)
                executable = link(program.plan, self.module, program.device)
            self.call = executable.run
            if program.device.type == "cuda":
                report_faults_at_exit(executable, program.device)
            if program.capture and program.capture.obstacle:
                log.warning("a graph is not captured as a CUDA graph: %s", program.capture.obstacle)
            elif program.capture:
                self.call = Replayer(executable, program.capture, program.device)
            for fallback in program.fallbacks:
                log.info("%s runs on ATen", fallback)
        else:
            self.call = lambda args: program(*args)
        if (linked := _linked.get()) is not None:
            linked.append(self)

    def __call__(self, args: list[Any]) -> Any:
        return self.call(args)

    def __reduce__(self) -> tuple[Any, ...]:
        # zlib's checksum turns a damaged entry into a miss.
        return _unpack, (zlib.compress(pickle.dumps((self.program, self.self_contained)), 1),)

    def __copy__(self) -> "CompiledGraph":
        return CompiledGraph(self.program, self.self_contained)

    def post_compile(self, *_: Any, **__: Any) -> None:
        self.link()

    def prepare_for_serialization(self) -> None:
        """`__reduce__` leaves out what cannot be pickled."""

    def set_triton_bundle(self, bundle: Any) -> None:
        """There is no Triton code."""


def _unpack(packed: bytes) -> CompiledGraph:
    return CompiledGraph(*pickle.loads(zlib.decompress(packed)))


class _Compilation:
    """Compiles the one or two ATen graphs that AOTAutograd makes of a captured graph."""

    def __init__(self, options: Options) -> None:
        self.options = options
        # Forward and backward are both recorded as CUDA graphs, or neither.
        self._obstacle: str | None = None

    def _look_for_obstacle(self, graph: GraphModule) -> None:
        if self.options.cudagraphs:
            self._obstacle = self._obstacle or find_obstacle(graph)

    def partition(self, joint: GraphModule, *args: Any, **kwargs: Any) -> Any:
        self._look_for_obstacle(joint)
        return partition(self.options, joint, *args, **kwargs)

    def compile(self, part: Part, graph: GraphModule, inputs: Sequence[Any]) -> CompiledGraph:
        options, inference = self.options, part == "inference"
        frozen = _torch.static_input_indices() if inference and options.freezing else ()
        _torch.decline_donated_buffers()
        try:
            with _torch.outside_tracing():
                program = import_graph(graph, options, frozen, part=part)
            if options.cudagraphs:
                self._look_for_obstacle(graph)
                program.capture = describe_capture(graph, part, self._obstacle, program.plan.frozen)
            plain = inference and program.is_static and _torch.needs_no_epilogue()
            compiled = CompiledGraph(program, plain)
        except Unsupported as reason:
            if not options.fallback:
                raise CompileError(f"nvprims cannot compile a graph: {reason}") from None
            log.warning("a whole graph runs on ATen: %s", reason)
            compiled = CompiledGraph(graph)
        compiled.link()
        return compiled


def compile_captured(
    graph: GraphModule, inputs: Sequence[Any], options: Options, *, use_cache: bool
) -> tuple[Callable[..., Any], list[CompiledGraph]]:
    """Returns what to call in place of `graph`, and its inference or forward and backward parts."""
    compilation = _Compilation(options)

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
    tag = f"{_cache.version()} {options} {torch.are_deterministic_algorithms_enabled()}"
    parts: list[CompiledGraph] = []
    outer = _linked.set(parts)
    try:
        with _torch.autograd_cache(tag if use_cache else None):
            return compile_all(graph, inputs), parts
    finally:
        _linked.reset(outer)


def backend(
    graph: GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, object] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What `torch.compile(backend="nvprims")` calls with each graph that it captures."""
    parsed = Options.parse(options, mode)
    if uses_streams(graph):
        return compile_in_pieces(graph, partial(torch.compile, backend=partial(_compile, parsed)))
    return _compile(parsed, graph, inputs)


def _compile(options: Options, graph: GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
    function, parts = compile_captured(graph, inputs, options, use_cache=bool(_cache.directory()))
    if len(parts) == 1 and parts[0].self_contained:
        # AOTAutograd's wrappers have nothing to do here, and cost more than a small kernel.
        program, call = parts[0].program, parts[0].call
        plain = all(type(x) in (torch.Tensor, torch.nn.Parameter) for x in inputs)
        if plain and len(inputs) == program.plan.num_inputs:
            return lambda *args: call([*args])
    return function
