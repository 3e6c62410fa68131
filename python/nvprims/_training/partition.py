"""Splits a joint graph into forward and backward, where `--nvprims-partition` says.

The pass sees each node as one `nvtensor.extern` whose result has the node's size in bytes, so that
every value that it can choose to save is a node.
"""

import math
import operator
import re
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.utils.checkpoint import CheckpointPolicy

from .. import _torch
from .._calling import native
from .._importing.importer import fake_tensors, find_device
from .._importing.lowerings import LOWERINGS
from .._importing.lowerings.random import draw_seed, draw_with_seed
from .._importing.places import is_view
from .._importing.sizes import SYMBOLIC, estimate_bytes
from .._options import Options
from .joint import TRANSIENT, copy_overwritten_inputs, is_in_backward, split_nodes

aten = torch.ops.aten

# Ops without PyTorch's `pointwise` tag that lower to recomputable primitives alone.
_RECOMPUTABLE = {
    getattr(aten, name)
    for name in (
        *("_to_copy", "arange", "cat", "constant_pad_nd", "copy", "embedding", "empty", "flip"),
        *("full", "full_like", "gather", "gelu", "hardsigmoid", "hardswish", "hardtanh"),
        *("index_select", "leaky_relu", "lift_fresh_copy", "native_dropout_backward", "new_zeros"),
        *("ones", "ones_like", "repeat", "scalar_tensor", "silu", "tril", "triu", "zeros"),
        *("empty_like", "zeros_like"),
    )
}
_CHECKPOINTED = (CheckpointPolicy.MUST_RECOMPUTE, CheckpointPolicy.PREFER_RECOMPUTE)


def _bytes(node: Node) -> int:
    fake = node.meta.get("val")
    return estimate_bytes(fake) if isinstance(fake, torch.Tensor) else 0


def _has_effects(node: Node) -> bool:
    """Whether `node` must run exactly once: it draws, communicates, writes or asserts."""
    target = node.target
    if isinstance(target, _torch.OpOverload) and (
        torch.Tag.nondeterministic_seeded in target.tags or "c10d" in target.namespace
    ):
        # Attention draws only if it has dropout, which the CPU's kernel never has.
        return target is not aten._scaled_dot_product_flash_attention_for_cpu.default
    return node.op == "call_function" and (target is draw_seed or node.is_impure())


def _is_recomputable(node: Node) -> bool:
    target = node.target
    if not isinstance(target, _torch.OpOverload):
        is_number = isinstance(node.meta.get("val"), (*SYMBOLIC, int, float))
        return is_number or node.op == "get_attr" or target in (operator.getitem, draw_with_seed)
    fuses = torch.Tag.pointwise in target.tags or target.overloadpacket in _RECOMPUTABLE
    return is_view(node) or (fuses and target in LOWERINGS)


def _recompute_tag(node: Node) -> str | None:
    policy = node.meta.get("recompute")
    if policy == CheckpointPolicy.MUST_SAVE:
        return "never"
    # A saved tensor may come back in another layout, where the same addresses mean other elements.
    by_address = node.target is aten.as_strided.default
    if by_address or node.meta.get("partitioner_tag") == "must_be_in_forward":
        return "never"
    source = node.args[0] if node.target is operator.getitem else node
    if policy in _CHECKPOINTED and not _has_effects(source):
        # What one checkpoint hands to the next is that one's input.
        region = node.meta.get("ac_graph_id", math.inf)
        if any(user.meta.get("ac_graph_id", -1) > region for user in node.users):
            return "never"
        return "always"
    return "allowed" if _is_recomputable(node) else None


def _attributes(node: Node) -> str:
    attributes = []
    tag = "never" if _has_effects(node) else _recompute_tag(node)
    if tag:
        attributes.append(f'nvprims.recompute = "{tag}"')
    if node.meta.get("partitioner_tag") == "must_be_in_backward":
        attributes.append('nvprims.phase = "backward"')
    # A tuple cannot be saved, and a view would keep the whole of its base alive.
    is_tuple = isinstance(node.meta.get("val"), (tuple, list))
    is_free = is_view(node) or node.op == "get_attr" or node.meta.get(TRANSIENT)
    if is_tuple or (is_free and tag in ("allowed", "always")):
        attributes.append("nvprims.transient")
    return ", ".join(attributes)


def _pin_effects(graph: Graph) -> None:
    """Keeps each effect in the half in which autograd traced it, and out of the other."""
    late = {node for node in graph.find_nodes(op="placeholder") if _is_tangent(node)}
    for node in graph.nodes:
        has_effects = _has_effects(node)
        if late.intersection(node.all_input_nodes) or (has_effects and is_in_backward(node)):
            late.add(node)
        if has_effects:
            half = "backward" if node in late else "forward"
            node.meta["partitioner_tag"] = f"must_be_in_{half}"


def _is_tangent(node: Node) -> bool:
    return any(part in str(node.target) for part in ("tangents", "bwd_seed", "bwd_base_offset"))


