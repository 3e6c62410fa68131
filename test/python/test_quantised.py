"""Models whose weights torchao has quantised."""

import math
import random
import re
import sys

import nvprims
import pytest
import torch
from harness import compile_strictly, graphs_compiled, relative_error
from torch import nn
from torchao import quantization


def int4(group=32, **settings):
    return quantization.IntxWeightOnlyConfig(torch.int4, quantization.PerGroup(group), **settings)


def quantised(config, dtype=torch.float32, width=96):
    model = nn.Sequential(nn.Linear(width, 192), nn.SiLU(), nn.Linear(192, 70)).to(dtype)
    quantization.quantize_(model, config)
    return model.requires_grad_(False)


@pytest.mark.parametrize(
    ("config", "dtype", "width"),
    [
        (int4(), torch.bfloat16, 96),
        (int4(mapping_type=quantization.MappingType.ASYMMETRIC), torch.float32, 96),
        (int4(group=12), torch.float32, 36),
        (quantization.Int8WeightOnlyConfig(), torch.bfloat16, 96),
    ],
)
def test_a_row_matches_eager_and_has_the_same_bits_in_any_batch(config, dtype, width):
    model, x = quantised(config, dtype, width), torch.randn(19, width).to(dtype)
    compiled = compile_strictly(model, freezing=True, target="cpu")
    together = compiled(x)
    assert relative_error(together, model(x)) < (1e-5 if dtype == torch.float32 else 1e-2)
    assert torch.equal(compiled(x[:1]), together[:1])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("mapping", ["SYMMETRIC", "ASYMMETRIC"])
def test_an_int4_layer_errs_no_more_than_eager(dtype, mapping):
    layer = quantised(int4(mapping_type=quantization.MappingType[mapping]), dtype)[2]
    weight, x = layer.weight, torch.randn(33, 192).to(dtype)
    numbers = weight.qdata.view(70, 6, 32).double() - weight.zero_point[..., None]
    exact = x.double() @ (numbers * weight.scale[..., None]).view(70, 192).T + layer.bias
    compiled = compile_strictly(layer, freezing=True, target="cpu")
    assert relative_error(compiled(x), exact) <= 1.02 * relative_error(layer(x), exact)
    x[0, 5] = torch.inf
    torch.testing.assert_close(compiled(x)[0], layer(x)[0], equal_nan=True)


def test_int4_weights_that_the_program_expands_are_rounded_as_in_eager():
    layer, x = quantised(int4(), torch.bfloat16)[0], 3 * torch.eye(96, dtype=torch.bfloat16)

    def f(layer, x):
        return x @ layer.weight.dequantize().T

    assert torch.equal(compile_strictly(f, freezing=True, target="cpu")(layer, x), f(layer, x))


class ScaledBytes(nn.Module):
    """Every byte, times a scale of every significand and sign."""

    def __init__(self, exponent, zero):
        super().__init__()
        scales = torch.arange(128, 256) * 2.0 ** (exponent - 7)
        self.scales = nn.Buffer(torch.cat([scales, -scales]).bfloat16().view(256, 1))
        self.bytes = nn.Buffer(torch.arange(-128, 128, dtype=torch.int8).repeat(256, 1))
        self.zeros = nn.Buffer(torch.full((256, 1), zero, dtype=torch.int8))

    def forward(self, x):
        return x @ ((self.bytes.bfloat16() - self.zeros.bfloat16()) * self.scales).T


def test_expanded_weights_are_rounded_as_in_eager():
    # A factor of three tells a rounded weight from a result that is only rounded at the end.
    x = 3 * torch.eye(256, dtype=torch.bfloat16)
    compiled = compile_strictly(lambda model, x: model(x), freezing=True, target="cpu")
    for exponent, zero in [(-126, 0), (-7, 0), (0, -128), (0, 127), (102, 127)]:
        model = ScaledBytes(exponent, zero)
        assert torch.equal(compiled(model, x), model(x))
    huge = ScaledBytes(115, 127)
    assert relative_error(compiled(huge, x), huge(x)) < 2**-8


@pytest.mark.parametrize("config", [int4(), quantization.Int8WeightOnlyConfig()])
def test_guards_do_not_flatten_the_weights(config):
    model, x = quantised(config), torch.randn(1, 96)
    compiled = compile_strictly(model, freezing=True, target="cpu")
    expected = compiled(x)
    called = []
    sys.setprofile(lambda frame, *_: called.append(frame.f_code.co_name))
    try:
        with torch.compiler.set_stance("fail_on_recompile"):
            result = compiled(x)
    finally:
        sys.setprofile(None)
    assert torch.equal(result, expected)
    assert "holds" in called
    assert "__tensor_flatten__" not in called


def test_int4_weights_are_kept_in_half_a_byte(tmp_path, monkeypatch):
    monkeypatch.setenv("NVPRIMS_DUMP_DIR", str(tmp_path / "dump"))
    monkeypatch.setenv("NVPRIMS_CACHE_DIR", str(tmp_path / "cache"))
    compile_strictly(quantised(int4()), freezing=True, target="cpu")(torch.randn(1, 96))
    (dump,) = tmp_path.glob("dump/**/*split-constants*")
    (kept,) = re.findall(r"nvprims.call_once .* -> \((.*?)\)", dump.read_text())
    widths = {"i1": 1, "i8": 1, "i32": 4, "f32": 4}
    total = sum(
        torch.Size(map(int, sizes.split("x")[:-1])).numel() * widths[element]
        for sizes, element in re.findall(r"tensor<([\dx]*)(\w+)>", kept)
    )
    # The second layer is padded to 128 columns, and each group has a scale and a zero.
    assert total <= (96 * 192 + 192 * 128) * (1 / 2 + 5 / 32) + 1


