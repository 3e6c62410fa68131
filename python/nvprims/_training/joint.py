"""Imports the joint graph of forward and backward as one function."""

from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch.fx import Graph, GraphModule, Node
from torch.utils.checkpoint import CheckpointPolicy

from .. import _torch
from .._importing.importer import Importer
from .._importing.places import is_view
from .._importing.program import Outputs, find_arguments
from .._importing.sites import Site
from .._options import Options

aten = torch.ops.aten

_CHECKPOINTED = (CheckpointPolicy.MUST_RECOMPUTE, CheckpointPolicy.PREFER_RECOMPUTE)


@dataclass
class Joint:
    importer: Importer
    mlir: str
    sites: dict[str, Site]
    primals: list[Node]
    tangents: list[Node]
    forward: Outputs
    # The gradients, and then the new values of `changed_late`.
    backward: Outputs
    # The primals that forward changes, and those that backward does.
    changed: list[Node]
    changed_late: list[Node]
    new_values_late: list[Node]
    # The primals that AOTAutograd changes itself, once forward has returned.
    changed_between: list[Node]
    # How many of the importer's fallbacks are those of forward.
    num_forward_fallbacks: int


def is_in_backward(node: Node) -> bool:
    """Whether autograd traced `node` while it ran backward."""
    return node.meta.get("partitioner_tag") in ("is_backward", "must_be_in_backward")


def _is_tangent(node: Node) -> bool:
    return node.op == "placeholder" and any(
        part in str(node.target) for part in ("tangents", "bwd_seed", "bwd_base_offset")
    )


def _find_backward(graph: Graph, num_outputs: int) -> set[Node]:
    *nodes, output = graph.nodes
    late: set[Node] = set()
    for node in nodes:
        follows = not late.isdisjoint(node.all_input_nodes)
        if _is_tangent(node) or (node.op != "placeholder" and (follows or is_in_backward(node))):
            late.add(node)
    # A size is traced when it is first asked for, which may be in backward.
    needed = _torch.tree_leaves(output.args[0])[:num_outputs]
    needed += (node for node in nodes if node.meta.get("partitioner_tag") == "must_be_in_forward")
    seen: set[Node] = set()
    for node in needed:
        if isinstance(node, Node) and node not in seen:
            seen.add(node)
            needed += node.all_input_nodes
    return late - seen


def _keep_old_values(graph: Graph, backward: Collection[Node]) -> None:
    """Makes backward read a copy of each input that forward overwrites, and of its views.

    ATen would otherwise be given the input itself. A copy that is not saved costs nothing, since
    tensors are values once imported.
    """
    writes = graph.find_nodes(op="call_function", target=aten.copy_.default)
    aliases = list(dict.fromkeys(write.args[0] for write in writes))
    for alias in aliases:
        readers = [user for user in alias.users if user in backward]
        aliases += [user for user in alias.users if is_view(user) and user not in backward]
        if not readers:
            continue
        anchor = alias.next
        while anchor.op == "placeholder":
            anchor = anchor.next
        with graph.inserting_before(anchor):
            copy = graph.call_function(aten.clone.default, (alias,))
        fake = alias.meta["val"]
        with fake.fake_mode:
            copy.meta["val"] = fake.clone()
        for reader in readers:
            reader.replace_input_with(alias, copy)


def _checkpoint_tags(node: Node) -> dict[str, str]:
    policy = node.meta.get("recompute")
    # A saved tensor may come back in another layout, where the same addresses mean other elements.
    if policy == CheckpointPolicy.MUST_SAVE or node.target is aten.as_strided.default:
        return {"recompute": "never"}
    if policy in _CHECKPOINTED:
        return {"recompute": "always", "checkpoint": str(node.meta.get("ac_graph_id"))}
    return {}


def import_joint(
    graph: GraphModule, options: Options, num_outputs: int, weights: Collection[int]
) -> Joint:
    graph.graph.eliminate_dead_code()
    backward = _find_backward(graph.graph, num_outputs)
    outputs = _torch.tree_leaves(graph.graph.output_node().args[0])
    stores = graph.graph.find_nodes(op="call_function", target=aten.copy_.default)
    late_stores = {store.args[0]: store.args[1] for store in stores if store in backward}
    for store in filter(backward.__contains__, stores):
        store.replace_all_uses_with(store.args[1])
        graph.graph.erase_node(store)
    _keep_old_values(graph.graph, backward)

    importer = Importer(graph, options)
    importer.backward, changed = backward, list(importer.new_values)
    inputs = graph.graph.find_nodes(op="placeholder")
    primals, tangents = ([x for x in inputs if _is_tangent(x) == late] for late in (False, True))
    ops = [node for node in graph.graph.nodes if node.op not in ("placeholder", "output")]

    importer.add(primals, importer.add_inputs(primals))
    for position, argument in find_arguments(importer, primals).items():
        if position in weights:
            argument.attributes.append("nvprims.weight")
    for node in ops:
        if node not in backward:
            importer.tags = _checkpoint_tags(node)
            importer.add([node])
    importer.tags = {}
    first, num_fallbacks = Outputs(importer, outputs[:num_outputs]), len(importer.fallbacks)

    importer.tags = {"phase": "backward"}
    importer.builder.suffix = importer.locate()
    importer.add(tangents, importer.add_inputs(tangents))
    importer.add(node for node in ops if node in backward)
    second = Outputs(importer, [*outputs[num_outputs:], *late_stores.values()])
    counts = len(primals), len(first.results)
    mlir, sites = importer.module_text(first.results + second.results, joint=counts)
    late = list(late_stores), list(late_stores.values())
    changes = changed, *late, _torch.changed_by_epilogue(graph.graph)
    return Joint(importer, mlir, sites, primals, tangents, first, second, *changes, num_fallbacks)
