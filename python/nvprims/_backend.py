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
from ._cudagraphs import Capture, find_obstacle, with_replay
from ._decompositions import decompositions
from ._errors import CompileError, Unsupported
from ._executable import compile_program, link
from ._options import Options
from ._partition import partition
from ._program import Part, Program, import_graph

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
                self.call = link(program, self.module)
            if program.capture:
                self.call = with_replay(self.call, program.capture, program.device)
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


def _compile_graph(
    options: Options, part: Part, graph: GraphModule, inputs: Sequence[Any]
) -> CompiledGraph:
    inference = part == "inference"
    frozen = _torch.static_input_indices() if inference and options.freezing else ()
    _torch.decline_donated_buffers()
    try:
        with _torch.outside_tracing():
            program = import_graph(graph, options, frozen, part=part)
        if options.cudagraphs:
            # The indices of the weights describe the forward graph.
            weights = () if part == "backward" else tuple(_torch.static_input_indices())
            program.capture = Capture(find_obstacle(graph), weights, part)
        plain = inference and program.only_computes and _torch.needs_no_epilogue()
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

    def compiler(part: Part) -> Any:
        compile_graph = partial(_compile_graph, options, part)
        return _torch.SerializableAOTDispatchCompiler(CompiledGraph, compile_graph)

    compile_all = _torch.aot_autograd(
        fw_compiler=compiler("forward"),
        bw_compiler=compiler("backward"),
        inference_compiler=compiler("inference"),
        partition_fn=partial(partition, options),
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )
    parts: list[CompiledGraph] = []
    outer = _linked.set(parts)
    try:
        with _torch.autograd_cache(f"{_cache.version()} {options}" if use_cache else None):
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
    function, parts = compile_captured(graph, inputs, parsed, use_cache=bool(_cache.directory()))
    if len(parts) == 1 and parts[0].self_contained:
        # AOTAutograd's wrappers have nothing to do here, and cost more than a small kernel.
        program, call = parts[0].program, parts[0].call
        plain = all(type(x) in (torch.Tensor, torch.nn.Parameter) for x in inputs)
        if plain and len(inputs) == program.num_inputs:
            return lambda *args: call([*args])
    return function
