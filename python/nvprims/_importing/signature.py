"""The arguments of a compiled function, and the registers that they are read from."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sympy
import torch

from .._calling.plan import Register
from . import syntax
from .builder import Builder
from .places import is_strided
from .sizes import Shape, dense_order, is_static, likely_sizes, shape_of
from .value import Value

Query = Literal["size", "stride", "storage_offset"]


@dataclass
class Argument:
    name: str
    type: str
    source: Register
    kind: Literal["itself"] | Query = "itself"
    axis: int = 0
    attributes: list[str] = field(default_factory=list)
    shape: Shape = ()


def order_attribute(order: Sequence[int]) -> list[str]:
    if list(order) == sorted(order):
        return []
    return [f"nvprims.layout = {syntax.permutation_map(order)}"]


def find_symbols(fake: Any) -> Iterator[tuple[sympy.Basic, Query, int]]:
    """The symbolic parts of a tensor's geometry, and how to ask the real tensor for each."""
    if not isinstance(fake, torch.Tensor) or fake.is_nested:
        return
    parts: dict[Query, Any] = {"size": fake.shape}
    if is_strided(fake):
        parts |= {"stride": fake.stride(), "storage_offset": [fake.storage_offset()]}
    for kind, numbers in parts.items():
        for axis, number in enumerate(shape_of(numbers)):
            if isinstance(number, sympy.Basic):
                yield number, kind, axis


class Signature:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.arguments: dict[str, Argument] = {}  # by their names in MLIR

    def _add(self, type_: str, source: Register, *query: Any) -> Argument:
        argument = Argument(f"%arg{len(self.arguments)}", type_, source, *query)
        self.arguments[argument.name] = argument
        return argument

    def add_tensor(self, fake: torch.Tensor, source: Register) -> Value:
        shape, order = shape_of(fake.shape), dense_order(fake)
        argument = self._add(syntax.tensor_type(shape, fake.dtype), source)
        argument.shape = shape
        if order is None:
            layout = syntax.strided_layout(shape_of(fake.stride()))
            argument.attributes.append(f"nvprims.layout = {layout}")
        else:
            argument.attributes += order_attribute(order)
        if not is_static(*shape):
            listed = ", ".join(map(str, likely_sizes(fake)))
            argument.attributes.append(f"nvprims.likely_sizes = array<i64: {listed}>")
        return Value(self.builder, argument.name, shape, fake.dtype)

    def add_number(self, source: Register, *query: Any) -> str:
        return self._add("index", source, *query).name

    def bind_symbols(
        self,
        tensors: Sequence[Value],
        numbers: Sequence[tuple[sympy.Basic, str]],
        fakes: Sequence[tuple[Any, Register]],
    ) -> None:
        """Says where each symbol of the inputs can be had. The first source of a symbol holds."""
        # A size that is read from a tensor tells the compiler more than an opaque index does.
        for value in tensors:
            self.builder.bind_sizes(value, only_symbols=True)
        for number, name in sorted(numbers, key=lambda pair: not pair[0].is_Symbol):
            self.builder.bind(number, lambda name=name: name)  # type: ignore[misc]
        for value in tensors:
            self.builder.bind_sizes(value)
        for fake, source in fakes:
            for number, *query in find_symbols(fake):
                self.builder.bind(number, lambda s=source, q=query: self.add_number(s, *q))  # type: ignore[misc]

    def state_equal_sizes(self, *, across_arguments: bool) -> str:
        """Lines that assert which sizes PyTorch gives one symbol, as no op may reveal that."""
        lines: list[str] = []
        firsts: dict[Any, tuple[str, str]] = {}
        for number, argument in enumerate(self.arguments.values()):
            for axis, size in enumerate(argument.shape):
                if is_static(size):
                    continue
                name, place = f"{argument.name}.{axis}", f"axis {axis} of argument {number}"
                key = size if across_arguments else (size, number)
                first, first_place = firsts.setdefault(key, (name, place))
                lines += [
                    f"{name}.axis = arith.constant {axis} : index",
                    f"{name} = tensor.dim {argument.name}, {name}.axis : {argument.type}",
                ]
                if first != name:
                    lines += [
                        f"{name}.fits = arith.cmpi eq, {first}, {name} : index",
                        f'cf.assert {name}.fits, "needs {place} as long as {first_place}"',
                    ]
        return "".join(f"  {line}\n" for line in lines)

    def keep_only(self, text: str) -> None:
        used = set(re.findall(r"%arg\d+", text))
        self.arguments = {name: a for name, a in self.arguments.items() if name in used}

    def put_last(self, sources: Collection[Register]) -> int:
        """Returns how many arguments come before those that are read from `sources`."""
        ordered = sorted(self.arguments.values(), key=lambda argument: argument.source in sources)
        self.arguments = {argument.name: argument for argument in ordered}
        return sum(argument.source not in sources for argument in ordered)

    def declarations(self) -> str:
        return ", ".join(
            f"{a.name}: {a.type}{syntax.attribute_dict(a.attributes)}"
            for a in self.arguments.values()
        )

    def number_arguments(self, text: str) -> str:
        """Replaces the name in each `nvprims.overwrites` by the argument's position."""
        positions = {name: i for i, name in enumerate(self.arguments)}
        return re.sub(r"(?<=overwrites = )%\w+", lambda name: str(positions[name[0]]), text)
