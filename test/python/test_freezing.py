import copy
import gc
import weakref

import pytest
import torch
from harness import compile_strictly, graphs_compiled
from nvprims._calling import frozen
from torch import nn
from torch.testing import assert_close


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.head = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.Linear(4, 3)
        self.norm.running_mean.normal_()
        self.norm.running_var.uniform_(0.5, 2)
        self.eval()

    def forward(self, x):
        return self.head(self.norm(self.conv(x)).relu())


def images():
    return torch.randn(2, 2, 6, 6)


@torch.no_grad()
def test_module_is_left_unchanged():
    model, x = Block(), images()
    before = copy.deepcopy(model.state_dict())
    assert_close(compile_strictly(model, freezing=True)(x), model(x))
    assert_close(model.state_dict(), before, rtol=0, atol=0)


@torch.no_grad()
def test_instances_share_code_and_keep_their_own_weights():
    models, x = [Block(), Block()], images()
    compiled = [compile_strictly(model, freezing=True) for model in models]
    for i in (0, 1, 0, 1):
        assert_close(compiled[i](x), models[i](x))
    assert graphs_compiled() == 1


@torch.no_grad()
def test_new_weights_at_an_old_address_are_not_confused():
    memory = {name: value.numpy().copy() for name, value in Block().state_dict().items()}
    x = images()
    for _ in range(3):
        model = Block()
        for name, value in model.state_dict().items():
            memory[name][...] = value.numpy()
        model.load_state_dict({k: torch.from_numpy(v) for k, v in memory.items()}, assign=True)
        assert_close(compile_strictly(model, freezing=True)(x), model(x))
        storage = weakref.ref(model.conv.weight.untyped_storage())
        del model
        torch._dynamo.utils.counters.clear()
        gc.collect()
        assert storage() is None


@torch.no_grad()
def test_without_freezing_each_change_shows():
    model, x = Block(), images()
    compiled = compile_strictly(model)
    for tensor in (model.conv.weight, model.norm.running_mean, model.head.weight):
        compiled(x)
        tensor.data.mul_(-2)
        assert_close(compiled(x), model(x))


@torch.no_grad()
def test_buffer_that_the_model_changes_is_not_frozen():
    model, x = Block().train(), images()
    eager, compiled = copy.deepcopy(model), compile_strictly(model, freezing=True)
    for _ in range(2):
        assert_close(compiled(x), eager(x))
    assert_close(model.state_dict(), eager.state_dict())


def load_other_weights(model):
    model.load_state_dict(Block().state_dict())


def step_with_a_fused_optimizer(model):
    for parameter in model.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.optim.SGD([model.conv.weight, model.head.weight], lr=1, fused=True).step()


def gather_statistics(model):
    model.train()(images() * 5)
    model.eval()


def gather_statistics_compiled(model):
    compile_strictly(model.train(), freezing=True)(images() * 5)
    model.eval()


def move_to_shared_memory(model):
    model.share_memory().head.weight.mul_(2)


@pytest.mark.parametrize(
    "change",
    [
        load_other_weights,
        step_with_a_fused_optimizer,
        gather_statistics,
        gather_statistics_compiled,
        move_to_shared_memory,
    ],
)
@torch.no_grad()
def test_changed_weights_are_folded_again(change):
    model, x = Block(), images()
    compiled = compile_strictly(model, freezing=True)
    for _ in range(2):
        compiled(x)
        change(model)
        assert_close(compiled(x), model(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["conv.bias", "norm.weight", "head.bias"])
@torch.no_grad()
def test_a_write_to_a_short_vector_shows_whether_it_is_folded_or_not(name):
    model, x = Block(), images()
    compiled = compile_strictly(model, freezing=True)
    compiled(x)
    model.get_parameter(name).data.add_(1)
    assert_close(compiled(x), model(x), rtol=1e-4, atol=1e-4)


class Table(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.zeros(32, 32))
        self.plain = torch.zeros(32, 32)

    def forward(self, x):
        return x @ self.keys.exp() + x @ self.plain.exp()


@torch.no_grad()
def test_plain_attribute_and_a_buffer_that_another_graph_writes():
    table, x = Table(), torch.randn(4, 32)
    read = compile_strictly(table, freezing=True)
    write = compile_strictly(lambda values: table.keys.copy_(values), freezing=True)
    for _ in range(3):
        assert_close(read(x), table(x))
        write(torch.randn(32, 32))
        assert_close(read(x), table(x))
        table.plain.data.normal_()


@torch.no_grad()
def test_buffer_stops_being_frozen_once_a_later_graph_writes_it(monkeypatch):
    table, x = Table(), torch.randn(4, 32)
    table.scale = torch.nn.Parameter(torch.randn(32))
    read = compile_strictly(lambda x: table(x) * table.scale.exp(), freezing=True)
    write = compile_strictly(lambda values: table.keys.copy_(values), freezing=True)
    for _ in range(2):
        read(x)
        write(torch.randn(32, 32))
    folds = []
    monkeypatch.setattr(frozen, "_Instance", lambda *args: folds.append(args))
    assert_close(read(x), table(x) * table.scale.exp())
    assert not folds
