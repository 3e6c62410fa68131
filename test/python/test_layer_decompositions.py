"""The layers that the compiler decomposes itself give eager's numbers at their edges."""

import pytest
import torch
import torch.nn.functional as F
from harness import assert_like_eager, compile_strictly
from torch.testing import assert_close


@pytest.mark.parametrize("dynamic", [False, True])
def test_pooling_at_the_edges(dynamic):
    def f(x):
        return (
            F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
            F.max_pool2d(x, (2, 3), (3, 1), (1, 0), dilation=2, return_indices=True),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool2d(x, (2, 4), 3, (1, 2), ceil_mode=True, count_include_pad=False),
            F.avg_pool2d(x, 3, divisor_override=5),
        )

    x = torch.randint(3, (2, 3, 8, 11)).float()
    x[0, 0], x[1, 0, 2, 2:4] = -torch.inf, torch.nan
    assert_like_eager(f, x, dynamic=dynamic)


@pytest.mark.parametrize("transposed", [False, True])
def test_f64_conv_and_its_gradients(transposed):
    def f(x, w, b):
        extra = [2, 0] if transposed else [0, 0]
        return torch.convolution(x, w, b, [2, 3], [1, 3], [3, 1], transposed, extra, 2)

    shapes = (4, 4, 8, 7), (4, 2, 2, 2), (4,)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    got, want = compile_strictly(f)(*inputs), f(*inputs)
    tangent = torch.randn_like(want)
    assert_close(got, want)
    assert_close(*(torch.autograd.grad(y, inputs, tangent) for y in (got, want)))


@pytest.mark.parametrize("activation", [F.relu, F.relu6, F.gelu, F.silu, F.hardswish, F.tanh])
def test_epilogue_keeps_nan_and_infinity(activation):
    def f(x, w, b):
        return activation(F.linear(x, w, b)), activation(F.conv1d(x.T[None], w[..., None], b))

    x = torch.tensor([torch.nan, torch.inf, -1e4, -3.0, 0.0, 1e-3, 7.0, 1e4]).unsqueeze(1)
    got = compile_strictly(f)(x, torch.ones(16, 1), torch.zeros(16))
    want = activation(x.double()).float().expand(8, 16)
    assert_close(got, (want, want.T[None]), equal_nan=True)


@pytest.mark.parametrize("masks", [(), ("src_mask",), ("src_key_padding_mask",), "both"])
@pytest.mark.parametrize("settings", [{}, {"norm_first": True, "activation": "gelu"}])
@torch.no_grad()
def test_encoder_layer_in_inference(settings, masks):
    layer = torch.nn.TransformerEncoderLayer(16, 2, 24, batch_first=True, **settings).eval()
    padding = torch.arange(5) >= torch.tensor([[5], [2], [0]])
    given = {"src_mask": torch.ones(5, 5).triu(1).bool(), "src_key_padding_mask": padding}
    given = given if masks == "both" else {name: given[name] for name in masks}
    x = torch.randn(3, 5, 16)
    assert_close(compile_strictly(layer)(x, **given), layer(x, **given), equal_nan=True)
