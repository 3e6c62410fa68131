"""Gradients, and what is kept for them."""

import contextlib
import copy
import gc
import logging
import weakref

import pytest
import torch
import torch.nn.functional as F
from harness import compile_strictly, relative_error
from models import MODELS
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint


def leaves(*shapes):
    return [torch.randn(shape, requires_grad=True) for shape in shapes]


def assert_gradients_like_eager(function, *inputs, compiled=None, **options):
    compiled = compiled or compile_strictly(function, **options)
    sources = [x for x in inputs if x.requires_grad]
    results = []
    for run in (compiled, function):
        torch.manual_seed(1)
        y = run(*inputs)
        tangent = torch.arange(y.numel()).view(y.shape).cos()
        results.append((y, torch.autograd.grad(y, sources, tangent)))
    assert_close(*results, rtol=1e-4, atol=1e-4)


def saved_by(function, *inputs):
    """The tensors kept for backward, weights aside."""
    saved = []
    function(*inputs)
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        function(*inputs)
    storages = {x.untyped_storage().data_ptr(): x for x in saved}
    return [x for x in storages.values() if not isinstance(x, nn.Parameter)]


def saved_bytes(function, *inputs):
    return sum(x.untyped_storage().nbytes() for x in saved_by(function, *inputs))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in ("resnet", "gpt2", "dlrm") else pytest.mark.slow)
        for name in MODELS
    ],
)
def test_model_gradients(name):
    model, inputs = MODELS[name]()
    ours = copy.deepcopy(model.train())
    for run in (model, compile_strictly(ours, fallback_random=True)):
        torch.manual_seed(1)
        y = run(*inputs)
        y.backward(torch.randn(y.shape))

    def gradients(module):
        return [p.grad.flatten() for p in module.parameters() if p.grad is not None]

    assert relative_error(torch.cat(gradients(ours)), torch.cat(gradients(model))) < 1e-3
    assert_close(dict(ours.named_buffers()), dict(model.named_buffers()), rtol=1e-4, atol=1e-4)


def test_dynamic_sizes_compile_once():
    def f(x, w, b):
        return F.layer_norm(x @ w, (8,), b, b).log_softmax(1).flatten().cumsum(0)[1:] * x.shape[0]

    compiled = compile_strictly(f, dynamic=True)
    for rows in (3, 5):
        inputs = leaves((rows, 6), (6, 8), (8,))
        assert_gradients_like_eager(f, *inputs, compiled=compiled)
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1


def test_pointwise_chain_saves_one_tensor():
    def f(a, b, c):
        return (a + b + c).cos().cos().sigmoid()

    inputs = leaves(*[(64, 64)] * 3)
    assert saved_bytes(compile_strictly(f), *inputs) == inputs[0].nbytes
    assert_gradients_like_eager(f, *inputs)


def test_norm_is_recomputed_from_its_statistics():
    model = nn.Sequential(nn.LayerNorm(64), nn.GELU(), nn.Linear(64, 64))
    (x,) = leaves((32, 64))
    assert saved_bytes(compile_strictly(model), x) == x.nbytes + 2 * 32 * 4


def test_cross_entropy_stores_nothing_of_the_logits_size():
    (logits,), target = leaves((16, 100)), torch.randint(100, (16,))
    saved = saved_by(compile_strictly(F.cross_entropy), logits, target)
    assert [x.data_ptr() for x in saved if x.numel() > 16] == [logits.data_ptr()]
    assert_gradients_like_eager(F.cross_entropy, logits, target)


def _two_products(x, w):
    return ((x @ w).sin() @ w).sin()


def test_checkpoint_saves_only_its_inputs():
    def f(x, w):
        return checkpoint(_two_products, x, w, use_reentrant=False)

    inputs = leaves((64, 8), (8, 8))
    assert saved_bytes(compile_strictly(f), *inputs) == sum(x.nbytes for x in inputs)
    assert_gradients_like_eager(f, *inputs)


@pytest.mark.parametrize(("budget", "activations"), [(1.0, 3), (0.0, 1)])
def test_memory_budget(budget, activations):
    x, w = leaves((64, 8), (8, 8))
    with torch._functorch.config.patch(activation_memory_budget=budget):
        compiled = compile_strictly(_two_products)
        assert saved_bytes(compiled, x, w) == activations * x.nbytes + w.nbytes
        assert_gradients_like_eager(_two_products, x, w, compiled=compiled)


