"""Numbers at the edges of their types, and shapes that eager happens to take."""

import math

import pytest
import torch
import torch.nn.functional as F
from harness import assert_like_eager, compile_strictly
from test_entry import gradients
from torch.testing import assert_close


@pytest.mark.parametrize(
    "function",
    [
        lambda a: torch.baddbmm(a[None, :, :1], a[None], a[None].mT, beta=0, alpha=0.125),
        lambda a: torch.addbmm(a[:, :1], a[None], a[None].mT, alpha=0.25),
        lambda a: torch.addmm(a[:, :1] * -300, a, a.t()),
        lambda a: torch.addmv(a[0, :1], a, a[0], beta=2, alpha=0.5),
    ],
)
def test_half_product_is_scaled_before_it_is_rounded(function):
    a = torch.full((1, 2), 200.0).half()
    assert function(a).isfinite().all()
    assert_like_eager(function, a, exact=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x.clamp(-n, n),
        lambda x, n: x.masked_fill(x > 0, n),
        lambda x, n: torch.full_like(x, n),
        lambda x, n: F.pad(x, (1, 1), value=n),
        lambda x, n: torch.where(x > 0, x, n),
        lambda x, n: torch.add(x, x, alpha=n),
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_number_that_does_not_fit_is_refused(function, dynamic):
    x, compiled = (
        torch.tensor([0, 3, 9], dtype=torch.int8),
        compile_strictly(function, dynamic=dynamic),
    )
    assert_close(compiled(x, 5), function(x, 5))
    for f in (function, compiled):
        with pytest.raises(RuntimeError, match="overflow"):
            f(x, 1000)


def test_number_wraps_where_eagers_does():
    assert_like_eager(lambda x: x + 1000, torch.tensor([0, 127], dtype=torch.int8))


def test_gradient_of_a_complex_factor():
    def f(t):
        return torch.exp(1j * t) / (2 - 1j)

    t = torch.arange(3.0)
    assert_close(gradients(compile_strictly(f), t), gradients(f, t))


@pytest.mark.parametrize("training", [False, True])
def test_batch_norm_with_a_weight_of_higher_rank(training):
    def f(x, weight, bias):
        return F.batch_norm(x, torch.zeros(3), torch.ones(3), weight, bias, training).sin()

    x, weight, bias = torch.randn(2, 3, 4, 4), torch.randn(1, 3, 1, 1), torch.randn(1, 3, 1, 1)
    assert_like_eager(f, x, weight, bias)


@pytest.mark.parametrize("hidden", [(slice(None), slice(None), 2), (5, slice(None), 2)])
@pytest.mark.parametrize("factor", [0, 1e-12])
def test_small_weights_hide_huge_inputs_of_a_conv(hidden, factor):
    w, x = torch.randn(64, 32, 3, 3) / 17, torch.randn(8, 32, 16, 16)
    w[hidden] *= factor
    x[:, :, 7:] = -1e9
    x = x.contiguous(memory_format=torch.channels_last)
    got = compile_strictly(lambda x, w: F.conv2d(x, w, padding=1))(x, w)
    assert_close(got[:, 5, :7], F.conv2d(x, w, padding=1)[:, 5, :7], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    "settings",
    [(12,), (3, 1, 1), (11, 1, 0), (3, 2, 1, True), (5, 3, 2, True, False), (2, 3), (4, 4, 2)],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_gradient_of_average_pooling(settings, dynamic):
    def f(x):
        return F.avg_pool2d(x, *settings).sin()

    x = torch.randn(2, 3, 12, 14)
    assert_close(gradients(compile_strictly(f, dynamic=dynamic), x), gradients(f, x))


def test_bad_index_stores_nothing_and_names_its_line():
    def store(cache, position, row):
        cache.index_copy_(0, position, row)

    cache, line = torch.arange(32.0).view(8, 4), store.__code__.co_firstlineno + 1
    with pytest.raises(IndexError, match=rf"test_values.py:{line}.*index_copy"):
        compile_strictly(store)(cache, torch.tensor([8]), -torch.ones(1, 4))
    assert_close(cache, torch.arange(32.0).view(8, 4))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_float_remainder_is_exact(dtype):
    special = torch.tensor([0, -0.0, 1e-42, 3, -3, 1e30, math.inf, math.nan], dtype=dtype)
    b = torch.randn(4000, dtype=dtype)
    multiples = b * torch.randint(-30, 56, b.shape).to(dtype).exp2().mul(1.7).round()
    a = torch.cat([multiples, multiples.nextafter(b * 0), special.repeat(8)])
    b = torch.cat([b, b, special.repeat_interleave(8)])
    got = compile_strictly(torch.fmod)(a, b)
    # Eager's vector kernel gives NaN where the quotient overflows, and its scalar one does not.
    want = torch.stack([x.fmod(y) for x, y in zip(a, b)])
    assert_close(got, want, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(got.signbit() | got.isnan(), want.signbit() | want.isnan())


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
@pytest.mark.parametrize("dynamic", [False, True])
def test_padding_from_the_edges(mode, dynamic):
    def f(x):
        return [F.pad(x, amounts, mode) for amounts in ((2, 0), (1, 3, 2, 2), (-1, 4, 3, -2))]

    assert_like_eager(f, torch.randn(2, 6, 7), dynamic=dynamic)


def test_large_results_that_aten_makes_faster():
    def f(x):
        y = x.double().abs()
        return torch.complex(x.sin(), x.t()), (x + 1).cdouble(), y**y, torch._foreach_pow([y], [y])

    assert_like_eager(f, torch.randn(128, 128))
