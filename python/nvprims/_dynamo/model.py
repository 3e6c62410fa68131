"""Spares a call the walks through a model that has not changed.

Dynamo walks a model's tree twice in each call, to check its guards and to fetch the weights. The
last call has pushed that tree out of the caches, so this takes a third as long as a small model
does. Both walks give what they gave before while the tree's dictionaries keep their versions.
"""

import weakref
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule

from .. import _frame, _torch
from .._calling import native
from .._frame import Path
from .compiled_graph import Input
from .entry import Fetch, fetch_plainly, make_picker
from .quantised import is_torchao

# With fewer weights and parts of weights, Dynamo's own walks are as quick.
_LEAST_WEIGHTS = 8
# A new watch costs several walks, so a model that changes all the time gets one only this often.
_WALKS_PER_WATCH = 32

_CONSTANT_TYPES = (type(None), bool, int, float, str, torch.dtype, torch.device)
_CONSTANT_GUARDS = {"CONSTANT_MATCH", "EQUALS_MATCH", "SEQUENCE_LENGTH", "TYPE_MATCH"}
_KEY_GUARDS = {"DICT_CONTAINS", "DICT_NOT_CONTAINS", "SEQUENCE_LENGTH", "TYPE_MATCH"}


def _is_constant(x: Any) -> bool:
    return all(map(_is_constant, x)) if type(x) is tuple else type(x) in _CONSTANT_TYPES


def _is_owner(x: Any) -> bool:
    """Whether its dictionary decides its attributes."""
    is_known = isinstance(x, torch.nn.Module) or (isinstance(x, torch.Tensor) and is_torchao(x))
    return is_known and type(x).__getattribute__ is object.__getattribute__


def _noticed_guards(x: Any) -> set[str]:
    """The guards on `x` that cannot fail without a watch noticing."""
    if isinstance(x, torch.Tensor) and x.layout == torch.strided and not x.is_nested:
        flattening = {"TENSOR_SUBCLASS_METADATA_MATCH", "EQUALS_MATCH"} if _is_owner(x) else set()
        return {"TENSOR_MATCH", "TYPE_MATCH", *flattening}
    if _is_owner(x):
        return {"NOT_PRESENT_IN_GENERIC_DICT", "TYPE_MATCH"}
    if type(x) is dict:
        return {"DICT_KEYS_MATCH", *_KEY_GUARDS}
    # An OrderedDict can change its order and keep its version.
    return _KEY_GUARDS if type(x) is OrderedDict else _CONSTANT_GUARDS if _is_constant(x) else set()


def _follow(path: Path, model: Any) -> Any:
    for is_attribute, key in path:
        model = getattr(model, key) if is_attribute else model[key]
    return model


class _Walk:
    """What lies at paths in a model. It raises LookupError where no version covers a step."""

    def __init__(self, model: Any) -> None:
        self.holders: list[tuple[Any, int]] = []
        self._found: dict[Path, Any] = {(): self._note(model)}

    def _note(self, x: Any) -> Any:
        if type(x) in (dict, OrderedDict):
            self.holders.append((x, _torch.dict_version(x)))
        elif _is_owner(x):
            self.holders.append((x, _torch.dict_version(vars(x))))
        return x

    def __getitem__(self, path: Path) -> Any:
        if path not in self._found:
            holder, (is_attribute, key) = self[path[:-1]], path[-1]
            if is_attribute and _is_owner(holder):
                is_property = hasattr(type(getattr(type(holder), key, None)), "__set__")
                holder = {} if is_property else vars(holder)
            elif is_attribute or type(holder) not in (dict, OrderedDict, tuple):
                raise LookupError(key)
            self._found[path] = self._note(holder[key])
        return self._found[path]


class _Watch:
    """One state of one model, in which the guards held."""

    def __init__(self, model: Any, guarded: Sequence[Path], weights: Sequence[Path]) -> None:
        walk, watch = _Walk(model), native.bridge().watch
        fetched = [walk[path] for path in weights]
        if not all(isinstance(x, torch.Tensor) for x in fetched):
            raise LookupError("a weight whose guard was filtered out is no tensor")
        self.get_weights = watch((walk.holders, fetched))
        found = {id(x): x for path in guarded if isinstance(x := walk[path], torch.Tensor)}
        self.get_tensors = watch((walk.holders, [*found.values()]))
        self.are_like = _torch.guard_tensors([*found.values()])


class _MismatchError(Exception):
    """A guard fails with this, whose text Dynamo gives as the reason for compiling again."""

    def __str__(self) -> str:
        guards, model = self.args
        return "; ".join(guards.check_verbose(model).verbose_code_parts)


class _Models:
    """The models that one graph is called with, such as the layers of a transformer."""

    def __init__(self, weights: Sequence[Path]) -> None:
        self._weights = weights
        self._guarded: dict[Path, None] = {}
        # Both by the identity of a model.
        self.watches: dict[int, _Watch] = {}
        self._walks: Counter[int] = Counter()

    def adopter(self, model: Any) -> Callable[[Path, str], bool]:
        """The result says whether `holds` takes over a guard of some kind at some path."""
        walk = _Walk(model)

        def adopt(path: Path, kind: str) -> bool:
            try:
                is_noticed = kind in _noticed_guards(walk[path])
            except LookupError:
                return False
            if is_noticed:
                self._guarded[path] = None
            return is_noticed

        return adopt

    def holds(self, guards: Any, model: Any) -> bool:
        watch = self.watches.get(id(model))
        tensors = watch.get_tensors(model) if watch else None
        if watch and tensors is not None and watch.are_like(*tensors):
            return True
        if not guards.check(model):
            raise _MismatchError(guards, model)
        self._renew(guards, model)
        return True

    def _renew(self, guards: Any, model: Any) -> None:
        watches, walks, identity = self.watches, self._walks, id(model)
        if identity not in walks:
            for table in (watches, walks):
                weakref.finalize(model, table.pop, identity, None).atexit = False
        walks[identity] += 1
        if walks[identity] % _WALKS_PER_WATCH != 1:
            return
        try:
            watch = _Watch(model, list(self._guarded), self._weights)
        except LookupError:
            return
        # Another thread may have changed the model since the last check.
        if guards.check(model):
            watches[identity] = watch


def watch_model(graph: GraphModule, wanted: Sequence[Input]) -> Fetch:
    """Returns what finds the `wanted` inputs among what Dynamo will pass to the compiled graph."""
    places = _frame.find_weights(graph)
    counts = Counter(places[x.position][0] for x in wanted if x.position in places)
    if not counts or max(counts.values()) < _LEAST_WEIGHTS:
        return fetch_plainly(wanted)
    ((root, _),) = counts.most_common(1)
    paths = {i: path for i, (other, path) in places.items() if other == root}
    within = [x for x in wanted if x.position in paths]
    others = [x for x in wanted if x.position not in paths]
    weights = [(*paths[i], (True, part)) if part else paths[i] for i, part in within]
    models = _Models(weights)
    _frame.divert_guards(root, models.adopter, models.holds)
    _frame.pass_instead(graph, paths, root)
    first, fetch_others = min(paths), fetch_plainly(others)
    positions = {x: position for position, x in enumerate(others + within)}
    arrange = make_picker(positions[x] for x in wanted)

    def fetch(args: Sequence[Any]) -> list[Any]:
        model = args[first]
        watch = models.watches.get(id(model))
        found = (watch and watch.get_weights(model)) or [_follow(path, model) for path in weights]
        return arrange([*fetch_others(args), *found])

    return fetch
