"""Values, types and errors are eager's."""

import math

import pytest
import torch
import torch.nn.functional as F
from harness import assert_like_eager, compile_strictly
from torch.testing import assert_close

SPECIAL = [0.0, -0.0, 1.0, -2.5, 3.5, 1e-30, 1e30, torch.inf, -torch.inf, torch.nan]


def test_take_with_a_single_index():
    assert_like_eager(torch.take, torch.randn(3, 4).t(), torch.tensor(-2), exact=True)


def test_promotion_ranks_tensors_above_scalars():
    def f(byte, half, zero_d, flag):
        return (
            byte + 3,
            byte * 0.5,
            byte + zero_d,
            half * zero_d,
            flag + byte,
            flag + 1,
            byte / byte,
            byte > 2.5,
            half == 0.1,
            torch.where(flag, byte, 1.5),
            torch.cat([byte, half]),
        )

    byte, half = torch.tensor([1, 3, 255], dtype=torch.uint8), torch.tensor([0.1, 2, 3]).half()
    zero_d, flag = torch.tensor(0.3, dtype=torch.float64), torch.tensor([True, False, True])
    assert_like_eager(f, byte, half, zero_d, flag, exact=True)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_floats_round_once_for_each_op(dtype):
    def f(x, y):
        return x * 0.3371, x + 0.3371, x / 7, (x * y + x) * y, x.float() - x.float().to(dtype)

    assert_like_eager(f, *torch.randn(2, 999).to(dtype), exact=True)


def test_special_values():
    def f(a, b):
        chosen = a.maximum(b), a.fmin(b), a.clamp(-1, 1), a.relu(), a.nan_to_num()
        return *chosen, a // b, a.copysign(b), a.signbit(), a.isinf(), a.asinh(), a.acosh()

    values = torch.tensor(SPECIAL)
    assert_like_eager(f, values.unsqueeze(1), values)


@pytest.mark.parametrize(("dtype", "value"), [(torch.float32, 89.25), (torch.float64, 710.25)])
def test_hyperbolic_functions_stay_finite_just_past_the_overflow_of_exp(dtype, value):
    x = torch.full((67,), -value, dtype=dtype)
    sinh, cosh = compile_strictly(lambda x: (x.sinh(), x.cosh()))(x)
    assert_close(sinh, torch.full_like(x, math.sinh(-value)))
    assert_close(cosh, torch.full_like(x, math.cosh(-value)))


def test_integer_division_with_mixed_signs():
    def f(a, b):
        return a % b, a // b, a.fmod(b), a.div(b, rounding_mode="trunc")

    a = torch.tensor([-(2**60) - 1, -13, -12, 0, 12, 13, 2**60 + 1])
    assert_like_eager(f, a, torch.tensor([[-7], [-4], [1], [4]]), exact=True)


def test_complex_numbers():
    def f(z, w):
        return z * w + 1j, z.abs(), (z.conj() / w).exp(), torch.view_as_real(z * 2).sum(0)

    assert_like_eager(f, *torch.randn(2, 5, 3, dtype=torch.complex64))


def test_empty_and_zero_dimensional_tensors():
    def f(empty, scalar):
        product = empty.t() @ empty
        return empty.sum(0), empty.mean(), empty + scalar, product, scalar.softmax(0), scalar.sum()

    assert_like_eager(f, torch.empty(0, 3), torch.tensor(2.0))


def test_advanced_indexing():
    def f(x, i, j):
        updated = x.index_put((i, j), x[0, 0], accumulate=True)
        return x[i, j], x[:, i], x[i, :, j], updated, x.index_put((x > 0,), x.new_tensor(2.0))

    assert_like_eager(f, torch.randn(4, 4, 4), torch.tensor([[0], [-1]]), torch.tensor([3, 3, -4]))


def test_nested_inputs_and_outputs():
    def f(batch):
        return {"sum": batch["a"] + batch["b"][0], "rest": [batch["b"][1].exp(), None, 3]}

    assert_like_eager(f, {"a": torch.randn(3), "b": [torch.randn(3), torch.randn(2)]})


@pytest.mark.parametrize(
    ("function", "bad"),
    [
        (lambda x, i: F.embedding(i, x), -1),
        (lambda x, i: x[i], 4),
        (lambda x, i: x[i], -5),
        (lambda x, i: x[i - i, i], 4),
        (lambda x, i: x.index_add(0, i, x[:2]), 4),
        (lambda x, i: F.cross_entropy(x[:2], i), 4),
    ],
)
def test_bad_index_raises_and_the_next_call_works(function, bad):
    compiled, x, valid = compile_strictly(function), torch.randn(4, 4), torch.tensor([0, 3])
    with pytest.raises(IndexError):
        compiled(x, torch.tensor([0, bad]))
    assert_close(compiled(x, valid), function(x, valid))


def test_integer_division_by_zero_raises():
    with pytest.raises(RuntimeError, match="(?i)division"):
        compile_strictly(lambda a, b: a // b)(torch.tensor([1, 2]), torch.tensor([1, 0]))


def test_random_numbers_follow_the_seed():
    compiled = compile_strictly(lambda x: (torch.rand_like(x), F.dropout(x), torch.randn_like(x)))
    x = torch.ones(20000)
    torch.manual_seed(1)
    first, second = compiled(x), compiled(x)
    torch.manual_seed(1)
    assert_close(compiled(x), first, rtol=0, atol=0)
    draws = torch.stack([*first, *second])
    assert_close(draws.corrcoef(), torch.eye(6), rtol=0, atol=0.04)
    assert_close(draws[:3].mean(1), torch.tensor([0.5, 1, 0]), rtol=0, atol=0.04)
    assert_close(draws[:3].var(1), torch.tensor([1 / 12, 1, 1]), rtol=0, atol=0.05)


def test_fallback_random_draws_what_eager_draws():
    def f(x):
        return F.dropout(x.t() * 2, 0.3), torch.rand_like(x), torch.randn(3), F.dropout1d(x)

    compiled, x = compile_strictly(f, fallback_random=True), torch.randn(9, 7)
    torch.manual_seed(1)
    got = compiled(x)
    torch.manual_seed(1)
    assert_close(got, f(x))


def test_reshape_under_vmap_and_grad_compiles():
    def loss(x):
        return x.t().reshape(-1).sin().flatten().sum()

    assert_like_eager(lambda x: torch.vmap(torch.func.grad(loss))(x), torch.randn(3, 4, 5))
