"""Calls from compiled code back into PyTorch, which get the tensors that eager would pass."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sympy
import torch
from torch.fx import Node

from .. import _torch
from .._calling.plan import Compound, Constant, Expr, Formula, Operator, Register, Slot
from .._errors import Unsupported
from .builder import is_float
from .places import Handover, Passed, Place, Root
from .schemas import complete_arguments, find_schema
from .signature import find_symbols
from .sites import Result, Site
from .sizes import SYMBOLIC, dense_order, to_python
from .value import Value

if TYPE_CHECKING:
    from .importer import Importer

aten = torch.ops.aten

_BUILT_IN = ("aten", "prims")
_QUERIES = {
    "size": aten.sym_size.int,
    "stride": aten.sym_stride.int,
    "storage_offset": aten.sym_storage_offset.default,
}


def is_built_in(op: Any) -> bool:
    return isinstance(op, _torch.OpOverload) and op.namespace in _BUILT_IN


def _draws(op: Any) -> bool:
    """Attention draws only if it has dropout, which the CPU's kernel never has."""
    tags = getattr(op, "tags", ())
    return torch.Tag.nondeterministic_seeded in tags and "attention_for_cpu" not in str(op)


def _has_effects(op: Any) -> bool:
    return not is_built_in(op) or _draws(op) or not _torch.schema(op).returns


def may_run_twice(node: Node) -> bool:
    """Whether a checkpoint, which runs the user's own ops again in eager, may do so here."""
    return not (_draws(node.target) or node.is_impure())


def _name_of(op: Any) -> str:
    return f"higher_order.{op.name()}" if isinstance(op, _torch.HigherOrderOperator) else str(op)


@dataclass(frozen=True)
class _WithStructure:
    """Calls a function whose arguments hold tuples and dicts, given their leaves."""

    structure: Any

    def __call__(self, function: Callable[..., Any], *leaves: Any) -> Any:
        args, kwargs = _torch.tree_unflatten(leaves, self.structure)
        return function(*args, **kwargs)


