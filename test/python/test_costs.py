"""Time and memory follow what a program touches."""

import ctypes
import gc
import time
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from harness import assert_like_eager, compile_strictly
from torch import nn


def seconds(function, *inputs):
    def once():
        start = time.perf_counter()
        function(*inputs)
        return time.perf_counter() - start

    return min(once() for _ in range(9))


def resident_mib():
    gc.collect()
    # How much freed memory glibc keeps depends on the tests that ran before.
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) / 256


@torch.library.custom_op("nvprims_test::clear_", mutates_args=["x"])
def clear_(x: torch.Tensor) -> None:
    x.zero_()


@torch.library.custom_op("nvprims_test::first_row", mutates_args=())
def first_row(x: torch.Tensor) -> torch.Tensor:
    return x[0, 0, 0].clone()


first_row.register_fake(lambda x: x.new_empty(x.shape[-1]))

WRITES = [
    "c[:, :, 7:8] = k",
    "c[:, :, 0:1] = c[:, :, 5:6]",
    "c[1, :, 3:90:7, 2].mul_(2); c[2, 3, 5] = 0",
    "c[:, :, i] += k",
    "c[:, :, i] = k; c[:, :, 9:10] = k; c.index_add_(2, i + 5, k)",
    "k = c[:, :, i]; c[:, :, i] = 1",
    "c.transpose(1, 2)[:, 3] = 1",
    "c[1].index_copy_(1, i, k[0])",
    "c[2, :3][:, i] = 4",
    "c.scatter_(2, i.expand(1, 2, 1, 3), k)",
    "c[0, 1, :99] += 1; c[2, 3, 5] = 0; c[:, :, 7:8] = k",
    "c[i % 4, i % 6, i] = k[0, 0]",
    "c.view(-1, c.shape[-1])[5] = k[0, 0, 0]",
    "c.diagonal(0, 2, 3).zero_()",
    "c.diagonal(2, 3, 2).add_(1)",
    "c[:, :, 3:5].copy_(3)",
    "c[..., ::2].index_add_(2, i, k[..., ::2])",
    "clear_(c[3, 1, :9])",
    "k = first_row(c) + k",
]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("write", WRITES)
def test_part_of_a_large_tensor_costs_that_part(write, dynamic):
    names = dict(globals())
    exec(f"def f(c, k, i):\n    {write}\n    return c[:, :, :8].sum(2, True) + k", names)
    inputs = torch.randn(4, 6, 8192, 64), torch.randn(4, 6, 1, 64), torch.tensor([7])
    compiled = compile_strictly(names["f"], dynamic=dynamic, target="cpu", fallback=True)
    assert_like_eager(names["f"], *inputs, compiled=compiled)
    assert seconds(compiled, *inputs) < seconds(inputs[0].neg_) / 3


@pytest.mark.parametrize(
    "write, copies",
    [
        ("x[:, 10:290].add_(1); x[:, :200].mul_(3)", 0),
        ("x.div_(x.norm(dim=1, keepdim=True))", 0),
        ("x.sub_(x.mean(0))", 0),
        ("x[1:].copy_(x[1:].softmax(-1))", 0),
        ("x[1:] += x[:-1].clone()", 1),
        ("x.sub_(x.mean(1))", 1),
        ("x.add_(1); return x.softmax(-1) * x", 1),
    ],
)
def test_large_change_in_place_is_copied_only_if_it_must_be(write, copies):
    exec(f"def f(x):\n    {write}", names := {})
    x, compiled = torch.randn(300, 300), compile_strictly(names["f"], target="cpu")
    assert_like_eager(names["f"], x, compiled=compiled)
    with torch.profiler.profile() as profile:
        compiled(x)
    assert sum(event.name.endswith("_copy") for event in profile.events()) <= copies


@pytest.mark.parametrize(
    ("fail", "error"),
    [
        (lambda table, index: table[index], IndexError),
        (lambda table, index: index // (index - 1), (RuntimeError, ZeroDivisionError)),
    ],
)
def test_slice_is_not_written_before_an_earlier_error(fail, error):
    def f(x, y, table, index):
        doubled, total = y * 2, fail(table, index).sum()
        x[:256] = doubled
        return total

    x = torch.zeros(512, 512)
    with pytest.raises(error):
        compile_strictly(f, target="cpu")(x, x[:256] + 1, torch.ones(10, 4), torch.tensor([11, 1]))
    assert not x.any()


def test_rows_of_a_new_tensor_are_assigned():
    def f(x):
        y = x.new_zeros(64, 1024)
        y[3], y[5:9, ::2] = x, 2
        earlier = y.clone()
        y[6] = y[3] + y[5]
        return y, earlier[6], y.t()[1:]

    assert_like_eager(f, torch.randn(1024))


def test_gradient_of_a_wide_average_pool():
    def f(x):
        return F.avg_pool2d(x, 56).sum()

    x, compiled = torch.randn(2, 64, 56, 56, requires_grad=True), compile_strictly(f, target="cpu")
    assert seconds(lambda: compiled(x).backward()) < 3 * seconds(lambda: f(x).backward()) + 1e-3


@torch.no_grad()
def test_graphs_of_one_model_share_their_packed_weights():
    model = nn.Sequential(*(nn.Linear(2048, 2048) for _ in range(6)))
    compiled = compile_strictly(model, target="cpu", freezing=True)
    compiled(torch.randn(16, 2048))
    before = resident_mib()
    for rows in (24, 32, 48):
        x = torch.randn(rows, 2048)
        torch.testing.assert_close(compiled(x), model(x), rtol=1e-4, atol=1e-4)
    # The weights take 96 MiB.
    assert resident_mib() - before < 96


def test_arena_is_given_back_with_its_graph():
    # The graph of an earlier test would give it back too soon.
    gc.collect()
    compiled = compile_strictly(lambda a, b: (a @ b).amax(), target="cpu")
    for _ in range(2):
        compiled(torch.ones(8192, 16), torch.ones(16, 8192))
    before = resident_mib()
    del compiled
    torch._dynamo.reset()
    assert before - resident_mib() > 200
