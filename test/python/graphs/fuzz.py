"""Runs seeded random graphs on each target, compares with eager, and shrinks what fails."""

import argparse
import ctypes
import itertools
import mmap
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from nvprims import _library

from . import layer_ops, primitive_ops
from .generator import Generator
from .graph import Graph, Output, Rejected, Value, is_inexact, widen
from .module import Module

WEIGHTS = primitive_ops.WEIGHTS | layer_ops.WEIGHTS
TOLERANCE_IN_DRIFTS = 3
TIME_LIMIT = 120
# The graphs that share a process, and a line of progress.
BATCH = 100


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


def guarded_copy(tensor: torch.Tensor, at_end: bool) -> torch.Tensor:
    """Copies the storage to just before, or just after, a page that faults."""
    source = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    page = mmap.PAGESIZE
    room = -(-max(len(source), 1) // page) * page
    memory = torch.frombuffer(mmap.mmap(-1, room + 2 * page), dtype=torch.uint8)
    for start in (0, page + room):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.data_ptr() + start), page, 0)
    start = page + (room - len(source)) * at_end
    memory[start : start + len(source)] = source
    offset = start // tensor.itemsize + int(tensor.storage_offset())
    return memory.view(tensor.dtype).as_strided(tensor.shape, tensor.stride(), offset)


def compare(actual: torch.Tensor, value: Value) -> str:
    expected = value.data
    right = actual == expected
    if is_inexact(expected):
        right |= actual.isnan() & expected.isnan()
        right |= (widen(actual) - widen(expected)).abs() <= TOLERANCE_IN_DRIFTS * value.drift()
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


def run(graph: Graph, target: str) -> str:
    """Returns what went wrong, if anything."""
    text, indices = graph.render()
    module = Module(text, target)
    for at_end in (True, False):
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
        module.run([*memory.values(), *map(torch.tensor, indices)], results)
        checks = [(y, output.value) for y, output in zip(results, graph.outputs, strict=True)]
        written = {output.overwrites for output in graph.outputs}
        checks += [(actual, x) for x, actual in memory.items() if x not in written]
        if problem := next(filter(None, itertools.starmap(compare, checks)), ""):
            return problem
    return ""


def in_child(check: Callable[[], str]) -> str:
    """Survives a crash or a hang."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        if (child := os.fork()) == 0:
            problem = "interrupted"
            try:
                os.dup2(log.fileno(), 2)
                problem = check()
            except Exception as error:
                problem = f"{type(error).__name__}: {error}"
            finally:
                os.write(2, problem.encode())
                os._exit(bool(problem))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        if status < 0:
            return f"{signal.Signals(-status).name}: {log.read()}"
        return log.read() if status else ""


def run_in_child(graph: Graph, target: str) -> str:
    return in_child(lambda: run_in_time(graph, target))


def run_in_time(graph: Graph, target: str) -> str:
    signal.alarm(TIME_LIMIT)
    return run(graph, target)


def find_failure(seeds: range, targets: Sequence[str]) -> tuple[int, str, str] | None:
    """Returns the first seed and target that fail, and the problem."""
    progress = memoryview(mmap.mmap(-1, 16)).cast("q")

    def check() -> str:
        for progress[0] in seeds:
            graph = generate(progress[0])
            for progress[1], target in enumerate(targets):
                if problem := run_in_time(graph, target):
                    return problem
        return ""

    problem = in_child(check)
    return (progress[0], targets[progress[1]], problem) if problem else None


def simplifications(graph: Graph) -> Iterator[Graph]:
    outputs = graph.outputs
    if len(outputs) > 1:
        yield from (graph.pruned([output]) for output in outputs)
        yield from (graph.pruned([o for o in outputs if o is not gone]) for gone in outputs)
    yield from (graph.pruned([Output(node.results[0])]) for node in graph.nodes[:-1])
    yield from (graph.pruned(outputs, [node]) for node in reversed(graph.nodes))
    if any(output.order or output.overwrites for output in outputs):
        yield graph.pruned([Output(output.value) for output in outputs])


def shrink(graph: Graph, target: str, problem: str) -> tuple[Graph, str]:
    def kind(problem: str) -> str:
        return problem.partition(":")[0]

    while True:
        attempts = ((smaller, run_in_child(smaller, target)) for smaller in simplifications(graph))
        found = next((pair for pair in attempts if kind(pair[1]) == kind(problem)), None)
        if found is None:
            break
        graph, problem = found
    for argument in (x for x in graph.arguments if x.attributes):
        before = replace(argument)
        argument.attributes, argument.memory = "", None
        if kind(run_in_child(graph, target)) != kind(problem):
            argument.attributes, argument.memory = before.attributes, before.memory
    return graph, problem


def describe(seed: int, graph: Graph, target: str, problem: str) -> str:
    text, indices = graph.render()
    inputs = [f"{x.name} {x.shape}" for x in graph.arguments] + [str(index) for index in indices]
    problem = re.sub(r"\s*\n\s*", " ", problem.strip())[:400]
    return f"// Seed {seed} on {target}: {problem}\n// Inputs: {', '.join(inputs)}\n{text}"


def main(command_line: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--targets", nargs="+", default=["reference", "cpu", "cuda-sim"])
    parser.add_argument("--max-failures", type=int, default=10)
    parser.add_argument("--save", type=Path, help="a folder for the shrunk graphs")
    arguments = parser.parse_args(command_line)

    # A thread pool would not survive the forks.
    torch.set_num_threads(1)
    _library.compiler()
    seed, end, failed = arguments.start, arguments.start + arguments.count, 0
    while seed < end and failed < arguments.max_failures:
        batch = range(seed, min(seed + BATCH, end))
        if failure := find_failure(batch, arguments.targets):
            seed, target, problem = failure
            small, problem = shrink(generate(seed), target, problem)
            report = describe(seed, small, target, problem)
            print(report)
            if arguments.save:
                arguments.save.mkdir(parents=True, exist_ok=True)
                (arguments.save / f"{seed}.mlir").write_text(report)
            failed += 1
        seed = seed + 1 if failure else batch.stop
        passed = seed - arguments.start - failed
        print(
            f"{passed} graphs passed and {failed} failed, from seed {arguments.start}", flush=True
        )
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
