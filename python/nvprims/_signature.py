"""The arguments of a compiled function, and how the generated Python code supplies them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy
import torch
from torch.fx import Node

from . import _syntax
from ._builder import Builder
from ._sizes import (
    Size,
    dense_order,
    free_symbols,
    is_static,
    likely_sizes,
    plain,
    shape_of,
    to_python,
)
from ._value import Value


@dataclass
class Argument:
    """Both the MLIR argument `%name` and the Python variable `name`."""

    name: str
    type: str
    slots: list[str]
    attributes: list[str] = field(default_factory=list)
    source: str | None = None  # what to assign to the variable, unless it is a graph input
    frozen: bool = False
    overwritten: bool = False
    released: bool = False  # freed by compiled code after its last use


def attribute_dict(attributes: Sequence[str]) -> str:
    return f" {{{', '.join(attributes)}}}" if attributes else ""


def order_attribute(order: Sequence[int]) -> list[str]:
    if list(order) == sorted(order):
        return []
    return [f"nvprims.layout = {_syntax.permutation_map(order)}"]


class Signature:
    def __init__(self, builder: Builder, device: torch.device) -> None:
        self.builder, self.device = builder, device
        self.arguments: list[Argument] = []
        self.variables: dict[Node, str] = {}  # of the graph's inputs
        self.of_input: dict[Node, Argument] = {}
        self.symbols: dict[sympy.Symbol, str] = {}  # where Python reads each
        self.objects: list[Any] = []  # what Python source cannot spell

    def refer_to(self, thing: Any) -> str:
        self.objects.append(thing)
        return f"objects[{len(self.objects) - 1}]"

    def add_inputs(self, nodes: Sequence[Node], frozen: Collection[Node] = ()) -> list[Any]:
        """Returns what stands for each input."""
        self.variables = {node: f"arg{i}" for i, node in enumerate(nodes)}
        values = [self._add_input(node, node in frozen) for node in nodes]
        # A size that is read from a tensor tells the compiler more than an opaque index does.
        for value in values:
            if isinstance(value, Value):
                self.builder.bind_sizes(value, only_symbols=True)
        numbers = [
            (v, self.variables[n]) for n, v in zip(nodes, values) if isinstance(v, sympy.Basic)
        ]
        for number, name in sorted(numbers, key=lambda pair: not pair[0].is_Symbol):
            self.builder.bind(number, lambda name=name: f"%{name}")  # type: ignore[misc]
            if number.is_Symbol:
                self.symbols[number] = name
        for value in values:
            if isinstance(value, Value):
                self.builder.bind_sizes(value)
                self._state_equal_sizes(value)
        return values

    def _state_equal_sizes(self, value: Value) -> None:
        """PyTorch gives the sides of a square image one symbol, which no op would reveal."""
        for axis, size in enumerate(value.shape):
            first = value.shape.index(size)
            if first < axis and not is_static(size):
                sides = ", ".join(self.builder.dim(value, i) for i in (first, axis))
                (equal,) = self.builder.emit(f"arith.cmpi eq, {sides} : index")
                self.builder.emit(f'cf.assert {equal}, "needs axes {first} and {axis} equal"', 0)

    def _add_input(self, node: Node, frozen: bool) -> Any:
        fake, name = plain(node.meta.get("val")), self.variables[node]
        if isinstance(fake, sympy.Basic):
            self.arguments.append(Argument(name, "index", [f"to_word({name})"]))
        if not isinstance(fake, torch.Tensor):
            return fake if isinstance(fake, (sympy.Basic, int, float)) else HostObject(node)

        for method, sizes in (("size", fake.shape), ("stride", fake.stride())):
            for axis, size in enumerate(shape_of(sizes)):
                if isinstance(size, sympy.Symbol):
                    self.symbols.setdefault(size, f"{name}.{method}({axis})")
        if isinstance(offset := plain(fake.storage_offset()), sympy.Symbol):
            self.symbols.setdefault(offset, f"{name}.storage_offset()")

        if fake.device != self.device or fake.is_conj() or fake.is_neg():
            value = self._add_tensor(f"{name}_copy", fake, f"stage({name})", row_major=True)
        else:
            value = self._add_tensor(name, fake, None)
            if frozen and is_static(*value.shape, *shape_of(fake.stride())):
                self.arguments[-1].attributes.append("nvprims.constant")
                self.arguments[-1].frozen = True
        self.of_input[node] = self.arguments[-1]
        # An effect's token is traced as an empty tensor, and passed as None.
        return self.builder.full(0, (0,), fake.dtype) if value.shape == (0,) else value

    def _add_tensor(
        self, name: str, fake: torch.Tensor, source: str | None, row_major: bool = False
    ) -> Value:
        value = Value(self.builder, f"%{name}", shape_of(fake.shape), fake.dtype)
        slots = [f"{name}.data_ptr()"]
        slots += [f"{name}.size({i})" for i, size in enumerate(value.shape) if not is_static(size)]
        order = range(value.rank) if row_major else dense_order(fake)
        if order is None:
            strides = shape_of(fake.stride())
            slots += [
                f"{name}.stride({i})" for i, step in enumerate(strides) if not is_static(step)
            ]
            attributes = [f"nvprims.layout = {_syntax.strided_layout(strides)}"]
        else:
            attributes = order_attribute(order)
        if not is_static(*value.shape):
            listed = ", ".join(map(str, likely_sizes(fake)))
            attributes.append(f"nvprims.likely_sizes = array<i64: {listed}>")
        self.arguments.append(Argument(name, value.type, slots, attributes, source))
        return value

    def add_constant(self, tensor: torch.Tensor) -> Value:
        tensor = tensor.to(self.device).resolve_conj().resolve_neg().contiguous()
        return self._add_tensor(f"arg_constant{len(self.objects)}", tensor, self.refer_to(tensor))

    def add_view(self, owner: Node, fake: torch.Tensor, offset: Size) -> Value | None:
        """An `as_strided` view of an input. Its own offset is the input's unless given."""
        base, name = owner.meta["val"], self.variables[owner]
        if offset is None:
            shift = plain(fake.storage_offset() - base.storage_offset())
        geometry = (
            shape_of(fake.shape),
            shape_of(fake.stride()),
            shift if offset is None else offset,
        )
        if self.of_input[owner].source or base.dtype != fake.dtype or not self.can_spell(geometry):
            return None
        sizes, strides, start = map(to_python, geometry)
        start = f"{name}.storage_offset() + {start}" if offset is None else start
        source = f"{name}.as_strided({sizes}, {strides}, {start})"
        return self._add_tensor(f"arg_view{len(self.arguments)}", fake, source)

    def can_spell(self, sizes: Any) -> bool:
        """Whether Python knows these sizes before the call."""
        return free_symbols(sizes) <= self.symbols.keys()

    def keep_only(self, body: str) -> None:
        used = set(re.findall(r"%(arg\w+)", body))
        self.arguments = [arg for arg in self.arguments if arg.name in used or arg.overwritten]

    def declarations(self) -> str:
        return ", ".join(
            f"%{a.name}: {a.type}{attribute_dict(a.attributes)}" for a in self.arguments
        )

    def number_arguments(self, header: str) -> str:
        """Replaces the name in each `nvprims.overwrites` by the argument's position."""
        positions = {argument.name: i for i, argument in enumerate(self.arguments)}
        return re.sub(r"(?<=overwrites = )\w+", lambda name: str(positions[name[0]]), header)


@dataclass(frozen=True)
class HostObject:
    """An input that is neither a tensor nor a number, and that only ATen calls can use."""

    node: Node