def test_nothing_is_recomputed_from_an_overwritten_input():
    def f(x, state):
        y = (x * (state[1:] + 1)).sin()
        state.mul_(3)
        return y

    got, want = (torch.ones(8, requires_grad=True) for _ in range(2))
    compile_strictly(f)(got, torch.arange(9.0)).sum().backward()
    f(want, torch.arange(9.0)).sum().backward()
    assert_close(got.grad, want.grad)


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("hooks", [False, True])
def test_an_input_that_gains_a_gradient_is_saved_as_it_was(hooks, step):
    def f(state, x):
        first = x.sin()
        return (state.add_(x).sin() * first).sin()

    def run(function):
        state, x = torch.ones(20 * step)[::step], torch.linspace(0, 1, 20, requires_grad=True)
        # Hooks hide from autograd that what was saved has changed.
        hiding = torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda t: t)
        with hiding if hooks else contextlib.nullcontext():
            y = function(state, x)
        return state, torch.autograd.grad(y.sum(), x)

    assert_close(run(compile_strictly(f)), run(f))


def test_accumulation_retained_graph_and_idle_parameters():
    model = nn.ModuleList(nn.Linear(4, 4) for _ in range(3))
    model[0].requires_grad_(False)
    ours, x = copy.deepcopy(model), torch.randn(5, 4)

    def f(layers, x):
        return layers[1](layers[0](x).tanh()).sin().sum()

    for loss in (compile_strictly(f)(ours, x), f(model, x)):
        loss.backward(retain_graph=True)
        loss.backward()
    assert_close([p.grad for p in ours.parameters()], [p.grad for p in model.parameters()])


def test_backward_frees_what_was_saved():
    compiled, inputs, saved = compile_strictly(_two_products), leaves((64, 8), (8, 8)), []

    def watch(x):
        saved.append(weakref.ref(x))
        return x

    compiled(*inputs)
    with torch.autograd.graph.saved_tensors_hooks(watch, lambda x: x):
        loss = compiled(*inputs).sum()
    loss.backward()
    gc.collect()
    assert len(saved) == 4
    assert {id(ref()) for ref in saved} <= set(map(id, [None, *inputs]))


alive_in_backward = []


@torch.library.custom_op("nvprims_test::count_alive", mutates_args=())
def count_alive(x: torch.Tensor) -> torch.Tensor:
    alive_in_backward[:] = [ref for ref in alive_in_backward if ref() is not None]
    return x.clone()


count_alive.register_fake(torch.empty_like)
count_alive.register_autograd(lambda _, gradient: count_alive(gradient))


def test_each_saved_tensor_is_freed_before_backward_ends():
    def f(x, w):
        return (((count_alive(x) + 1).tanh() @ w).tanh() @ w).tanh() @ w

    compiled, inputs, saved = compile_strictly(f, fallback=True), leaves((4096, 32), (32, 32)), []
    assert_gradients_like_eager(lambda x, w: f(x, w / 8) / 64, *inputs, fallback=True)
    compiled(*inputs)
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: saved.append(x) or x, lambda x: x.detach()
    ):
        loss = compiled(*inputs).sum()
    alive_in_backward[:] = [weakref.ref(x.untyped_storage()) for x in saved if x.numel() > 4096]
    assert len(alive_in_backward) == 3
    saved.clear()
    loss.backward()
    assert alive_in_backward == []


def test_bf16_autocast():
    model = nn.Sequential(nn.Linear(16, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 8))
    ours, x = copy.deepcopy(model), torch.randn(12, 16)
    for run in (model, compile_strictly(ours)):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            y = run(x)
        assert y.dtype == torch.bfloat16
        y.float().square().sum().backward()
    for got, want in zip(ours.parameters(), model.parameters(), strict=True):
        assert got.grad.dtype == torch.float32
        assert relative_error(got.grad, want.grad) < 2e-2


def test_double_backward_is_a_clear_error():
    (x,) = leaves((4,))
    with pytest.raises(RuntimeError, match=r"double backward|create_graph"):
        (slope,) = torch.autograd.grad(compile_strictly(torch.sin)(x).sum(), x, create_graph=True)
        slope.sum().backward()