class Externs:
    def __init__(self, importer: "Importer") -> None:
        self.importer, self.builder = importer, importer.builder
        # The registers whose tensors an extern changes.
        self.changed: set[Register] = set()

    def call(
        self,
        op: Any,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        fake: Any,
        has_effects: bool | None = None,
    ) -> Any:
        """Runs `op`, which was traced to give `fake`. Each tensor or object is a `Place`."""
        site = self.start(op, args, kwargs, Handover(self.builder))
        site.is_pure = site.is_pure if has_effects is None else not has_effects
        return self.finish(site, fake)

    def start(
        self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any], operands: Handover
    ) -> Site:
        site = Site(
            getattr(op, "__name__", ""), operands, Compound("apply", ()), not _has_effects(op)
        )
        if not isinstance(op, _torch.OpOverload):
            leaves, structure = _torch.tree_flatten((tuple(args), dict(kwargs)))
            parts = [Constant(_WithStructure(structure)), op, *leaves]
            site.call = Compound("apply", tuple(self._spell(x, operands) for x in parts))
            return site

        site.name = str(op)
        arguments, keywords = [*args, *kwargs.values()], tuple(kwargs)
        if is_built_in(op):
            arguments, keywords = complete_arguments(op, args, kwargs)
        parts = [self._spell(argument, operands) for argument in arguments]
        if is_built_in(op):
            site.schema = find_schema(op, parts)
        site.call = Compound("apply", (Operator(str(op), True), *parts), keywords)
        site.gives_views = op.is_view
        return site

    def _spell(self, argument: Any, operands: Handover) -> Expr:
        if isinstance(argument, Place):
            if not self.importer.standalone:
                return operands.place(argument)
            if argument.value is None:
                raise Unsupported("only PyTorch can hold one of its tensors")
            return Slot(operands.add(Passed(argument.value.name, argument.value.type)), "tensor")
        if isinstance(argument, (list, tuple)):
            return Compound("list", tuple(self._spell(item, operands) for item in argument))
        if isinstance(argument, (_torch.OpOverload, _torch.HigherOrderOperator)):
            return Operator(_name_of(argument))
        return argument if isinstance(argument, Expr) else operands.number(argument)

    def finish(self, site: Site, fake: Any) -> Any:
        """Appends the op, and returns what stands for its result."""
        operands = site.operands
        for token in dict.fromkeys(root.token for root in operands.read if root.token):
            operands.add(Passed(token, "index"))
        for root in operands.read:
            if root.is_overwritten and root.value:
                operands.add(Passed(root.value.name, root.value.type))
        site.indent, site.suffix = self.builder.indent, self.builder.suffix
        site.is_in_region = self.builder.is_in_region
        self.builder.lines.append(site)
        site.token = self.builder.fresh_name()
        site.results.append(Result(Passed(site.token, "index")))

        def take(fake: Any) -> Any:
            if isinstance(fake, (list, tuple)):
                return list(map(take, fake))
            if isinstance(fake, dict):
                return {key: take(item) for key, item in fake.items()}
            return self._take_leaf(site, fake)

        return None if fake is None else take(fake)

    def _take_leaf(self, site: Site, fake: Any) -> Any:
        leaf, name = len(site.registers), self.builder.fresh_name()
        if fake is None or isinstance(fake, (int, float, *SYMBOLIC)):
            site.registers.append(None)
            site.results.append(Result(Passed(name, "index"), leaf))
            return self.importer.define(name, fake)

        root = Root(fake, register=Register(), token=site.token)
        site.registers.append(root.register)
        if self.importer.compiles(fake):
            root.value = value = self.importer.define(name, fake)
            order = dense_order(fake) or tuple(range(fake.ndim))
            site.results.append(Result(Passed(name, value.type, order), leaf))
            # A complex result may be a lazy conjugate, whatever was traced.
            site.gives_views |= fake.is_complex() or fake.is_neg()
        place = Place.of(root)
        for symbol, kind, axis in find_symbols(fake):
            arguments = [place] if kind == "storage_offset" else [place, axis]
            self.builder.bind(symbol, lambda q=_QUERIES[kind], a=arguments: self.ask(q, a))  # type: ignore[misc]
        return place

    def _finish_with_number(self, site: Site) -> str:
        name = self.builder.fresh_name()
        self.finish(site, None)
        site.results.append(Result(Passed(name, "index"), leaf=0))
        return name

    def ask(self, op: Any, args: Sequence[Any]) -> str:
        """Runs an op that gives one number, and returns it as an index."""
        return self._finish_with_number(self.start(op, args, {}, Handover(self.builder)))

    def evaluate(self, expr: sympy.Basic) -> str:
        """Has Python compute a number that integer arithmetic cannot."""
        symbols = sorted(expr.free_symbols, key=str)
        value = f"{'float' if is_float(expr) else 'int'}{to_python(expr)}"
        formula = Formula(f"lambda {', '.join(map(str, symbols))}: {value}")
        operands = Handover(self.builder)
        call = Compound("apply", (formula, *map(operands.number, symbols)))
        return self._finish_with_number(Site("python", operands, call, is_pure=True))

    def read_scalar(self, place: Place) -> Value:
        """The element of a 0-d tensor on the CPU, which an op on the GPU may take."""
        word, dtype = self.ask(aten._local_scalar_dense.default, [place]), place.fake.dtype
        scalar = self.builder.op(f"nvprims.from_index {word} : {{}}", (), torch.int64)
        return (scalar.bitcast(torch.float64) if dtype.is_floating_point else scalar).to(dtype)

    def read(self, op: Any, place: Place) -> Value:
        """The result of an op that gives the elements of `place` in memory that stays as it is."""
        site = self.start(op, [place], {}, Handover(self.builder))
        site.gives_views = False
        self.finish(site, None)
        value: Value = self.importer.define(self.builder.fresh_name(), place.fake)
        order = dense_order(place.fake) or tuple(range(value.rank))
        site.results.append(Result(Passed(value.name, value.type, order), leaf=0))
        return value


def call_module(module: torch.nn.Module, *args: Any) -> Any:
    """A target in place of FX's own kind of node, on which compiled autograd fails."""
    return module(*args)
