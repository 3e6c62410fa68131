"""Cuts a captured graph where it switches streams or uses events.

A compiled call runs on one stream, in an order of its own. So each stretch between two such places
is compiled alone, and what orders the streams runs as in eager.
"""

import operator
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from itertools import groupby
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from .. import _torch

Compile = Callable[[GraphModule], Callable[..., Any]]

_IN_PYTHON = "in Python"


def _is_stream_or_event(node: Node) -> bool:
    is_lookup = node.target is _torch.get_external_object_by_index
    return is_lookup or isinstance(node.meta.get("example_value"), (torch.Stream, torch.Event))


def _orders_streams(node: Node) -> bool:
    is_op = isinstance(node.target, (_torch.OpOverload, _torch.OpOverloadPacket))
    named = is_op and str(node.target).startswith("streams.")
    return named or any(map(_is_stream_or_event, node.all_input_nodes))


def _stream_of(node: Node) -> int | None:
    index: int | None = node.meta.get("custom", {}).get("stream")
    return index


def uses_streams(graph: GraphModule) -> bool:
    return any(_orders_streams(n) or _stream_of(n) is not None for n in graph.graph.nodes)


def _where(node: Node) -> str | int | None:
    """The stream of a node that is to be compiled."""
    computes = node.op.startswith("call_") and node.target not in _torch.MODE_SWITCHES
    in_python = not computes or _orders_streams(node) or _is_stream_or_event(node)
    return _IN_PYTHON if in_python else _stream_of(node)


def _on_stream(compile_piece: Callable[[], Any], index: int | None) -> Callable[..., Any]:
    # Dynamo would not trace a module that was made while it compiles.
    get_piece = cache(compile_piece)

    def run_piece(*args: Any) -> Any:
        stream = nullcontext() if index is None else _torch.get_external_object_by_index(index)
        with stream, _torch.keep_external_objects():
            return get_piece()(*args)

    return run_piece


def compile_in_pieces(captured: GraphModule, compile_piece: Compile) -> Callable[..., Any]:
    whole = Graph()
    outer: dict[Node, Node] = {}
    for where, group in groupby(list(captured.graph.nodes), _where):
        nodes = list(group)
        if isinstance(where, str):
            outer.update((node, whole.node_copy(node, outer.__getitem__)) for node in nodes)
            continue
        piece, inside = Graph(), set(nodes)
        sources = [x for node in nodes for x in node.all_input_nodes if x not in inside]
        inner = {x: piece.placeholder(x.name) for x in dict.fromkeys(sources)}
        arguments = tuple(outer[x] for x in inner)
        inner.update((node, piece.node_copy(node, inner.__getitem__)) for node in nodes)
        results = [node for node in nodes if not inside.issuperset(node.users)]
        piece.output(tuple(inner[node] for node in results))
        run = _on_stream(lambda p=piece: compile_piece(GraphModule(captured, p)), where)  # type: ignore[misc]
        call = whole.call_function(run, arguments)
        for position, node in enumerate(results):
            outer[node] = whole.call_function(operator.getitem, (call, position))
    forward: Callable[..., Any] = GraphModule(captured, whole).forward
    return forward
