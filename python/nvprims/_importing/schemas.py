"""Calls of ATen ops in the form that the dispatcher's C interface takes."""

from collections.abc import Mapping, Sequence
from typing import Any

from .. import _torch
from .._calling.plan import Compound, Constant, Expr, Register, Schema, Slot

_LETTERS = {
    "TensorType": "T",
    "IntType": "i",
    "SymIntType": "i",
    "FloatType": "f",
    "BoolType": "b",
    "StringType": "s",
    "DeviceObjType": "c",
    "LayoutType": "c",
    "MemoryFormatType": "c",
    "ScalarTypeType": "c",
}
_PREFIXES = {"OptionalType": "?", "ListType": "["}
_TAKES = {"i": ("int",), "f": ("int", "float"), "b": ("bool",), "s": ("str",), "T": ("tensor",)}


def complete_arguments(
    op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[Any], tuple[str, ...]]:
    """Every argument of `op` in the schema's order, and the names of those that need one."""
    declared = _torch.schema(op).arguments
    rest = [kwargs.get(argument.name, argument.default_value) for argument in declared[len(args) :]]
    return [*args, *rest], tuple(argument.name for argument in declared if argument.kwarg_only)


def _spell(declared: Any) -> str:
    """Ends in `!` for a type that the interface lacks, such as Scalar."""
    if declared.kind() in _PREFIXES:
        return _PREFIXES[declared.kind()] + _spell(declared.getElementType())
    return _LETTERS.get(declared.kind(), "!")


def _fits(expr: Expr, spelling: str) -> bool:
    letter, rest = spelling[0], spelling[1:]
    if letter == "?":
        return (isinstance(expr, Constant) and expr.value is None) or _fits(expr, rest)
    if isinstance(expr, Compound) and expr.kind == "list":
        return letter == "[" and all(_fits(part, rest) for part in expr.parts)
    if isinstance(expr, Constant):
        if letter == "c":
            return expr.code is not None
        return type(expr.value).__name__ in _TAKES.get(letter, ())
    if isinstance(expr, Slot):
        return expr.holds in _TAKES.get(letter, ())
    return letter == "T" and isinstance(expr, (Register, Compound))


def find_schema(op: Any, arguments: Sequence[Expr]) -> Schema | None:
    """None if the call has to go through Python's C interface instead."""
    schema = _torch.schema(op)
    takes = tuple(_spell(argument.real_type) for argument in schema.arguments)
    gives = tuple(_spell(result.real_type) for result in schema.returns)
    # The interface converts each result by the type of its mirror image, after the op has run.
    plain = gives == gives[::-1] and all(kind.lstrip("[") in ("T", "i", "f", "b") for kind in gives)
    if plain and "!" not in "".join(takes) and all(map(_fits, arguments, takes)):
        return Schema(schema.name, schema.overload_name, takes, gives)
    return None
