"""Matmuls that are kernels of our own: frozen, quantised, and in attention."""

import pytest
import torch
import torch.nn.functional as F
import transformers
from harness import assert_like_eager, compile_strictly
from torch.testing import assert_close

SIZES = {"vocab_size": 200, "num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 128}
CONFIGS = {
    "gpt2": lambda: transformers.GPT2LMHeadModel(transformers.GPT2Config(**SIZES)),
    "llama": lambda: transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**SIZES, intermediate_size=288, num_key_value_heads=2)
    ),
    "bert": lambda: transformers.BertForMaskedLM(
        transformers.BertConfig(**SIZES, intermediate_size=288)
    ),
}


@pytest.mark.parametrize("freezing", [False, True])
@pytest.mark.parametrize(
    "name, dtype", [("gpt2", torch.float32), ("llama", torch.bfloat16), ("bert", torch.float32)]
)
@torch.no_grad()
def test_logits_have_the_same_bits_in_any_batch(name, dtype, freezing):
    model = CONFIGS[name]().to(dtype).eval()
    tokens = torch.randint(200, (17, 3 if freezing else 70))
    logits = compile_strictly(lambda x: model(x).logits, freezing=freezing)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        alone = logits(tokens[:1])
    finally:
        torch.set_num_threads(threads)
    assert_close(alone, model(tokens[:1]).logits, rtol=0.02, atol=dtype.itemsize**-6)
    for batch in (2, 5, 17):
        assert torch.equal(logits(tokens[:batch])[:1], alone)


