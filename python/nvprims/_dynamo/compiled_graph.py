"""One ATen graph, in the form that AOTAutograd calls and caches."""

import logging
import pickle
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from .. import _torch
from .._calling import native
from .._calling.cudagraphs import Replayer
from .._calling.executable import Call, compile_program, link, report_faults_at_exit
from .._calling.plan import Constant
from .._importing.program import Program
from .._training.batched import run_batched

log = logging.getLogger("nvprims")

_linked: ContextVar[list["CompiledGraph"] | None] = ContextVar("linked", default=None)


@contextmanager
def collect_linked() -> Iterator[list["CompiledGraph"]]:
    """Gives the graphs that are compiled meanwhile, or found in a cache."""
    graphs: list[CompiledGraph] = []
    outer = _linked.set(graphs)
    try:
        yield graphs
    finally:
        _linked.reset(outer)


class Input(NamedTuple):
    """An input of a captured graph, or the attribute `part` of that."""

    position: int
    part: str | None = None


@dataclass
class Facts:
    """What the backend has to know of a graph, even one that it has not traced."""

    # The captured graph's inputs that it changes, or None if any may be.
    changed: set[int] | None = field(default_factory=set)
    # Its inputs, if a call needs nothing of AOTAutograd's but to find those.
    inputs: list[Input] | None = None
    # The positions among them of those that get a new version.
    versioned: list[int] = field(default_factory=list)
    has_tokens: bool = False
    dynamic_outputs: dict[int, set[int]] = field(default_factory=dict)


class CompiledGraph(_torch.OutputCode):
    """What it caches is the Program. The machine code is in the compiler's own cache."""

    def __init__(self, program: Program, facts: Facts) -> None:
        self.program, self.facts = program, facts
        _torch.mark_boxed(self)

    def link(self, module: native.Module | None = None) -> None:
        with _torch.outside_tracing():
            module = module or compile_program(self.program)
        self._attach(module)
        self._announce()

    def link_on_first_call(self) -> None:
        """Compiles on another thread meanwhile, as Dynamo still has its guards to build."""
        pool = ThreadPoolExecutor(1, "nvprims")
        compiled = pool.submit(compile_program, self.program)
        pool.shutdown(wait=False)

        def call_first(args: list[Any]) -> Any:
            self._attach(compiled.result())
            return self.call(args)

        self.call: Call = call_first
        self._announce()

    def _attach(self, module: native.Module) -> None:
        program, unusual = self.program, None
        plan, device = program.plan, program.device
        if plan.is_unguarded:
            gives = [not isinstance(output, Constant) for output in plan.outputs]
            unusual = lambda args: run_batched(link(plan, module, device).run, gives, args)  # noqa: E731
        executable = link(plan, module, device, run_unusual=unusual)
        self.module, self.call = module, executable.run
        if device.type == "cuda":
            report_faults_at_exit(executable, device)
        if program.capture and program.capture.obstacle:
            log.warning("a graph is not captured as a CUDA graph: %s", program.capture.obstacle)
        elif program.capture:
            self.call = Replayer(executable, program.capture, device)

    def _announce(self) -> None:
        for fallback in self.program.fallbacks:
            log.info("%s runs on ATen", fallback)
        if (graphs := _linked.get()) is not None:
            graphs.append(self)

    # Calling the graph calls `call`, with no frame of Python's between.
    __call__ = property(attrgetter("call"))

    def call_and_mark(self, args: list[Any]) -> Any:
        """Also tells the graphs that take its outputs which of their sizes vary."""
        outputs = self.call(args)
        for number, axes in self.facts.dynamic_outputs.items():
            _torch.mark_dynamic(outputs[number], axes)
        return outputs

    def __reduce__(self) -> tuple[Any, ...]:
        if self.facts.has_tokens:
            raise _torch.BypassAOTAutogradCache(
                "an entry would be called without its effect tokens"
            )
        # zlib's checksum turns a damaged entry into a miss.
        return _unpack, (zlib.compress(pickle.dumps((self.program, self.facts)), 1),)

    def __copy__(self) -> "CompiledGraph":
        return CompiledGraph(self.program, self.facts)

    def post_compile(self, *_: Any, **__: Any) -> None:
        self.link()

    def prepare_for_serialization(self) -> None:
        """`__reduce__` leaves out what cannot be pickled."""

    def set_triton_bundle(self, bundle: Any) -> None:
        """There is no Triton code."""


def _unpack(packed: bytes) -> CompiledGraph:
    return CompiledGraph(*pickle.loads(zlib.decompress(packed)))
