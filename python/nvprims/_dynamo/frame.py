"""Changes how the frame that Dynamo is compiling reaches objects. This is private to PyTorch."""

import copy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, Protocol

import torch
from torch._dynamo import config, source, symbolic_convert
from torch._dynamo.guards import GuardManagerType, GuardManagerWrapper, _get_closure_vars
from torch._guards import Guard
from torch.fx import GraphModule

from .walk import Aspect, Path, Walk

GLOBALS = None
"""Stands for the source of the frame's globals, of which Dynamo has none."""

_ATTRIBUTE, _ITEM = Aspect.ATTRIBUTE, Aspect.ITEM
# The steps from the base of a source to that source, by the name of its class.
_STEPS: dict[str, Callable[[Any], Path]] = {
    "AttrSource": lambda x: ((_ATTRIBUTE, x.member),),
    "CellContentsSource": lambda x: ((_ATTRIBUTE, x.member),),
    "ClosureSource": lambda _: ((_ATTRIBUTE, "__closure__"),),
    "CodeSource": lambda _: ((_ATTRIBUTE, "__code__"),),
    "DefaultsSource": lambda x: ((_ATTRIBUTE, x.field), (_ITEM, x.idx_key)),
    "DictGetItemSource": lambda x: ((_ITEM, x.index),),
    "GetItemSource": lambda x: ((_ITEM, x.index),),
    "GlobalSource": lambda x: ((_ITEM, x.global_name),),
    "TypeDictSource": lambda _: ((_ATTRIBUTE, "__dict__"),),
    "TypeMROSource": lambda _: ((_ATTRIBUTE, "__mro__"),),
    "TypeSource": lambda _: ((Aspect.TYPE, None),),
    "UnspecializedParamBufferSource": lambda x: ((_ATTRIBUTE, x.member),),
    # These mark what their base is, or derive from it alone.
    "SubclassAttrListSource": lambda _: (),
    "UnspecializedBuiltinNNModuleSource": lambda _: (),
    "UnspecializedNNModuleSource": lambda _: (),
}
# Containers are mostly made anew for each call, and the others hold more than one model.
_NO_OWNERS = dict, list, tuple, torch.Tensor, type, CellType, FunctionType, MethodType, ModuleType


def _get_output() -> Any:
    return symbolic_convert.InstructionTranslator.current_tx().output


def is_called_directly(graph: GraphModule, backend: Callable[..., Any]) -> bool:
    """Whether only the frame will call what `backend` returns, and its guards are not saved."""
    if not getattr(symbolic_convert.tls, "current_tx", None):
        return False
    output = _get_output()
    wrapper = getattr(output.compiler_fn, "_torchdynamo_orig_backend", None)
    return (
        graph.graph is output.graph
        and getattr(wrapper, "compiler_fn", None) is backend
        and not (output.package or output.export or output.shape_env.specializations)
        and not (config.repro_after or config.verify_correctness)
        # That release changes attributes without telling the watchers of their dictionary.
        and sys.version_info[:3] != (3, 13, 0)
    )


def _get_step(origin: Any) -> tuple[Any, Path] | None:
    """The base of a source and the path from there, if a walk can follow that."""
    get_path = _STEPS.get(type(origin).__name__)
    if not get_path or type(getattr(origin, "index", 0)) not in (str, int):
        return None
    return getattr(origin, "base", GLOBALS), get_path(origin)


def _trace_back(origin: Any) -> Iterator[tuple[Any, Path]]:
    """The sources above `origin`, each with the path down from it."""
    path: Path = ()
    while (step := _get_step(origin)) and step[0] is not GLOBALS:
        origin, path = step[0], (*step[1], *path)
        yield origin, path


def find_owners(graph: GraphModule) -> dict[int, tuple[Any, Path]]:
    """By position, the source of the object that holds a tensor, and the path from there.

    That is the outermost module above the tensor or, with none, the outermost instance of a class.
    """
    output, places = _get_output(), {}
    scope, values = {"L": output.local_scope, "G": output.global_scope}, dict[Any, Any]()

    @cache
    def get_walk(above: Any) -> Walk:
        return Walk(above.get_value(scope, _get_closure_vars(), values))

    def find_owner(origin: Any, kind: type) -> tuple[Any, Path] | None:
        for above, path in reversed([*_trace_back(origin)]):
            walk = get_walk(above)
            x = walk[()]
            if isinstance(x, kind) and not isinstance(x, _NO_OWNERS) and type(x).__weakrefoffset__:
                with suppress(LookupError):
                    return (above, path) if isinstance(walk[path], torch.Tensor) else None
        return None

    for position, node in enumerate(graph.graph.find_nodes(op="placeholder")):
        argument = node.meta["grapharg"]
        origin = argument.source if argument.is_tensor else None
        if not (source.is_from_local_source(origin) or source.is_from_global_source(origin)):
            continue
        if place := find_owner(origin, torch.nn.Module) or find_owner(origin, object):
            places[position] = place
    return places


