"""What the CPU schedules promise beyond close numbers."""

import pytest
import torch
from harness import compile_strictly
from torch.testing import assert_close


def test_every_bfloat16_rounds_as_in_eager():
    def fn(a, b):
        return (a * b + a) - b, (a.float() / b.float()).bfloat16()

    a = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(torch.bfloat16)
    b = a[torch.randperm(len(a), generator=torch.Generator().manual_seed(0))]
    assert_close(compile_strictly(fn)(a, b), fn(a, b), rtol=0, atol=0, equal_nan=True)


def test_a_nan_with_low_bits_stays_nan_in_bfloat16():
    nans = torch.tensor([0x7FFFFFFF, 0x7F800001, -1] * 20, dtype=torch.int32).view(torch.float32)
    assert compile_strictly(lambda x: (x + 1).bfloat16())(nans).isnan().all()


@pytest.mark.parametrize("shape", [(3,), (16,), (99,), (50_257,), (300_001,), (5000, 20), (9, 700)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_row_has_the_same_bits_in_any_batch(shape, dtype):
    def fn(x):
        return x.sum(1), x.var(1), x.softmax(1), x.cumsum(1), x.flatten(1).mean(1)

    x = torch.randn(17, *shape).to(dtype)
    whole = compile_strictly(fn, target="cpu")(x)
    for rows in (1, 3):
        part = compile_strictly(fn, target="cpu")(x[:rows])
        assert all(torch.equal(a, b[:rows]) for a, b in zip(part, whole, strict=True))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tall_columns_are_normalised_alike_in_any_batch(dtype):
    def fn(x, weight):
        variance, mean = torch.var_mean(x.float(), 1, keepdim=True)
        return ((x - mean) * variance.rsqrt() * weight).to(dtype)

    x, weight = torch.randn(5, 1500, 72).to(dtype), torch.randn(72)
    # The last call compiles for a dynamic batch.
    compiled = compile_strictly(fn, target="cpu", dynamic=None)
    whole = compiled(x, weight)
    assert_close(whole, fn(x, weight))
    for rows in (1, 3):
        assert torch.equal(compiled(x[:rows], weight), whole[:rows])


@pytest.mark.parametrize("first", [(8, 700), (3000, 700)])
def test_dynamic_columns_are_reduced_at_any_height(first):
    def fn(x):
        return x.sum(0), x.argmax(0), *torch.var_mean(x, 0), x.logsumexp(0)

    compiled = compile_strictly(fn, dynamic=True)
    for shape in (first, (2, 300), (129, 33), (5000, 259)):
        x = torch.randint(-9, 10, shape).float()
        assert_close(compiled(x), fn(x))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_large_kernel_changes_one_tensor_and_makes_another(dynamic):
    def fn(x, y):
        return x.add_(y) * y

    x, y = torch.randn(2, 1_500_001).unbind()
    ours = x.clone()
    assert torch.equal(compile_strictly(fn, target="cpu", dynamic=dynamic)(ours, y), fn(x, y))
    assert torch.equal(ours, x)


@pytest.mark.parametrize("shape", [(1, 300_001), (300_001, 3), (700, 333)])
def test_reductions_give_the_same_bits_on_any_number_of_threads(shape):
    fn = compile_strictly(lambda x: (x.sum(0), x.var(1), x.softmax(1).sum(0)))
    x, threads = torch.randn(shape), torch.get_num_threads()
    results = []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            results.append(fn(x))
    finally:
        torch.set_num_threads(threads)
    assert_close(*results, rtol=0, atol=0)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_sum_of_many_short_runs_is_accurate(dynamic):
    x = torch.full((1 << 20, 5), 0.1)[:, :3]
    total = compile_strictly(torch.sum, dynamic=dynamic)(x)
    assert_close(total.double(), x.double().sum(), rtol=1e-5, atol=0)


@pytest.mark.parametrize("shape", [(900,), (700, 40), (300, 3, 130)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_repeatable_scatters_have_the_bits_of_a_serial_loop(shape, dtype):
    def function(table, rows, x):
        spread = rows.view(-1, *[1] * (x.ndim - 1)).expand_as(x)
        own = (spread + torch.arange(x.shape[-1])) % len(table)
        return (
            table.index_add(0, rows, x),
            table.scatter(0, spread, x),
            table.scatter_add(0, own, x),
        )

    inputs = torch.randn(50, *shape[1:], dtype=dtype), torch.randint(50, shape[:1])
    inputs += (torch.randn(shape, dtype=dtype),)
    torch.use_deterministic_algorithms(True)
    try:
        results = compile_strictly(function)(*inputs)
    finally:
        torch.use_deterministic_algorithms(False)
    table, rows, x = inputs
    added, written, shifted = (table.clone() for _ in range(3))
    for step, (row, update) in enumerate(zip(rows, x)):
        added[row] += update
        written[row] = update
        own = (row + (torch.arange(shape[-1]) if x.ndim > 1 else step)) % len(table)
        shifted.scatter_add_(0, own.expand_as(update)[None], update[None])
    torch.testing.assert_close(results, (added, written, shifted), rtol=0, atol=0)
