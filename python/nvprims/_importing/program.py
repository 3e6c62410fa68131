"""Turns an ATen graph into an MLIR module, and the plan by which PyTorch calls it."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node

from .._calling.cudagraphs import Capture
from .._calling.plan import Argument, Constant, Expr, Plan, Register, with_fixed_numbers
from .._options import Options
from . import signature, syntax
from .aliases import find_view_of_input
from .importer import Importer
from .places import Handover, Passed, Place, Root, has_lazy_flags, is_strided
from .sites import Site
from .sizes import dense_order, is_static, shape_of

_PINNED = -1


@dataclass
class Program:
    """All that a call needs, in a form that can be pickled."""

    mlir: str
    plan: Plan
    device: torch.device
    options: Options
    fallbacks: list[str]
    # Set under the option `cudagraphs`.
    capture: Capture | None = None


def import_graph(
    graph: GraphModule, options: Options, frozen_inputs: Collection[int] = ()
) -> Program:
    importer = Importer(graph, options)
    inputs = graph.graph.find_nodes(op="placeholder")
    importer.frozen = {inputs[i] for i in frozen_inputs}
    importer.inline(graph, importer.add_inputs(inputs))
    arguments = find_arguments(importer, inputs)
    outputs = Outputs(importer, graph.graph.output_node().args[0])
    frozen = [
        i for i in frozen_inputs if i in arguments and _has_static_layout(inputs[i].meta["val"])
    ]
    for i in frozen:
        arguments[i].attributes.append("nvprims.constant")

    mlir, sites = importer.module_text(outputs.results)
    used = importer.signature.arguments
    plan = make_plan(importer, importer.inputs, used.values(), sites, outputs.exprs, outputs.read)
    plan.frozen = [i for i in frozen if arguments[i].name in used]
    return Program(mlir, plan, importer.device, options, importer.fallbacks)


def find_arguments(importer: Importer, inputs: Sequence[Node]) -> dict[int, signature.Argument]:
    """Those of the tensors among `inputs` that compiled code reads and leaves as they are."""
    return {
        i: importer.signature.arguments[place.value.name]
        for i, place in enumerate(importer.held(list(inputs)))
        if isinstance(place, Place) and place.value and place.value.name.startswith("%arg")
        if inputs[i] not in importer.new_values
    }


def _has_static_layout(fake: torch.Tensor) -> bool:
    return is_static(*shape_of(fake.shape), *shape_of(fake.stride()))


class Outputs:
    """Decides the function's results, and makes the graph's outputs from them.

    Results are dense and share no storage. Any other output is the host's own tensor, or a view.
    """

    def __init__(self, importer: Importer, outputs: Sequence[Any]) -> None:
        """First completes the changes to the inputs, which the importer then forgets."""
        importer.builder.suffix = importer.locate()
        importer.store_on_host()
        self.importer, self.handover = importer, Handover(importer.builder)
        changed = {new: old for old, new in importer.new_values.items()}
        places = [self._alias(node, changed) or importer.held(node) for node in outputs]
        self._views = Counter(place.root for place in set(places) if isinstance(place, Place))
        known = {place: self._output(place) for place in places if isinstance(place, Place)}
        self.exprs = [known[x] if isinstance(x, Place) else self._other(x) for x in places]

        for token in dict.fromkeys(root.token for root in self.handover.read if root.token):
            self.handover.add(Passed(token, "index"))
        self.results = [
            (
                passed.name,
                passed.type,
                syntax.attribute_dict(signature.order_attribute(passed.order or ())),
            )
            for passed in self.handover.passed
        ]
        for argument, value in importer.overwritten.items():
            self.results.append((value.name, value.type, f" {{nvprims.overwrites = {argument}}}"))
        importer.new_values, importer.overwritten = {}, {}

    @property
    def read(self) -> list[Register]:
        """The registers that the outputs are made from."""
        return [root.register for root in self.handover.read if root.register]

    def _alias(self, node: Any, changed: dict[Node, Node]) -> Place | None:
        """An output that is a changed input, or a view of one."""
        found = isinstance(node, Node) and find_view_of_input(node, changed)
        return Place(self.importer.held(found[0]).root, found[1], None) if found else None

    def _other(self, output: Any) -> Expr:
        return self.handover.number(output) if output is not None else Constant(None)

    def _output(self, place: Place) -> Expr:
        root, fake = place.root, place.fake
        alone = root.register is None and self._views[root] == 1 and fake is not root.fake
        if alone and dense_order(fake) is not None and not has_lazy_flags(fake):
            # Nothing else shows the rest of the base, so it need not exist.
            return self.handover.root(Root(fake, place.value))
        expr = self.handover.place(place)
        if root.token and fake is root.fake and is_strided(fake):
            return self.handover.strided(expr, fake)
        return expr


def make_plan(
    importer: Importer,
    inputs: Sequence[Register],
    arguments: Collection[signature.Argument],
    sites: dict[str, Site],
    outputs: Sequence[Expr],
    read_by_outputs: Iterable[Register],
) -> Plan:
    registers: list[Register] = [*inputs, *importer.constants]
    registers += (register for site in sites.values() for register in site.registers if register)
    for number, register in enumerate(registers):
        register.number = number

    uses, pinned = Counter(argument.source for argument in arguments), set(read_by_outputs)
    for site in sites.values():
        read = [root.register for root in site.operands.read if root.register]
        (pinned if site.is_in_region else uses).update(read)
    return Plan(
        len(inputs),
        [Argument(argument.source.number, argument.kind, argument.axis) for argument in arguments],
        list(map(with_fixed_numbers, outputs)),
        [_PINNED if register in pinned else uses[register] for register in registers],
        list(importer.constants.values()),
        {target: site.describe() for target, site in sites.items()},
    )
