"""Sizes and control flow that are known only at run time."""

import pytest
import torch
import torch.nn.functional as F
from harness import TARGET, assert_like_eager, compile_strictly, graphs_compiled
from torch.testing import assert_close


@pytest.fixture
def data_dependent_sizes():
    flags = {"capture_scalar_outputs": True, "capture_dynamic_output_shape_ops": True}
    with torch._dynamo.config.patch(flags):
        yield


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.t() + 1).flatten().repeat_interleave(2).flip(0),
        lambda x: (x.mean(0), x.var(1), x.softmax(0), x.argmax()),
        lambda x: torch.cat([x[1:], x[:-2], x[::2]]) * x.shape[1],
        lambda x: F.pad(x, (1, 2)).tril() / x.shape[0] ** 0.5,
        lambda x: (torch.arange(x.shape[1]) + x[-1], x.shape[0] // 2, x.t()[1:]),
        lambda x: F.max_pool2d(x[None], 3, 2, ceil_mode=True),
    ],
)
def test_one_compile_serves_all_sizes(function):
    compiled = compile_strictly(function, dynamic=True)
    for shape in ((7, 9), (12, 33), (21, 8)):
        assert_like_eager(function, torch.randn(shape), compiled=compiled)
    assert graphs_compiled() == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[::3] + x,
        lambda x: x[::3].squeeze().sin(),
        lambda x: x[::3].expand(4, -1).cos(),
        lambda x: F.avg_pool1d(x.t(), 2) * x.t(),
    ],
)
def test_derived_size_that_is_one_broadcasts_and_squeezes(function):
    compiled = compile_strictly(function, dynamic=True)
    for shape in ((3, 5), (2, 7)):
        x = torch.randn(shape, requires_grad=True)
        got, want = compiled(x), function(x)
        assert_close(got, want)
        assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (got, want)))


def test_derived_size_is_one_only_while_its_guard_holds():
    def f(x):
        return x[::3].squeeze().sin()

    compiled = compile_strictly(f, dynamic=True)
    for rows in (3, 7, 2):
        assert_like_eager(f, torch.randn(rows, 5), compiled=compiled)


def test_changing_sizes_and_numbers_become_dynamic():
    def f(x, count, scale):
        return x[:count] * scale + count

    compiled = torch.compile(f, backend="nvprims", options={"fallback": False, "target": TARGET})
    for n in range(4, 9):
        assert_like_eager(f, torch.randn(2 * n), n, n / 7, compiled=compiled)
    assert graphs_compiled() == 2


def test_size_from_a_mask_goes_through_aten(data_dependent_sizes):
    def f(x):
        kept = x[x > 0]
        return kept.exp(), kept.sum(), kept.shape[0]

    compiled = compile_strictly(f, fallback=True)
    for x in (torch.randn(20), torch.randn(20), -torch.ones(20)):
        assert_like_eager(f, x, compiled=compiled)
    assert graphs_compiled() == 1


def test_number_read_from_a_tensor(data_dependent_sizes):
    def f(x, count):
        n = count.item()
        torch._check(n >= 0)
        torch._check(n <= 6)
        return x[:n] * x.max().item(), n + 1, x[n - 3 :]

    compiled = compile_strictly(f)
    for n in (0, 2, 6):
        assert_like_eager(f, torch.randn(6), torch.tensor(n), compiled=compiled)
    with pytest.raises(RuntimeError, match="<= 6"):
        compiled(torch.randn(6), torch.tensor(7))


@pytest.mark.parametrize("dynamic", [False, True])
def test_cond(dynamic):
    def f(x):
        return torch.cond(x.sum() > 0, lambda x: x.sin() @ x.t(), lambda x: x @ x.t() - 1, (x,)) * 2

    compiled = compile_strictly(f, dynamic=dynamic)
    for sign in (1, -1):
        assert_close(compiled(x := sign * torch.rand(3, 4)), f(x))


def test_while_loop():
    def f(x, limit):
        start = (torch.zeros((), dtype=torch.int64), x + 0)
        return torch.while_loop(
            lambda i, y: y.sum() < limit, lambda i, y: (i + 1, y * 2 + x), start
        )

    compiled = compile_strictly(f)
    for limit, rounds in ((0.0, 0), (100.0, 4)):
        count, y = compiled(torch.ones(5), torch.tensor(limit))
        assert count == rounds
        assert_close(y, torch.full((5,), 2.0 ** (rounds + 1) - 1))


@pytest.mark.parametrize("layout", [lambda x: x, lambda x: x[1:], lambda x: x[1::2]])
def test_view_of_a_changed_input_starts_where_eagers_does(layout):
    def f(x, y):
        return x.copy_(y)[1::2].sub_(1).chunk(2)[-1], x[2:]

    x = layout(torch.randn(18))
    assert_like_eager(f, x, torch.randn(x.shape), dynamic=True)


@pytest.mark.parametrize("trains", [False, True])
def test_slice_of_a_scaled_input(trains):
    x, w = torch.arange(8.0)[1:], torch.ones(7, requires_grad=trains)
    view, _ = compile_strictly(lambda x, w: (x.mul_(2)[2:], w.sin()), dynamic=True)(x, w)
    assert view.tolist() == [6, 8, 10, 12, 14]


def test_f64_conv_with_a_dynamic_window():
    x, weight = torch.randn(2, 4, 9).double(), torch.randn(5, 4, 3).double()
    assert_like_eager(lambda x, w: torch.conv1d(x, w), x, weight, dynamic=True, fallback=True)


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.tanh_().reshape(-1, 3),
        lambda x: x.flatten().mul_(2),
        lambda x: x.add_(1).t()[1:].chunk(2)[1],
    ],
)
def test_view_of_a_changed_input_with_gaps_has_eagers_strides(change, trains):
    def f(x, w):
        return change(x), (x * w).sum()

    def observe(function):
        x = (torch.arange(48.0).view(4, 6, 2) / 48)[..., 1]
        w = torch.ones(6, requires_grad=trains)
        view, total = function(x, w)
        gradients = torch.autograd.grad(total, w) if trains else ()
        return view, view.stride(), view.storage_offset(), x, gradients

    assert_close(observe(compile_strictly(f, dynamic=True)), observe(f))
