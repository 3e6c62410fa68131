"""The torch.compile backend."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from torch.fx import GraphModule

from . import _torch
from ._decompositions import decompositions
from ._errors import CompileError, Unsupported
from ._executable import compile_program, link
from ._options import Options
from ._partition import partition
from ._program import import_graph

log = logging.getLogger("nvprims")


def _compile_graph(
    options: Options, inference: bool, graph: GraphModule, inputs: Sequence[Any]
) -> Callable[[list[Any]], Any]:
    frozen = _torch.static_input_indices() if inference and options.freezing else ()
    try:
        with _torch.outside_tracing():
            program = import_graph(graph, options, frozen)
            call = link(program, compile_program(program))
    except Unsupported as reason:
        if not options.fallback:
            raise CompileError(f"nvprims cannot compile a graph: {reason}") from None
        log.warning("a whole graph runs on ATen: %s", reason)

        def call(args: list[Any]) -> Any:
            return graph(*args)

    _torch.mark_boxed(call)
    return call


def backend(
    graph: GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, object] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What `torch.compile(backend="nvprims")` calls with each graph that it captures."""
    parsed = Options.parse(options, mode)
    compiler = _torch.aot_autograd(
        fw_compiler=partial(_compile_graph, parsed, False),
        bw_compiler=partial(_compile_graph, parsed, False),
        inference_compiler=partial(_compile_graph, parsed, True),
        partition_fn=partial(partition, parsed),
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )
    return compiler(graph, inputs)
