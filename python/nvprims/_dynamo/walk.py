"""Follows paths through Python objects, and notes the facts that the outcome rests on."""

import gc
from collections import OrderedDict
from enum import IntEnum
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import torch

from .._calling import native


class Aspect(IntEnum):
    """What can be asked of an object, as in lib/Torch/Watch.h."""

    TYPE, ATTRIBUTE, ITEM, LENGTH, VERSION = range(5)


Path = tuple[tuple[Aspect, Any], ...]
"""The steps from one object to another, each to its type, an attribute or an item."""

MISSING = object()
"""What lies at a path whose last attribute does not exist."""

_CONSTANT_TYPES = {type(None), bool, int, float, str, CodeType, torch.dtype, torch.device}
# These look attributes up by the usual rules, and their own attributes are fields.
_PLAIN_TYPES = object, type, ModuleType, FunctionType, CellType, property
_PLAIN_LOOKUPS = [kind.__getattribute__ for kind in _PLAIN_TYPES]
_MODULE_TABLES = "_parameters", "_buffers", "_modules"
_IMMUTABLE_TYPE_FLAG = 1 << 8


class Fact(NamedTuple):
    """An aspect of an object is this number, or lies at this address.

    The key of a version is the dictionary.
    """

    holder: Any
    aspect: Aspect
    key: Any
    number: int


def is_constant(x: Any) -> bool:
    return all(map(is_constant, x)) if type(x) is tuple else type(x) in _CONSTANT_TYPES


def _is_fixed(x: Any) -> bool:
    return isinstance(x, type) and bool(x.__flags__ & _IMMUTABLE_TYPE_FLAG)


def _get_dictionary(x: Any) -> Any:
    if isinstance(x, type):
        return gc.get_referents(vars(x))[0]
    return x if isinstance(x, dict) else vars(x)


class Walk:
    """It raises LookupError where no facts would cover a step, as where Python code runs.

    An object's facts come after those that keep it alive.
    """

    def __init__(self, root: Any) -> None:
        self.facts: dict[Any, Fact] = {}
        # While these live, no other value can take the address of one.
        self.constants: list[Any] = []
        self._found: dict[Path, Any] = {(): root}
        self._declared: dict[tuple[type, str], Any] = {}
        self.note_type(root)

    def __getitem__(self, path: Path) -> Any:
        if path not in self._found:
            holder, (aspect, key) = self[path[:-1]], path[-1]
            if holder is MISSING:
                raise LookupError(key)
            if aspect is Aspect.TYPE:
                self._found[path] = self.note_type(holder)
            else:
                step = self._attribute if aspect is Aspect.ATTRIBUTE else self._item
                self._found[path] = step(holder, key)
        return self._found[path]

    def note_type(self, x: Any) -> type:
        if not is_constant(x):
            self._note(x, Aspect.TYPE, None, id(type(x)))
        return type(x)

    def note_keys(self, x: Any) -> None:
        if type(x) in (list, tuple):
            self._note(x, Aspect.LENGTH, None, len(x))
        elif type(x) in (dict, OrderedDict):
            self._note_dictionary(x)
        else:
            raise LookupError(type(x))

    def _note(self, holder: Any, aspect: Aspect, key: Any, number: int) -> None:
        self.facts.setdefault((id(holder), aspect, key), Fact(holder, aspect, key, number))

    def _note_dictionary(self, x: Any) -> Any:
        """Returns `x` if it is a dictionary, and otherwise its own."""
        dictionary = _get_dictionary(x)
        if id(x) not in self.facts and not _is_fixed(x):
            version = native.bridge().dict_version(dictionary)
            self.facts[id(x)] = Fact(x, Aspect.VERSION, dictionary, version)
        return dictionary

    def _note_value(self, holder: Any, aspect: Aspect, key: Any, value: Any) -> Any:
        self._note(holder, aspect, key, id(value))
        self.note_type(value)
        if is_constant(value):
            self.constants.append(value)
        return value

    def _item(self, holder: Any, key: Any) -> Any:
        # A script changes its globals all the time, and with them their version.
        is_globals = type(holder) is dict and holder.get("__name__") == "__main__"
        if is_globals or (type(holder) in (list, tuple) and type(key) is int):
            return self._note_value(holder, Aspect.ITEM, key, holder[key])
        if type(holder) not in (dict, OrderedDict):
            raise LookupError(key)
        return self._note_dictionary(holder)[key]

    def _find_declared(self, kind: type, name: str) -> Any:
        """What a class or one of its bases holds under a name."""
        if (kind, name) not in self._declared:
            bases = kind.__mro__
            if not _is_fixed(kind):
                self.note_keys(bases := self._attribute(kind, "__mro__"))
                bases = tuple(self._item(bases, i) for i in range(len(bases)))
            tables = map(self._note_dictionary, bases)
            self._declared[kind, name] = next((x[name] for x in tables if name in x), MISSING)
        return self._declared[kind, name]

    def _attribute(self, holder: Any, name: str) -> Any:
        kind = self.note_type(holder)
        is_plain = self._find_declared(kind, "__getattribute__") in _PLAIN_LOOKUPS
        if not is_plain or isinstance(holder, dict):
            raise LookupError(name)
        declared = self._find_declared(kind, name)
        if hasattr(type(declared), "__set__") or hasattr(type(declared), "__delete__"):
            return self._field(holder, name, declared)
        if isinstance(holder, ModuleType):
            return self._item(self._attribute(holder, "__dict__"), name)
        if isinstance(holder, type):
            own = self._find_declared(holder, name)
            if hasattr(type(own), "__get__") and type(own) not in (FunctionType, property):
                raise LookupError(name)
        else:
            own = (self._note_dictionary(holder) if kind.__dictoffset__ else {}).get(name, MISSING)
        if own is not MISSING:
            return own
        if hasattr(type(declared), "__get__"):
            raise LookupError(name)
        return self._last_resort(holder, name) if declared is MISSING else declared

    def _field(self, holder: Any, name: str, descriptor: Any) -> Any:
        definer = getattr(descriptor, "__objclass__", None)
        if name == "__dict__" and definer not in (None, ModuleType):
            return self._note_dictionary(holder)
        if name == "__class__" and definer is object:
            return type(holder)
        # Some fields are turned into a new object each time.
        if definer not in _PLAIN_TYPES or getattr(holder, name, []) is not getattr(
            holder, name, []
        ):
            raise LookupError(name)
        return self._note_value(holder, Aspect.ATTRIBUTE, name, getattr(holder, name))

    def _last_resort(self, holder: Any, name: str) -> Any:
        method = self._find_declared(type(holder), "__getattr__")
        if method is torch.nn.Module.__getattr__:
            tables = [vars(holder)[table] for table in _MODULE_TABLES]
            for table in tables:
                self.note_keys(table)
            return next((table[name] for table in tables if name in table), MISSING)
        if method is not MISSING:
            raise LookupError(name)
        return MISSING
