"""A compiled optimiser step changes the parameters in place, as eager does."""

import copy

import pytest
import torch
from harness import TARGET
from torch.testing import assert_close

OPTIMIZERS = {
    "sgd": lambda p, **kwargs: torch.optim.SGD(p, 0.1, 0.9, weight_decay=0.01, **kwargs),
    "adamw": lambda p, **kwargs: torch.optim.AdamW(p, 0.01, **kwargs),
}


@pytest.mark.parametrize("foreach", [False, True])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_steps_match_eager(name, foreach):
    ours = torch.nn.Linear(7, 5)
    theirs = copy.deepcopy(ours)
    compiled, eager = (OPTIMIZERS[name](m.parameters(), foreach=foreach) for m in (ours, theirs))
    step = torch.compile(
        compiled.step, backend="nvprims", options={"fallback": False, "target": TARGET}
    )
    address = ours.weight.data_ptr()
    for _ in range(4):
        for a, b in zip(ours.parameters(), theirs.parameters()):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        step()
        eager.step()
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] > 0
    assert ours.weight.data_ptr() == address
    assert_close(ours.state_dict(), theirs.state_dict())
