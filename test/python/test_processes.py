"""What a long-lived process does with compiled functions."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from harness import compile_strictly
from torch.testing import assert_close


def normalise(x):
    return (x @ x.t()).softmax(-1)


@pytest.mark.parametrize("compiled_before_fork", [False, True])
def test_data_loader_workers(compiled_before_fork):
    compiled, batches = compile_strictly(normalise), list(torch.randn(4, 256, 64))
    if compiled_before_fork:
        compiled(batches[0])
    loader = torch.utils.data.DataLoader(
        batches, batch_size=None, collate_fn=compiled, num_workers=2, timeout=120
    )
    assert_close(list(loader), list(map(normalise, batches)))


def test_threads_compile_and_train_at_once():
    functions = [lambda x: x.sin().sum(), lambda x: x.softmax(0)[0], lambda x: (x * x).mean()]
    x = torch.randn(100_000, requires_grad=True)

    def gradient(function):
        return torch.autograd.grad(function(x), x)

    with ThreadPoolExecutor(3) as pool:
        got = list(pool.map(gradient, map(compile_strictly, functions)))
    assert_close(got, list(map(gradient, functions)))


def test_the_call_after_running_out_of_memory_works():
    def f(x):
        return (x @ x.t()).sum()

    compiled = compile_strictly(f, dynamic=True)
    assert compiled(torch.ones(1, 2).expand(5, 2)) == 50
    with pytest.raises(torch.OutOfMemoryError):
        compiled(torch.ones(1, 2).expand(1 << 23, 2))
    assert compiled(torch.ones(1, 2).expand(6, 2)) == 72


def test_calls_leave_no_python_objects_behind():
    compiled, x = compile_strictly(lambda x: x.sort().values + 1, fallback=True), torch.randn(8)
    counts = []
    for _ in range(2):
        for _ in range(2000):
            compiled(x)
        gc.collect()
        counts.append(len(gc.get_objects()))
    assert counts[1] - counts[0] < 100
