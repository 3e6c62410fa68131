"""Attention with dropout, which runs in tiles on the CPU."""

import pytest
import torch
import torch.nn.functional as F
from harness import compile_strictly, relative_error
from nvprims._training.attention import ATTENTION
from torch.utils.checkpoint import checkpoint

P = 0.25


def run(function, inputs):
    torch.manual_seed(1)
    result = function(*inputs)
    gradient = torch.linspace(-1, 1, result.numel()).view(result.shape).to(result.dtype)
    return result, *torch.autograd.grad(result, inputs[:3], gradient)


def draw(dtype=torch.float32, heads=4, length=150):
    shapes = (2, 4, length, 16), (2, heads, length, 16), (2, heads, length, 24)
    return [torch.randn(shape).to(dtype).requires_grad_() for shape in shapes]


def with_our_mask(**settings):
    """Eager's formula, with the elements that a compiled dropout of the scores' shape keeps."""

    def attend(q, k, v, mask=None):
        ones = torch.ones(*q.shape[:-1], k.size(-2))
        keep = compile_strictly(lambda x: F.dropout(x, P), target="cpu")(ones)
        eye = torch.eye(k.size(-2)).expand(*k.shape[:-1], -1)
        weights = F.scaled_dot_product_attention(q.float(), k.float(), eye, mask, **settings)
        return (weights * keep @ v.float().repeat_interleave(4 // v.size(1), 1)).to(q.dtype)

    return attend


@pytest.mark.parametrize(
    ("dtype", "heads", "mask", "settings", "dynamic"),
    [
        (torch.float32, 4, None, {"is_causal": True}, False),
        (torch.float32, 4, torch.arange(150) // 3 < torch.arange(150)[:, None], {}, False),
        (torch.float32, 2, torch.randn(2, 1, 1, 150), {"enable_gqa": True}, False),
        (torch.float32, 4, None, {"scale": 0.3, "is_causal": True}, True),
        (torch.float32, 4, torch.randn(150, 150, requires_grad=True), {}, False),
        (torch.bfloat16, 4, None, {}, False),
    ],
)
def test_results_and_gradients_match_eager(dtype, heads, mask, settings, dynamic):
    def attend(q, k, v, mask):
        return F.scaled_dot_product_attention(q, k, v, mask, dropout_p=P, **settings)

    inputs = [*draw(dtype, heads), mask]
    compiled = compile_strictly(attend, target="cpu", dynamic=dynamic)
    for got, expected in zip(run(compiled, inputs), run(with_our_mask(**settings), inputs)):
        assert got.dtype == expected.dtype
        assert relative_error(got, expected) < (1e-5 if dtype == torch.float32 else 1e-2)


def attend(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, dropout_p=P, is_causal=True)


def test_under_a_checkpoint_and_autocast():
    def f(*inputs):
        with torch.autocast("cpu"):
            return checkpoint(attend, *inputs, use_reentrant=False)

    inputs = draw()
    got = run(compile_strictly(f, target="cpu"), inputs)
    assert got[0].dtype == torch.bfloat16
    for ours, expected in zip(got, run(with_our_mask(is_causal=True), inputs)):
        assert relative_error(ours.float(), expected) < 2e-2


def test_no_score_is_saved():
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        compile_strictly(attend, target="cpu")(*draw(length=512))
    assert saved
    assert not any(x.is_floating_point() and x.numel() >= 2 * 4 * 512 * 512 for x in saved)


def test_the_op_that_stands_for_it_matches_eager_when_nothing_is_compiled():
    inputs = draw()
    got = run(lambda *xs: ATTENTION(*xs, dropout_p=P, is_causal=True), inputs)
    torch.testing.assert_close(got, run(attend, inputs))
