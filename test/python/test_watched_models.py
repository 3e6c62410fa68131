"""A call does not walk a model that is unchanged, and notices every change that Dynamo would."""

import copy
import gc
import threading
import weakref

import nvprims
import pytest
import torch
from harness import TARGET, compile_strictly, graphs_compiled
from nvprims._calling import native
from nvprims._dynamo import watch
from torch import nn
from torch.nn.utils import parametrize
from torch.testing import assert_close


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(16, 16), nn.BatchNorm1d(16)
        self.register_buffer("shift", torch.randn(16))
        self.scale, self.bounds, self.powers = 2, (-3, 3), [1, 2]

    def forward(self, x):
        y = self.norm(self.linear(x)) * self.scale + self.shift
        return y.clamp(*self.bounds) ** self.powers[0]


class Negated(Layer):
    def forward(self, x):
        return -super().forward(x)


class Doubled(nn.Module):
    def forward(self, weight):
        return 2 * weight


def make_model():
    return nn.Sequential(Layer(), Layer(), Layer()).eval()


def warm_up(model, **options):
    compiled, x = compile_strictly(model, **options), torch.randn(4, 16)
    for _ in range(3):
        compiled(x)
    return compiled, x


@pytest.fixture
def walks(monkeypatch):
    """Lists each time that Dynamo's guards or a search for tensors walk a watched object."""
    seen = []

    def spy(function):
        return lambda *args: seen.append(function) or function(*args)

    bridge, make_follower = native.bridge(), native.bridge().make_follower
    monkeypatch.setattr(watch._Watcher, "_renew", spy(watch._Watcher._renew))
    monkeypatch.setattr(bridge, "make_follower", lambda paths: spy(make_follower(paths)))
    return seen


def reverse_layers(model):
    model._modules = dict(reversed(model._modules.items()))


def replace_dictionary(model):
    model[1].__dict__ = {**vars(model[1]), "scale": 7}


