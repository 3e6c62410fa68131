"""Changes how the frame that Dynamo is compiling reaches a model. This is private to PyTorch."""

import copy
import sys
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import torch
from torch._dynamo import config, source, symbolic_convert
from torch._dynamo.guards import GuardManagerWrapper
from torch.fx import GraphModule

Path = tuple[tuple[bool, Any], ...]
"""The steps from a model to something in it: whether each is an attribute, and its name or key."""

_ATTRIBUTES = source.AttrSource, source.UnspecializedParamBufferSource
_WEIGHT_TABLES = "_parameters", "_buffers"
_ITEMS = source.DictGetItemSource, source.GetItemSource
# These mark what their base is, or derive from it alone.
_MARKS = (
    source.UnspecializedNNModuleSource,
    source.UnspecializedBuiltinNNModuleSource,
    source.SubclassAttrListSource,
)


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


def _trace_back(origin: Any) -> Iterable[tuple[Any, Path]]:
    """The sources above `origin` that are modules, each with the path down from it."""
    path: Path = ()
    while True:
        kind = type(origin)
        if kind in _ATTRIBUTES:
            path = (True, origin.member), *path
        elif kind in _ITEMS and type(origin.index) in (str, int):
            path = (False, origin.index), *path
        elif kind not in _MARKS:
            return
        elif isinstance(origin, source.NNModuleSource):
            yield origin, path
        origin = origin.base


def find_weights(graph: GraphModule) -> dict[int, tuple[Any, Path]]:
    """By position, the outermost module of each parameter or buffer, and the path from there."""
    places = {}
    for position, node in enumerate(graph.graph.find_nodes(op="placeholder")):
        argument = node.meta["grapharg"]
        for root, path in _trace_back(argument.source) if argument.is_tensor else ():
            *inner, last = [key for _, key in path[::2]] or [None]
            if len(path) % 2 == 0 and {*inner} <= {"_modules"} and last in _WEIGHT_TABLES:
                places[position] = root, path
    return places


def pass_instead(graph: GraphModule, positions: Iterable[int], root: Any) -> None:
    """Has the frame pass `root` in place of the inputs at `positions`, which it will not fetch."""
    inputs = graph.graph.find_nodes(op="placeholder")
    for meta in (inputs[position].meta for position in positions):
        meta["grapharg"] = copy.copy(meta["grapharg"])
        meta["grapharg"].source = root


def _may_alias_inputs(guard: Any, value: Any) -> bool:
    """Whether Dynamo will compare this tensor with others, which it does within one tree."""
    is_exempt = config.skip_no_tensor_aliasing_guards_on_parameters and (
        type(value) is torch.nn.Parameter
        or source.is_from_unspecialized_builtin_nn_module_source(guard.originating_source)
    )
    return guard.create_fn_name() == "TENSOR_MATCH" and not is_exempt


def divert_guards(
    root: Any,
    get_adopter: Callable[[Any], Callable[[Path, str], bool]],
    holds: Callable[[Any, Any], bool],
) -> None:
    """Has Dynamo build those guards under `root` that are adopted into a tree of their own.

    The frame then asks `holds` in their place, and gives it that tree and the model.
    """

    def install(builder: Any, guard: Any) -> None:
        tree, inner, outer = GuardManagerWrapper(), copy.copy(builder), weakref.proxy(builder)
        inner.guard_manager, inner._cached_guard_managers = tree, {root.name: tree.root}
        adopt = get_adopter(builder.get(root))
        thorough = config.patch(skip_tensor_guards_with_matching_dict_tags=False)

        def get_guard_manager(guard: Any) -> Any:
            origin = guard.originating_source
            paths = [path for above, path in _trace_back(origin) if above == root]
            is_free = paths and not _may_alias_inputs(guard, outer.get(origin))
            if not (is_free and adopt(paths[0], guard.create_fn_name())):
                return outer.get_guard_manager_from_source(origin)
            # This tree runs only after a change, which may be to a tensor alone.
            with thorough:
                return inner.get_guard_manager_from_source(origin)

        builder.get_guard_manager = get_guard_manager
        # Dynamo's own shortcut, the default in PyTorch 2.11, would skip `holds`.
        builder.guard_manager.find_tag_safe_roots = lambda: None
        builder.get_guard_manager_from_source(root).add_lambda_guard(
            partial(holds, tree), [f"the modules and weights of {root.name}"], guard.user_stack
        )

    # Dynamo builds the guards on its global state before those on modules.
    _get_output().guards.add(source.GlobalStateSource().make_guard(install))
