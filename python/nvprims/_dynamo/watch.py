"""Spares a call the walks through a model, a cache or the globals that have not changed.

Dynamo walks them twice in each call, to check its guards and to fetch the tensors. The last call
has pushed them out of the processor's caches, so this takes a third as long as a small model does.
Both walks give what they gave before while a flat list of facts still holds.
"""

import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any

import torch
from torch.fx import GraphModule

from .. import _torch
from .._calling import native
from . import frame
from .compiled_graph import Input
from .entry import Fetch, fetch_plainly, make_picker
from .quantised import is_torchao
from .walk import Aspect, Path, Walk, is_constant

# With fewer tensors and parts of tensors in an object, Dynamo's own walks are as quick.
_LEAST_TENSORS = 8
# A watch costs about as much as this many calls save.
_CALLS_TO_PAY = 32
# An object gets a watch after so many walks. That doubles with each watch that has not paid.
_LEAST_PATIENCE, _MOST_PATIENCE = 2, 1024
# A tensor keeps more sizes than these in memory of their own.
_MOST_AXES = 5

_IDENTITY_GUARDS = {
    *(f"{x}_MATCH" for x in ("BUILTIN", "CLASS", "FUNCTION", "ID", "MODULE", "NONE", "NOT_NONE")),
    "DUPLICATE_INPUT",
    "HASATTR",
}
_VALUE_GUARDS = {"BOOL_MATCH", "CONSTANT_MATCH", "EQUALS_MATCH", "TENSOR_SUBCLASS_METADATA_MATCH"}
_KEY_GUARDS = {"DICT_CONTAINS", "DICT_NOT_CONTAINS", "SEQUENCE_LENGTH"}


def _is_described(x: Any) -> bool:
    """Whether this is a tensor whose sizes and strides lie where a watch compares them."""
    if not isinstance(x, torch.Tensor) or x.layout != torch.strided or x.is_nested:
        return False
    is_own = type(x).__torch_dispatch__ is torch.Tensor.__torch_dispatch__ or is_torchao(x)
    return is_own and x.dim() <= _MOST_AXES


def _cover(walk: Walk, path: Path, guard: str) -> None:
    """Notes the facts on which a guard of this kind depends, or raises LookupError."""
    x = walk[path]
    if guard == "TYPE_MATCH" or (guard == "TENSOR_MATCH" and _is_described(x)):
        walk.note_type(x)
    elif guard == "CLOSURE_MATCH":
        if walk.note_type(x) is FunctionType:
            walk[(*path, (Aspect.ATTRIBUTE, "__code__"))]
    # What one of torchao's tensors is flattened into follows from its attributes.
    elif guard == "NOT_PRESENT_IN_GENERIC_DICT" or (guard in _VALUE_GUARDS and is_torchao(x)):
        walk.note_keys(walk[(*path, (Aspect.ATTRIBUTE, "__dict__"))])
    # An OrderedDict can change its order and keep its version.
    elif guard in _KEY_GUARDS or (guard == "DICT_KEYS_MATCH" and type(x) is dict):
        walk.note_keys(x)
    elif not (guard in _IDENTITY_GUARDS or (guard in _VALUE_GUARDS and is_constant(x))):
        raise LookupError(guard)


class _Watch:
    """One state of one object, in which the guards held."""

    def __init__(
        self, root: Any, guards: Iterable[tuple[Path, str]], inputs: Iterable[Path]
    ) -> None:
        walk, guarded = Walk(root), {}
        for path, guard in guards:
            _cover(walk, path, guard)
            if guard == "TENSOR_MATCH":
                guarded[id(walk[path])] = walk[path]
        fetched = [walk[path] for path in inputs]
        if not all(isinstance(x, torch.Tensor) for x in fetched):
            raise LookupError("an input whose guard was filtered out is no tensor")
        facts = [*walk.facts.values()]
        self.check, self.get_inputs = native.bridge().watch((facts, [*guarded.values()], fetched))
        # Dynamo sees a tensor's dispatch keys through the thread's modes, so it checks one of each.
        samples = {_torch.dispatch_keys(x): position for position, x in enumerate(fetched)}
        self.pick_samples = make_picker(samples.values())
        self.are_like = _torch.guard_tensors(self.pick_samples(fetched))
        self._constants, self.calls = walk.constants, 0


class _MismatchError(Exception):
    """A guard fails with this, whose text Dynamo gives as the reason for compiling again."""

    def __str__(self) -> str:
        guards, root = self.args
        return "; ".join(guards.check_verbose(root).verbose_code_parts)


