"""Compiles a workload for an H100, and counts its launches on the simulator."""

import contextlib
import ctypes
import itertools
import json
import re
from collections.abc import Callable
from typing import Any

import sass
import torch
from nvprims._calling import native
from nvprims._dynamo.backend import compile_captured
from nvprims._options import Options
from report_workloads import Workload
from torch.utils._pytree import tree_leaves

CHIPS = ("sm_80", "sm_90", "sm_100", "sm_120")


def _take_counts(go_on: bool) -> list[dict[str, Any]]:
    take = native.runtime()["nvprimsSimulatorTakeCounts"]
    take.restype = ctypes.c_char_p
    return json.loads(take(go_on))


class Compiled:
    """A workload's graphs at one size."""

    def __init__(self, workload: Workload, shrink: int) -> None:
        self.workload, self.shrink = workload, shrink
        self.graphs: list[str] = []
        self.call: Callable[..., Any]

        def backend(graph: Any, inputs: Any) -> Any:
            options = Options.parse({"target": "cuda-sim", "fallback": False})
            self.call, parts = compile_captured(graph, inputs, options, use_cache=False)
            self.graphs = [part.program.mlir for part in parts]
            return self._run

        torch._dynamo.reset()
        self.function = torch.compile(
            workload.function, backend=backend, dynamic=workload.dynamic, fullgraph=True
        )
        # The full size is only compiled, and never run.
        self.is_tracing = True
        with contextlib.suppress(InterruptedError):
            self.function(*workload.inputs(shrink, torch.empty))
        self.is_tracing = False

    def _run(self, *args: Any) -> Any:
        if self.is_tracing:
            raise InterruptedError
        return self.call(*args)

    def schedules(self) -> list[list[str]]:
        pipeline = "nvprims-kernel-pipeline{target=cuda}"
        return [re.findall("schedule<.*?>", native.transform(g, pipeline)) for g in self.graphs]

    def grids(self) -> list[dict[str, int]]:
        """For each graph, the blocks of each kernel whose grid is static."""
        pipeline = "nvprims-kernel-pipeline{target=cuda},nvprims-emit-kernels,canonicalize"
        grids = []
        for graph in self.graphs:
            text = native.transform(graph, pipeline)
            runs = re.findall(r"nvkernel.run @\w+::@(\w+)\(.*\) count (%\w+)", text)
            # Where a fallback has another grid, that of the usual kernel comes first.
            chosen = dict(
                re.findall(r"(%\w+) = arith.select %\w+, (%c\d+)_i64", text.split("gpu.module")[0])
            )
            counts = {name: re.match(r"%c(\d+)", chosen.get(count, count)) for name, count in runs}
            grids.append({name: int(count[1]) for name, count in counts.items() if count})
        return grids

    def count_local_bytes(self) -> int:
        """Over all kernels, their fallbacks too, and all chips."""
        builds = itertools.product(range(len(self.graphs)), CHIPS)
        return sum(sass.count_local_bytes(self._assemble(*build)) for build in builds)

    def disassemble(self, number: int) -> dict[str, sass.Kernel]:
        return sass.read(self._assemble(number, "sm_90"))

    def _assemble(self, number: int, chip: str) -> bytes:
        text = native.transform(self.graphs[number], f"nvprims-cuda-pipeline{{chip={chip}}}")
        escaped = re.search(r'bin = "((?:[^"\\]|\\.)*)"', text)
        assert escaped, "the report needs the CUDA toolkit's ptxas"

        def unescape(match: re.Match[bytes]) -> bytes:
            return b"\\" if match[1] == b"\\" else bytes.fromhex(match[1].decode())

        return re.sub(rb"\\(\\|[0-9A-F]{2})", unescape, escaped[1].encode())

    def count(self) -> tuple[list[dict[str, Any]], int, int]:
        """Returns the launches, the least traffic of the call, and the size of its first input."""
        inputs = self.workload.inputs(self.shrink, torch.randn)
        _take_counts(True)
        outputs = tree_leaves(self.function(*inputs))
        graphs, moved = [_take_counts(True)], [*inputs, *outputs]
        if trained := [x for x in inputs if x.requires_grad]:
            gradients = [torch.ones_like(y) for y in outputs]
            moved += [*gradients, *torch.autograd.grad(outputs, trained, gradients)]
            again = self.workload.read_again
            moved += inputs if again is None else [inputs[i] for i in again]
        graphs.append(_take_counts(False))
        launches = []
        for number, counted in enumerate(graphs):
            code = self.disassemble(number) if counted else {}
            launches += [
                {**launch, "graph": number, "code": code[launch["kernel"]]} for launch in counted
            ]
        unread = self.workload.unread(*inputs)
        return launches, sum(x.nbytes for x in moved) - unread, inputs[0].nbytes
