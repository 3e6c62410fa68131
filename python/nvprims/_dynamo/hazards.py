"""Recognises the programs that tracing gets wrong, which are mended or run as captured."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch.fx import GraphModule, Node

from .. import _torch
from .._errors import NeedsEager
from .._importing.importer import describe
from .._importing.places import is_strided
from .._importing.sizes import dense_order, shape_of
from .._training.joint import is_in_backward

aten = torch.ops.aten

_DROPOUTS = (F.dropout, F.dropout2d, F.alpha_dropout)
_MAY_COPY = ("contiguous", "flatten", "ravel", "reshape", "reshape_as")
_ASSIGNMENTS = ("iadd", "imul", "isub", "itruediv", "setitem")
_CHANGE_NO_ELEMENT = "and_ detach_ or_ requires_grad_ squeeze_ t_ transpose_ unsqueeze_".split()
_LOSE_LAYOUT = """
    cumprod_ cumsum_ index_add_ index_copy_ index_fill_ masked_fill_ masked_scatter_ scatter_
    scatter_add_ scatter_reduce_ tril_ triu_
""".split()


def all_nodes(graph: GraphModule) -> Iterator[Node]:
    """Those of its subgraphs too."""
    for module in graph.modules():
        if isinstance(module, GraphModule):
            yield from module.graph.nodes


def _example(argument: Any) -> Any:
    return argument.meta.get("example_value") if isinstance(argument, Node) else argument


def _name(node: Node) -> str:
    """That of the function or the method which `node` calls, if it calls one."""
    if node.op == "call_method":
        return str(node.target)
    return getattr(node.target, "__name__", "")


def _interpolates(node: Node) -> bool:
    return "interpolate" in _name(node) or "upsample" in _name(node)


def _resizes_by_another_factor(node: Node) -> bool:
    """Where a size stays or doubles, some of eager's kernels ignore the factor that was given."""
    if not _interpolates(node):
        return False
    source, *others = map(_example, _torch.tree_leaves((node.args, node.kwargs)))
    result = _example(node)
    exact = not any(isinstance(x, (float, torch.SymFloat)) and x % 1 != 0 for x in others)
    if exact or not all(isinstance(x, torch.Tensor) for x in (source, result)):
        return False
    factors = [x for x in others if isinstance(x, (float, torch.SymFloat, int)) and x != 0]
    sizes = list(zip(source.shape[2:], result.shape[2:]))
    if len(factors) != len(sizes):
        factors = [0] * len(sizes)
    # Comparing symbolic sizes adds guards, so other sizes are looked at anew.
    return any(
        (new == old and factor != 1) or (new == 2 * old and factor != 2)
        for (old, new), factor in zip(sizes, factors)
    )


def _changed_in_place(node: Node) -> Any:
    """The tensor that a node of a captured graph changes, if it does."""
    name = _name(node)
    changes = name in _ASSIGNMENTS or (name.endswith("_") and not name.endswith("__"))
    fake = _example(node.args[0]) if changes and node.args else None
    return fake if is_strided(fake) and name not in _CHANGE_NO_ELEMENT else None


def _views_behind(node: Node) -> Iterator[Node]:
    """`node`, and the chain of those in its storage that it is made from."""
    storage = _torch.storage_id(_example(node))
    while is_strided(_example(node)) and _torch.storage_id(_example(node)) == storage:
        yield node
        if not node.all_input_nodes:
            break
        node = node.all_input_nodes[0]
        if isinstance(_example(node), (tuple, list)):
            yield node
            node = node.all_input_nodes[0]


def _views_a_detached_tensor(node: Node) -> bool:
    return any(_name(view) in ("detach", "_get_data_attr") for view in _views_behind(node))


def _returns_a_piece_of_an_input(graph: GraphModule, changed: set[int]) -> bool:
    """If such a piece has gradients, AOTAutograd returns it in a storage of its own."""
    return any(
        isinstance(_example(view), (tuple, list))
        for output in graph.graph.output_node().all_input_nodes
        if is_strided(fake := _example(output)) and fake.requires_grad
        if _torch.storage_id(fake) in changed
        for view in _views_behind(output)
    )


def _follow_with(node: Node, method: str) -> None:
    with node.graph.inserting_after(node):
        follower = node.graph.call_method(method, (node,))
    follower.meta.update(node.meta)
    node.replace_all_uses_with(follower, lambda user: user is not follower)
    node.graph.owning_module.recompile()


def keep_aliases(graph: GraphModule) -> None:
    """Has the ops that may or may not copy their operand do as they do in eager."""
    # Once changed, an input with gaps is traced as a dense tensor, which needs no copy.
    inputs = filter(is_strided, map(_example, graph.graph.find_nodes(op="placeholder")))
    with_gaps = {_torch.storage_id(x) for x in inputs if dense_order(x) is None}
    for node in [node for node in graph.graph.nodes if _name(node) in _MAY_COPY and node.args]:
        source, result = _example(node.args[0]), _example(node)
        if is_strided(source) and is_strided(result):
            before, after = map(_torch.storage_id, (source, result))
            if before in with_gaps and after != before:
                _follow_with(node, "clone")
    # A dropout that drops nothing gives its very operand in eager, and a copy when traced.
    for node in [node for node in graph.graph.nodes if node.target in _DROPOUTS]:
        given = inspect.signature(node.target).bind(*node.args, **node.kwargs)
        given.apply_defaults()
        source, p, training, _ = given.args
        if isinstance(p, (int, float)) and 0 <= p <= 1 and (p == 0 or training is False):
            node.replace_all_uses_with(source)
            graph.graph.erase_node(node)
            graph.recompile()


