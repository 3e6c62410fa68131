"""Writes the body of an MLIR function as text."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import sympy
import torch

from . import syntax
from .. import _torch
from .._errors import Unsupported
from .sizes import Shape, Size, plain, shape_of
from .value import Value

_FOLDS = {
    sympy.Add: "addi",
    sympy.Mul: "muli",
    sympy.Max: "maxsi",
    sympy.Min: "minsi",
    _torch.Max: "maxsi",
    _torch.Min: "minsi",
}
_INDENT = "  "
_RELATIONS = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}


class Builder:
    """Appends ops, shares equal pure ones, and turns sympy expressions into index values.

    A float symbol is held as an index with the bits of its f64.
    """

    def __init__(self, evaluate_on_host: Callable[[sympy.Basic], str]) -> None:
        self.lines: list[Any] = []  # text, or the site of an extern
        self.suffix = ""  # ends each op, with its location
        self.resources: list[torch.Tensor] = []  # dense, and on the CPU
        self._evaluate_on_host = evaluate_on_host
        self._count = 0
        self.indent = _INDENT
        self._shared: dict[Any, Any] = {}
        self._sources: dict[sympy.Basic, Callable[[], str]] = {}

    @property
    def is_in_region(self) -> bool:
        return self.indent != _INDENT

    def fresh_name(self) -> str:
        self._count += 1
        return f"%{self._count - 1}"

    def write(self, text: str) -> None:
        self.lines.append(self.indent + text)

    def emit(self, text: str, results: int = 1, *, pure: bool = True) -> list[str]:
        """Appends an op and returns the names of its results."""
        if pure and text in self._shared:
            return list(self._shared[text])
        names = [self.fresh_name() for _ in range(results)]
        self.write(f"{', '.join(names)}{' = ' if names else ''}{text}{self.suffix}")
        if pure:
            self._shared[text] = names
        return names

    def op(self, text: str, shape: Sequence[Size], dtype: torch.dtype, pure: bool = True) -> Value:
        """Appends an op with one result, whose type stands in for a final `{}`."""
        shape = shape_of(shape)
        if text.endswith("{}"):
            text = text[:-2] + syntax.tensor_type(shape, dtype)
        return Value(self, self.emit(text, pure=pure)[0], shape, dtype)

    def ops(
        self, text: str, *results: tuple[Sequence[Size], torch.dtype], pure: bool = True
    ) -> list[Value]:
        """Like `op`, for several results."""
        kinds = [(shape_of(shape), dtype) for shape, dtype in results]
        if text.endswith("{}"):
            text = text[:-2] + ", ".join(syntax.tensor_type(*kind) for kind in kinds)
        names = self.emit(text, len(kinds), pure=pure)
        return [Value(self, name, *kind) for name, kind in zip(names, kinds)]

    def checkpoint(self) -> tuple[int, int]:
        return len(self.lines), len(self._shared)

    def roll_back(self, checkpoint: tuple[int, int]) -> None:
        """Removes the ops appended since `checkpoint`."""
        lines, shared = checkpoint
        del self.lines[lines:]
        while len(self._shared) > shared:
            self._shared.popitem()

    @contextmanager
    def region(self) -> Iterator[None]:
        """Ops appended inside are indented, and are not visible afterwards."""
        outer = self.indent, self._shared, self._sources, self.suffix
        self.indent += _INDENT
        self._shared, self._sources = dict(self._shared), dict(self._sources)
        try:
            yield
        finally:
            self.indent, self._shared, self._sources, self.suffix = outer

    # Sizes and other symbolic numbers

    def bind(self, expr: Size, source: Callable[[], str]) -> None:
        """Says where the value of `expr` can be had, unless that is known."""
        if isinstance(expr, sympy.Basic) and not self.knows(expr):
            self._sources[expr] = source

    def bind_sizes(self, value: Value, *, only_symbols: bool = False) -> None:
        for axis, size in enumerate(value.shape):
            if not isinstance(size, int) and (size.is_Symbol or not only_symbols):
                self.bind(size, lambda axis=axis: self.dim(value, axis))  # type: ignore[misc]

    def knows(self, expr: sympy.Basic) -> bool:
        return expr in self._sources or expr.free_symbols <= self._sources.keys()

    def dim(self, value: Value, axis: int) -> str:
        return self.emit(f"tensor.dim {value.name}, {self.index(axis)} : {value.type}")[0]

    def index(self, expr: Size) -> str:
        expr = plain(expr)
        if isinstance(expr, int):
            return self.emit(f"arith.constant {int(expr)} : index")[0]
        if expr not in self._shared:
            source = self._sources.get(expr)
            self._shared[expr] = source() if source else self._compute(expr)
        return str(self._shared[expr])

    def _arith(self, op: str, lhs: str, rhs: str) -> str:
        return self.emit(f"arith.{op} {lhs}, {rhs} : index")[0]

    def _compute(self, expr: sympy.Basic) -> str:
        if expr.is_Symbol:
            return self._solve(expr)
        if expr.is_integer and all(part.is_integer for part in expr.args):
            if expr.func in _FOLDS:
                parts = [self.index(part) for part in expr.args]
                return reduce(lambda a, b: self._arith(_FOLDS[expr.func], a, b), parts)
            if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
                parts = [self.index(expr.base)] * int(expr.exp)
                return reduce(lambda a, b: self._arith("muli", a, b), parts)
            if isinstance(expr, _torch.FloorDiv):
                lhs, rhs = expr.args
                if rhs.is_Integer and rhs > 0:
                    quotient = f"affine_map<()[s0] -> (s0 floordiv {rhs})>"
                    return self.emit(f"affine.apply {quotient}()[{self.index(lhs)}]")[0]
                if rhs.is_positive:
                    return self._arith("floordivsi", self.index(lhs), self.index(rhs))
            if isinstance(expr, (_torch.Mod, _torch.PythonMod)):
                lhs, rhs = expr.args
                return self.index(lhs - rhs * _torch.FloorDiv(lhs, rhs))
        return self._evaluate_on_host(expr)

    def _solve(self, symbol: sympy.Symbol) -> str:
        """Recovers a symbol that arrives only inside a size such as 2 * s + 1."""
        for expr in self._sources:
            rest, term = expr.as_coeff_Add()
            factor, unknown = term.as_coeff_Mul()
            if unknown == symbol and factor.is_Integer:
                shifted = self._arith("subi", self.index(expr), self.index(rest))
                return self._arith("divsi", shifted, self.index(factor))
        raise Unsupported(f"no input gives the size {symbol}")

    def condition(self, expr: Any) -> str:
        """A truth value as an i1."""
        if isinstance(expr, Value):
            scalar = expr.view(()).to(torch.bool)
            return self.emit(f"tensor.extract {scalar.name}[] : {scalar.type}")[0]
        if isinstance(expr, bool):
            return self.emit(f"arith.constant {str(expr).lower()}")[0]
        if isinstance(expr, (sympy.And, sympy.Or)):
            op = "andi" if isinstance(expr, sympy.And) else "ori"
            parts = [self.condition(part) for part in expr.args]
            return reduce(lambda a, b: self.emit(f"arith.{op} {a}, {b} : i1")[0], parts)
        if expr.is_Relational and expr.lhs.is_integer and expr.rhs.is_integer:
            relation = _RELATIONS[expr.rel_op]
            return self._arith(f"cmpi {relation},", self.index(expr.lhs), self.index(expr.rhs))
        return self._arith("cmpi ne,", self.index(expr), self.index(0))

    def extract(self, value: Value) -> str:
        """The only element of `value` as an index."""
        value = value.view(())
        if value.dtype.is_floating_point:
            value = value.to(torch.float64).bitcast(torch.int64)
        value = value.to(torch.int64)
        (word,) = self.emit(f"tensor.extract {value.name}[] : {value.type}")
        return self.emit(f"arith.index_cast {word} : i64 to index")[0]

    def sizes(self, shape: Sequence[Size]) -> str:
        """The `sizes(...)` clause of an op that gives this shape."""
        dynamic = [self.index(size) for size in shape_of(shape) if not isinstance(size, int)]
        return f" sizes({', '.join(dynamic)})" if dynamic else ""

    def mixed(self, sizes: Sequence[Size]) -> str:
        items = (str(s) if isinstance(s, int) else self.index(s) for s in shape_of(sizes))
        return f"[{', '.join(items)}]"

    # Tensors from no elements

    def full(self, value: Any, shape: Shape, dtype: torch.dtype) -> Value:
        value = plain(value)
        if isinstance(value, sympy.Basic):
            scalar = self.op(f"nvprims.from_index {self.index(value)} : {{}}", (), torch.int64)
            if is_float(value):
                scalar = scalar.bitcast(torch.float64)
            return scalar.to(dtype).expand(shape)
        if dtype.is_complex:
            real, imag = (self.full(x, shape, dtype.to_real()) for x in (value.real, value.imag))
            return real.apply("complex", imag)
        literal = syntax.number(value if dtype == torch.bool else value.real, dtype)
        return self.op(f"nvprims.full({literal}){self.sizes(shape)} : {{}}", shape, dtype)

    def iota(self, size: Size, axis: int = 0, rank: int = 1) -> Value:
        """0 to size - 1, along one axis of a tensor whose other sizes are 1."""
        shape = [size if i == axis else 1 for i in range(rank)]
        return self.op(f"nvprims.iota dim {axis}{self.sizes(shape)} : {{}}", shape, torch.int64)

    def constant(self, tensor: torch.Tensor, *, as_resource: bool = False) -> Value:
        if tensor.numel() == 0:
            return self.full(0, tuple(tensor.shape), tensor.dtype)
        stored = torch.uint8 if tensor.dtype == torch.bool else tensor.dtype
        dense = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
        if as_resource:
            elements = f"dense_resource<{syntax.resource_name(len(self.resources))}>"
            self.resources.append(dense)
        else:
            elements = f'dense<"0x{syntax.hex_elements(dense)}">'
        return self.op(f"nvprims.constant {elements} : {{}}", dense.shape, stored).to(dense.dtype)


def is_float(expr: sympy.Basic) -> bool:
    return isinstance(expr, sympy.Expr) and not expr.is_integer
