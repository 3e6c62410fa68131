"""A hundred steps of training follow eager's loss curve."""

import copy

import pytest
import torch
import torch.nn.functional as F
from harness import compile_strictly
from models import MODELS
from torch.testing import assert_close

pytestmark = pytest.mark.slow

STEPS = 100


def gpt2_task():
    """Next-token prediction on sequences that count up, with a tied head."""
    model, _ = MODELS["gpt2"]()
    tokens = (torch.randint(100, (8, 8, 1)) + torch.arange(13)) % 100

    def loss(model, inputs, targets):
        logits = model(inputs) @ model.model.wte.weight.T
        return F.cross_entropy(logits.flatten(0, 1), targets.flatten())

    return model, loss, [(t[:, :-1].contiguous(), t[:, 1:].contiguous()) for t in tokens], 0.1


def resnet_task():
    model, _ = MODELS["resnet"]()

    def loss(model, images, labels):
        return F.cross_entropy(model(images), labels)

    return (
        model,
        loss,
        [(torch.randn(8, 3, 48, 48), torch.randint(10, (8,))) for _ in range(4)],
        5e-4,
    )


def train(model, loss, batches, rate, seed):
    model = copy.deepcopy(model).train()
    optimizer = torch.optim.SGD(model.parameters(), lr=rate)
    torch.manual_seed(seed)
    curve = []
    for step in range(STEPS):
        optimizer.zero_grad()
        value = loss(model, *batches[step % len(batches)])
        value.backward()
        optimizer.step()
        curve.append(value.item())
    return torch.tensor(curve)


@pytest.mark.parametrize("task", [gpt2_task, resnet_task])
def test_follows_eager(task):
    model, loss, batches, rate = task()
    want = train(model, loss, batches, rate, seed=0)
    got = train(model, compile_strictly(loss, fallback_random=True), batches, rate, seed=0)
    assert want[-8:].mean() < 0.9 * want[:8].mean()
    assert_close(got, want, rtol=1e-2, atol=0)


def test_philox_dropout_ends_within_the_spread_of_eager():
    model, loss, batches, rate = gpt2_task()
    compiled = compile_strictly(loss)

    def final_losses(function, seeds):
        return torch.stack([train(model, function, batches, rate, s)[-8:].mean() for s in seeds])

    eager = final_losses(loss, range(8))
    assert eager.min() < final_losses(compiled, range(5)).median() < eager.max()
