"""A call does not walk objects that are unchanged, and notices every change that Dynamo would."""

import copy
import gc
import sys
import threading
import types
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

OFFSET = 1
settings = types.ModuleType("settings")
settings.slope = 1


class Options:
    slope = 1


def make_scaler(factor):
    def scale(x, extra=1, *, more=1):
        return x * factor * extra * more + OFFSET

    return scale


class Layer(nn.Module):
    gain = 1

    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(16, 16), nn.BatchNorm1d(16)
        self.register_buffer("shift", torch.randn(16))
        self.scale, self.bounds, self.powers = 2, (-3, 3), [1, 2]
        self.scaler = make_scaler(2)
        self.first = self.second = Options()

    def forward(self, x):
        y = self.norm(self.linear(x)) * self.scale + self.shift
        return self.finish(y.clamp(*self.bounds) ** self.powers[0])

    def finish(self, y):
        y = self.scaler(y) / 2 * self.gain * self.first.slope * self.second.slope * settings.slope
        lengths = len(self.powers) + len(self.scaler.__name__) + len(type(self.first).__name__)
        return y + getattr(self, "lift", 0) + lengths / 8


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


def separate_options(model):
    model[1].second = Options()
    model[1].second.slope = 2


def replace_code(model):
    factor = 0

    def scale(x, extra=1, *, more=1):
        return x - factor

    model[1].scaler.__code__ = scale.__code__


