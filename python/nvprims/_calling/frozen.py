"""Which inputs count as constants under `freezing`, and when what is derived from them is stale.

An instance of a module serves one set of weights. A call finds it by each weight's identity,
address and version, and by the contents of small buffers.
"""

import struct
import weakref
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import torch
from torch.fx import GraphModule
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.weak import WeakIdKeyDictionary

from .. import _torch
from . import native

_all: "weakref.WeakSet[Instances]" = weakref.WeakSet()
_changed_by_graphs = WeakIdKeyDictionary()
# For each frozen buffer, the graphs that count on it.
_frozen_by = WeakIdKeyDictionary()


class _Steady:
    """A guard, which holds until some graph changes a buffer that its own graph has frozen."""

    holds = True

    def __call__(self, _: object) -> bool:
        return self.holds


def note_changed(tensors: Iterable[torch.Tensor]) -> None:
    """A graph changes these, so other graphs do not freeze them, or are compiled again."""
    for tensor in tensors:
        _changed_by_graphs[tensor] = None
        for guard in _frozen_by.pop(tensor, ()):
            guard.holds = False


def guard_buffers(weights: Iterable[torch.Tensor]) -> None:
    """Keeps the graph that is being compiled in use only while no graph changes its buffers."""
    buffers = [
        x for x in weights if not isinstance(x, torch.nn.Parameter) and x not in _changed_by_graphs
    ]
    if buffers:
        _torch.add_guard(guard := _Steady(), "a graph changes a buffer that this one froze")
    for buffer in buffers:
        _frozen_by.setdefault(buffer, []).append(guard)


def find_weights(graph: GraphModule, inputs: Sequence[Any]) -> list[int]:
    """The parameters and the steady buffers. Any other static input promises only its address."""
    return [
        i
        for i, (node, x) in enumerate(zip(graph.graph.find_nodes(op="placeholder"), inputs))
        if isinstance(x, torch.nn.Parameter)
        or (_torch.is_buffer(node) and x not in _changed_by_graphs)
    ]


def is_in_use() -> bool:
    return bool(_all)


def forget(tensors: Iterable[torch.Tensor]) -> None:
    """Drops what is derived from tensors that change without a new version."""
    identities = set(map(id, tensors))
    for instances in list(_all):
        for key, instance in list(instances.by_key.items()):
            if not instance.states.keys().isdisjoint(identities):
                instances.by_key.pop(key, None)


@cache
def _watch_optimizers() -> None:
    """A fused optimizer leaves the versions of its parameters as they were."""
    register_optimizer_step_post_hook(
        torch.compiler.disable(
            lambda optimizer, *_: forget(p for g in optimizer.param_groups for p in g["params"])
        )
    )


class _Instance(native.Instance):
    def __init__(self, module: native.Module, key: bytes) -> None:
        super().__init__(module)
        # By the identity of each weight.
        self.states = {weight: state for weight, *state in struct.iter_unpack("qqq", key)}
        self.watchers: list[weakref.ref[Any]] = []


class Instances:
    """Those of one module. lib/Torch/Call.cpp makes the keys."""

    def __init__(self, module: native.Module, frozen: Sequence[int]) -> None:
        self._module, self._frozen = module, frozen
        self.by_key: dict[bytes, _Instance] = {}
        if frozen:
            _all.add(self)
            _watch_optimizers()

    def add(self, key: bytes, inputs: Sequence[Any]) -> native.Instance:
        """An instance goes when any of its weights is changed or freed."""
        by_key, instance = self.by_key, _Instance(self._module, key)
        for other_key, other in list(by_key.items()):
            if any(instance.states.get(w, state) != state for w, state in other.states.items()):
                by_key.pop(other_key, None)
        by_key[key] = instance

        def drop(_: object) -> None:
            by_key.pop(key, None)

        weights = [inputs[position].untyped_storage() for position in self._frozen]
        instance.watchers = [weakref.ref(storage, drop) for storage in weights]
        return instance
