"""Times memory-bound kernels beside Inductor and eager PyTorch, and prints a Markdown table.

With --simulate it runs each kernel on cuda-sim and checks it, but times nothing.
"""

import argparse
import statistics
import sys

import torch
from gpu_workloads import WORKLOADS

# 256 MiB of f32, which is five times an H100's L2 cache.
ELEMENTS = 1 << 26
SIMULATED_ELEMENTS = 1 << 16
ROUNDS, CALLS = 7, 10


def seconds_per_call(run):
    for _ in range(3):
        run()
    times = []
    for _ in range(ROUNDS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(CALLS):
            run()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1e3 / CALLS)
    return statistics.median(times)


def copy_bandwidth():
    source = torch.empty(4 * ELEMENTS, device="cuda")
    destination = torch.empty_like(source)
    return 2 * source.nbytes / seconds_per_call(lambda: destination.copy_(source))


def check(workload, got, want):
    for ours, theirs in zip(got, want, strict=True):
        allowed = 1e-2 if theirs.dtype == torch.bfloat16 or workload.train else 1e-4
        ours, theirs = ours.double(), theirs.double()
        error = (ours - theirs).norm() / theirs.norm()
        if workload.random:  # The masks differ, so only the magnitudes compare.
            error, allowed = (ours.norm() / theirs.norm() - 1).abs(), 0.2
        if not error <= allowed:
            raise AssertionError(f"relative error {error:.1e} against eager")


def measure(workload, bandwidth):
    """Returns the cells of one row. With no bandwidth, the run is simulated."""
    torch._dynamo.reset()
    torch.manual_seed(0)
    inputs = workload.inputs(*((ELEMENTS, "cuda") if bandwidth else (SIMULATED_ELEMENTS, "cpu")))
    options = {"fallback": False, "target": "cuda" if bandwidth else "cuda-sim"}
    settings = {"fullgraph": True, "dynamic": False}
    compiled = torch.compile(workload.function, backend="nvprims", options=options, **settings)
    ours, eager = workload.step(compiled, inputs), workload.step(workload.function, inputs)
    results = ours()
    check(workload, results, eager())
    if not bandwidth:
        return ["agrees with eager"]

    # The least traffic there can be. Backward also reads a gradient, and one input again.
    moved = sum(t.nbytes for t in (*inputs, *results))
    if workload.train:
        moved += results[0].nbytes + inputs[0].nbytes
    own = seconds_per_call(ours)
    try:
        inductor = workload.step(torch.compile(workload.function, **settings), inputs)
        peer = seconds_per_call(inductor)
    except Exception as error:
        print(f"Inductor failed: {error}", file=sys.stderr)
        peer = float("nan")
    times = [f"{seconds * 1e6:.0f}" for seconds in (own, peer, seconds_per_call(eager))]
    return [*times, f"{peer / own:.2f}", f"{moved / own / bandwidth:.0%}"]


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulate", action="store_true")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    args = parser.parse_args()
    if args.simulate:
        bandwidth, columns = None, ["on cuda-sim"]
        print("A simulated run is never a timing, so these kernels are only checked.\n")
    elif not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU; --simulate checks the kernels without one")
    else:
        bandwidth = copy_bandwidth()
        columns = ["nvprims µs", "Inductor µs", "eager µs", "Inductor / nvprims", "of copy"]
        print(f"A device-to-device copy reads and writes {bandwidth / 1e9:.0f} GB/s.\n")
    print_row("kernel", *columns)
    print_row(*["---"] * (len(columns) + 1))

    failures = 0
    for name in args.only:
        try:
            cells = measure(WORKLOADS[name], bandwidth)
        except Exception as error:
            failures += 1
            cells = [f"FAILED: {type(error).__name__}: {' '.join(str(error).split())[:300]}"]
        print_row(name, *cells)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
