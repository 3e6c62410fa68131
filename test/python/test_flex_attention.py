import nvprims
import pytest
import torch
from harness import compile_strictly
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")


def _inputs(length, heads=4, dtype=torch.float32):
    query = torch.randn(2, length, 4, 32, dtype=dtype).transpose(1, 2)
    return query, *(torch.randn(2, heads, length, 32, dtype=dtype) for _ in range(2))


# The longer one takes its queries in blocks.
@pytest.mark.parametrize("length", [50, 768])
@pytest.mark.parametrize("dynamic", [False, True])
def test_scores_and_masks_read_the_users_tensors(length, dynamic):
    slopes, documents = torch.rand(4), torch.arange(length) // 20

    def sees(b, h, i, j):
        return (documents[i] == documents[j]) & (i > j)

    mask = create_block_mask(sees, None, None, length, length, device="cpu")

    def f(q, k, v):
        def score(s, b, h, i, j):
            return (s / 5).tanh() * 5 + slopes[h] * (j - i)

        return flex_attention(q, k, v, score, mask, scale=0.2, enable_gqa=True)

    inputs = _inputs(length, heads=2)
    got, want = compile_strictly(f, dynamic=dynamic)(*inputs), f(*inputs)
    assert_close(got, want)
    assert got.stride() == want.stride()


def test_bfloat16_with_no_functions():
    inputs = _inputs(64, dtype=torch.bfloat16)
    want = flex_attention(*(x.double() for x in inputs))
    errors = [f(*inputs) - want for f in (compile_strictly(flex_attention), flex_attention)]
    assert errors[0].norm() <= 1.1 * errors[1].norm()


@torch.no_grad()
def test_table_of_biases_is_not_spread_over_all_scores():
    length = 1024
    table = torch.randn(4, 2 * length)

    def f(q, k, v):
        return flex_attention(q, k, v, lambda s, b, h, i, j: s + table[h, i - j + length])

    inputs = _inputs(length)
    assert_close(compile_strictly(f)(*inputs), f(*inputs))
    assert f"{length}x{length}x" not in str(nvprims.explain(f, *inputs))
