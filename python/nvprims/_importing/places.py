"""Where eager would have each tensor, and how the host makes that tensor during a call."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.fx import Node

from .. import _torch
from .._calling.plan import Compound, Constant, Expr, Register, Slot
from . import syntax
from .builder import Builder, is_float
from .sizes import dense_order, plain, shape_of
from .value import Value

aten = torch.ops.aten

# These give views, although their schemas keep that from autograd.
_UNSAFE_VIEWS = (
    aten._unsafe_view.default,
    aten.unsafe_split.Tensor,
    aten.unsafe_split_with_sizes.default,
)


@dataclass(eq=False)
class Root:
    """A tensor that is no view, or an object. Compiled code has it, or the host, or both."""

    fake: Any
    value: Value | None = None
    register: Register | None = None
    # The index result that orders a reader of the register after the extern that fills it.
    token: str | None = None
    # Whether the graph may change the register's tensor.
    is_writable: bool = False
    # Whether compiled code changes it, so that a reader of the register has to come first.
    is_overwritten: bool = False


@dataclass(frozen=True, eq=False)
class Place:
    """What stands for a tensor or an object. Without a value, compiled code cannot read it."""

    root: Root
    fake: Any
    value: Value | None

    @staticmethod
    def of(root: Root) -> "Place":
        return Place(root, root.fake, root.value)


def is_view(node: Node) -> bool:
    """Whether `node` gives a view, or views, of its first argument."""
    source = node.args[0] if node.target is operator.getitem else node
    target = getattr(source, "target", None)
    return isinstance(target, _torch.OpOverload) and (target.is_view or target in _UNSAFE_VIEWS)


def is_strided(fake: Any) -> bool:
    return isinstance(fake, torch.Tensor) and fake.layout == torch.strided and not fake.is_nested


def why_opaque(fake: Any, device: torch.device) -> str | None:
    """Why code that is compiled for `device` cannot hold this tensor or object, if it cannot."""
    if not isinstance(fake, torch.Tensor):
        return "it takes a Python object"
    if fake.dtype not in syntax.ELEMENT_TYPES:
        return f"it has a tensor of {fake.dtype}"
    if not is_strided(fake):
        return f"it has a tensor with the layout {fake.layout}"
    return None if fake.device == device else f"it has a tensor on {fake.device}"


def has_lazy_flags(fake: torch.Tensor) -> bool:
    return fake.is_conj() or fake.is_neg()


def _view_with_type(
    base: torch.Tensor, dtype: torch.dtype, geometry: list[Any], conj: bool, neg: bool
) -> torch.Tensor:
    sizes, strides, added_bytes = geometry
    offset = (base.storage_offset() * base.itemsize + added_bytes) // dtype.itemsize
    view = base.new_empty(0, dtype=dtype).set_(base.untyped_storage(), offset, sizes, strides)
    view = _torch.negated_view(view) if neg else view
    return view.conj() if conj else view


@dataclass(frozen=True)
class Passed:
    """A value in a slot. A tensor is dense in `order`, or else lies as it does."""

    name: str
    type: str
    order: tuple[int, ...] | None = None


class Handover:
    """All that compiled code hands to the host at one extern, or at its end."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.passed: list[Passed] = []
        self.read: list[Root] = []  # from their registers
        self._known: dict[Any, Expr] = {}

    def add(self, passed: Passed) -> int:
        self.passed.append(passed)
        return len(self.passed) - 1

    def number(self, number: Any) -> Expr:
        number = plain(number)
        if not isinstance(number, sympy.Basic):
            return Constant(number)
        if number not in self._known:
            slot = self.add(Passed(self.builder.index(number), "index"))
            whole = isinstance(number, sympy.Expr)
            self._known[number] = Slot(
                slot, "float" if is_float(number) else "int" if whole else "bool"
            )
        return self._known[number]

    def numbers(self, numbers: Iterable[Any]) -> Expr:
        return Compound("list", tuple(map(self.number, numbers)))

    def strided(self, tensor: Expr, fake: torch.Tensor) -> Expr:
        return Compound("strided", (tensor, self.numbers(fake.stride())))

    def in_slot(self, slot: int, fake: torch.Tensor) -> Expr:
        """The tensor in `slot`, with the very strides of `fake`."""
        tensor = Slot(slot, "tensor")
        if dense_order(fake) is None:
            return self.strided(tensor, fake)
        if 1 not in shape_of(fake.shape):
            return tensor
        geometry = self.numbers(fake.shape), self.numbers(fake.stride()), Constant(0)
        return Compound("view", (tensor, *geometry))

    def root(self, root: Root) -> Expr:
        if root not in self._known:
            if root.register:
                self.read.append(root)
                self._known[root] = root.register
            else:
                assert root.value
                order = dense_order(root.fake) or tuple(range(root.value.rank))
                slot = self.add(Passed(root.value.name, root.value.type, order))
                self._known[root] = self.in_slot(slot, root.fake)
        return self._known[root]

    def place(self, place: Place) -> Expr:
        root, fake = place.root, place.fake
        base = self.root(root)
        if fake is root.fake:
            return base
        if root.register:
            base = self.strided(base, root.fake)
        elif has_lazy_flags(root.fake):
            # Compiled code has applied the flags to the elements.
            return self.root(Root(fake, place.value))
        sizes, strides = self.numbers(fake.shape), self.numbers(fake.stride())
        start, first = plain(fake.storage_offset()), plain(root.fake.storage_offset())
        if fake.dtype == root.fake.dtype and not any(map(has_lazy_flags, (fake, root.fake))):
            return Compound("view", (base, sizes, strides, self.number(start - first)))
        shift = self.number(start * fake.dtype.itemsize - first * root.fake.dtype.itemsize)
        geometry = Compound("list", (sizes, strides, shift))
        flags = Constant(fake.is_conj()), Constant(fake.is_neg())
        function = Constant(_view_with_type)
        return Compound("apply", (function, base, Constant(fake.dtype), geometry, *flags))