def _choose_saved(graph: Graph, num_outputs: int, weights: Collection[int]) -> list[Node]:
    placeholders = graph.find_nodes(op="placeholder")
    primals = [node for node in placeholders if not _is_tangent(node)]
    arguments = primals + [node for node in placeholders if _is_tangent(node)]
    ops = [node for node in graph.nodes if node.op not in ("placeholder", "output")]
    sizes = {node: _bytes(node) for node in arguments + ops}
    numbers = {node: number for number, node in enumerate(sizes)}

    def names(nodes: Sequence[Node]) -> str:
        return ", ".join(f"%{numbers[node]}" for node in nodes)

    def types(nodes: Sequence[Node]) -> str:
        return ", ".join(f"tensor<{sizes[node]}xi8>" for node in nodes)

    lines = []
    for node in ops:
        # The pass takes the first two operands for the factors of a product.
        inputs = sorted(node.all_input_nodes, key=lambda source: -sizes[source])
        lines.append(
            f'{names([node])} = nvtensor.extern "{node.name}" pure ({names(inputs)})'
            f" {{{_attributes(node)}}} : ({types(inputs)}) -> {types([node])}"
        )

    outputs = _torch.tree_leaves(graph.output_node().args[0])
    effects = [node for node in ops if node.meta.get("partitioner_tag") == "must_be_in_forward"]
    forward = [node for node in outputs[:num_outputs] if isinstance(node, Node)] + effects
    results = forward + [node for node in outputs[num_outputs:] if isinstance(node, Node)]
    declared = ", ".join(
        f"{names([node])}: {types([node])}{' {nvprims.weight}' * (number in weights)}"
        for number, node in enumerate(arguments)
    )
    counts = f"forward_arguments = {len(primals)}, forward_results = {len(forward)}"
    lines.insert(
        0,
        f"func.func @joint({declared}) -> ({types(results)})"
        f" attributes {{nvprims.joint = {{{counts}}}}} {{",
    )
    lines.append(f"return {names(results)} : {types(results)} }}" if results else "return }")

    budget = float(_torch.functorch_config.activation_memory_budget)
    text = native.transform("\n".join(lines), f"nvprims-partition{{memory-budget={budget}}}")
    (listed,) = re.findall(r"nvprims\.saved = array<i64([^>]*)>", text)
    nodes = list(sizes)
    return [nodes[int(number)] for number in re.findall(r"\d+", listed)]


def _save_channels_last(graph: Graph, saved: Collection[Node]) -> None:
    """Saves the feature maps of convs in the layout that both halves compute in."""
    maps: set[Node] = set()
    for node in graph.nodes:
        if "as_strided" in str(node.target):
            return
        follows = not is_view(node) and not maps.isdisjoint(node.all_input_nodes)
        if follows or node.target is aten.convolution.default:
            maps.add(node)
    outputs = set(graph.output_node().all_input_nodes)
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    for node in maps.intersection(saved):
        fake = node.meta.get("val")
        is_seen = node in outputs or any(is_view(user) for user in node.users)
        if isinstance(fake, torch.Tensor) and fake.ndim in formats and not is_seen:
            node.meta["val"] = torch.empty_like(fake, memory_format=formats[fake.ndim])


def _recompute_late(backward: GraphModule) -> None:
    """Moves each recomputation to just before its first use, so that its result lives briefly."""
    nodes = list(backward.graph.nodes)
    order = {node: index for index, node in enumerate(nodes)}
    waiting = {
        node
        for node in nodes
        if node.op == "call_function" and node.users and not is_in_backward(node)
    }
    for node in [node for node in nodes if node not in waiting]:
        needed = [node]
        for user in needed:
            sources = waiting.intersection(user.all_input_nodes)
            waiting -= sources
            needed += sources
        for source in sorted(needed[1:], key=order.__getitem__):
            node.prepend(source)
    backward.recompile()


def partition(
    options: Options,
    joint: GraphModule,
    inputs: Sequence[Any],
    *,
    num_fwd_outputs: int,
    static_lifetime_input_indices: Sequence[int] | None = None,
    **_: Any,
) -> tuple[GraphModule, GraphModule]:
    graph = joint.graph
    graph.eliminate_dead_code()
    with _torch.detect_fake_mode(fake_tensors(joint)):
        split_nodes(graph, find_device(joint), philox=not options.fallback_random)
        copy_overwritten_inputs(graph)
        _torch.force_save_effectful_ops(joint)
        _torch.force_save_bw_mutation_src(joint)
        _pin_effects(graph)
        saved = _choose_saved(graph, num_fwd_outputs, set(static_lifetime_input_indices or ()))
        _save_channels_last(graph, saved)

    numbers = [node for node in saved if isinstance(node.meta.get("val"), SYMBOLIC)]
    forward, backward = _torch.extract_forward_and_backward(
        joint,
        [node for node in saved if node not in numbers],
        saved_sym_nodes=numbers,
        num_fwd_outputs=num_fwd_outputs,
    )
    _recompute_late(backward)
    return forward, backward