CHANGES = {
    "attribute": lambda m: setattr(m[1], "scale", 3),
    "tuple": lambda m: setattr(m[1], "bounds", (-1, 1)),
    "list": lambda m: m[1].powers.reverse(),
    "longer list": lambda m: m[1].powers.append(3),
    "new attribute": lambda m: setattr(m[1], "lift", 2),
    "new buffer": lambda m: m[1].register_buffer("lift", torch.ones(16)),
    "hidden class attribute": lambda m: setattr(m[1], "gain", 2),
    "plain object": lambda m: setattr(m[1].first, "slope", 2),
    "alias": separate_options,
    "function": lambda m: setattr(m[1], "scaler", make_scaler(3)),
    "closure": lambda m: setattr(m[1].scaler.__closure__[0], "cell_contents", 3),
    "defaults": lambda m: setattr(m[1].scaler, "__defaults__", (2,)),
    "keyword defaults": lambda m: m[1].scaler.__kwdefaults__.update(more=2),
    "name of a class": lambda _: setattr(Options, "__name__", Options.__name__ + "s"),
    "name": lambda m: setattr(m[1].scaler, "__name__", "f"),
    "code": replace_code,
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


PATCHES = {
    "class attribute": (Layer, "gain", 2),
    "class of a plain object": (Options, "slope", 2),
    "new class attribute": (Layer, "lift", 2),
    "new attribute of a base": (nn.Module, "lift", 2),
    "property": (Options, "slope", property(lambda _: 3)),
    "global": (sys.modules[__name__], "OFFSET", 2),
    "global of a module": (settings, "slope", 2),
    "function of PyTorch's": (nn.functional, "linear", lambda x, *_: x),
}


@pytest.mark.parametrize("as_script", [False, True])
@pytest.mark.parametrize("patch", PATCHES)
@torch.no_grad()
def test_a_change_outside_the_model_is_noticed(patch, as_script, monkeypatch):
    if as_script:
        monkeypatch.setattr(settings, "__name__", "__main__")
    model = make_model()
    compiled, x = warm_up(model)
    before = model(x)
    monkeypatch.setattr(*PATCHES[patch], raising=False)
    assert not torch.allclose(model(x), before)
    assert_close(compiled(x), model(x), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_a_script_may_change_its_other_globals(walks, monkeypatch):
    monkeypatch.setattr(settings, "__name__", "__main__")
    compiled, x = warm_up(make_model())
    walks.clear()
    monkeypatch.setattr(settings, "step", 1, raising=False)
    compiled(x)
    assert not walks


class Slot:
    def __init__(self):
        self.total, self.weight = torch.zeros(4), 1


class Cache:
    def __init__(self):
        self.slots = [Slot() for _ in range(10)]


def accumulate(cache, x):
    for slot in cache.slots:
        x = slot.total.add_(x * slot.weight).sin()
    return x


def grow(cache, x):
    for slot in cache.slots:
        slot.total = torch.cat([slot.total, x])
    return slot.total.sum()


CACHE_CHANGES = {
    "none": lambda cache, x: None,
    "tensor": lambda cache, x: setattr(cache.slots[3], "total", torch.ones(4)),
    "sizes": lambda cache, x: cache.slots[9].total.resize_(1, 4),
    "number": lambda cache, x: setattr(cache.slots[3], "weight", 2),
    "slot": lambda cache, x: cache.slots.__setitem__(3, Slot()),
    "fewer slots": lambda cache, x: cache.slots.pop(),
    "same tensor twice": lambda cache, x: setattr(cache.slots[3], "total", cache.slots[2].total),
    "same as an argument": lambda cache, x: setattr(cache.slots[0], "total", x),
}


@pytest.mark.parametrize("change", CACHE_CHANGES)
def test_a_change_in_a_cache_is_noticed(change):
    def run(function):
        cache, x = Cache(), torch.arange(4.0)
        results = [function(cache, x) for _ in range(3)]
        CACHE_CHANGES[change](cache, x)
        return results, function(cache, x), x, [slot.total for slot in cache.slots]

    assert_close(run(compile_strictly(accumulate)), run(accumulate))


def test_an_argument_that_is_in_an_unchanged_cache_is_noticed():
    def run(function):
        cache = Cache()
        return [function(cache, torch.ones(4)) for _ in range(3)], function(
            cache, cache.slots[5].total
        )

    def subtract(cache, x):
        return accumulate(cache, x) - (x is cache.slots[5].total) * 1

    assert_close(run(compile_strictly(subtract)), run(subtract))


def test_each_new_cache_is_soon_watched(walks):
    compiled, x = compile_strictly(accumulate), torch.ones(4)
    for _ in range(3):
        cache = Cache()
        for step in range(40):
            walks.clear()
            compiled(cache, x)
            assert step < 2 or not walks


def test_caches_that_serve_few_calls_are_not_watched_for_long(monkeypatch):
    compiled, x, built = compile_strictly(accumulate), torch.ones(4), []
    compiled(Cache(), x)
    make = watch._Watch
    monkeypatch.setattr(watch, "_Watch", lambda *args: built.append(None) or make(*args))
    for _ in range(20):
        cache = Cache()
        for _ in range(5):
            compiled(cache, x)
    assert 0 < len(built) < 4


def test_a_finalizer_may_replace_a_tensor_at_any_moment():
    # A shorter tuple of tensors would come from a free list, which never starts a collection.
    cache, x = Cache(), torch.ones(4)
    cache.slots = [torch.ones(4) for _ in range(24)]

    class Request:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            cache.slots[3] = torch.ones(4)

    compiled = torch.compile(
        lambda cache, x: sum(cache.slots) + x, backend="nvprims", options={"target": TARGET}
    )
    thresholds = gc.get_threshold()
    for allocations in range(1, 40):
        for _ in range(40):
            compiled(cache, x)
        gc.collect(0)
        Request()
        gc.set_threshold(allocations)
        try:
            result = compiled(cache, x)
        finally:
            gc.set_threshold(*thresholds)
        assert_close(result, 25 * x)
        gc.collect(0)


def test_an_object_is_asked_whether_it_has_a_model():
    class Trainer:
        def step(self, x):
            return self.model(x) if hasattr(self, "model") else x

    trainer, x = Trainer(), torch.randn(4, 16)
    trainer.model = make_model()
    compiled = compile_strictly(trainer.step)
    for _ in range(3):
        assert_close(compiled(x), trainer.step(x))
    del trainer.model
    assert_close(compiled(x), x)


def test_a_cache_that_grows():
    def run(function):
        cache = Cache()
        return [function(cache, torch.full((4,), float(step))) for step in range(40)]

    assert_close(run(compile_strictly(grow, dynamic=None)), run(grow))


def test_the_sizes_in_a_cache_choose_the_graph_when_other_guards_are_skipped():
    def total(cache):
        return sum(slot.total.cos().sum() for slot in cache.slots)

    compiled, caches = compile_strictly(total), [Cache(), Cache()]
    caches[1].slots[4].total = torch.zeros(9)
    for cache in caches * 3:
        compiled(cache)
    with torch.compiler.set_stance(skip_guard_eval_unsafe=True):
        assert_close([*map(compiled, caches)], [*map(total, caches)])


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
