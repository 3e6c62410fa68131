"""A program in MLIR text, with the value of each tensor as eager computes it.

An op that need not round exactly is also evaluated with deliberate errors a few
times larger than it may make. How far those samples drift sets each result's
tolerance, so whatever depends on exact ops alone must match bit for bit.
"""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from .module import tensor_type

# Pairs of opposite errors, so that a step which one stays below, the other crosses.
SAMPLES, THOROUGH_SAMPLES = 8, 128
# From this sample on, half of the ops make no error. A 16-bit value near a tie can only round the
# other way in one direction, so a mean of such values would be off to one side in every sample.
FIRST_MIXED_SAMPLE = 64
ERROR_IN_EPSILONS = 6
MAX_DRIFT = 0.05
ROUNDING_OPS = re.compile(r"nvprims\.(add|sub|mul|div) ")


class Rejected(Exception):
    """The op does not apply here, or its result is too sensitive to check."""


def short_form_scale(name: str, dtype: torch.dtype) -> float:
    """What a function's short form adds to its scale, as a multiple of its result."""
    error = 2**-12 if name == "tanh" else 2**-15
    return error / torch.finfo(torch.float32).eps / ERROR_IN_EPSILONS * (dtype.itemsize == 2)


def require(condition: object) -> None:
    if not condition:
        raise Rejected


@dataclass(eq=False)
class Value:
    name: str
    data: torch.Tensor
    samples: list[torch.Tensor] = field(default_factory=list)
    # What eager's op gives for the kernels' own operands. These are no part of the drift.
    followed: list[torch.Tensor] = field(default_factory=list)
    # These concern an argument: its attributes, and its memory if that is not row-major.
    attributes: str = ""
    memory: torch.Tensor | None = None

    @property
    def shape(self) -> list[int]:
        return list(self.data.shape)

    def drift(self) -> torch.Tensor:
        nominal = widen(self.data)
        if not self.samples:
            return torch.zeros(nominal.shape, dtype=torch.float64)
        samples = widen(torch.stack(self.samples))
        same = (samples == nominal) | (samples.isnan() & nominal.isnan())
        return (samples - nominal).abs().nan_to_num(torch.inf, torch.inf).where(~same, 0).amax(0)


@dataclass(eq=False)
class Node:
    results: list[Value]
    operands: list[Value]
    text: str
    # Appends the next sample to each result, if they have any.
    sample: Callable[[Sequence[Value], Sequence[Value]], None] | None = None


