"""Turns an ATen graph into an MLIR module and the straight-line Python that calls it."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import sympy
import torch
from torch.fx import GraphModule, Node

from . import _torch
from ._aliases import find_view_of_input
from ._builder import is_float
from ._cudagraphs import Capture
from ._importer import Importer
from ._options import Options
from ._signature import attribute_dict, order_attribute
from ._sizes import (
    dense_order,
    dense_strides,
    estimate_bytes,
    free_symbols,
    is_static,
    plain,
    shape_of,
    to_python,
)
from ._value import Value

Part = Literal["inference", "forward", "backward"]

# Backward frees saved tensors of this size as it goes, and allocates such gradients as late as it
# can. Each is a callback of a few microseconds, which is less than reading them takes.
_LARGE_BYTES = 1 << 18


@dataclass
class Program:
    """All that a call needs, in a form that can be pickled.

    `python` defines `externs` and `call(args)`, in terms of the names that `link` provides.
    """

    mlir: str
    python: str
    objects: list[Any]
    device: torch.device
    options: Options
    fallbacks: list[str]
    num_inputs: int
    # All sizes are static, and nothing calls PyTorch but to allocate the outputs.
    only_computes: bool
    # Set under the option `cudagraphs`.
    capture: Capture | None = None


def import_graph(
    graph: GraphModule,
    options: Options,
    frozen_inputs: Collection[int] = (),
    *,
    part: Part = "inference",
) -> Program:
    importer = Importer(graph, options)
    inputs = graph.graph.find_nodes(op="placeholder")
    frozen = {inputs[i] for i in frozen_inputs if i < len(inputs)} - importer.new_values.keys()
    importer.inline(graph, importer.signature.add_inputs(inputs, frozen))
    importer.builder.suffix = ""
    caller = _Caller(importer, graph.graph.output_node().args[0], part)
    mlir = importer.module_text(caller.results)
    return Program(
        mlir,
        caller.source(),
        importer.signature.objects,
        importer.device,
        options,
        importer.fallbacks,
        len(inputs),
        caller.only_computes(),
    )


class _Caller:
    """Decides the function's results, and makes the graph's outputs from them.

    Results are dense and share no storage. An output that is not so is a view of an input or of
    a result, with eager's strides.
    """

    def __init__(self, importer: Importer, outputs: list[Any], part: Part) -> None:
        self.importer, self.signature, self._part = importer, importer.signature, part
        self.results: list[tuple[str, str, str]] = []
        self._slots: list[str] = []
        self._before: list[str] = []
        self._read_symbols: list[tuple[sympy.Symbol, int]] = []
        self._after: list[str] = []
        self._late: set[sympy.Symbol] = set()  # known only after the call
        self._variables: dict[Node, str] = dict(self.signature.variables)

        tensors = {
            n for n in outputs if isinstance(n, Node) and isinstance(importer.value(n), Value)
        }
        self._views = Counter(importer.owner(node) for node in tensors)
        # A saved tensor must not be a view of an input that may change again.
        seen = {"inference": len(outputs), "forward": _torch.count_forward_outputs()}.get(part, 0)
        self._changed_inputs = {new: old for old, new in importer.new_values.items()}
        self._outputs = [self._alias(node) or self._output(node) for node in outputs[:seen]]
        self._outputs += map(self._output, outputs[seen:])
        for node, value in importer.overwritten.items():
            argument = self.signature.of_input[node]
            argument.overwritten = True
            attributes = attribute_dict([f"nvprims.overwrites = {argument.name}"])
            self.results.append((value.name, value.type, attributes))
            if argument.source:
                self._after.append(f"{self._variables[node]}.copy_({argument.name})")
        if part == "backward":
            self._release_saved_tensors()

    def _release_saved_tensors(self) -> None:
        named = set(re.findall(r"\w+", " ".join([*self._after, *self._outputs])))
        for node, argument in self.signature.of_input.items():
            needed = argument.name in named or argument.overwritten or argument.source
            # Parameters and the forward's other inputs have owners of their own.
            shared = node.name.startswith("primals")
            if not (needed or shared) and estimate_bytes(node.meta["val"]) >= _LARGE_BYTES:
                argument.released = True
                argument.attributes.append("nvprims.released")

    def _spell(self, sizes: Any) -> str:
        """Python for sizes, whose symbols become results where the inputs do not give them."""
        for symbol in sorted(
            free_symbols(sizes) - self.signature.symbols.keys() - self._late, key=str
        ):
            self._late.add(symbol)
            self._read_symbols.append((symbol, len(self._slots)))
            self._slots.append("0")
            self.results.append((self.importer.builder.index(symbol), "index", ""))
        return to_python(sizes)

    def _output(self, node: Any) -> str:
        if not isinstance(node, Node):
            return self.signature.refer_to(node) if isinstance(node, float) else repr(node)
        if node in self._variables:
            return self._variables[node]
        value = self.importer.value(node)
        if not isinstance(value, Value):
            return self._spell(value)

        fake, owner = node.meta["val"], self.importer.owner(node)
        alone = self._views[owner] == 1 and owner.op != "placeholder"
        if owner is node or (alone and dense_order(fake) is not None):
            return self._result(node)
        base = self._variables.get(owner) or self._result(owner)
        self._variables[node] = name = f"view{len(self._variables)}"
        self._after.append(f"{name} = {self._view(base, owner.meta['val'], fake)}")
        return name

    def _alias(self, node: Any) -> str | None:
        """Python for an output that is a changed input, or a view of one."""
        found = isinstance(node, Node) and find_view_of_input(node, self._changed_inputs)
        if not found:
            return None
        changed, fake = found
        base, viewed = self._variables[changed], changed.meta["val"]
        if fake is viewed:
            return base
        name = f"alias{len(self._after)}"
        self._after.append(f"{name} = {self._view(base, viewed, fake)}")
        return name

    def _view(self, base: str, viewed: torch.Tensor, fake: torch.Tensor) -> str:
        geometry = f"{self._spell(shape_of(fake.shape))}, {self._spell(shape_of(fake.stride()))}"
        start, first = plain(fake.storage_offset()), plain(viewed.storage_offset())
        if fake.dtype == viewed.dtype and not (viewed.is_conj() or viewed.is_neg()):
            view = f"reinterpret({base}, {geometry}, {self._spell(plain(start - first))})"
        else:
            shift = plain(start * fake.dtype.itemsize - first * viewed.dtype.itemsize)
            view = f"retype({base}, {fake.dtype}, {geometry}, {self._spell(shift)})"
        view = f"negated_view({view})" if fake.is_neg() else view
        return f"{view}.conj()" if fake.is_conj() else view

    def _result(self, node: Node) -> str:
        value, fake = self.importer.value(node), node.meta["val"]
        exact = dense_order(fake)
        order = exact or range(value.rank)
        sizes, eager_strides = self._spell(value.shape), shape_of(fake.stride())
        strides = self._spell(dense_strides(value.shape, order) if exact is None else eager_strides)

        name = self._variables[node] = f"result{len(self.results)}"
        dynamic = [size for size in value.shape if not is_static(size)]
        late = self._part == "backward" and estimate_bytes(fake) >= _LARGE_BYTES
        if not late and self.signature.can_spell([value.shape, eager_strides]):
            self._before.append(f"{name} = empty({sizes}, {strides}, {value.dtype})")
            self._slots += [f"{name}.data_ptr()", *map(to_python, dynamic)]
        else:
            self._slots += ["0"] * (1 + len(dynamic))
            self._after.append(
                f"{name} = claim({len(self.results)}, {value.dtype}, {sizes}, {strides})"
            )
        self.results.append((value.name, value.type, attribute_dict(order_attribute(order))))
        if exact is None:
            self._after.append(f"{name} = restride({name}, {self._spell(eager_strides)})")
        if fake.device != self.importer.device:
            self._after.append(f"{name} = {name}.to({str(fake.device)!r})")
        return name

    def only_computes(self) -> bool:
        staged = any(argument.source for argument in self.signature.arguments)
        dynamic = self.signature.symbols or self._late
        return not (staged or dynamic or self._after or self.importer.externs.functions)

    def source(self) -> str:
        """Call this after the module's text is final, which drops the unused arguments."""
        arguments = self.signature.arguments
        slots = [slot for argument in arguments for slot in argument.slots]
        first_result = len(slots)
        slots += self._slots
        lines = [f"{a.name} = {a.source}" for a in arguments if a.source] + self._before

        if frozen := [argument for argument in arguments if argument.frozen]:
            weights = "".join(f"{argument.name}, " for argument in frozen)
            addresses = "".join(f"{argument.name}_at, " for argument in frozen)
            lines += [
                f"{addresses} = key = {''.join(f'{a.slots[0]}, ' for a in frozen)}",
                f"instance = instances.get(key) or add_instance(key, ({weights}))",
            ]
            known = {argument.slots[0]: f"{argument.name}_at" for argument in frozen}
            slots = [known.get(slot, slot) for slot in slots]
        lines.append(f"slots = {'words' if self._late else 'pack'}({', '.join(slots)})")
        call = ["error = run(instance, 0, slots, host)", "if error: fail(error)"]
        if released := {i: a.name for i, a in enumerate(arguments) if a.released}:
            held = ", ".join(f"{position}: {name}" for position, name in released.items())
            call = [f"hold({{{held}}})", f"del {', '.join(released.values())}", *call, "hold({})"]
        lines += call
        for symbol, slot in self._read_symbols:
            word = f"slots[{first_result + slot}]"
            lines.append(f"{symbol} = {f'float_from_word({word})' if is_float(symbol) else word}")
        lines += [*self._after, f"return [{', '.join(self._outputs)}]"]

        names = set(re.findall(r"\w+", "\n".join(lines))) if self.signature.symbols else ()
        symbols = [f"{s} = {read}" for s, read in self.signature.symbols.items() if str(s) in names]
        unpack = f"[{', '.join(self.signature.variables.values())}] = args"
        externs = "".join(f"    {k!r}: {v},\n" for k, v in self.importer.externs.functions.items())
        return (
            f"externs = {{\n{externs}}}\n"
            f"pack = packer({len(slots)})\n"
            "def call(args):\n    "
            + "\n    ".join([unpack, "args.clear()", *symbols, *lines])
            + "\n"
        )