def pass_instead(graph: GraphModule, positions: Iterable[int], owner: Any) -> None:
    """Has the frame pass `owner` in place of the inputs at `positions`, which it will not fetch."""
    inputs = graph.graph.find_nodes(op="placeholder")
    for meta in (inputs[position].meta for position in positions):
        meta["grapharg"] = copy.copy(meta["grapharg"])
        meta["grapharg"].source = owner


class Watcher(Protocol):
    """Takes over guards on what one source holds, and fetches the inputs that lie at `inputs`."""

    inputs: Sequence[Path]

    def adopter(self, root: Any) -> Callable[[Sequence[Path], str], bool]: ...
    def holds(self, guards: Any, root: Any) -> bool: ...
    def fetch(self, root: Any) -> tuple[Any, ...]: ...


class _Branch:
    """A tree of guards on one source, for which the frame's own tree asks a watcher."""

    def __init__(self, outer: Any, root: Any, watcher: Watcher) -> None:
        tree, self._inner = GuardManagerWrapper(), copy.copy(outer)
        del self._inner.nvprims_branches
        self._inner.guard_manager, self._inner._cached_guard_managers = tree, {}
        if root is GLOBALS:
            self._name, value, self._joint = "G", outer.scope["G"], outer.get_global_guard_manager()
        else:
            self._name, value = root.name, outer.get(root)
            self._joint = outer.get_guard_manager_from_source(root)
            self._inner._cached_guard_managers[root.name] = tree.root
        self._joint.add_lambda_guard(
            partial(watcher.holds, tree), [f"what {self._name} holds"], None
        )
        self._adopt, self._fetch = watcher.adopter(value), watcher.fetch
        self._positions = {path: position for position, path in enumerate(watcher.inputs)}
        # Dynamo's own shortcut, the default in PyTorch 2.11, would skip the watcher.
        outer.guard_manager.find_tag_safe_roots = lambda: None

    def take(self, outer: Any, guard: Guard, paths: Sequence[Path]) -> bool:
        """Builds the guard into this tree, if the watcher adopts it."""
        if not self._adopt(paths, guard.create_fn_name()):
            return False
        distinct = outer.no_tensor_aliasing_guard_managers
        count = len(distinct)
        # This tree runs only after a change, which may be to a tensor alone. A lambda that
        # compares two objects would be in the frame's tree.
        with config.patch(
            skip_tensor_guards_with_matching_dict_tags=False,
            use_lamba_guard_for_object_aliasing=False,
        ):
            guard.create_fn(self._inner, guard)
        # Dynamo checks that these tensors differ, which it can only within one tree.
        if len(distinct) > count:
            distinct[-1] = self._reach_from_outside(outer, guard, paths[0])
            # These are the guards that `skip_guard_eval_unsafe` keeps.
            outer.guard_manager.diff_guard_sources.add(guard.name)
        return True

    def _reach_from_outside(self, outer: Any, guard: Guard, path: Path) -> Any:
        if path not in self._positions:
            return outer.get_guard_manager(guard)
        plain = {"example_value": None, "guard_manager_enum": GuardManagerType.GUARD_MANAGER}
        inputs = self._joint.lambda_manager(self._fetch, source=self._name, **plain)
        return inputs.tuple_getitem_manager(self._positions[path], source=guard.name, **plain)


def divert_guards(watchers: Mapping[Any, Watcher]) -> None:
    """Has Dynamo offer each guard to the watcher of the nearest of these sources above it."""

    @cache
    def locate(origin: Any) -> tuple[Any, Path] | None:
        if origin in watchers:
            return origin, ()
        step = _get_step(origin)
        place = step and locate(step[0])
        return (place[0], (*place[1], *step[1])) if step and place else None

    def divert(builder: Any, guard: Guard) -> bool:
        options = getattr(guard.create_fn, "keywords", {})
        first = locate(guard.originating_source)
        second = locate(options["source_b"]) if "source_b" in options else first
        if not (first and second and first[0] == second[0]):
            return False
        root, paths = first[0], [*{first[1]: None, second[1]: None}]
        if guard.create_fn_name() == "HASATTR" and options:
            paths = [(*first[1], (_ATTRIBUTE, options["attr"]))]
        # PyTorch 2.11 has the attribute in the source, and guards the object above that.
        elif guard.create_fn_name() == "HASATTR" and not first[1]:
            return False
        # With a filter of guards, there are two builders.
        branches = vars(builder).setdefault("nvprims_branches", {})
        if root not in branches:
            branches[root] = _Branch(builder, root, watchers[root])
        return bool(branches[root].take(builder, guard, paths))

    class Diverted(Guard):
        __slots__ = ()

        def create(self, builder: Any) -> None:
            if not divert(builder, self):
                super().create(builder)

    for guard in _get_output().guards:
        guard.__class__ = Diverted
