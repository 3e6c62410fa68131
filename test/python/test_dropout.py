"""Dropout in training, which stores a seed in place of its mask."""

import math

import pytest
import torch
import torch.nn.functional as F
from harness import compile_strictly
from test_training import assert_gradients_like_eager, saved_bytes
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torchvision.ops import stochastic_depth

P = 0.25
KINDS = {
    "plain": lambda x: F.dropout(x, P),
    "in_place": lambda x: F.dropout(x * 1, P, inplace=True),
    "channels": lambda x: F.dropout2d(x, P),
    "alpha": lambda x: F.alpha_dropout(x, P, training=True),
    "stochastic_depth": lambda x: stochastic_depth(x, P, "row"),
    "rand_like": lambda x: x * (torch.rand_like(x) >= P),
    "rand": lambda x: x * (torch.rand(x.shape) >= P),
    "checkpointed": lambda x: checkpoint(F.dropout, x, P, use_reentrant=False),
}


def assert_rate(flags, rate):
    deviation = math.sqrt(rate * (1 - rate) / flags.numel())
    assert abs(flags.double().mean().item() - rate) < 5 * deviation


def run(compiled, *shape):
    x = torch.ones(shape, requires_grad=True)
    y = compiled(x)
    y.sum().backward()
    return y.detach(), x.grad


@pytest.mark.parametrize("kind", KINDS)
def test_backward_draws_the_mask_of_forward(kind):
    compiled, shape = compile_strictly(KINDS[kind]), (4000, 3, 2, 2)
    y, gradient = run(compiled, *shape)
    assert torch.equal(y > 0, gradient > 0)
    assert_rate(y[:, 0, 0, 0] > 0, 1 - P)
    assert saved_bytes(compiled, torch.ones(shape, requires_grad=True)) == 8


def test_dynamic_sizes():
    compiled = compile_strictly(lambda x: F.dropout(x.repeat(2, 1), P).sum(0), dynamic=True)
    for shape in ((5, 700), (9, 300)):
        y, gradient = run(compiled, *shape)
        assert_close(gradient.sum(0), y)
        assert_rate(gradient == 0, P * P)


def test_masks_are_independent():
    compiled = compile_strictly(lambda x: torch.stack([F.dropout(x), F.dropout(x)]))
    masks = torch.cat([run(compiled, 20000)[0] for _ in range(2)]) > 0
    shifted = torch.cat([masks.roll(shift, 1) for shift in (0, 1, 4)])
    assert_close(torch.corrcoef(shifted.float()), torch.eye(12), rtol=0, atol=0.035)


def test_seed_and_generator_state_repeat_a_run():
    compiled = compile_strictly(KINDS["plain"])
    run(compiled, 1000)
    torch.manual_seed(7)
    first = run(compiled, 1000)
    state = torch.get_rng_state()
    second = run(compiled, 1000)
    assert not torch.equal(first[0], second[0])
    torch.set_rng_state(state)
    assert_close(run(compiled, 1000), second, rtol=0, atol=0)
    torch.manual_seed(7)
    assert_close(run(compiled, 1000), first, rtol=0, atol=0)


@pytest.mark.parametrize(("p", "training"), [(0.0, True), (1.0, True), (0.5, False)])
def test_nothing_random(p, training):
    def f(x):
        return F.dropout(x, p, training) + torch.native_dropout(x, p, training)[0]

    assert_gradients_like_eager(f, torch.randn(50, requires_grad=True))


def test_probability_outside_the_unit_interval():
    compiled = compile_strictly(lambda x: torch.native_dropout(x, 1.5, True)[0])
    with pytest.raises(Exception, match="between 0 and 1"):
        compiled(torch.ones(4, requires_grad=True))


def test_attention_dropout():
    def f(value):
        zeros = torch.zeros(1, 1, 64, 4)
        return F.scaled_dot_product_attention(zeros, zeros, value, dropout_p=P)

    value = torch.eye(64).view(1, 1, 64, 64).requires_grad_()
    weights = compile_strictly(f)(value)
    weights.sum().backward()
    assert_rate(weights > 0, 1 - P)
    assert_close(value.grad[..., 0], weights.sum(2))


@pytest.mark.parametrize("kind", ["plain", "channels", "checkpointed"])
def test_fallback_random_draws_as_eager_does(kind):
    x = torch.randn(6, 5, 2, 2, requires_grad=True)
    assert_gradients_like_eager(KINDS[kind], x, fallback_random=True)
