"""Sorts, scans, searches and sampling, and the models that are built on them."""

import math

import pytest
import torch
from harness import assert_like_eager, compile_strictly
from torch._higher_order_ops.associative_scan import associative_scan_op
from torch._higher_order_ops.scan import scan
from torch.testing import assert_close


def with_specials(*shape):
    x = (torch.randn(shape) * 4).round()
    x.view(-1)[torch.randperm(x.numel())[:6]] = torch.tensor([math.nan, math.inf, -0.0] * 2)
    return x


@pytest.mark.parametrize("length", [9, 40, 96, 97, 3000])
def test_sorts_are_stable_with_nan_greatest(length):
    def function(x):
        counts = 2, min(length, 100)
        tops = [x.topk(k, largest=k == 2).values for k in counts]
        return x.sort(stable=True), x.double().sort(descending=True, stable=True), tops, x.median(1)

    assert_like_eager(function, with_specials(3, length), exact=True)


def test_sorts_and_searches_take_dynamic_sizes():
    def function(x, y):
        return torch.searchsorted(x.sort().values, y, right=True), x.topk(3).values

    compiled = compile_strictly(function, dynamic=True)
    for length in (5, 700):
        assert_like_eager(function, with_specials(4, length), torch.randn(4, 7), compiled=compiled)


@pytest.mark.parametrize("length", [5, 13, 32, 300])
def test_running_ops_keep_nan_and_the_last_tie(length):
    def function(x):
        return x.cummax(1), x.cummin(0), x.logcumsumexp(1), (x / 4).cumprod(0)

    x = with_specials(37, length)
    x[0, :3] = -math.inf
    assert_like_eager(function, x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_a_running_product_overflows_only_where_eager_does(dtype):
    large = torch.finfo(dtype).max
    x = torch.tensor(
        [[0, 1, large, large, large, 2, 1], [1 / large, 1, large, large, 0.5, 0, 1]], dtype=dtype
    )
    assert_like_eager(lambda x: x.cumprod(1), x)


def test_a_scan_of_a_layer_is_a_loop():
    def function(state, xs, weight):
        def step(h, x):
            h = torch.tanh(h @ weight + x)
            return h, h.sum(1)

        return scan(step, state, xs)

    assert_like_eager(function, torch.randn(3, 8), torch.randn(5, 3, 8), torch.randn(8, 8))


@pytest.mark.parametrize("divides", [True, False])
def test_an_associative_scan_takes_its_operands_in_order(divides):
    """An integer division cannot be part of a combiner, so that scan is a loop."""

    def combine(a, b, c, d):
        return [a * c % 101, (b * c + d) % 101] if divides else [a * c, b * c + d]

    def function(a, b):
        return associative_scan_op(combine, [a, b], ())

    inputs = torch.randint(1, 5, (9, 3, 3)), torch.randint(9, (9, 3, 3))
    rows = [[x[0] for x in inputs]]
    for row in list(zip(*inputs))[1:]:
        rows.append(combine(*rows[-1], *row))
    assert_close(list(compile_strictly(function)(*inputs)), [torch.stack(x) for x in zip(*rows)])


def mixture_of_experts(x, router, experts):
    """Tokens are sorted by expert, and each expert takes at most `capacity` of them."""
    count, capacity = len(experts), len(x) // 2
    gates, chosen = (x @ router).softmax(-1).topk(2)
    expert, order = chosen.flatten().sort(stable=True)
    slot = torch.arange(len(expert)) - torch.searchsorted(expert, expert)
    fits, token, slot = (slot < capacity)[:, None], order // 2, slot.clamp(max=capacity - 1)
    inputs = x.new_zeros(count, capacity, x.shape[1]).index_put(
        (expert, slot), x[token] * fits, True
    )
    outputs = torch.bmm(inputs, experts).relu()[expert, slot]
    return torch.zeros_like(x).index_add(0, token, outputs * fits * gates.flatten()[order, None])


def test_a_mixture_of_experts_compiles_whole_with_its_gradients():
    inputs = [torch.randn(*shape, requires_grad=True) for shape in [(48, 16), (16, 8), (8, 16, 16)]]
    got, want = compile_strictly(mixture_of_experts)(*inputs), mixture_of_experts(*inputs)
    assert_close(got, want, rtol=1e-4, atol=1e-4)
    assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in (got, want)), rtol=1e-4, atol=1e-3)


def assert_frequencies(samples, probabilities):
    """Within five standard deviations, and exactly where a probability is zero."""
    expected = probabilities * samples.numel()
    counts = samples.flatten().bincount(minlength=len(probabilities))
    assert ((counts - expected).abs() <= 5 * expected.sqrt()).all()


def test_top_p_sampling_compiles_whole():
    def sample(logits):
        probabilities, tokens = logits.softmax(-1).sort(descending=True)
        kept = probabilities.masked_fill(probabilities.cumsum(-1) - probabilities > 0.8, 0)
        return tokens.gather(1, torch.multinomial(kept, 1))

    probabilities = torch.tensor([0.2, 0.005, 0.4, 0.3, *[0.005] * 19])
    samples = compile_strictly(sample)(probabilities.log().repeat(3000, 1))
    assert_frequencies(samples, probabilities * (probabilities > 0.1) / 0.9)


def test_distributions_have_their_frequencies():
    def draw(weights, x):
        return (
            torch.multinomial(weights, len(x), replacement=True),
            torch.multinomial(weights.expand(len(x), -1), 3),
            torch.randint(-2, 3, x.shape),
            x.clone().geometric_(0.5),
            x.clone().exponential_(2),
            x.clone().cauchy_(1, 2),
            x.clone().log_normal_(1, 2),
            torch.normal(x + 1, 2),
        )

    weights = torch.tensor([0, 1.0, 0, 3, 4, 0])
    with_, without, integers, trials, *reals = compile_strictly(draw)(weights, torch.zeros(8000))
    assert_frequencies(with_, weights / 8)
    assert_frequencies(without[:, 0], weights / 8)
    assert (without.sort().values == torch.tensor([1, 3, 4])).all()
    assert_frequencies(integers + 2, torch.full([5], 0.2))
    assert_frequencies(trials.long().clamp(max=3), torch.tensor([0, 0.5, 0.25, 0.25]))
    laws = torch.distributions
    for x, law in zip(
        reals, [laws.Exponential(2.0), laws.Cauchy(1, 2), laws.LogNormal(1, 2), laws.Normal(1, 2)]
    ):
        assert_frequencies((law.cdf(x) * 8).long().clamp(max=7), torch.full([8], 1 / 8))


@pytest.mark.parametrize("weights", [[0.0, 0.0], [1.0, -1.0], [1.0, math.nan]])
def test_weights_that_are_no_distribution_raise(weights):
    with pytest.raises(RuntimeError, match="probability tensor"):
        compile_strictly(lambda x: x.multinomial(1))(torch.tensor(weights))
