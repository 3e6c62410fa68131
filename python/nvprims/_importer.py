"""Turns the nodes of an ATen graph into MLIR ops."""

import operator
import os
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import sympy
import torch
from torch.fx import GraphModule, Node

from . import _syntax, _torch
from ._builder import Builder
from ._errors import CompileError, Unsupported
from ._externs import Externs
from ._lowerings import LOWERINGS, Call
from ._options import Options
from ._signature import Signature
from ._sizes import SYMBOLIC, Size, plain, shape_of
from ._value import Value

_QUERIES = (torch.ops.aten.sym_stride.int, torch.ops.aten.sym_storage_offset.default)
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
# A larger constant is passed as an argument, so that its elements are neither printed nor parsed.
_MAX_INLINE_ELEMENTS = 256


@lru_cache(maxsize=1024)
def _user_frame(trace: str) -> tuple[str, str] | None:
    frames = _FRAME.findall(trace)
    outside = [frame for frame in frames if not frame[0].startswith(_TORCH_FOLDER)]
    return (outside or frames or [None])[-1]


def describe(node: Node) -> str:
    """The op and the user's line that it came from."""
    frame = _user_frame(node.meta.get("stack_trace") or "")
    return f"{node.target} at {frame[0]}:{frame[1]}" if frame else str(node.target)


def tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def fake_tensors(graph: GraphModule) -> list[torch.Tensor]:
    modules = (module for module in graph.modules() if isinstance(module, GraphModule))
    return tensors_in([node.meta.get("val") for module in modules for node in module.graph.nodes])


def find_device(graph: GraphModule) -> torch.device:
    """Where the graph runs. Raises Unsupported if its tensors cannot be compiled for."""
    devices = set()
    for tensor in fake_tensors(graph):
        if tensor.dtype not in _syntax.ELEMENT_TYPES:
            raise Unsupported(f"it has a tensor of {tensor.dtype}")
        if tensor.layout != torch.strided or tensor.is_nested:
            raise Unsupported(f"it has a tensor with the layout {tensor.layout}")
        devices.add(tensor.device)
    others = devices - {torch.device("cpu")}
    if len(others) > 1 or any(device.type != "cuda" for device in others):
        raise Unsupported(f"it has tensors on {' and '.join(sorted(map(str, others)))}")
    return others.pop() if others else torch.device("cpu")


