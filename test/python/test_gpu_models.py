"""Real models on the simulator, with the attention ops that CUDA tensors would trace."""

import copy

import pytest
import torch
from cuda_attention import cuda_attention
from harness import compile_strictly, relative_error
from models import MODELS
from torch import nn


def resnet18():
    from torchvision.models import resnet18

    return resnet18(num_classes=10).eval(), (torch.randn(4, 3, 40, 40),)


def encoder_layer():
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    return layer.eval(), (torch.randn(2, 13, 32), torch.ones(13, 13, dtype=torch.bool).triu(1))


CASES = [
    (resnet18, "flash"),
    (MODELS["bert"], "efficient"),
    (MODELS["gpt2"], "cudnn"),
    (MODELS["llama"], "flash"),
    (encoder_layer, "efficient"),
]


def without_dropout(model):
    for module in model.modules():
        for name in ("p", "dropout", "attention_dropout"):
            if isinstance(getattr(module, name, None), float):
                setattr(module, name, 0.0)
    return model


@pytest.mark.parametrize(("build", "kind"), CASES)
@torch.no_grad()
def test_inference(build, kind):
    model, inputs = build()
    with cuda_attention(kind):
        got = compile_strictly(model, target="cuda-sim")(*inputs)
    assert relative_error(got, model(*inputs)) < 1e-5


@pytest.mark.parametrize(("build", "kind"), CASES)
def test_training(build, kind):
    model, inputs = build()
    eager = copy.deepcopy(without_dropout(model).train())
    want = eager(*inputs)
    weights = torch.randn_like(want)
    want.backward(weights)
    with cuda_attention(kind):
        got = compile_strictly(model, target="cuda-sim")(*inputs)
        got.backward(weights)

    def gradients(module):
        return torch.cat([p.grad.flatten() for p in module.parameters() if p.grad is not None])

    assert relative_error(got, want) < 1e-4
    assert relative_error(gradients(model), gradients(eager)) < 1e-3
    torch.testing.assert_close(model.state_dict(), eager.state_dict(), rtol=1e-3, atol=1e-4)


@torch.no_grad()
def test_pretrained_model_generates_eagers_tokens():
    import transformers

    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    prompt = transformers.AutoTokenizer.from_pretrained(name)("A compiler is", return_tensors="pt")
    settings = {"max_new_tokens": 8, "do_sample": False, "pad_token_id": 0}
    want = model.generate(**prompt, **settings)
    model.forward = compile_strictly(model.forward, dynamic=None, target="cuda-sim")
    with cuda_attention("flash"):
        assert torch.equal(model.generate(**prompt, **settings), want)
