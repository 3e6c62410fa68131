"""Runs seeded random graphs on each target, compares with eager, and shrinks what fails."""

import itertools
import sys
from collections.abc import Iterator
from copy import deepcopy

import torch
from nvprims._calling import native

from . import general_ops, gradient_ops, layer_ops, primitive_ops
from .campaign import Campaign
from .generator import Generator
from .graph import Graph, Output, Rejected, Value, is_inexact, widen
from .guards import guarded_copy, guarded_host
from .launches import LaunchedModule, ThreadsMeet
from .module import Module
from .schedules import reschedule

WEIGHTS = primitive_ops.WEIGHTS | general_ops.WEIGHTS | layer_ops.WEIGHTS | gradient_ops.WEIGHTS
TOLERANCE_IN_DRIFTS = 3
REWRITES = ["", "convert-nvtensor-to-nvprims", "nvprims-split-constants", "nvprims-fuse"]
REWRITES += ["nvprims-flatten-indexing", "nvprims-expand-sorts", "nvprims-expand-float8"]
REWRITES += ["nvprims-generate-byte-matmuls", "nvprims-split-activations"]
REWRITES += ["nvprims-expand-few-rows", "nvprims-generate-matmuls", "nvprims-unfold-convs"] + [
    f"nvtensor-{name}"
    for name in """
        remove-identity lower-dropout fuse-transpose fold-batch-norm sink-cat fuse-epilogue
        channels-last
    """.split()
]


def generate(seed: int) -> Graph:
    g = Generator(seed)
    # Leaving out some kinds of op makes the others meet more often.
    makers = [maker for maker in WEIGHTS if g.chance(0.6)] or list(WEIGHTS)
    length = g.rng.choice([2, 4, 6, 10, 16, 30])
    for attempt in itertools.count():
        if len(g.graph.nodes) >= (length if attempt < 200 else 1):
            break
        count = len(g.graph.nodes)
        try:
            g.rng.choices(makers, [WEIGHTS[maker] for maker in makers])[0](g)
        except Rejected:
            del g.graph.nodes[count:]
    return g.finish()


def compare(actual: torch.Tensor, value: Value) -> str:
    expected = value.data
    right = actual == expected
    if is_inexact(expected) and not right.all():
        right |= actual.isnan() & expected.isnan()
        right |= (widen(actual) - widen(expected)).abs() <= TOLERANCE_IN_DRIFTS * value.drift()
        if expected.is_complex() and value.samples:
            # An error is relative to the magnitude, which an infinite part leaves unbounded.
            right |= ((actual.real == expected.real) & actual.real.isinf()) | (
                (actual.imag == expected.imag) & actual.imag.isinf()
            )
    if not right.all():
        # Past a step, such as a comparison's, only the samples themselves tell what may come out.
        for sample in value.samples + value.followed:
            right |= (actual == sample) | (actual.isnan() & sample.isnan())
    if expected.is_floating_point() and not value.samples:
        right &= expected.isnan() | (actual.signbit() == expected.signbit())
    if right.all():
        return ""
    at = tuple((~right).nonzero()[0].tolist())
    return (
        f"wrong: {int((~right).sum())} of {right.numel()} elements of {value.name}; "
        f"{list(at)} is {actual[at].item()}, not {expected[at].item()}"
    )


def allocate(output: Output) -> torch.Tensor:
    data = output.value.data
    order = output.order or list(range(data.ndim))
    result = torch.empty_permuted(data.shape, order, dtype=data.dtype)
    result.untyped_storage().fill_(0x7B)
    return result


def choose_chip(graph: Graph) -> str | None:
    """LLVM treats each set of vector instructions in its own way, so older ones get a share."""
    has_avx2 = torch.backends.cpu.get_cpu_capability() != "DEFAULT"
    return {0: "x86-64-v2", 1: "x86-64-v3" if has_avx2 else None}.get(graph.names % 5)


