"""torch.cond, torch.while_loop and loops over rows, as ops of the scf dialect."""

from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch.fx import GraphModule

from ..places import Place
from ..sizes import plain, shape_of
from ..syntax import tensor_type
from ..value import Value
from .table import Call, lowers
from .updates import insert

higher_order = torch.ops.higher_order


def _require_compiled_results(c: Call) -> None:
    c.importer.require_compiled([fake for fake in c.result if isinstance(fake, torch.Tensor)])


def _type(fake: Any) -> str:
    if isinstance(fake, torch.Tensor):
        return tensor_type(shape_of(fake.shape), fake.dtype)
    return "index"


def _names(c: Call, values: Sequence[Any], fakes: Sequence[Any]) -> list[str]:
    return [
        value.assume(shape_of(fake.shape)).name
        if isinstance(value, Value)
        else c.builder.index(value)
        for value, fake in zip(values, fakes)
        if fake is not None
    ]


def _define(c: Call, names: Sequence[str], fakes: Sequence[Any]) -> list[Any]:
    """The values with these SSA names, and the types of `fakes`."""
    remaining = iter(names)
    return [None if fake is None else c.importer.define(next(remaining), fake) for fake in fakes]


def _condition(c: Call, holds: Any) -> str:
    """In a GPU's graph, it may be a tensor on the CPU."""
    if isinstance(holds, Place):
        holds = c.importer.externs.read_scalar(holds)
    return c.builder.condition(holds)


def _yield(c: Call, op: str, names: Sequence[str], types: str) -> None:
    c.builder.emit(f"{op} {', '.join(names)} : {types}" if names else op, 0, pure=False)


@lowers(higher_order.cond)
def cond(c: Call, condition: Any, on_true: Any, on_false: Any, _: Sequence[Any]) -> Any:
    _require_compiled_results(c)
    builder, operands = c.builder, c.importer.held(c.node.args[3])
    fakes = [fake for fake in c.result if fake is not None]
    types, names = ", ".join(map(_type, fakes)), [builder.fresh_name() for _ in fakes]
    results = f"{', '.join(names)} = " if names else ""
    builder.write(f"{results}scf.if {_condition(c, condition)} -> ({types}) {{")
    for branch, closing in ((on_true, "} else {"), (on_false, "}" + builder.suffix)):
        with builder.region():
            _yield(c, "scf.yield", _names(c, c.importer.inline(branch, operands), c.result), types)
        builder.write(closing)
    return _define(c, names, c.result)


@lowers(higher_order.while_loop)
def while_loop(c: Call, test: Any, body: Any, carried: Sequence[Any], _: Sequence[Any]) -> Any:
    _require_compiled_results(c)
    builder, others = c.builder, c.importer.held(c.node.args[3])
    types = ", ".join(map(_type, c.result))
    initial = _names(c, carried, c.result)
    results, before, after = ([builder.fresh_name() for _ in carried] for _ in range(3))

    def run(graph: torch.fx.GraphModule, names: Sequence[str]) -> Any:
        fakes = [node.meta["val"] for node in graph.graph.find_nodes(op="placeholder")]
        return c.importer.inline(graph, [*_define(c, names, fakes[: len(names)]), *others])

    bindings = ", ".join(f"{name} = {value}" for name, value in zip(before, initial))
    builder.write(f"{', '.join(results)} = scf.while ({bindings}) : ({types}) -> ({types}) {{")
    with builder.region():
        holds = run(test, before)
        holds = holds[0] if isinstance(holds, (list, tuple)) else holds
        _yield(c, f"scf.condition({_condition(c, plain(holds))})", before, types)
    builder.write("} do {")
    builder.write(f"^body({', '.join(f'{n}: {_type(f)}' for n, f in zip(after, c.result))}):")
    with builder.region():
        _yield(c, "scf.yield", _names(c, run(body, after), c.result), types)
    builder.write("}" + builder.suffix)
    return _define(c, results, c.result)


@lowers(higher_order.invoke_subgraph)
def invoke_subgraph(c: Call, graph: Any, identifier: Any, *_: Any) -> Any:
    return c.importer.inline(graph, c.importer.held(c.node.args[2:]))


def for_each_row(
    c: Call, graph: GraphModule, carry: Sequence[Value], xs: Sequence[Value], others: Any, ys: Any
) -> list[Value]:
    """Runs `graph` on each row of `xs`. It gives the next carry, and then a row of each of `ys`."""
    builder, state = c.builder, [*carry, *ys]
    results, inner = (
        [Value(builder, builder.fresh_name(), x.shape, x.dtype) for x in state] for _ in range(2)
    )
    bounds = builder.index(0), builder.index(xs[0].shape[0]), builder.index(1)
    counter, types = builder.fresh_name(), ", ".join(x.type for x in state)
    bindings = ", ".join(f"{a.name} = {b.name}" for a, b in zip(inner, state))
    builder.write(
        f"{', '.join(x.name for x in results)} = scf.for {counter} = {bounds[0]} to {bounds[1]}"
        f" step {bounds[2]} iter_args({bindings}) -> ({types}) {{"
    )
    with builder.region():
        row = sympy.Dummy(integer=True, nonnegative=True)
        builder.bind(row, lambda: counter)
        rows = [x.narrow(0, row, 1).squeeze(0) for x in xs]
        outputs = c.importer.inline(graph, [*inner[: len(carry)], *rows, *others])
        following = [old.like(new) for old, new in zip(inner, outputs[: len(carry)])]
        for stack, y in zip(inner[len(carry) :], [y for y in outputs if y][-len(ys) :]):
            y = y.to(stack.dtype).unsqueeze(0)
            following.append(insert(stack, y, stack.along(0, row), [1] * stack.rank))
        builder.write(f"scf.yield {', '.join(x.name for x in following)} : {types}")
    builder.write("}" + builder.suffix)
    return results
