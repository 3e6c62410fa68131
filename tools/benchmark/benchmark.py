"""Measures nvprims beside TorchInductor and eager PyTorch, and prints Markdown tables.

  kernels, kinds, models   run time; a result counts only once it agrees with float64
  compile-time             seconds to the first result of each model, with empty caches
  memory                   bytes saved for backward, and peak bytes, of the models in training

Each ratio is the peer's figure over ours, so above 1 nvprims is ahead.
"""

import argparse
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable

import measure
import torch
from kernel_workloads import KERNELS, KINDS
from model_workloads import MODELS
from workload import Step, Workload

TABLES = {"kernels": KERNELS, "kinds": KINDS}
SUITES = ["kernels", "kinds", "models", "compile-time", "memory"]
CACHE_VARIABLES = ["TORCHINDUCTOR_CACHE_DIR", "NVPRIMS_CACHE_DIR"]

Row = tuple[dict[str, float], float]
"""A workload's figures by column, and its ratio."""


def build(name: str, args: argparse.Namespace) -> Workload:
    torch._dynamo.reset()
    torch.manual_seed(0)
    return (KERNELS | KINDS | MODELS)[name](args.scale)


def run_time(name: str, args: argparse.Namespace) -> Row:
    workload = build(name, args)
    ours = Step(args.backend, workload)
    measure.check(workload, ours)
    calls: dict[str, Callable[[], object]] = {args.backend: ours}
    calls |= {peer: Step(peer, workload) for peer in (args.peer, "eager")}
    if name not in MODELS:
        calls["floor"] = measure.copy_of_same_size(ours)
    times = measure.time_in_turns(calls, args.rounds)
    figures = {f"{who} ms": statistics.median(times[who]) * 1e3 for who in calls}
    return figures, measure.speedup(times[args.backend], times[args.peer])


def first_call(name: str, args: argparse.Namespace) -> float:
    # Imports and compiler probes happen once for a process or machine, so they are left out.
    Step(args.backend, Workload(lambda x: x.sin() + 1, (torch.ones(64),)))()
    step = Step(args.backend, build(name, args))
    # The imports leave a full collection due, which would add a third of a second to some runs.
    gc.collect()
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def compile_time(name: str, args: argparse.Namespace) -> Row:
    def in_new_process(backend: str, cache: str) -> float:
        command = [sys.executable, __file__, "--first-call", name, "--backend", backend]
        command += ["--scale", str(args.scale)]
        env = os.environ | {key: os.path.join(cache, backend, key) for key in CACHE_VARIABLES}
        return float(subprocess.check_output(command, env=env).split()[-1])

    with tempfile.TemporaryDirectory() as cache:
        # aot_eager traces as every backend must, and generates no code.
        backends = (args.backend, args.peer, "aot_eager")
        figures = {f"{backend} s": in_new_process(backend, cache) for backend in backends}
        figures[f"{args.backend} cached s"] = in_new_process(args.backend, cache)
    return figures, figures[f"{args.peer} s"] / figures[f"{args.backend} s"]


def memory(name: str, args: argparse.Namespace) -> Row:
    workload = build(name, args)
    saved, peak = {}, {}
    for backend in (args.backend, args.peer, "eager"):
        step = Step(backend, workload)
        step()
        saved[f"{backend} saved MiB"] = measure.saved_bytes(step) / 2**20
        peak[f"{backend} peak MiB"] = measure.peak_bytes(step) / 2**20
    return saved | peak, saved[f"{args.peer} saved MiB"] / saved[f"{args.backend} saved MiB"]


def print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def report(suite: str, args: argparse.Namespace) -> None:
    run = {"compile-time": compile_time, "memory": memory}.get(suite, run_time)
    names = [name for name in TABLES.get(suite, MODELS) if not args.only or name in args.only]
    ratios = []
    for name in names:
        if suite == "memory" and not name.startswith("train_"):
            continue
        figures, ratio = run(name, args)
        if not ratios:
            print_row([suite, *figures, "ratio"])
            print_row(["---"] + ["--:"] * (len(figures) + 1))
        ratios.append(ratio)
        print_row([name, *(f"{figure:.3g}" for figure in figures.values()), f"{ratio:.2f}"])
    if ratios:
        print(f"\nGeomean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}.\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="by default, all")
    parser.add_argument("--only", nargs="+", choices=[*KERNELS, *KINDS, *MODELS], metavar="NAME")
    parser.add_argument("--scale", type=int, default=1, help="multiplies the batch or the rows")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--backend", default="nvprims", help="add -dynamic for dynamic shapes")
    parser.add_argument("--peer", default="inductor", help="or iree, for inference")
    parser.add_argument("--first-call", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"unknown suite {min(unknown)}; choose from {', '.join(SUITES)}")
    if args.first_call:
        print(first_call(args.first_call, args))
        return
    # Workloads with one dynamic graph would otherwise share the first one's likely sizes.
    os.environ["NVPRIMS_CACHE_DIR"] = ""
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads\n")
    for suite in args.suites or SUITES:
        report(suite, args)


if __name__ == "__main__":
    main()