def compile_graph(graph: Graph, text: str, target: str) -> Module | LaunchedModule:
    if target == "launches":
        try:
            return LaunchedModule(text)
        except ThreadsMeet:
            return Module(text, "cuda-sim")
    if target == "reference":
        # This target rewrites nothing, so it shows what one rewrite does on its own.
        text = native.transform(text, REWRITES[graph.names % len(REWRITES)])
    elif graph.names % 3 == 0:
        text = reschedule(text, target, seed=graph.names)
    return Module(text, target, choose_chip(graph) if target == "cpu" else None)


def execute(graph: Graph, target: str) -> Iterator[list[tuple[torch.Tensor, Value]]]:
    """For each call, gives the results and the arguments that must stay, with their values."""
    text, indices = graph.render()
    module = compile_graph(graph, text, target)
    # Only the CPU's kernels need a guard on each side. The simulator checks every access itself,
    # and there the side just varies the alignment.
    for at_end in (True, False) if target == "cpu" else (graph.names % 4 < 2,):
        memory = {
            x: guarded_copy(x.data.clone(memory_format=torch.contiguous_format), at_end)
            if x.memory is None
            else guarded_copy(x.memory, at_end)
            for x in graph.arguments
        }
        results = [
            memory[output.overwrites]
            if output.overwrites
            else guarded_copy(allocate(output), at_end)
            for output in graph.outputs
        ]
        module.reseed(0)
        host = guarded_host(at_end) if target in ("reference", "cpu") else None
        module.run([*memory.values(), *map(torch.tensor, indices)], results, host=host)
        checks = [(y, output.value) for y, output in zip(results, graph.outputs, strict=True)]
        written = {output.overwrites for output in graph.outputs}
        yield checks + [(actual, x) for x, actual in memory.items() if x not in written]


def follow_kernels(graph: Graph, target: str) -> None:
    """Finds what follows from each intermediate result that is right."""
    inexact = [y for node in graph.nodes if node.sample for y in node.results]
    computed: dict[Value, torch.Tensor] = {}
    for actual, y in next(execute(graph.pruned(list(map(Output, inexact))), target)):
        y.followed = []
        if y.samples and not compare(actual, y):
            computed[y] = actual.clone()
    graph.follow(computed)


def run(graph: Graph, target: str) -> str:
    """Returns what went wrong, if anything."""
    for checks in execute(graph, target):
        if any(itertools.starmap(compare, checks)):
            graph.sample_thoroughly()
        if any(y.samples and compare(actual, y) for actual, y in checks):
            follow_kernels(graph, target)
        if problem := next(filter(None, itertools.starmap(compare, checks)), ""):
            return problem
    return ""


def simplifications(graph: Graph) -> Iterator[Graph]:
    outputs = graph.outputs
    if len(outputs) > 1:
        yield from (graph.pruned([output]) for output in outputs)
        yield from (graph.pruned([o for o in outputs if o is not gone]) for gone in outputs)
    yield from (graph.pruned([Output(node.results[0])]) for node in graph.nodes[:-1])
    yield from (graph.pruned(outputs, [node]) for node in reversed(graph.nodes))
    if any(output.order or output.overwrites for output in outputs):
        yield graph.pruned([Output(output.value) for output in outputs])
    for number, argument in enumerate(graph.arguments):
        if argument.attributes:
            plain = deepcopy(graph)
            plain.arguments[number].attributes, plain.arguments[number].memory = "", None
            yield plain


def render(graph: Graph) -> str:
    text, indices = graph.render()
    inputs = [f"{x.name} {x.shape}" for x in graph.arguments] + [str(index) for index in indices]
    return f"// Inputs: {', '.join(inputs)}\n// CPU: {choose_chip(graph) or 'the host'}\n{text}"


if __name__ == "__main__":
    targets = ["reference", "cpu", "cuda-sim"]
    sys.exit(
        Campaign("graphs", targets, generate, run, simplifications, render, ".mlir", "//").main()
    )
