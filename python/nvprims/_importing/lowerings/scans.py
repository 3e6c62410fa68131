"""Running products and extrema, and the scans that take a user's function."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from ..._errors import Unsupported
from ..sizes import shape_of
from ..value import Value
from .control_flow import for_each_row
from .regions import scan
from .table import LOWERINGS, Call, aten, lowers

higher_order = torch.ops.higher_order


@lowers(aten.cumprod.default)
def cumprod(c: Call, x: Value, dim: int, **_: Any) -> Value:
    x = x.to(c.dtype)
    # On the CPU, eager carries single precision in double, as the primitive does for f32.
    if x.dtype == torch.complex64 and c.importer.device.type == "cpu":
        x = x.to(torch.complex128)
    return scan([x], x.axis(dim), lambda a, b: [a * b])[0] if x.rank else x


@lowers(aten.cummax.default, aten.cummin.default)
def running_extremum(c: Call, x: Value, dim: int) -> list[Value]:
    """The last position wins a tie, and NaN beats every number."""
    if not x.rank:
        return [x, c.builder.full(0, (), torch.int64)]
    reaches = operator.ge if c.node.target is aten.cummax.default else operator.le

    def combine(a: Value, i: Value, b: Value, j: Value) -> list[Value]:
        wins = reaches(b, a) | b.ne(b)
        return [wins.where(b, a), wins.where(j, i)]

    axis = x.require("bif").axis(dim)
    return scan([x, c.builder.iota(x.shape[axis], axis, x.rank).expand(x.shape)], axis, combine)


@lowers(aten.logcumsumexp.default, aten._logcumsumexp.default)
def logcumsumexp(c: Call, x: Value, dim: int) -> Value:
    """Carries the maximum, and the sum of the other terms as a multiple of its exponential."""

    def combine(a: Value, s: Value, b: Value, t: Value) -> list[Value]:
        ratio = a.eq(b).where(1, (-abs(a - b)).apply("exp"))
        larger, smaller = (a < b).where(t, s), (a < b).where(s, t)
        return [a.maximum(b), larger + (smaller + 1) * ratio]

    x = x.require("f").widen()
    if not x.rank:
        return x
    top, rest = scan([x, x.like(0)], x.axis(dim), combine)
    return top + rest.apply("log1p")


# These modules use ops that a combiner cannot hold.
_NO_COMBINERS = ("activations", "digits", "polynomials", "special")
_FILLS = (aten.scalar_tensor.default, aten._to_copy.default, aten.clone.default)


def _is_pointwise(graph: GraphModule) -> bool:
    """Whether `graph` can be a combiner, to which every tensor is one element."""

    def suits(node: Node) -> bool:
        fake = node.meta.get("val")
        is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
        divides = any(word in str(node.target) for word in ("div", "fmod", "remainder"))
        return (
            node.target in LOWERINGS
            and not LOWERINGS[node.target].__module__.endswith(_NO_COMBINERS)
            and (is_pointwise or node.target in _FILLS)
            and (fake.is_floating_point() or not divides)
        )

    return all(node.op in ("placeholder", "output") or suits(node) for node in graph.graph.nodes)


def _on_elements(c: Call, graph: GraphModule, arguments: Sequence[Value]) -> list[Value]:
    values = dict(zip(graph.graph.find_nodes(op="placeholder"), arguments))
    outer, c.importer.builder = c.importer.builder, arguments[0].builder
    try:
        for node in graph.graph.nodes:
            args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
            if node.op == "call_function":
                call = Call(c.importer, node, torch.empty((), dtype=node.meta["val"].dtype))
                values[node] = LOWERINGS[node.target](call, *args, **kwargs).to(call.dtype)
        return list(args[0])
    finally:
        c.importer.builder = outer


@lowers(higher_order.associative_scan)
def associative_scan(c: Call, graph: GraphModule, xs: Sequence[Value], others: Any) -> list[Value]:
    c.importer.require_compiled(c.result)
    if not others and _is_pointwise(graph) and all(x.shape == xs[0].shape for x in xs):
        return scan(xs, 0, lambda *elements: _on_elements(c, graph, elements))
    firsts = [x.narrow(0, 0, 1) for x in xs]
    rests = [x.narrow(0, 1, x.shape[0] - 1) for x in xs]
    carry, held = [x.squeeze(0) for x in firsts], c.importer.held(c.node.args[2])
    stacks = for_each_row(c, graph, carry, rests, held, [x.like(0) for x in rests])[len(xs) :]
    return [first.cat([rest], 0) for first, rest in zip(firsts, stacks)]


@lowers(higher_order.scan)
def scan_rows(c: Call, graph: GraphModule, carry: Any, xs: Any, _: Any) -> list[Value | None]:
    fakes = [fake for fake in c.result if fake is not None]
    c.importer.require_compiled(fakes)
    if not all(isinstance(x, Value) for x in (*carry, *xs)):
        raise Unsupported("it carries what is no tensor")
    ys = [c.builder.full(0, shape_of(fake.shape), fake.dtype) for fake in fakes[len(carry) :]]
    results = iter(for_each_row(c, graph, carry, xs, c.importer.held(c.node.args[3]), ys))
    return [None if fake is None else next(results) for fake in c.result]
