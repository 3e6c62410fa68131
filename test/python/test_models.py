import pytest
import torch
from harness import compile_strictly, graphs_compiled, relative_error
from models import MODELS


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_frozen_model_matches_eager(name):
    model, inputs = MODELS[name]()
    got, want = compile_strictly(model, freezing=True)(*inputs), model(*inputs)
    assert got.stride() == want.stride()
    assert relative_error(got, want) < 1e-5


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("resnet", [(2, 3, 40, 48), (5, 3, 47, 35)]),
        ("gpt2", [(2, 9), (3, 17)]),
    ],
)
@torch.no_grad()
def test_one_compile_serves_all_sizes(name, shapes):
    model, (example,) = MODELS[name]()
    compiled = compile_strictly(model, dynamic=True)
    for shape in shapes:
        x = (torch.rand(shape) * 100).to(example.dtype)
        assert relative_error(compiled(x), model(x)) < 1e-5
    assert graphs_compiled() == 1


@torch.no_grad()
def test_autocast_is_as_accurate_as_eager():
    model, inputs = MODELS["vit"]()
    exact = model(*inputs)
    with torch.autocast("cpu", torch.bfloat16):
        got, want = compile_strictly(model)(*inputs), model(*inputs)
    assert got.dtype == want.dtype == torch.bfloat16
    assert relative_error(got, exact) < 2 * relative_error(want, exact)
