"""What a lowering is, and how it enters the table.

A lowering takes a `Call` and the op's arguments, with a `Value` for each tensor and a number or a
sympy expression for each scalar. The importer converts and broadcasts what it returns to the type
that PyTorch inferred. It raises `Unsupported` to leave the op to ATen.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import torch

from ... import _torch
from ..._errors import Unsupported
from ..builder import Builder
from ..sizes import Shape, shape_of
from ..value import Value

if TYPE_CHECKING:
    from ..importer import Importer

aten = torch.ops.aten
prims = torch.ops.prims

LOWERINGS: dict[Any, Callable[..., Any]] = {}
# The ops for which PyTorch's own kernel is the one to use, so that they are no fallbacks.
ON_HOST: set[Any] = set()
_Lowering = TypeVar("_Lowering", bound=Callable[..., Any])


@dataclass
class Call:
    """The node being lowered."""

    importer: Importer
    node: torch.fx.Node
    result: Any  # as PyTorch inferred it, in fake tensors

    @property
    def builder(self) -> Builder:
        return self.importer.builder

    @property
    def _first(self) -> torch.Tensor:
        if isinstance(self.result, torch.Tensor):
            return self.result
        return next(item for item in self.result if item is not None)

    @property
    def shape(self) -> Shape:
        return shape_of(self._first.shape)

    @property
    def dtype(self) -> torch.dtype:
        return self._first.dtype

    def full(self, value: Any) -> Value:
        return self.builder.full(value, self.shape, self.dtype)

    def uses(self, position: int) -> bool:
        """Whether anything reads this one of several results."""
        return any(user.args[1:] == (position,) and user.users for user in self.node.users)


def functional_overloads(op: Any) -> list[Any]:
    """`op` itself or, for a packet, its overloads on tensors that write to no argument."""
    if not isinstance(op, _torch.OpOverloadPacket):
        return [op]
    overloads = (getattr(op, name) for name in op.overloads())
    return [overload for overload in overloads if not _torch.schema(overload).is_mutable]


def lowers(*ops: Any) -> Callable[[_Lowering], _Lowering]:
    def register(lowering: _Lowering) -> _Lowering:
        for op in ops:
            LOWERINGS.update(dict.fromkeys(functional_overloads(op), lowering))
        return lowering

    return register


def runs_on_host(*ops: Any) -> None:
    ON_HOST.update(overload for op in ops for overload in functional_overloads(op))


def static(*values: Any) -> None:
    """Refuses numbers that an op needs as attributes, but that are known only at run time."""
    if not all(isinstance(value, (int, float)) for value in values):
        raise Unsupported("an argument that must be constant is symbolic")


def per_axis(values: Any, rank: int) -> list[int]:
    """A stride, padding or the like, which ATen may give once for all axes."""
    values = list(values) if isinstance(values, (list, tuple)) else [values]
    static(*values)
    return values * rank if len(values) == 1 else values


def optional_operands(**operands: Value | None) -> str:
    return "".join(f" {name}({x.name} : {x.type})" for name, x in operands.items() if x is not None)