class Importer:
    """Imports one graph into one function.

    A `standalone` function is meant to run without PyTorch, so it avoids library calls to ATen.
    """

    def __init__(self, graph: GraphModule, options: Options, *, standalone: bool = False) -> None:
        self.graph, self.options, self.standalone = graph, options, standalone
        self.device = find_device(graph)
        self.builder: Builder = Builder(lambda expr: self.externs.evaluate(expr))
        self.signature = Signature(self.builder, self.device)
        self.externs = Externs(self.builder, self.signature, self.define)
        self.fallbacks: list[str] = []
        self.overwritten: dict[Node, Value] = {}
        copies = graph.graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)
        self.new_values = {node.args[0]: node.args[1] for node in copies}  # of changed inputs
        self._values: dict[Node, Any] = {}
        self._owners: dict[int, Node] = {}
        self._locations: dict[tuple[str, str], str] = {}

    def value(self, argument: Any) -> Any:
        """What stands for a node, or for the nodes inside a list or a dict."""
        if isinstance(argument, Node):
            return self._values[argument]
        if isinstance(argument, (list, tuple)):
            return [self.value(item) for item in argument]
        if isinstance(argument, dict):
            return {key: self.value(item) for key, item in argument.items()}
        return plain(argument)

    def owner(self, node: Node) -> Node:
        """The first node whose result has the storage that `node` views."""
        return self._owners.get(_torch.storage_id(node.meta["val"]), node)

    def define(self, name: str, fake: Any) -> Any:
        """Gives meaning to an SSA value whose sizes, or whose own value, may be new symbols."""
        if not isinstance(fake, torch.Tensor):
            number = plain(fake)
            if isinstance(number, sympy.Basic):
                # A new truth value is the comparison of an integer symbol with 1.
                self.builder.bind(number.lhs if number.is_Relational else number, lambda: name)
            return number
        value = Value(self.builder, name, shape_of(fake.shape), fake.dtype)
        self.builder.bind_sizes(value)
        return value

    def inline(self, graph: GraphModule, arguments: Sequence[Any]) -> Any:
        """Imports the nodes of `graph`, and returns what stands for its output."""
        remaining = iter(arguments)
        for node in graph.graph.nodes:
            if node.op == "output":
                break
            self._values[node] = next(remaining) if node.op == "placeholder" else self.lower(node)
            fake = node.meta.get("val")
            if graph is self.graph and isinstance(fake, torch.Tensor):
                self._owners.setdefault(_torch.storage_id(fake), node)
        return self.value(node.args[0])

    def lower(self, node: Node) -> Any:
        self.builder.suffix = self._location(node)
        fake = node.meta.get("val")
        if node.op == "get_attr":
            return self.constant(operator.attrgetter(node.target)(node.graph.owning_module))
        if node.target is operator.getitem:
            return self.value(node.args[0])[node.args[1]]
        if node.target is torch.ops.aten.copy_.default:
            return self._overwrite(node)
        if isinstance(fake, (int, float, *SYMBOLIC)):
            number = plain(fake)
            known = not isinstance(number, sympy.Basic) or self.builder.knows(number)
            # Compiled code has layouts of its own, so ATen cannot be asked about eager's.
            if known or node.target in _QUERIES or not isinstance(node.target, _torch.OpOverload):
                return number
        if isinstance(node.target, _torch.OpOverload) and _torch.schema(node.target).is_mutable:
            raise Unsupported(f"{describe(node)} changes a tensor in place")
        if isinstance(fake, torch.Tensor) and 0 in shape_of(fake.shape):
            return self.builder.full(0, shape_of(fake.shape), fake.dtype)

        start = self.builder.checkpoint()
        try:
            if node.target not in LOWERINGS:
                raise Unsupported("it has no lowering")
            call = Call(self, node, fake)
            result = LOWERINGS[node.target](call, *self.value(node.args), **self.value(node.kwargs))
            return self._conform(result, fake)
        except Unsupported as reason:
            self.builder.roll_back(start)
            if not self.options.fallback:
                raise CompileError(f"nvprims cannot compile {describe(node)}: {reason}") from None
            self.fallbacks.append(f"{describe(node)} ({reason})")
            return self.call_host(node)

    def call_host(self, node: Node) -> Any:
        return self.externs.call(node, self.value)

    def view_of_input(self, node: Node, offset: Size) -> Value | None:
        """Has the caller make an `as_strided` view of an input, which may reach outside it."""
        owner = self.owner(node)
        if self.standalone or owner.op != "placeholder" or owner in self.new_values:
            return None
        return self.signature.add_view(owner, node.meta["val"], offset)

    def _conform(self, result: Any, fake: Any) -> Any:
        if isinstance(fake, (list, tuple)):
            return [self._conform(*pair) for pair in zip(result, fake, strict=True)]
        if not isinstance(result, Value) or fake is None:
            return result
        shape = shape_of(fake.shape)
        if 0 in shape:
            return self.builder.full(0, shape, fake.dtype)
        result = result.to(fake.dtype)
        if result.shape == shape:
            return result
        if result.rank == len(shape):
            for size, own in zip(shape, result.shape):
                self.builder.bind(size, lambda own=own: self.builder.index(own))  # type: ignore[misc]
        return result.expand(shape)

    def constant(self, attribute: Any) -> Any:
        if not isinstance(attribute, torch.Tensor):
            return attribute
        large = attribute.numel() > _MAX_INLINE_ELEMENTS
        if large and not self.standalone:
            return self.signature.add_constant(attribute)
        return self.builder.constant(attribute, as_resource=large)

    def _overwrite(self, node: Node) -> Value:
        destination = node.args[0]
        if destination.op != "placeholder" or node.graph is not self.graph.graph:
            raise Unsupported(f"{describe(node)} changes a tensor in place")
        value = self.value(destination).like(self.value(node.args[1]))
        self.overwritten[destination] = self._values[destination] = value
        return value

    def _location(self, node: Node) -> str:
        frame = _user_frame(node.meta.get("stack_trace") or "")
        if frame is None:
            return ""
        return self._locations.setdefault(frame, f" loc(#loc{len(self._locations)})")

    def module_text(self, results: Sequence[tuple[str, str, str]], *, prune: bool = True) -> str:
        """The module, given each result's name, type and attributes."""
        names, types = (", ".join(result[i] for result in results) for i in (0, 1))
        body = "\n".join(
            [*self.builder.lines, f"  return {names} : {types}" if names else "  return"]
        )
        if prune:
            self.signature.keep_only(body)
        declared = ", ".join(kind + attributes for _, kind, attributes in results)
        locations = "".join(
            f"#loc{i} = loc({_syntax.string(file)}:{line}:0)\n"
            for i, (file, line) in enumerate(self._locations)
        )
        header = f"func.func @main({self.signature.declarations()}) -> ({declared})"
        return f"{locations}{self.signature.number_arguments(header)} {{\n{body}\n}}\n"
