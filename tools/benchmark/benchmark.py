"""Measures nvprims beside TorchInductor and eager PyTorch, and prints Markdown tables.

  kernels, kinds, models   run time; a result counts only once it agrees with float64
  compile-time             seconds to the first result of each model, with empty caches
  memory                   bytes saved for backward, and peak bytes, of the models in training
  runtimes                 run time of the frozen models, beside ONNX Runtime and OpenVINO

Each ratio is the best peer's figure over ours, so above 1 nvprims is ahead. On cuda-sim, results
are checked and nothing is timed.
"""

import argparse
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

import measure
import torch
import workload as workloads
from kernel_workloads import KERNELS, KINDS
from model_workloads import MODELS
from onnx_peers import RUNTIMES
from workload import Step, Workload

TABLES = {"kernels": KERNELS, "kinds": KINDS}
SUITES = {"cuda-sim": ["kernels", "kinds"]}
SUITES["cuda"] = [*SUITES["cuda-sim"], "models", "compile-time"]
SUITES["cpu"] = [*SUITES["cuda"], "memory", "runtimes"]
# A kernel's largest input. On a GPU it is 256 MiB of f32, which is five times an H100's L2 cache.
ELEMENTS = {"cuda": 1 << 26, "cuda-sim": 1 << 16}
CACHE_VARIABLES = ["TORCHINDUCTOR_CACHE_DIR", "NVPRIMS_CACHE_DIR"]

Row = tuple[dict[str, float], float | None]
"""A workload's figures by column, and its ratio."""


def build(name: str, args: argparse.Namespace) -> Workload:
    torch._dynamo.reset()
    builder, scale = (KERNELS | KINDS | MODELS)[name], args.scale
    if args.device in ELEMENTS and name not in MODELS:
        scale *= workloads.scale_to(ELEMENTS[args.device], builder)
    return workloads.build(builder, scale, "cuda" if args.device == "cuda" else "cpu")


def only_check(name: str, args: argparse.Namespace) -> Row:
    workload = build(name, args)
    measure.check(workload, Step(f"{args.backend}-sim", workload))
    return {}, None


def _time(calls: dict[str, Callable[[], object]], rounds: int, pause: float = 0) -> Row:
    """The first call is ours, and all others but the floor are peers."""
    times = measure.time_in_turns(calls, rounds, pause)
    figures = {f"{who} ms": statistics.median(times[who]) * 1e3 for who in calls}
    ours, *peers = (times[who] for who in calls if who != "floor")
    return figures, min(measure.speedup(ours, peer) for peer in peers)


def run_time(name: str, args: argparse.Namespace) -> Row:
    workload = build(name, args)
    ours = Step(args.backend, workload)
    measure.check(workload, ours)
    calls: dict[str, Callable[[], object]] = {args.backend: ours}
    calls |= {peer: Step(peer, workload) for peer in args.peers}
    if name not in MODELS:
        calls["floor"] = measure.copy_of_same_size(ours)
    return _time(calls, args.rounds)


def beside_runtimes(name: str, args: argparse.Namespace) -> Row:
    workload = build(name, args)
    steps = {backend: Step(backend, workload) for backend in (args.backend, *RUNTIMES)}
    for step in steps.values():
        measure.check(workload, step)
    # Each has its own threads, which spin for a while after a call.
    return _time({**steps}, args.rounds, pause=0.25)


def first_call(name: str, args: argparse.Namespace) -> float:
    # Imports and compiler probes happen once for a process or machine, so they are left out.
    Step(args.backend, Workload(lambda x: x.sin() + 1, (torch.ones(64, device=args.device),)))()
    step = Step(args.backend, build(name, args))
    # The imports leave a full collection due, which would add a third of a second to some runs.
    gc.collect()
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def compile_time(name: str, args: argparse.Namespace) -> Row:
    def in_new_process(backend: str, cache: str) -> float:
        command = [sys.executable, __file__, "--first-call", name, "--backend", backend]
        command += ["--scale", str(args.scale), "--device", args.device]
        env = os.environ | {key: os.path.join(cache, backend, key) for key in CACHE_VARIABLES}
        return float(subprocess.check_output(command, env=env).split()[-1])

    with tempfile.TemporaryDirectory() as cache:
        # aot_eager traces as every backend must, and generates no code.
        backends = (args.backend, args.peers[0], "aot_eager")
        figures = {f"{backend} s": in_new_process(backend, cache) for backend in backends}
        figures[f"{args.backend} cached s"] = in_new_process(args.backend, cache)
    return figures, figures[f"{args.peers[0]} s"] / figures[f"{args.backend} s"]