def test_an_int4_weight_that_does_not_fit_is_an_error():
    model, x = quantised(int4()), torch.randn(2, 96)
    compiled = compile_strictly(model, freezing=True, target="cpu")
    compiled(x)
    model[0].weight.qdata[3, 5] = 9
    with pytest.raises(Exception, match="needs more than four bits"):
        compiled(x)
    model[0].weight.qdata[3, 5] = -8
    assert relative_error(compiled(x), model(x)) < 1e-5


@pytest.mark.parametrize("freezing", [False, True])
def test_only_another_setting_compiles_again(freezing):
    x = torch.randn(2, 96)
    compiled = compile_strictly(lambda model, x: model(x), freezing=freezing, target="cpu")
    compiled(quantised(int4()), x)
    before, other = graphs_compiled(), quantised(int4())
    other[0].weight.note = "an attribute that is not flattened"
    assert relative_error(compiled(other, x), other(x)) < 1e-5
    assert graphs_compiled() == before

    other[0].weight.target_dtype = torch.int8
    other[0].weight.qdata[3, 5] = 100
    assert relative_error(compiled(other, x), other(x)) < 1e-5
    assert graphs_compiled() == before + 1


class Int4Packed(nn.Module):
    def __init__(self, columns, dtype):
        super().__init__()
        nibbles = torch.randint(16, (columns, 256), dtype=torch.int32)
        self.register_buffer("packed", torch._convert_weight_to_int4pack_for_cpu(nibbles, 1))
        self.register_buffer("scales", (torch.randn(4, columns, 2) / 64).to(dtype))

    def forward(self, x):
        return torch._weight_int4pack_mm_for_cpu(x, self.packed, 64, self.scales)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize("columns", [128, 48])
def test_weights_that_aten_has_packed(columns, rows, dtype):
    model, x = Int4Packed(columns, dtype), torch.randn(rows, 256, dtype=dtype)
    compiled = compile_strictly(model, freezing=True, fallback=columns == 48, target="cpu")
    torch.testing.assert_close(compiled(x), model(x))


def test_weights_that_aten_has_packed_stay_in_nibbles():
    model, x = Int4Packed(128, torch.bfloat16), torch.randn(1, 256, dtype=torch.bfloat16)
    text = str(nvprims.explain(model, x, options={"freezing": True}))
    made = re.findall(r"(\d+(?:x\d+)*)x(i32|f32|i8)\b", text[text.index("first call only") :])
    sizes = [(math.prod(map(int, shape.split("x"))), kind) for shape, kind in made]
    assert (128 * 256 // 8, "i32") in sizes and (128 * 256, "f32") not in sizes


@pytest.mark.parametrize("freezing", [False, True])
def test_products_of_bytes_are_exact(freezing):
    weight = nn.Buffer(torch.randint(-128, -100, (40, 2500), dtype=torch.int8))
    model = nn.Module()
    model.weight, x = weight, torch.randint(-128, -100, (20, 2500), dtype=torch.int8)
    compiled = compile_strictly(
        lambda x: torch._int_mm(x, model.weight.t()), freezing=freezing, fallback=True
    )
    assert torch.equal(compiled(x), x.int() @ weight.int().t())


@pytest.mark.parametrize("seed", range(12))
def test_random_products_of_bytes(seed):
    rng = random.Random(seed)
    rows, depth, columns = (rng.choice([1, 3, 16, 50, 64, 131, 700]) for _ in range(3))

    def make(m, n):
        x = torch.randint(-128, 128, (m, n + 1), dtype=torch.int8)
        return rng.choice([x[:, 1:], x[:, 1:].contiguous(), x[:, 1:].T.contiguous().T])

    model, x, scales = nn.Module(), make(rows, depth), torch.rand(columns)
    model.weight = nn.Buffer(make(depth, columns))
    compiled = compile_strictly(
        lambda x: torch._int_mm(x, model.weight) * scales, freezing=seed % 2 == 0, fallback=True
    )
    assert torch.equal(compiled(x), (x.int() @ model.weight.int()) * scales)


def test_a_weight_that_has_been_seen_is_still_guarded():
    model, x = quantised(int4()), torch.randn(2, 96)
    compiled = compile_strictly(model, freezing=True, target="cpu")
    for _ in range(3):
        compiled(x)
    weight, before = model[0].weight, graphs_compiled()
    weight.scale = 2 * weight.scale
    assert relative_error(compiled(x), model(x)) < 1e-5
    assert graphs_compiled() == before

    weight.scale = weight.scale.t().contiguous().t()
    assert relative_error(compiled(x), model(x)) < 1e-5
    assert graphs_compiled() == before + 1

    weight.target_dtype = torch.int8
    weight.zero_point[3, 1] = 100
    assert relative_error(compiled(x), model(x)) < 1e-5
