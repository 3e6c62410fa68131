"""Run time, memory and correctness of a workload's steps."""

import ctypes
import itertools
import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import dropout_masks
import torch
from workload import Step, Tensors, Workload

ROUND_SECONDS = 0.05


def relative_error(got: Tensors, exact: Tensors) -> float:
    ours, truth = (torch.cat([t.double().flatten() for t in ts]) for ts in (got, exact))
    return float((ours - truth).norm() / truth.norm())


def check(workload: Workload, step: Step) -> None:
    """Raises unless `step` is about as close to float64 as eager PyTorch is, on equal masks."""
    masks = dropout_masks.find(step.backend, Step("eager", workload)) if workload.random else []

    def run_eager(dtype: torch.dtype | None) -> Tensors:
        eager = Step("eager", workload, dtype)
        with dropout_masks.Given(masks) if masks else nullcontext():
            return eager()

    eager, exact = run_eager(None), run_eager(torch.float64)
    torch.manual_seed(dropout_masks.SEED)
    got = step()
    # Gradients are judged together, since some are zero but for rounding. One value that rounds
    # across a ReLU's kink moves them by far more than an ulp.
    parts = [(slice(i, i + 1), 1e-5) for i in range(1 if workload.train else len(got))]
    parts += [(slice(1, None), 5e-3)] if workload.train else []
    for part, floor in parts:
        allowed = max(4 * relative_error(eager[part], exact[part]), floor)
        if not (seen := relative_error(got[part], exact[part])) <= allowed:
            raise AssertionError(f"relative error {seen:.1e}, allowed {allowed:.1e}")


def _seconds(call: Callable[[], object], count: int) -> float:
    wait = torch.cuda.synchronize if torch.cuda.is_initialized() else torch.cpu.synchronize
    call()
    wait()
    start = time.perf_counter()
    for _ in range(count):
        call()
    wait()
    return (time.perf_counter() - start) / count


def time_in_turns(
    calls: Mapping[str, Callable[[], object]], rounds: int, pause: float = 0
) -> dict[str, list[float]]:
    """Seconds per call in each round. Taking turns spreads a machine's drift over all of them."""
    counts = {name: int(ROUND_SECONDS / _seconds(call, 2)) + 1 for name, call in calls.items()}
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(pause)
            times[name].append(_seconds(call, counts[name]))
    return times


def speedup(ours: list[float], peer: list[float]) -> float:
    return statistics.median(theirs / mine for mine, theirs in zip(ours, peer))


def copy_of_same_size(step: Step) -> Callable[[], object]:
    """The floor: a copy that moves as many bytes as the step's inputs and results hold."""
    results = step()
    moved = sum(t.nbytes for t in (*step.inputs, *results))
    moved += results[0].nbytes if step.train else 0
    source, destination = (torch.ones(moved // 8, device=results[0].device) for _ in range(2))
    return lambda: destination.copy_(source)


def saved_bytes(step: Step) -> int:
    """What forward keeps for backward, but for the weights."""
    storages: dict[int, int] = {}

    def keep(t: torch.Tensor) -> torch.Tensor:
        storages[t.untyped_storage().data_ptr()] = t.untyped_storage().nbytes()
        return t

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda t: t):
        step.forward()
    for weight in step.weights:
        storages.pop(weight.untyped_storage().data_ptr(), None)
    return sum(storages.values())


class _HeapInfo(ctypes.Structure):
    _fields_ = (("words", ctypes.c_size_t * 10),)


def _heap_bytes() -> int:
    """glibc's count of bytes in use, mapped or not."""
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = _HeapInfo
    words = mallinfo2().words
    return int(words[4] + words[7])


def peak_bytes(step: Step) -> int:
    """The most that a step holds of PyTorch's allocator, plus what it keeps for its next call.

    nvprims keeps its temporaries in an arena for each thread, which a new thread lacks.
    """

    def kept_by_first_call() -> int:
        before = _heap_bytes()
        step()
        return max(_heap_bytes() - before, 0)

    with ThreadPoolExecutor(1) as thread:
        kept = thread.submit(kept_by_first_call).result()
    with torch.profiler.profile(profile_memory=True) as profile:
        step()
    events = profile.profiler.kineto_results.events()
    changes = sorted((e.start_ns(), e.nbytes()) for e in events if e.name() == "[memory]")
    return kept + max(itertools.accumulate(change for _, change in changes), default=0)
