"""Has the compiler split a joint graph, and plans how PyTorch calls each half.

Between the two pass the values that `--nvprims-partition` saves, and the host's own tensors
that an extern in backward reads.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node

from .. import _torch
from .._calling import native
from .._calling.executable import compile_text
from .._calling.plan import Compound, Expr, Operator, Register, Slot
from .._importing.importer import fake_tensors
from .._importing.program import Program, make_plan
from .._importing.signature import Argument
from .._importing.sites import Site
from .._importing.sizes import SYMBOLIC
from .._options import Options
from .halves import Half, make_thin_graph
from .joint import Joint, import_joint


@dataclass
class _Saved:
    """How forward gives it, and the meta of its nodes."""

    expr: Expr
    meta: dict[str, Any]

    @property
    def group(self) -> int:
        """Forward gives tensors, then objects and then numbers."""
        fake = self.meta["val"]
        return 0 if isinstance(fake, torch.Tensor) else 2 if isinstance(fake, SYMBOLIC) else 1


def _sites_of(compiled: dict[str, Any], joint: Joint) -> dict[str, Site]:
    targets = {call["target"] for call in compiled["calls"]}
    return {target: site for target, site in joint.sites.items() if target in targets}


def _copy_of(expr: Expr) -> Expr:
    return Compound("apply", (Operator("aten.clone.default", True), expr))


def _save_result(joint: Joint, number: int, result: dict[str, Any]) -> _Saved:
    if result["kind"] != 0:
        return _Saved(Slot(number, "int"), {"val": _torch.new_unknown_size()})
    sizes = [_torch.new_unknown_size() if size is None else size for size in result["sizes"]]
    kind = {"dtype": native.DTYPES[result["dtype"]], "device": joint.importer.device}
    expr: Expr = Slot(number, "tensor")
    # A write through the user's view of it would not show in its version.
    if number < len(joint.forward.results) and expr not in joint.forward.exprs:
        expr = _copy_of(expr)
    return _Saved(expr, {"val": torch.empty_permuted(sizes, result["order"], **kind)})


def _find_saved(
    joint: Joint, sources: Sequence[int], results: Sequence[Any], sites: dict[str, Site]
) -> tuple[dict[Register, _Saved], list[Argument]]:
    """What is saved, by its register in backward, and the arguments of backward's function."""
    importer, saved = joint.importer, {}
    primals = dict(zip(importer.inputs, joint.primals))
    tangents = set(importer.inputs[len(primals) :])
    declared = list(importer.signature.arguments.values())
    early = [argument for argument in declared if argument.source not in tangents]
    arguments = []
    for source in sources:
        if source < len(early):
            arguments.append(early[source])
        else:
            arguments.append(Argument("", "", Register()))
            number = source - len(early)
            saved[arguments[-1].source] = _save_result(joint, number, results[number])

    at_hand = {*tangents, *importer.constants, *saved}
    at_hand.update(register for site in sites.values() for register in site.registers if register)
    handovers = [joint.backward.handover, *(site.operands for site in sites.values())]
    fakes = {root.register: root.fake for handover in handovers for root in handover.read}
    changed = [register for register, node in primals.items() if node in joint.changed_late]
    for register in [*(argument.source for argument in arguments), *fakes, *changed]:
        if register and register not in at_hand:
            meta = primals[register].meta if register in primals else {"val": fakes[register]}
            is_lost = primals.get(register) in joint.changed_between
            saved[register] = _Saved(_copy_of(register) if is_lost else register, meta)
    ordered = sorted(saved.items(), key=lambda pair: pair[1].group)
    return dict(ordered), arguments + declared[len(early) :]


def _describe(node: Any) -> tuple[str, dict[str, Any]] | None:
    if not isinstance(node, Node):
        return None if node is None else ("number", {"val": node})
    return "result", {key: node.meta.get(key) for key in ("val", "stack_trace")}


def partition(
    options: Options,
    graph: GraphModule,
    inputs: Sequence[Any],
    *,
    num_fwd_outputs: int,
    static_lifetime_input_indices: Sequence[int] | None = None,
    **_: Any,
) -> tuple[GraphModule, GraphModule]:
    outputs = list(map(_describe, _torch.tree_leaves(graph.graph.output_node().args[0])))
    with _torch.outside_tracing():
        weights = set(static_lifetime_input_indices or ())
        joint = import_joint(graph, options, num_fwd_outputs, weights)
        budget = float(_torch.functorch_config.activation_memory_budget)
        *texts, sources = native.partition(joint.mlir, budget)
        importer = joint.importer
        modules = [compile_text(text, options, importer.device) for text in texts]
    first, second = (module.describe() for module in modules)
    late_sites = _sites_of(second, joint)
    with _torch.detect_fake_mode(fake_tensors(graph)):
        results = first["functions"][0]["results"]
        saved, late_arguments = _find_saved(joint, sources, results, late_sites)
    nodes = {register: (f"saved_{i}", x.meta) for i, (register, x) in enumerate(saved.items())}
    primals, tangents = (
        importer.inputs[: len(joint.primals)],
        importer.inputs[len(joint.primals) :],
    )
    count = joint.num_forward_fallbacks

    arguments = [x for x in importer.signature.arguments.values() if x.source not in tangents]
    exprs = [*joint.forward.exprs, *(x.expr for x in saved.values())]
    sites, read = _sites_of(first, joint), [*joint.forward.read, *saved]
    plan = make_plan(importer, primals, arguments, sites, exprs, read)
    program = Program(texts[0], plan, importer.device, options, importer.fallbacks[:count])
    forward = make_thin_graph(
        Half(program, list(map(joint.primals.index, joint.changed)), modules[0]),
        [(node.name, node.meta) for node in joint.primals],
        [*outputs[:num_fwd_outputs], *nodes.values()],
    )

    # Backward takes the numbers first.
    taken = sorted(saved, key=lambda register: saved[register].group != 2)
    exprs, read = joint.backward.exprs, joint.backward.read
    plan = make_plan(importer, taken + tangents, late_arguments, late_sites, exprs, read)
    plan.is_unguarded = True
    program = Program(texts[1], plan, importer.device, options, importer.fallbacks[count:])
    backward = make_thin_graph(
        Half(program, (), modules[1]),
        [*map(nodes.__getitem__, taken), *((node.name, node.meta) for node in joint.tangents)],
        [*outputs[num_fwd_outputs:], *map(_describe, joint.new_values_late)],
        [taken.index(primals[joint.primals.index(node)]) for node in joint.changed_late],
    )
    return forward, backward
