"""A tensor in the function being written, with a method for each primitive."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from .._errors import Unsupported
from .sizes import Shape, Size, floor_div, plain, shape_of
from .syntax import tensor_type

if TYPE_CHECKING:
    from .builder import Builder

# The pointwise primitives, by the kinds of element they take: bool, integer, float and complex.
_TAKES = {
    name: kinds
    for kinds, names in {
        "bifc": "add mul eq ne isfinite",
        "bif": "sign maximum minimum ge gt le lt",
        "bi": "bitwise_not bitwise_and bitwise_or bitwise_xor",
        "ifc": "abs neg div pow sub",
        "if": "ceil floor round trunc fmod remainder",
        "i": "shift_left shift_right",
        "fc": "acos asin atan atanh cos cosh exp expm1 log log10 log1p log2 reciprocal rsqrt "
        "sin sinh sqrt tan tanh",
        "f": "erf erfc lgamma atan2 complex",
        "c": "real imag",
    }.items()
    for name in names.split()
}
_GIVES_BOOL = {"eq", "ne", "ge", "gt", "le", "lt", "isfinite"}


def kind_of(dtype: torch.dtype) -> str:
    if dtype.is_floating_point:
        return "f"
    return "c" if dtype.is_complex else "b" if dtype == torch.bool else "i"


def compute_type(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def broadcast_shape(*operands: Any) -> Shape:
    shapes = [x.shape for x in operands if isinstance(x, Value)]
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = size
    return tuple(result)


def _binary(name: str) -> Callable[[Value, Any], Value]:
    return lambda self, other: self.apply(name, other)


def _reflected(name: str) -> Callable[[Value, Any], Value]:
    return lambda self, other: self.like(other).apply(name, self)


class Value:
    """Operators broadcast, and turn numbers into the tensor's type. They never promote."""

    __slots__ = ("builder", "dtype", "name", "shape", "type")

    def __init__(self, builder: Builder, name: str, shape: Shape, dtype: torch.dtype) -> None:
        self.builder, self.name, self.shape, self.dtype = builder, name, shape, dtype
        self.type = tensor_type(shape, dtype)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def kind(self) -> str:
        return kind_of(self.dtype)

    def axis(self, dim: int) -> int:
        return dim % max(self.rank, 1)

    def resized(self, axis: int, size: Size) -> Shape:
        return (*self.shape[:axis], plain(size), *self.shape[axis + 1 :])

    def require(self, kinds: str) -> Value:
        if self.kind not in kinds:
            raise Unsupported(f"it has no lowering for {self.dtype}")
        return self

    def like(self, value: Any) -> Value:
        """A number or a tensor, in this tensor's shape and type."""
        if isinstance(value, Value):
            return value.to(self.dtype).expand(self.shape)
        return self.builder.full(value, self.shape, self.dtype)

    def _derive(self, op: str, shape: Sequence[Size], dtype: torch.dtype | None = None) -> Value:
        return self.builder.op(f"{op} : {self.type} -> {{}}", shape, dtype or self.dtype)

    # Pointwise

    def apply(self, name: str, *others: Any) -> Value:
        self.require(_TAKES[name])
        first = self.expand(broadcast_shape(self, *others)) if others else self
        operands = ", ".join([first.name, *(first.like(other).name for other in others)])
        dtype = self.dtype
        if name in _GIVES_BOOL:
            dtype = torch.bool
        elif name == "complex":
            dtype = dtype.to_complex()
        elif dtype.is_complex and name in ("abs", "real", "imag"):
            dtype = dtype.to_real()
        return self.builder.op(f"nvprims.{name} {operands} : {first.type}", first.shape, dtype)

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("div"), _reflected("div")
    __and__, __or__ = _binary("bitwise_and"), _binary("bitwise_or")
    __lt__, __le__, __gt__, __ge__ = _binary("lt"), _binary("le"), _binary("gt"), _binary("ge")
    eq, ne, maximum, minimum = _binary("eq"), _binary("ne"), _binary("maximum"), _binary("minimum")

    def __neg__(self) -> Value:
        return self.apply("neg")

    def __abs__(self) -> Value:
        return self.apply("abs")

    def __invert__(self) -> Value:
        return self.apply("bitwise_not")

    def scale_weights(self, scale: Value) -> Value:
        """A product that need not be rounded before a matmul takes it."""
        operands = f"{self.name}, {self.like(scale).name} {{nvprims.approximate}}"
        return self.builder.op(f"nvprims.mul {operands} : {self.type}", self.shape, self.dtype)

    def conj(self) -> Value:
        if self.kind != "c":
            return self
        return self.apply("real").apply("complex", -self.apply("imag"))

    def where(self, on_true: Any, on_false: Any) -> Value:
        """Chooses by this condition. At least one choice is a tensor."""
        shape = broadcast_shape(self, on_true, on_false)
        model = (on_true if isinstance(on_true, Value) else on_false).expand(shape)
        operands = (self.to(torch.bool).expand(shape), model.like(on_true), model.like(on_false))
        names = ", ".join(x.name for x in operands)
        return self.builder.op(f"nvprims.where {names} : {{}}", shape, model.dtype)

    def activation(self, kind: str) -> Value:
        text = f"nvtensor.activation {kind} {self.require('f').name} : {{}}"
        return self.builder.op(text, self.shape, self.dtype)

    def to(self, dtype: torch.dtype) -> Value:
        if dtype == self.dtype:
            return self
        return self._derive(f"nvprims.convert_element_type {self.name}", self.shape, dtype)

    def widen(self) -> Value:
        """Gives 16-bit floats in f32."""
        return self.to(compute_type(self.dtype))

    def bitcast(self, dtype: torch.dtype) -> Value:
        return self._derive(f"nvprims.bitcast {self.require('if').name}", self.shape, dtype)

    # Shapes

    def assume(self, shape: Shape) -> Value:
        """The same tensor, with sizes that are known to equal its own."""
        if shape == self.shape:
            return self
        if tensor_type(shape, self.dtype) == self.type:
            return Value(self.builder, self.name, shape, self.dtype)
        return self.builder.op(f"tensor.cast {self.name} : {self.type} to {{}}", shape, self.dtype)

    def broadcast(self, shape: Sequence[Size], dims: Sequence[int]) -> Value:
        shape = shape_of(shape)
        kept = tuple(1 if size == 1 else shape[dim] for size, dim in zip(self.shape, dims))
        x = self.assume(kept)
        if kept == shape:
            return x
        sizes = self.builder.sizes(shape)
        return x._derive(f"nvprims.broadcast_in_dim {x.name} dims {list(dims)}{sizes}", shape)

    def expand(self, shape: Shape) -> Value:
        if shape == self.shape:
            return self
        return self.broadcast(shape, range(len(shape) - self.rank, len(shape)))

    def unsqueeze(self, *axes: int) -> Value:
        """Adds axes of size 1, which have these positions in the result."""
        dims = [axis for axis in range(self.rank + len(axes)) if axis not in axes]
        shape = [1] * (self.rank + len(axes))
        for dim, size in zip(dims, self.shape):
            shape[dim] = size
        return self.broadcast(shape, dims)

    def squeeze(self, *axes: int) -> Value:
        if not axes:
            return self
        return self._derive(f"nvprims.squeeze {self.name} dims {sorted(axes)}", self._without(axes))

    def view(self, shape: Sequence[Size]) -> Value:
        shape = shape_of(shape)
        if shape == self.shape:
            return self
        return self._derive(f"nvprims.view {self.name}{self.builder.sizes(shape)}", shape)

    def permute(self, order: Sequence[int]) -> Value:
        order = list(order)
        if order == sorted(order):
            return self
        shape = [self.shape[axis] for axis in order]
        return self._derive(f"nvprims.transpose {self.name} {order}", shape)

    def swap(self, a: int, b: int) -> Value:
        order = list(range(self.rank))
        order[a], order[b] = order[b], order[a]
        return self.permute(order)

    def move(self, source: int, destination: int) -> Value:
        order = [axis for axis in range(self.rank) if axis != source]
        order.insert(destination, source)
        return self.permute(order)

    def slice(
        self, offsets: Sequence[Size], sizes: Sequence[Size], steps: Sequence[int] | None = None
    ) -> Value:
        sizes, steps = shape_of(sizes), list(steps or [1] * self.rank)
        if sizes == self.shape and not any(offset != 0 for offset in offsets):
            return self
        if 0 in sizes:
            return self.builder.full(0, sizes, self.dtype)
        lists = f"{self.builder.mixed(offsets)} {self.builder.mixed(sizes)} {steps}"
        return self._derive(f"nvprims.slice {self.name}{lists}", sizes)

    def narrow(self, axis: int, start: Size, size: Size, step: int = 1) -> Value:
        steps = self.along(axis, 1 if size == 1 else step, 1)
        return self.slice(self.along(axis, start), self.resized(axis, size), steps)

    def along(self, axis: int, entry: Size, others: int = 0) -> list[Size]:
        return [entry if i == axis else others for i in range(self.rank)]

    def reverse(self, axes: Sequence[int]) -> Value:
        text = f"nvprims.reverse {self.name} dims {sorted(axes)} : {{}}"
        return self.builder.op(text, self.shape, self.dtype) if axes else self

    def window(self, axes: Sequence[int], sizes: Sequence[int], steps: Sequence[int]) -> Value:
        shape = [*self.shape, *sizes]
        for axis, size, step in zip(axes, sizes, steps):
            shape[axis] = floor_div(shape[axis] - size, step) + 1
        lists = f"dims {list(axes)} sizes {list(sizes)} steps {list(steps)}"
        return self._derive(
            f"nvprims.window {self.name} {lists} dilations {[1] * len(axes)}", shape
        )

    def pad(
        self, value: Any, low: Sequence[Size], high: Sequence[Size], interior: Sequence[int] = ()
    ) -> Value:
        interior = list(interior or [0] * self.rank)
        if all(amount == 0 for amount in (*low, *high, *interior)):
            return self
        shape = shape_of(
            size + (size - 1) * between + before + after
            for size, before, after, between in zip(self.shape, low, high, interior)
        )
        if 0 in self.shape:
            return self.builder.full(value, shape, self.dtype)
        filler = self.builder.full(value, (), self.dtype)
        amounts = f"low {self.builder.mixed(low)} high {self.builder.mixed(high)}"
        return self.builder.op(
            f"nvprims.pad {self.name}, {filler.name} {amounts} interior {interior}"
            f" : {self.type}, {filler.type} -> {{}}",
            shape,
            self.dtype,
        )

    def cat(self, others: Sequence[Value], axis: int) -> Value:
        if not others:
            return self
        names, types = (", ".join(getattr(x, a) for x in (self, *others)) for a in ("name", "type"))
        shape = self.resized(axis, sum(x.shape[axis] for x in (self, *others)))
        return self.builder.op(
            f"nvprims.cat {names} dim {axis} : {types} -> {{}}", shape, self.dtype
        )

    # Indexing

    def gather(self, axis: int, index: Value) -> Value:
        """`index` has this tensor's rank, and is broadcast along the other axes."""
        index = index.expand(self.resized(axis, index.shape[axis]))
        text = f"nvprims.gather {self.name}[{index.name}] dim {axis}"
        return self.builder.op(
            f"{text} : {self.type}, {index.type} -> {{}}", index.shape, self.dtype
        )

    def scatter(self, axis: int, index: Value, updates: Any, accumulate: bool = False) -> Value:
        index = index.expand(self.resized(axis, index.shape[axis]))
        if not isinstance(updates, Value):
            updates = self.builder.full(updates, index.shape, self.dtype)
        updates = updates.to(self.dtype).expand(index.shape)
        return self.builder.op(
            f"nvprims.scatter {self.name}[{index.name}], {updates.name} dim {axis}"
            f"{' accumulate' * accumulate} : {self.type}, {index.type}, {updates.type}",
            self.shape,
            self.dtype,
        )

    # Reductions

    def _without(self, axes: Sequence[int]) -> Shape:
        return tuple(size for axis, size in enumerate(self.shape) if axis not in axes)

    def reduce(self, name: str, axes: Sequence[int], keep: bool = False) -> Value:
        if not axes:
            return self
        self.require("bif" if name in ("amax", "amin") else "bifc")
        result = self._derive(
            f"nvprims.{name} {self.name} dims {sorted(axes)}", self._without(axes)
        )
        return result.unsqueeze(*axes) if keep else result

    def sum(self, axes: Sequence[int], keep: bool = False) -> Value:
        return self.reduce("sum", axes, keep)

    def var_mean(self, axes: Sequence[int], correction: str = "0.0") -> list[Value]:
        shape = self.require("fc")._without(axes)
        return self.builder.ops(
            f"nvprims.var_mean {self.name} dims {sorted(axes)} correction {correction}"
            f" : {self.type} -> {{}}",
            (shape, self.dtype.to_real()),
            (shape, self.dtype),
        )

    def argmax(self, axis: int) -> Value:
        text = f"nvprims.argmax {self.require('bif').name} dim {axis}"
        return self._derive(text, self._without([axis]), torch.int64)

    def cumsum(self, axis: int) -> Value:
        text = f"nvprims.cumsum {self.require('ifc').name} dim {axis} : {{}}"
        return self.builder.op(text, self.shape, self.dtype)
