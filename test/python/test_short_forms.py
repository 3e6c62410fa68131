"""The cheap forms of 16-bit activations, on every input."""

import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from harness import compile_strictly


def beside_zero(softmax):
    return lambda x: softmax(torch.stack([x, torch.zeros_like(x)], 1), 1)


FUNCTIONS = {
    "sigmoid": torch.sigmoid,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "tanh": torch.tanh,
    "softmax": beside_zero(torch.softmax),
    "log_softmax": beside_zero(torch.log_softmax),
}
# Eager's formulas cancel in the left tail, even in f64.
EXACT = {
    "gelu": lambda x: x / 2 * torch.erfc(-x / math.sqrt(2)),
    "gelu_tanh": lambda x: x * torch.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
}


@pytest.mark.parametrize("target", ["cpu", "cuda-sim", *["cuda"] * torch.cuda.is_available()])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_errs_by_one_ulp_or_as_much_as_eager(name, dtype, target):
    function = FUNCTIONS[name]
    x = torch.arange(-(1 << 15), 1 << 15, dtype=torch.int16).view(dtype)
    given = x.cuda() if target == "cuda" else x
    got = compile_strictly(function, target=target)(given).cpu().double()
    eager = function(x).double()
    exact, info = EXACT.get(name, function)(x.double()), torch.finfo(dtype)
    ulp = exact.abs().clamp(min=info.smallest_normal).log2().floor().exp2() * info.eps
    allowed = torch.maximum(ulp, (eager - exact).abs())
    same = (got == eager) | (got.isnan() & eager.isnan()) | (got == exact)
    wrong = ~(same | ((got - exact).abs() <= allowed))
    assert not wrong.any(), (x[wrong.nonzero()[:5, 0]], got[wrong][:5], exact[wrong][:5])
    zeros = (got == 0) & (exact == 0) & (eager == 0)
    assert torch.equal(got[zeros].signbit(), eager[zeros].signbit())