class _Watcher:
    """Watches the objects that a frame finds in one place, such as the layers of a transformer."""

    def __init__(self, inputs: Sequence[Path]) -> None:
        self.inputs, self.follow = inputs, native.bridge().make_follower(inputs)
        self._guards: dict[tuple[Path, str], None] = {}
        # Both by the identity of an object.
        self.watches: dict[int, _Watch] = {}
        self._walks: Counter[int] = Counter()
        self._patience = _LEAST_PATIENCE

    def adopter(self, root: Any) -> Callable[[Sequence[Path], str], bool]:
        """The result says whether `holds` takes over a guard of some kind on some paths."""
        walk = Walk(root)

        def adopt(paths: Sequence[Path], guard: str) -> bool:
            try:
                for path in paths:
                    _cover(walk, path, guard)
            except LookupError:
                return False
            self._guards.update(((path, guard), None) for path in paths)
            return True

        return adopt

    def fetch(self, root: Any) -> tuple[Any, ...]:
        watch = self.watches.get(id(root))
        tensors: tuple[Any, ...] = (watch and watch.get_inputs(root)) or self.follow(root)
        return tensors

    def holds(self, guards: Any, root: Any) -> bool:
        watch = self.watches.get(id(root))
        inputs = watch.check(root) if watch else None
        if watch and inputs is not None and watch.are_like(*watch.pick_samples(inputs)):
            watch.calls += 1
            return True
        if not guards.check(root):
            raise _MismatchError(guards, root)
        self._renew(guards, root)
        return True

    def _renew(self, guards: Any, root: Any) -> None:
        identity = id(root)
        # The globals take no weak reference, and live as long as the frame's code.
        if identity not in self._walks and type(root).__weakrefoffset__:
            weakref.finalize(root, self._forget, identity).atexit = False
        self._retire(identity)
        self._walks[identity] += 1
        if self._walks[identity] < self._patience:
            return
        self._walks[identity] = 0
        try:
            watch = _Watch(root, self._guards, self.inputs)
        except LookupError:
            self._patience = _MOST_PATIENCE
            return
        # Another thread may have changed the object since the last check.
        if guards.check(root):
            self.watches[identity] = watch

    def _retire(self, identity: int) -> None:
        if watch := self.watches.pop(identity, None):
            longer = min(2 * self._patience, _MOST_PATIENCE)
            self._patience = _LEAST_PATIENCE if watch.calls >= _CALLS_TO_PAY else longer

    def _forget(self, identity: int) -> None:
        self._retire(identity)
        self._walks.pop(identity, None)


def watch_inputs(graph: GraphModule, wanted: Sequence[Input]) -> Fetch:
    """Returns what finds the `wanted` inputs among what Dynamo will pass to the compiled graph."""
    places = frame.find_owners(graph)
    owned: dict[Any, list[Input]] = {}
    for x in wanted:
        if x.position in places:
            owned.setdefault(places[x.position][0], []).append(x)
    owned = {owner: inputs for owner, inputs in owned.items() if len(inputs) >= _LEAST_TENSORS}
    if not owned:
        return fetch_plainly(wanted)

    def get_path(x: Input) -> Path:
        path = places[x.position][1]
        return (*path, (Aspect.ATTRIBUTE, x.part)) if x.part else path

    watchers = {owner: _Watcher([*map(get_path, inputs)]) for owner, inputs in owned.items()}
    frame.divert_guards({**watchers, frame.GLOBALS: _Watcher([])})
    for owner, inputs in owned.items():
        frame.pass_instead(graph, {x.position for x in inputs}, owner)
    fetchers = [(inputs[0].position, watchers[owner]) for owner, inputs in owned.items()]
    within = dict.fromkeys(x for inputs in owned.values() for x in inputs)
    others = [x for x in wanted if x not in within]
    positions = {x: position for position, x in enumerate([*others, *within])}
    fetch_others, arrange = fetch_plainly(others), make_picker(positions[x] for x in wanted)

    def fetch(args: Sequence[Any]) -> list[Any]:
        found = fetch_others(args)
        # This is `watcher.fetch`, less a frame of Python's.
        for position, watcher in fetchers:
            watch = watcher.watches.get(id(root := args[position]))
            found += (watch and watch.get_inputs(root)) or watcher.follow(root)
        return arrange(found)

    return fetch
