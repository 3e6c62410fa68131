"""3 x 3 convolutions by Winograd's method, and the cases that must not take it."""

import random

import pytest
import torch
import torch.nn.functional as F
from harness import compile_strictly, relative_error
from torch import nn
from torch.testing import assert_close


def calls_library(function, *inputs):
    with torch.profiler.profile() as profile:
        function(*inputs)
    return "nvprims_conv" in [event.name for event in profile.events()]


@pytest.mark.parametrize("seed", range(16))
@torch.no_grad()
def test_random_sizes(seed):
    rng = random.Random(seed)
    stride = rng.choice([1, 1, 2])
    channels = rng.choice([16, 19, 64] if stride == 1 else [64, 70])
    filters = rng.choice([16, 48, 80, 128] if stride == 1 else [64, 96])
    batch, height, width = rng.choice([(41, 7, 7), (5, 23, 20), (2, 58, 58), (1, 9, 471)])
    conv = nn.Conv2d(channels, filters, 3, stride, (rng.randint(1, 2), rng.randint(0, 2)))
    x = torch.randn(batch, channels, height, width)
    residual = torch.randn_like(conv(x))

    def f(x, residual):
        return F.silu(conv(x) + residual)

    compiled = compile_strictly(f, dynamic=seed % 4 == 0, freezing=seed % 3 > 0, target="cpu")
    assert_close(compiled(x, residual), f(x, residual))
    assert not calls_library(compiled, x, residual)


@pytest.mark.parametrize("dynamic", [False, True])
def test_gradient_for_the_input(dynamic):
    conv = nn.Conv2d(32, 24, 3, padding=(0, 2)).requires_grad_(False)
    x = torch.randn(6, 32, 15, 18, requires_grad=True)
    compiled = compile_strictly(conv, dynamic=dynamic, target="cpu")
    got, want = (torch.autograd.grad(f(x).square().sum(), x)[0] for f in (compiled, conv))
    assert relative_error(got, want) < 1e-6


@torch.no_grad()
def test_dynamic_sizes_down_to_nothing():
    conv = nn.Conv2d(32, 32, 3, padding=1)
    compiled = compile_strictly(conv, dynamic=True, freezing=True, target="cpu")
    for batch, height, width in [(3, 20, 21), (2, 3, 2), (2, 2, 300), (70, 2, 3), (0, 4, 4)]:
        x = torch.randn(batch, 32, height, width)
        assert_close(compiled(x), conv(x))


@pytest.mark.parametrize("freezing", [False, True])
@pytest.mark.parametrize("value", [torch.inf, torch.nan, 3e38])
@torch.no_grad()
def test_input_that_the_transforms_would_spoil(value, freezing):
    conv, x = nn.Conv2d(32, 64, 3, padding=1), torch.randn(2, 32, 20, 20)
    compiled = compile_strictly(lambda x: conv(x).relu(), freezing=freezing, target="cpu")
    assert not calls_library(compiled, x)
    x[1, 3, 5, 5:7] = value
    got, want = compiled(x), conv(x).relu()
    assert_close(got, want, equal_nan=True, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("freezing", [False, True])
@pytest.mark.parametrize("factor", [0, 1e-4])
@torch.no_grad()
def test_masked_filters_do_not_see_what_they_hide(factor, freezing):
    conv, x = nn.Conv2d(32, 64, 3, padding=1), torch.randn(2, 32, 20, 20)
    conv.weight[:, :, 2] *= factor
    x[:, :, 10] = 1e4
    got = compile_strictly(conv, freezing=freezing, target="cpu")(x)
    assert relative_error(got[:, :, :10], conv(x)[:, :, :10]) < 2e-6