CHANGES = {
    "attribute": lambda m: setattr(m[1], "scale", 3),
    "tuple": lambda m: setattr(m[1], "bounds", (-1, 1)),
    "list": lambda m: m[1].powers.reverse(),
    "setting": lambda m: setattr(m[2].norm, "eps", 0.5),
    "mode": lambda m: m.train(),
    "parameter": lambda m: setattr(m[1].linear, "weight", nn.Parameter(torch.randn(16, 16))),
    "no bias": lambda m: setattr(m[1].linear, "bias", None),
    "buffer": lambda m: setattr(m[1], "shift", torch.randn(16)),
    "statistics": lambda m: setattr(m[1].norm, "running_mean", torch.randn(16)),
    "in place": lambda m: m[1].linear.weight.mul_(2),
    "state": lambda m: m.load_state_dict(make_model().state_dict()),
    "assigned state": lambda m: m.load_state_dict(make_model().state_dict(), assign=True),
    "data": lambda m: setattr(m[1].linear.weight, "data", torch.randn(16, 16)),
    "strides": lambda m: setattr(m[1].linear.weight, "data", m[1].linear.weight.data.t()),
    "sizes": lambda m: setattr(m[1].linear.bias, "data", torch.randn(1)),
    "tied": lambda m: setattr(m[1].linear, "weight", m[0].linear.weight),
    "module": lambda m: m.__setitem__(1, Layer().eval()),
    "other module": lambda m: setattr(m[1], "norm", nn.Tanh()),
    "appended": lambda m: m.append(nn.Tanh()),
    "deleted": lambda m: m.__delitem__(0),
    "order": reverse_layers,
    "dictionary": replace_dictionary,
    "class": lambda m: setattr(m[1], "__class__", Negated),
    "forward": lambda m: setattr(m[1], "forward", torch.cos),
    "parametrized": lambda m: parametrize.register_parametrization(
        m[1].linear, "weight", Doubled()
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@torch.no_grad()
def test_a_change_is_noticed(change):
    model = make_model()
    compiled, x = warm_up(model, freezing=True)
    before = model(x)
    CHANGES[change](model)
    expected = copy.deepcopy(model)(x)
    assert not torch.allclose(expected, before)
    assert_close(compiled(x), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, torch.enable_grad])
def test_an_unchanged_model_is_not_walked(mode, walks):
    with mode():
        model = make_model()
        compiled, x = warm_up(model)
        assert walks
        walks.clear()
        assert_close(compiled(x), model(x))
    assert not walks


@torch.no_grad()
def test_a_model_is_watched_again_after_a_change_that_keeps_its_graph(walks):
    model = make_model()
    compiled, x = warm_up(model)
    before = graphs_compiled()
    model[0].linear.weight = nn.Parameter(torch.randn(16, 16))
    for _ in range(40):
        assert_close(compiled(x), model(x))
    walks.clear()
    compiled(x)
    assert not walks
    assert graphs_compiled() == before


@torch.no_grad()
@torch._dynamo.config.patch(use_recursive_dict_tags_for_guards=True)
def test_dynamos_own_shortcut_hides_no_change():
    model = make_model()
    compiled, x = warm_up(model)
    model[1].norm.eps = 0.5
    assert_close(compiled(x), model(x))


def test_a_weight_that_starts_to_learn_gets_its_gradient():
    model = make_model()
    weight = model[1].linear.weight.requires_grad_(False)
    compiled, x = warm_up(model)
    weight.requires_grad_(True)
    got, want = (torch.autograd.grad(f(x).sum(), weight) for f in (compiled, model))
    assert_close(got, want)


def test_models_that_share_a_graph_keep_their_own_weights_on_any_thread():
    models, x = [make_model() for _ in range(4)], torch.randn(4, 16)
    compiled = compile_strictly(lambda model, x: model(x), freezing=True)
    results = {}

    @torch.no_grad()
    def serve(model):
        results[model] = [compiled(model, x) for _ in range(50)]

    serve(models[0])
    before = graphs_compiled()
    threads = [threading.Thread(target=serve, args=(model,)) for model in models]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for model in models:
        assert_close(results[model], [model(x).detach()] * 50)
    assert graphs_compiled() == before


@torch.no_grad()
def test_a_watch_keeps_nothing_alive():
    compiled, x = compile_strictly(lambda model, x: model(x)), torch.randn(4, 16)
    model = make_model()
    for _ in range(3):
        compiled(model, x)
    weight, whole = weakref.ref(model[1].linear.weight), weakref.ref(model)
    model[1] = Layer().eval()
    gc.collect()
    assert weight() is None
    assert_close(compiled(model, x), model(x))
    del model
    gc.collect()
    assert whole() is None


@torch.no_grad()
def test_the_reason_for_another_graph_names_the_change():
    model = make_model()
    compiled, x = warm_up(model)
    model[2].norm.eps = 0.5
    with (
        torch._dynamo.config.patch(error_on_recompile=True),
        pytest.raises(torch._dynamo.exc.RecompileError, match=r"\['norm'\]\.eps == 1e-05"),
    ):
        compiled(x)


@pytest.mark.parametrize("dropped", ["scale", ""])
@torch.no_grad()
def test_a_guard_that_the_user_filters_out_stays_out(dropped):
    model = make_model()
    compiled, x = warm_up(
        model, guard_filter_fn=lambda guards: [dropped not in guard.name for guard in guards]
    )
    model[0].linear.bias = nn.Parameter(torch.randn(16))
    expected = model(x)
    model[1].scale = 5
    assert_close(compiled(x), expected)


@torch.no_grad()
def test_a_backend_around_ours_gets_tensors():
    given = []

    def wrapper(graph, inputs):
        run = nvprims.backend(graph, inputs, options={"target": TARGET})
        return lambda *args: given.extend(args) or run(*args)

    model, x = make_model(), torch.randn(4, 16)
    assert_close(torch.compile(model, backend=wrapper)(x), model(x))
    assert {isinstance(x, torch.Tensor) for x in given} == {True}