def memory(name: str, args: argparse.Namespace) -> Row:
    workload = build(name, args)
    saved, peak = {}, {}
    for backend in (args.backend, *args.peers):
        step = Step(backend, workload)
        step()
        saved[f"{backend} saved MiB"] = measure.saved_bytes(step) / 2**20
        peak[f"{backend} peak MiB"] = measure.peak_bytes(step) / 2**20
    ours, *peers = saved.values()
    return saved | peak, min(peers) / ours


def print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def report(suite: str, args: argparse.Namespace) -> bool:
    """Goes on after a workload fails, and returns whether none did."""
    special = {"compile-time": compile_time, "memory": memory, "runtimes": beside_runtimes}
    run = only_check if args.device == "cuda-sim" else special.get(suite, run_time)
    names = [name for name in TABLES.get(suite, MODELS) if not args.only or name in args.only]
    ratios, failures, has_header = [], [], False
    for name in names:
        if suite == ("runtimes" if name.startswith("train_") else "memory"):
            continue
        try:
            figures, ratio = run(name, args)
        except Exception as error:
            traceback.print_exc()
            failures.append(f"FAILED {name}: {' '.join(str(error).split())[:300]}")
            continue
        if not has_header:
            has_header = True
            print_row([suite, *figures, "ratio" if ratio else "result"])
            print_row(["---"] + ["--:"] * (len(figures) + 1))
        ratios += [ratio] if ratio else []
        last = f"{ratio:.2f}" if ratio else "agrees with eager"
        print_row([name, *(f"{figure:.3g}" for figure in figures.values()), last])
    if ratios:
        print(f"\nGeomean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}.")
    print("".join(f"\n{failure}\n" for failure in failures))
    return not failures


def describe_device(device: str) -> str:
    if device == "cuda":
        return str(torch.cuda.get_device_name())
    if device == "cuda-sim":
        return "cuda-sim, on which nothing is timed"
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    cpu = {key.strip(): value for key, _, value in (line.partition(": ") for line in lines)}
    name = f"{cpu['model name']} (family {cpu['cpu family']}, model {cpu['model']})"
    return f"{torch.get_num_threads()} threads, {name}"


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="by default, all")
    parser.add_argument("--only", nargs="+", choices=[*KERNELS, *KINDS, *MODELS], metavar="NAME")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the batch or the rows")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--backend", default="nvprims", help="may end in -dynamic or -tuned")
    parser.add_argument(
        "--peer", nargs="+", dest="peers", default=["inductor", "eager"], help="also iree"
    )
    parser.add_argument("--device", choices=["cpu", *ELEMENTS], default="cpu")
    parser.add_argument("--first-call", help=argparse.SUPPRESS)
    args = parser.parse_args()
    known = SUITES[args.device]
    if unknown := set(args.suites) - set(known):
        parser.error(f"{args.device} has no suite {min(unknown)}; choose from {', '.join(known)}")
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; --device cuda-sim checks the kernels without one")
    if args.first_call:
        print(first_call(args.first_call, args))
        return 0
    # Workloads with one dynamic graph would otherwise share the first one's likely sizes.
    os.environ["NVPRIMS_CACHE_DIR"] = ""
    print(f"PyTorch {torch.__version__}, {describe_device(args.device)}\n")
    return int(not all([report(suite, args) for suite in args.suites or known]))


if __name__ == "__main__":
    sys.exit(main())
