"""Forward and backward as AOTAutograd gets them: graphs of one call each."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from .._calling import native
from .._calling.executable import Call, compile_program, link
from .._importing.externs import call_module
from .._importing.program import Program


class Half(torch.nn.Module):
    """A compiled forward or backward. `changed` are the positions of the inputs that it changes.

    It is only ever called as a module where its graph gains more nodes, as from the hooks on saved
    tensors that AOTAutograd inlines, or is copied by compiled autograd.
    """

    def __init__(
        self, program: Program, changed: Sequence[int], compiled: native.Module | None = None
    ) -> None:
        super().__init__()
        self.program, self.changed, self.compiled = program, changed, compiled
        self._run: Call | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Half, (self.program, self.changed)

    @torch.compiler.disable
    def forward(self, *args: Any) -> Any:
        if self._run is None:
            compiled = self.compiled or compile_program(self.program)
            self._run = link(self.program.plan, compiled, self.program.device).run
        return self._run(list(args))


def find_half(graph: GraphModule) -> Half | None:
    half = getattr(graph, "half_", None)
    return half if isinstance(half, Half) else None


def is_thin(graph: GraphModule) -> bool:
    """Whether it takes and gives just what its half does."""
    *nodes, output = graph.graph.nodes
    calls = [node for node in nodes if node.op == "call_function"]
    return (
        find_half(graph) is not None
        and all(node.target is operator.getitem for node in calls[1:])
        and len(output.args[0]) == len(calls[0].meta["val"])
    )


def make_thin_graph(
    half: Half,
    inputs: Sequence[tuple[str, dict[str, Any]]],
    outputs: Sequence[tuple[str, dict[str, Any]] | None],
    stored_in: Sequence[int] = (),
) -> GraphModule:
    """Takes the name and the meta of each node. The last outputs go into the inputs `stored_in`."""
    graph, root = Graph(), torch.nn.Module()
    root.half_ = half

    def add(kind: str, target: Any, args: Sequence[Any], name: str, meta: dict[str, Any]) -> Node:
        node = graph.create_node(kind, target, tuple(args), name=name)
        node.meta = dict(meta)
        return node

    arguments = [add("placeholder", name, (), name, meta) for name, meta in inputs]
    fakes = [output and output[1]["val"] for output in outputs]
    module = add("get_attr", "half_", (), "module", {})
    # A graph from the cache is traced from its code, which must not enter the function.
    meta = {"val": fakes, "is_wrapped": True}
    call = add("call_function", call_module, [module, *arguments], "half", meta)
    results = [
        output and add("call_function", operator.getitem, (call, i), *output)
        for i, output in enumerate(outputs)
    ]
    for position in reversed(stored_in):
        pair = arguments[position], results.pop()
        add("call_function", torch.ops.aten.copy_.default, pair, "store", pair[0].meta)
    graph.output(results)
    return GraphModule(root, graph)
