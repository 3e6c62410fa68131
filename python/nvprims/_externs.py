"""Calls from compiled code back into PyTorch: the op in MLIR, and the Python that serves it."""

from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch.fx import Node

from . import _syntax, _torch
from ._builder import Builder, is_float
from ._errors import Unsupported
from ._signature import HostObject, Signature
from ._sizes import SYMBOLIC, dense_order, free_symbols, plain, shape_of, to_python
from ._value import Value

_BUILT_IN = ("aten", "prims")
_COLLECTIVES = ("_c10d_functional", "_dtensor")


def _read_word(expr: sympy.Basic, name: str) -> str:
    if is_float(expr):
        return f"float_from_word({name})"
    return name if isinstance(expr, sympy.Expr) else f"bool({name})"


def _has_effects(node: Node) -> bool:
    op = node.target
    if not isinstance(op, _torch.OpOverload) or op.namespace not in _BUILT_IN:
        return True
    return torch.Tag.nondeterministic_seeded in op.tags or not _torch.schema(op).returns


def _operand_source(node: Node, name: str, fake: torch.Tensor) -> str:
    """Compiled code lends its memory in any layout, but an op may count on eager's."""
    order, device = dense_order(fake), str(fake.device)
    if _has_effects(node) or node.target.is_view:
        # It may keep the tensor.
        return f"own({name}, {order}, {device!r})"
    if "attention" in str(node.target) and fake.ndim and plain(fake.stride(-1)) == 1:
        return f"with_dense_rows({name}.to({device!r}))"
    return f"{name}.to({device!r})" if order is None else f"in_order({name}, {order}, {device!r})"


class Externs:
    """Each extern's target is a key of the generated `externs` dict."""

    def __init__(
        self, builder: Builder, signature: Signature, define: Callable[[str, Any], Any]
    ) -> None:
        self._builder, self._signature, self._define = builder, signature, define
        self.functions: dict[str, str] = {}

    def _add(self, name: str, parameters: list[str], body: str) -> str:
        source = f"lambda {', '.join(parameters)}: {body}"
        target, variant = name, 1
        while self.functions.setdefault(target, source) != source:
            target, variant = f"{name}#{variant}", variant + 1
        return _syntax.string(target)

    def evaluate(self, expr: sympy.Basic) -> str:
        """Has Python compute a number that integer arithmetic cannot."""
        symbols = sorted(expr.free_symbols, key=str)
        inputs = ", ".join(self._builder.index(symbol) for symbol in symbols)
        names = ", ".join(map(str, symbols))
        words = ", ".join(_read_word(symbol, str(symbol)) for symbol in symbols)
        value = f"float{to_python(expr)}" if is_float(expr) else f"int{to_python(expr)}"
        target = self._add("python", [names], f"[(lambda {names}: {value})({words})]")
        types = ", ".join(["index"] * len(symbols))
        return self._builder.emit(f"nvtensor.extern {target} pure ({inputs}) : ({types}) -> index")[
            0
        ]

    def call(self, node: Node, lookup: Callable[[Any], Any]) -> Any:
        """Runs `node` on ATen. `lookup` gives what stands for another node."""
        operands: list[tuple[str, str]] = []

        def spell(argument: Any, fake: Any = None) -> str:
            if isinstance(argument, Node):
                return spell(lookup(argument), argument.meta.get("val"))
            if isinstance(argument, (list, tuple)):
                return f"[{', '.join(map(spell, argument, fake or [None] * len(argument)))}]"
            argument, name = plain(argument), f"x{len(operands)}"
            if isinstance(argument, Value):
                operands.append((argument.name, argument.type))
                # A constant of the graph has no fake tensor.
                return name if fake is None else _operand_source(node, name, fake)
            if isinstance(argument, sympy.Basic):
                operands.append((self._builder.index(argument), "index"))
                return _read_word(argument, name)
            if isinstance(argument, HostObject):
                raise Unsupported(f"{node.target} takes a Python object from the graph's inputs")
            if isinstance(argument, _torch.OpOverload):
                return f"torch.ops.{argument}"
            if isinstance(argument, _torch.HigherOrderOperator):
                return f"torch.ops.higher_order.{argument.name()}"
            if isinstance(argument, (type(None), int, str, torch.dtype, torch.layout)):
                return repr(argument)
            if isinstance(argument, (float, complex, torch.memory_format)):
                memory_format = isinstance(argument, torch.memory_format)
                return (
                    repr(argument) if memory_format else f"{type(argument).__name__}('{argument}')"
                )
            return self._signature.refer_to(argument)

        arguments = [spell(x) for x in node.args]
        arguments += [f"**{{{key!r}: {spell(x)}}}" for key, x in node.kwargs.items()]
        call = f"{spell(node.target)}({', '.join(arguments)})"
        if getattr(node.target, "namespace", None) in _COLLECTIVES:
            call = f"wait({call})"

        fakes = _torch.tree_leaves(node.meta.get("val"))
        kept = self._wanted_results(node, fakes)
        parameters = [f"x{i}" for i in range(len(operands))]
        target = self._add(str(node.target), parameters, f"pick({call}, {kept})")
        names = self._emit(node, target, operands, [fakes[i] for i in kept])
        values = {i: self._define(name, fakes[i]) for i, name in zip(kept, names)}
        leaves = iter(values.get(i, plain(fake)) for i, fake in enumerate(fakes))

        def rebuild(fake: Any) -> Any:
            return list(map(rebuild, fake)) if isinstance(fake, (list, tuple)) else next(leaves)

        return rebuild(node.meta.get("val"))

    @staticmethod
    def _wanted_results(node: Node, fakes: list[Any]) -> list[int]:
        result = node.meta.get("val")
        flat = isinstance(result, tuple) and all(a is b for a, b in zip(result, fakes))
        read = {user.args[-1] for user in node.users if user.users} if flat else range(len(fakes))
        return [
            i
            for i, fake in enumerate(fakes)
            if (isinstance(fake, SYMBOLIC) and isinstance(plain(fake), sympy.Basic))
            or (
                isinstance(fake, torch.Tensor) and (i in read or free_symbols(shape_of(fake.shape)))
            )
        ]

    def _emit(
        self, node: Node, target: str, operands: list[tuple[str, str]], results: list[Any]
    ) -> list[str]:
        types, orders = [], []
        for fake in results:
            tensor = isinstance(fake, torch.Tensor)
            types.append(
                _syntax.tensor_type(shape_of(fake.shape), fake.dtype) if tensor else "index"
            )
            orders.append(list(dense_order(fake) or range(fake.ndim)) if tensor else [])
        layouts = ""
        if any(order != sorted(order) for order in orders):
            layouts = f" {{result_layouts = [{', '.join(map(_syntax.permutation_map, orders))}]}}"
        names, operand_types = (", ".join(operand[i] for operand in operands) for i in (0, 1))
        pure = not _has_effects(node)
        return self._builder.emit(
            f"nvtensor.extern {target}{' pure' * pure} ({names}){layouts}"
            f" : ({operand_types}) -> ({', '.join(types)})",
            len(results),
            pure=pure,
        )