@dataclass(eq=False)
class Output:
    value: Value
    order: list[int] | None = None
    overwrites: Value | None = None


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def widen(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def order_attribute(order: Sequence[int]) -> str:
    axes = [f"d{axis}" for axis in range(len(order))]
    permuted = ", ".join(axes[axis] for axis in order)
    return f"nvprims.layout = affine_map<({', '.join(axes)}) -> ({permuted})>"


def _perturb(exact: torch.Tensor, scale: Any, dtype: torch.dtype, seed: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(seed // 2)
    parts = torch.rand((2, *exact.shape), generator=generator, dtype=torch.float64) * 2 - 1
    parts = (parts + parts.sign()) * (1 if seed % 2 else -1)
    noise = torch.complex(parts[0], parts[1]) if exact.is_complex() else parts[0]
    info = torch.finfo(torch.promote_types(dtype, torch.float32))
    size = torch.as_tensor(scale).abs().nan_to_num(0, 0).double()
    size = (size + info.tiny * (size != 0).double()) * info.eps * ERROR_IN_EPSILONS
    # Adding a signed zero to -0 also varies the sign of a zero.
    sample = exact.where(exact != 0, -0.0) + noise * size
    if seed % SAMPLES == SAMPLES - 1 and not exact.is_complex():
        # A result may land on a whole number exactly, as when it underflows or saturates.
        sample = exact.round().where((exact.round() - exact).abs() <= size, sample)
    return sample.to(dtype)


def _round_otherwise(
    sample: torch.Tensor, inputs: Sequence[torch.Tensor], operands: Sequence[Value], upwards: int
) -> torch.Tensor:
    """An operand's error may cancel in the result, yet change which way the result rounds."""
    moved = torch.stack([x != operand.data for x, operand in zip(inputs, operands)]).any(0)

    def nudge(part: torch.Tensor) -> torch.Tensor:
        limit = torch.full_like(part, torch.inf if upwards else -torch.inf)
        return part.nextafter(limit).where(moved & part.isfinite() & (part != 0), part)

    if sample.is_complex():
        return torch.complex(nudge(sample.real), nudge(sample.imag))
    return nudge(sample)


@dataclass
class Graph:
    # The sizes that the types leave dynamic.
    dynamic: frozenset[int]
    rng: random.Random
    arguments: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    names: int = 0

    def create_value(self, data: torch.Tensor) -> Value:
        self.names += 1
        return Value(f"%v{self.names}", data)

    def type(self, value: Value) -> str:
        return tensor_type(value.data, self.dynamic)

    def index(self, size: int) -> str:
        return f"%n{size}" if size in self.dynamic else str(size)

    def index_list(self, sizes: Sequence[int]) -> str:
        return f"[{', '.join(map(self.index, sizes))}]"

    def emit(
        self,
        template: str,
        operands: Sequence[Value],
        function: Callable[..., Any],
        scale: Callable[..., Any] | None = None,
        dtypes: Sequence[torch.dtype] = (),
    ) -> list[Value]:
        """Appends an op, in whose text $0 is an operand, $t0 its type, $r the results' types and
        $sizes the first result's dynamic sizes.

        An inexact op has a `scale`, which maps a result and the operands to the magnitude that
        its error is relative to. It is computed in f64 and rounded to `dtypes`.
        """

        def evaluate(tensors: Sequence[torch.Tensor], seed: int | None) -> list[torch.Tensor]:
            if scale:
                tensors = [widen(x) if is_inexact(x) else x for x in tensors]
            results = function(*tensors)
            results = [results] if isinstance(results, torch.Tensor) else list(results)
            if not scale:
                return [result.contiguous() for result in results]
            return [
                _perturb(y, scale(y, *tensors), dtype, seed + i * 1024)
                if seed is not None and is_inexact(y)
                else y.to(dtype)
                for i, (y, dtype) in enumerate(zip(results, dtypes, strict=True))
            ]

        results = [self.create_value(y) for y in evaluate([x.data for x in operands], None)]
        salt, inexact = self.names * 4096, bool(scale) or any(x.samples for x in operands)

        def add_sample(operands: Sequence[Value], results: Sequence[Value]) -> None:
            k = len(results[0].samples)
            inputs = [x.samples[k % len(x.samples)] if x.samples else x.data for x in operands]
            errs = k < FIRST_MIXED_SAMPLE or random.Random(salt + k // 2).random() < 0.5
            samples = evaluate(inputs, salt + k if errs else None)
            for result, sample in zip(results, samples, strict=True):
                if ROUNDING_OPS.match(template) and is_inexact(sample):
                    # Each op picks its own direction, or those of x - (x - y) would cancel.
                    upwards = (k + random.Random(salt + k // 2).getrandbits(1)) % 2
                    sample = _round_otherwise(sample, inputs, operands, upwards)
                result.samples.append(sample)

        if inexact:
            for _ in range(SAMPLES):
                add_sample(operands, results)
            for result in results:
                limit = (widen(result.data).abs().nan_to_num(0, 0) + 1) * MAX_DRIFT
                if is_inexact(result.data):
                    require((result.drift() <= limit).all())
                else:
                    require(all(map(result.data.equal, result.samples)))

        sizes = [self.index(size) for size in results[0].shape if size in self.dynamic]
        text = template.replace("$sizes", f"sizes({', '.join(sizes)})" if sizes else "")
        text = text.replace("$r", ", ".join(map(self.type, results)))
        text = re.sub(r"\$t(\d)", lambda m: self.type(operands[int(m[1])]), text)
        text = re.sub(r"\$(\d)", lambda m: operands[int(m[1])].name, text)
        names = ", ".join(result.name for result in results)
        self.nodes.append(
            Node(results, list(operands), f"{names} = {text}", add_sample if inexact else None)
        )
        return results

    def sample_thoroughly(self) -> None:
        """In a few samples, the errors of two ops can cancel by chance."""
        for node in self.nodes:
            while node.sample and len(node.results[0].samples) < THOROUGH_SAMPLES:
                node.sample(node.operands, node.results)

    def follow(self, computed: Mapping[Value, torch.Tensor]) -> None:
        """Evaluates each inexact op on the operands that are given here.

        No set of samples holds every way in which the 16-bit elements of a row may round.
        """
        for node in self.nodes:
            operands = [
                Value(x.name, x.data, [computed[x]] if x in computed else []) for x in node.operands
            ]
            results = [Value(y.name, y.data) for y in node.results]
            while node.sample and len(results[0].samples) < SAMPLES:
                node.sample(operands, results)
            for y, result in zip(node.results, results):
                y.followed = result.samples

    def pruned(self, outputs: Sequence[Output], cut: Sequence[Node] = ()) -> "Graph":
        """Keeps what `outputs` need, with the results of the nodes in `cut` as arguments."""
        live = {o.value for o in outputs} | {o.overwrites for o in outputs}
        nodes = []
        for node in reversed(self.nodes):
            if node not in cut and live.intersection(node.results):
                nodes.append(node)
                live.update(node.operands)
        candidates = self.arguments + [result for node in cut for result in node.results]
        arguments = [value for value in candidates if value in live]
        return Graph(self.dynamic, self.rng, arguments, nodes[::-1], list(outputs), self.names)

    def attributes(self, argument: Value) -> str:
        listed = [argument.attributes] if argument.attributes else []
        if self.names % 2 and self.dynamic.intersection(argument.shape):
            # A hint is wrong for some sizes, so that special and general kernels both run.
            likely = ", ".join(str(size + (size % 3 == 0)) for size in argument.shape)
            listed.append(f"nvprims.likely_sizes = array<i64: {likely}>")
        return f" {{{', '.join(listed)}}}" if listed else ""

    def render(self) -> tuple[str, list[int]]:
        """Returns the text, and the `index` arguments that follow the tensors."""
        body = [node.text for node in self.nodes]
        signature = [f"{x.name}: {self.type(x)}{self.attributes(x)}" for x in self.arguments]
        indices = []
        for size in sorted({int(n) for n in re.findall(r"%n(\d+)", "".join(body))}):
            if holder := next((x for x in self.arguments if size in x.shape), None):
                body[:0] = [
                    f"%axis{size} = arith.constant {holder.shape.index(size)} : index",
                    f"%n{size} = tensor.dim {holder.name}, %axis{size} : {self.type(holder)}",
                ]
            else:
                signature.append(f"%n{size}: index")
                indices.append(size)

        results = []
        for output in self.outputs:
            results.append(self.type(output.value))
            if output.overwrites:
                index = self.arguments.index(output.overwrites)
                results[-1] += f" {{nvprims.overwrites = {index}}}"
            elif output.order:
                results[-1] += f" {{{order_attribute(output.order)}}}"
        names = ", ".join(output.value.name for output in self.outputs)
        body.append(f"return {names} : {', '.join(self.type(o.value) for o in self.outputs)}")
        lines = "".join(f"  {line}\n" for line in body)
        text = f"func.func @main({', '.join(signature)}) -> ({', '.join(results)}) {{\n{lines}}}\n"
        if self.names % 3 == 0:
            text = f"module attributes {{nvprims.no_arena}} {{\n{text}}}\n"
        return text, indices