class Quantised(torch.nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.register_buffer("weight", torch.randint(-128, 128, (96, 256), dtype=torch.int8))
        self.register_buffer("scales", torch.rand(96, dtype=dtype) / 256)

    def forward(self, x):
        return torch._weight_int8pack_mm(x, self.weight, self.scales)


@pytest.mark.parametrize("freezing", [False, True])
@pytest.mark.parametrize("rows", [1, 30])
@torch.no_grad()
def test_int8_sums_may_exceed_float16(rows, freezing):
    model, x = Quantised(torch.float16), torch.randn(rows, 256, dtype=torch.float16) * 100
    exact = F.linear(x.double(), model.weight.double()) * model.scales.double()
    assert_close(compile_strictly(model, freezing=freezing)(x), exact.half(), rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("queries", [1, 3, 40])
@torch.no_grad()
def test_grouped_attention_on_a_masked_cache(queries):
    def attend(q, k, v, filled):
        return F.scaled_dot_product_attention(q, k, v, filled, enable_gqa=True)

    q = torch.randn(2, 6, queries, 32, dtype=torch.bfloat16)
    k, v = (torch.randn(2, 2, 75, 32, dtype=torch.bfloat16) for _ in "kv")
    filled = torch.arange(75).expand(1, 1, queries, 75) < 50
    exact = attend(q.double(), k.double(), v.double(), filled)
    assert_close(compile_strictly(attend)(q, k, v, filled), exact.bfloat16())


@pytest.mark.parametrize("rows", [1, 30])
@torch.no_grad()
def test_long_sum_of_equal_terms_does_not_drift(rows):
    x, w = torch.full((rows, 100_000), 0.1), torch.full((16, 100_000), 0.7)
    exact = F.linear(x.double(), w.double()).float()
    assert_close(compile_strictly(F.linear, target="cpu")(x, w), exact, rtol=1e-5, atol=0)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("causal", [False, True])
def test_attention_and_its_gradients_in_several_tiles(causal, dynamic):
    def attend(q, k, v, mask):
        return F.scaled_dot_product_attention(q, k, v, mask, 0, causal, scale=0.2, enable_gqa=True)

    inputs = [torch.randn(2, heads, 300, 24, requires_grad=True) for heads in (6, 3, 3)]
    mask = None if causal else torch.ones(2, 1, 300, 300, dtype=torch.bool).tril(-70).triu(-200)
    gradient = torch.randn_like(inputs[0])
    compiled = compile_strictly(attend, dynamic=dynamic, target="cpu")
    with torch.profiler.profile() as profile:
        got = (y := compiled(*inputs, mask)), torch.autograd.grad(y, inputs, gradient)
    want = (y := attend(*inputs, mask)), torch.autograd.grad(y, inputs, gradient)
    assert_close(got, want, rtol=1e-4, atol=1e-5)
    assert [event.name for event in profile.events()].count("nvprims_tasks") == 2


@pytest.mark.parametrize("dynamic", [False, True])
@torch.no_grad()
def test_attention_that_is_written_out_runs_in_tiles(dynamic):
    def attend(q, k, v, shown):
        scores = torch.einsum("bihd,bjhd->bhij", q, k).tanh().masked_fill(~shown, -torch.inf)
        return scores.softmax(-1) @ v.transpose(1, 2)

    inputs = *torch.randn(3, 2, 150, 3, 20), torch.ones(150, 150, dtype=torch.bool).tril()
    compiled = compile_strictly(attend, dynamic=dynamic, target="cpu")
    with torch.profiler.profile() as profile:
        assert_close(compiled(*inputs), attend(*inputs))
    assert "nvprims_tasks" in [event.name for event in profile.events()]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("flaw", [None, "key", "value", "query", "empty row"])
@torch.no_grad()
def test_skipping_hidden_keys_changes_nothing(flaw, dynamic):
    def attend(q, k, v, hidden):
        return (q @ k.mT).masked_fill(hidden, -torch.inf).div(4).softmax(-1) @ v

    q, k, v = torch.randn(3, 2, 3, 300, 16)
    hidden = ~torch.ones(300, 300, dtype=torch.bool).tril().triu(-40)
    if flaw == "empty row":
        hidden[50:180] = True
    elif flaw:
        {"query": q, "key": k, "value": v}[flaw][1, 2, 170, 3] = torch.inf
    got = compile_strictly(attend, dynamic=dynamic, target="cpu")(q, k, v, hidden)
    assert_close(got, attend(q, k, v, hidden), equal_nan=True)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "layer, shape",
    [
        (lambda: torch.nn.Conv1d(1, 70, 10, stride=5), (2, 1, 2003)),
        (lambda: torch.nn.Conv2d(3, 64, 7, stride=2, padding=3), (2, 3, 37, 301)),
        (lambda: torch.nn.Conv2d(4, 9, (2, 3), padding=2, dilation=2), (3, 4, 20, 5)),
        (lambda: torch.nn.Conv3d(2, 16, 3, padding=(0, 1, 2)), (1, 2, 5, 6, 19)),
        (lambda: torch.nn.Conv2d(32, 85, 1), (2, 32, 21, 23)),
    ],
)
@torch.no_grad()
def test_frozen_convolution_with_a_channels_first_result(layer, shape, dynamic):
    conv, x = layer(), torch.randn(shape)
    x[0, 0, ..., 3] = torch.nan
    assert_like_eager(lambda x: conv(x).relu(), x, dynamic=dynamic, freezing=True)


@torch.no_grad()
def test_transposed_result_with_a_padded_operand():
    linear = torch.nn.Linear(32, 70)

    def f(x, extra):
        return (linear(x) + F.pad(extra, (96, 0)).T).T.contiguous()

    assert_like_eager(f, torch.randn(400, 32), torch.randn(70, 304), freezing=True)


@pytest.mark.parametrize("shape", [(1, 160, 14, 14), (2, 144, 29, 31), (3, 200, 7, 2)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@torch.no_grad()
def test_windows_on_strips_of_channels(shape, dtype):
    conv = torch.nn.Conv2d(shape[1], shape[1], 3, padding=1, groups=shape[1]).to(dtype)
    x = torch.randn(shape, dtype=dtype).contiguous(memory_format=torch.channels_last)
    assert_like_eager(conv, x, freezing=True)
    assert_like_eager(lambda x: F.max_pool2d(x, 3, 1, 1), x, exact=True)