def keep_layouts(graph: GraphModule) -> None:
    """Gives eager's layout to the results for which tracing infers another."""
    for node in [node for node in all_nodes(graph) if _interpolates(node)]:
        if isinstance(result := _example(node), torch.Tensor) and result.ndim == 3:
            _follow_with(node, "contiguous")
    # An op in place becomes its pure form, which for some gives a row-major result.
    for node in [node for node in all_nodes(graph) if node.op == "call_method"]:
        changed = _changed_in_place(node) if node.target in _LOSE_LAYOUT else None
        if changed is not None and dense_order(changed) != tuple(range(changed.ndim)):
            with node.graph.inserting_before(node):
                pure = node.graph.call_method(node.target[:-1], node.args, node.kwargs)
            pure.meta.update(node.meta)
            node.target, node.args, node.kwargs = "copy_", (node.args[0], pure), {}
            node.graph.owning_module.recompile()


def check_captured(graph: GraphModule) -> None:
    """Raises NeedsEager for what shows in Dynamo's graph."""
    inputs = filter(is_strided, map(_example, graph.graph.find_nodes(op="placeholder")))
    changes = {node: _changed_in_place(node) for node in all_nodes(graph)}
    if storages := set(map(_torch.storage_id, filter(is_strided, changes.values()))):
        storages &= set(map(_torch.storage_id, inputs))
    if storages and _returns_a_piece_of_an_input(graph, storages):
        raise NeedsEager("it returns a piece with gradients that it cuts from a changed input")
    for node, changed in changes.items():
        if _name(node) == "as_strided" and _torch.storage_id(_example(node)) in storages:
            raise NeedsEager("as_strided addresses the storage of an input that is changed")
        if _resizes_by_another_factor(node):
            raise NeedsEager("it interpolates by a factor that eager's kernel may ignore")
        if changed is not None:
            geometry = zip(shape_of(changed.shape), shape_of(changed.stride()))
            if any(stride == 0 and size not in (0, 1) for size, stride in geometry):
                raise NeedsEager("it writes to an expanded tensor")
            if changed.grad_fn and _views_a_detached_tensor(node.args[0]):
                raise NeedsEager("it writes values that have gradients into a detached tensor")


def _covers_once(unfold: Node) -> bool:
    """Whether the windows of `unfold` are the whole of its operand."""
    source, axis, size, step = unfold.args
    shape = shape_of(source.meta["val"].shape)
    return bool(size == step and isinstance(size, int) and (not shape or shape[axis] % size == 0))


def _views_a_moved_base(node: Node, inputs: list[Node]) -> bool:
    """Whether a custom op's views are described in an input that a pure op has laid out anew."""

    def layout(x: torch.Tensor) -> Any:
        return shape_of((*x.stride(), x.storage_offset()))

    if not any(key.endswith(("_storage_offset", "_slice_dim")) for key in node.kwargs):
        return False
    bases = [base.meta["val"] for base in node.kwargs.get("_all_bases", ()) if base not in inputs]
    return any(
        shape_of(base.shape) == shape_of(fake.shape) and layout(base) != layout(fake)
        for base in bases
        for fake in (source.meta.get("val") for source in inputs)
        if is_strided(fake)
    )


def check_functional(graph: GraphModule, *, may_fall_back: bool) -> None:
    """Raises NeedsEager for what shows once a write to a view has become a pure op."""
    inputs = graph.graph.find_nodes(op="placeholder")
    stores = graph.graph.find_nodes(op="call_function", target=aten.copy_.default)
    changed = [store.args[0] for store in stores] + _torch.changed_by_epilogue(graph.graph)
    # Tracing itself makes overlapping inputs into strided views of one base.
    has_shared_inputs = any(map(_torch.is_synthetic_base, inputs))
    if has_shared_inputs and may_fall_back:
        raise NeedsEager("it changes an input that overlaps another, which costs their whole base")
    unfolds = (node for node in all_nodes(graph) if node.target is aten.unfold.default)
    windows_tile = all(map(_covers_once, unfolds))
    for node in all_nodes(graph):
        if is_in_backward(node):
            continue
        # Tracing puts changed windows back by their gradient's formula, which it then decomposes.
        origin = str(node.meta.get("original_aten"))
        if not windows_tile and origin.startswith("aten.unfold_backward"):
            raise NeedsEager("it writes through windows with gaps or overlaps")
        if _views_a_moved_base(node, changed):
            raise NeedsEager(f"{describe(node)} changes a view of an input that was just changed")
        by_address = node.target in (aten.as_strided.default, aten.as_strided_scatter.default)
        if by_address and changed and not has_shared_inputs:
            raise NeedsEager(f"{describe(node)} addresses storage, and an input is changed")