def test_statistics_of_a_16_bit_batch_norm_are_saved_in_f32():
    def f(x, w, b):
        return F.batch_norm(x, None, None, w, b, training=True)

    x = (torch.randn(8, 4, 16, 16) + 50).bfloat16()
    w, b = (torch.randn(4, requires_grad=True) for _ in "wb")
    tangent = torch.randn_like(x)
    got, want = (torch.autograd.grad(g(x, w, b), w, tangent) for g in (compile_strictly(f), f))
    assert_close(got, want, rtol=1e-3, atol=1e-2)


def _attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


@pytest.mark.parametrize("dynamic", [False, True])
def test_attention_with_shared_heads(dynamic):
    inputs = leaves((2, 4, 24, 16), (2, 2, 24, 16), (2, 2, 24, 16))
    assert_gradients_like_eager(_attention, *inputs, dynamic=dynamic)


def test_small_attention_saves_only_its_inputs():
    inputs = leaves((2, 4, 24, 16), (2, 2, 24, 16), (2, 2, 24, 16))
    assert saved_bytes(compile_strictly(_attention), *inputs) == sum(x.nbytes for x in inputs)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_group_norm(memory_format):
    x = (torch.randn(3, 12, 5, 7) + 9).to(memory_format=memory_format).requires_grad_()
    assert_gradients_like_eager(lambda x, w, b: F.group_norm(x, 3, w, b), x, *leaves(12, 12))


def test_a_saved_output_is_stored_once_and_its_change_is_noticed():
    (x,) = leaves((8, 8))
    y, z = compile_strictly(lambda x: (y := x.cumsum(0), y.sin()))(x)
    assert [saved.data_ptr() for saved in y.grad_fn.saved_tensors] == [y.data_ptr()]
    y.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        z.sum().backward()


def test_each_checkpoint_saves_its_input():
    def f(x, w):
        for _ in range(3):
            x = checkpoint(
                lambda x: F.layer_norm(_two_products(x, w), (8,)), x, use_reentrant=False
            )
        return x

    x, w = leaves((64, 8), (8, 8))
    assert saved_bytes(compile_strictly(f), x, w) == 3 * x.nbytes + w.nbytes
    assert_gradients_like_eager(f, x, w.detach().div(8).requires_grad_())


class _CountsBackwards(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, total):
        ctx.save_for_backward(total)
        return x.sin()

    @staticmethod
    def backward(ctx, gradient):
        (total,) = ctx.saved_tensors
        scaled = gradient * total
        total.add_(gradient)
        return scaled, None


def test_backward_changes_an_input():
    results = []
    for run in (compile_strictly(_CountsBackwards.apply), _CountsBackwards.apply):
        x, total = torch.ones(4, requires_grad=True), torch.arange(4.0)
        y = run(x, total)
        results.append([total.clone(), *torch.autograd.grad(y.sum(), x), total])
    assert_close(*results)


class _NoisyGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x + torch.rand_like(x)

    @staticmethod
    def backward(ctx, gradient):
        return gradient + torch.rand_like(gradient)


def test_each_backward_draws_anew():
    (x,) = leaves(64)
    loss = compile_strictly(_NoisyGradient.apply)(x).sum()
    first, second = (torch.autograd.grad(loss, x, retain_graph=True)[0] for _ in range(2))
    assert not torch.equal(first, second)


@pytest.mark.parametrize("dynamic", [False, True])
def test_hooks_that_pytorch_inlines(dynamic):
    pack, unpack = torch.fx.symbolic_trace(lambda x: -x), torch.fx.symbolic_trace(lambda x: -x)
    with torch.autograd.graph.saved_tensors_hooks(pack, unpack):
        assert_gradients_like_eager(_two_products, *leaves((16, 8), (8, 8)), dynamic=dynamic)


def test_compiled_autograd(monkeypatch):
    # With pytest's handler, PyTorch logs the graph, and so gives it a module that users' lack.
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])
    x, w = leaves((16, 8), (8, 8))
    want = torch.autograd.grad(_two_products(x, w).sum(), (x, w))
    # The second graph comes from the cache.
    for _ in range(2):
        torch._dynamo.reset()
        x.grad = w.grad = None
        loss = compile_strictly(_two_products)(x, w).sum()
        with torch._dynamo.compiled_autograd._enable(torch.compile(backend="nvprims")):
            loss.backward()
        assert_close((x.grad, w.grad), want, rtol=1e-4, atol=1e-4)


def test_nested_regions():
    region = torch.compiler.nested_compile_region(_two_products)
    assert_gradients_like_eager(lambda x, w: region(region(x, w), w), *leaves((16, 8), (8, 8)))
