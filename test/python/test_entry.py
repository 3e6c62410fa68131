"""What enters a compiled graph need not be what it was traced with."""

import pytest
import torch
import torch.nn.functional as F
from harness import TARGET, assert_like_eager, compile_strictly
from torch.autograd import forward_ad
from torch.testing import assert_close


def compile_with_way_out(function, **settings):
    return compile_strictly(function, fallback=True, **settings)


def gradients(function, *inputs):
    leaves = [x.detach().clone().requires_grad_() for x in inputs]
    return torch.autograd.grad(function(*leaves).real.sum(), leaves)


def test_saved_tensors_come_back_in_another_layout():
    def f(x, w):
        return F.conv2d(x, w).square()

    inputs = torch.randn(2, 2, 5, 5), torch.randn(3, 2, 2, 2)
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x.detach().contiguous(), lambda x: x):
        got = gradients(compile_strictly(f), *inputs)
    assert_close(got, gradients(f, *inputs), rtol=1e-4, atol=1e-4)


def test_view_by_address_of_a_saved_tensor():
    def f(x):
        return x.as_strided((3,), (1,)).sin()

    x = torch.randn(4, 3)
    with torch.autograd.graph.saved_tensors_hooks(lambda x: x.t().contiguous().t(), lambda x: x):
        got = gradients(compile_strictly(f), x)
    assert_close(got, gradients(f, x))


@pytest.mark.parametrize(
    "flag", [torch.conj, torch._neg_view, lambda z: torch._efficientzerotensor(8, dtype=z.dtype)]
)
def test_tangent_with_a_lazy_flag(flag):
    z, tangent = torch.randn(8, dtype=torch.cfloat, requires_grad=True), torch.randn(8) * 1j + 1
    results = (f(z) for f in (compile_strictly(lambda z: z * z), lambda z: z * z))
    got, want = (torch.autograd.grad(y, z, flag(tangent))[0].clone() for y in results)
    assert_close(got, want)


def test_batched_tangents():
    def f(x, w):
        return (x @ w).tanh()

    x, w = torch.randn(3, requires_grad=True), torch.randn(3, 4, requires_grad=True)
    got, want = compile_strictly(f)(x, w), f(x, w)

    def jacobian(y):
        return torch.autograd.grad(y, (x, w), torch.eye(4), is_grads_batched=True)

    assert_close(jacobian(got), jacobian(want))


def test_dual_input_keeps_its_tangent():
    compiled, strict = compile_with_way_out(lambda x: x * x), compile_strictly(lambda x: x + x)
    with forward_ad.dual_level():
        x = forward_ad.make_dual(torch.tensor([3.0]), torch.ones(1))
        assert forward_ad.unpack_dual(compiled(x)).tangent == 6
        with pytest.raises(RuntimeError, match="dual tensor"):
            strict(x)


def change_and_add(x, y):
    return x.mul_(3) + y


PAIRS = [
    lambda t: (t[:4], t[8:12]),
    lambda t: (t[:4], t[2:6]),
    lambda t: (t[4:8], t[6:10]),
    lambda t: (t[3:7], t[:4]),
    lambda t: (t[:4], torch.from_numpy(t.numpy()[1:5])),
    lambda t: (t[:4], torch.ones(4)),
]


@pytest.mark.parametrize("first", range(len(PAIRS)))
def test_overlaps_change_between_calls_and_runs(first):
    compiled = compile_with_way_out(change_and_add)
    for views in PAIRS[first:] + PAIRS[:first]:
        ours, theirs = torch.arange(12.0), torch.arange(12.0)
        assert_close((compiled(*views(ours)), ours), (change_and_add(*views(theirs)), theirs))


def test_overlap_is_never_silently_wrong_without_fallback():
    compiled, memory = compile_strictly(change_and_add), torch.arange(12.0)
    compiled(*PAIRS[1](memory))
    with pytest.raises(RuntimeError, match="overlap"):
        compiled(*PAIRS[2](memory))


def add_by_address(x):
    x.as_strided((2, 2), (1, 4), 5).add_(1)
    return x.as_strided((2, 2), (1, 4), 5) + 0


@pytest.mark.parametrize(
    "function",
    [
        add_by_address,
        lambda x: x.sum(0).expand(2, 4).index_fill_(1, torch.arange(1), 2),
        lambda x: x.unfold(1, 2, 3).mul_(-1) * 2,
        lambda x: (y := x * 2, y.unfold(1, 3, 3).zero_())[0],
        lambda x: F.interpolate(x[None], scale_factor=1.2),
        lambda x: F.interpolate(x[None, None], scale_factor=(1.2, 2.1), mode="nearest-exact"),
        lambda x: F.interpolate(x[None, None], scale_factor=1.2, mode="bilinear"),
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_program_that_tracing_gets_wrong(function, dynamic, caplog):
    ours, theirs = torch.arange(24.0), torch.arange(24.0)
    got = compile_with_way_out(function, dynamic=dynamic)(ours[4:20].view(4, 4))
    assert_close((got, ours), (function(theirs[4:20].view(4, 4)), theirs))
    assert "a whole graph runs on ATen" in caplog.text


def test_gradient_through_a_write_into_a_detached_input():
    def f(x, w):
        return x.detach().addcmul_(w, w)

    x, w = torch.randn(2, 3)
    assert_close(gradients(lambda w: compile_with_way_out(f)(x, w), w), (2 * w,))


@pytest.mark.parametrize("cut", [lambda x: x.chunk(2, 1)[1], lambda x: x.unbind(1)[2][1:]])
def test_piece_with_gradients_stays_a_view_of_the_changed_input(cut):
    x, w = torch.zeros(3, 4), torch.ones(4, requires_grad=True)
    piece = compile_with_way_out(lambda x, w: cut(x.add_(w)))(x, w)
    assert piece.requires_grad
    piece.detach().mul_(5)
    assert_close(cut(x), torch.full_like(piece, 5))


def test_dynamic_stride_of_a_changed_input_with_gaps():
    compiled = compile_with_way_out(
        lambda x, w: x.add_(w).as_strided((3,), x.stride()), dynamic=None
    )
    for step in (1, 2, 3):
        x = torch.arange(3.0).repeat_interleave(step)[::step]
        assert compiled(x, torch.ones(3, requires_grad=True)).tolist() == [1, 2, 3]


def test_op_in_place_keeps_the_layout():
    assert_like_eager(lambda x: (x * 2).masked_fill_(x > 0, 1).tril_(), torch.randn(3, 4).t())


def test_interpolation_along_one_axis_is_row_major():
    assert_like_eager(lambda x: F.interpolate(x, size=9), torch.randn(4, 3, 5).permute(2, 1, 0))


def test_copy_of_a_changed_input_with_gaps_is_no_alias():
    assert_like_eager(lambda x: x.mul_(2).contiguous().zero_(), torch.randn(3, 4)[:, ::2])


def test_idle_dropout_gives_its_operand():
    assert_like_eager(lambda x: F.dropout(x, 0.5, False).relu_() + x, torch.randn(9))


def test_inner_block_without_autocast_holds_in_backward():
    def f(x, w):
        with torch.autocast("cpu", enabled=False):
            return x @ w

    def under_autocast(function):
        return torch.autocast("cpu")(function)

    inputs = torch.randn(4, 8), torch.randn(8, 3)
    assert_close(gradients(under_autocast(compile_strictly(f)), *inputs), gradients(f, *inputs))


def test_shared_region_keeps_each_calls_saved_tensors():
    wave, x = torch.compiler.nested_compile_region(lambda x: x.sin()), torch.tensor([1.0, 2.0])
    got = gradients(compile_strictly(lambda x: wave(wave(x))), x)
    assert_close(got, (x.sin().cos() * x.cos(),))


def test_region_has_a_gradient_in_a_graph_that_runs_as_captured():
    wave, x = torch.compiler.nested_compile_region(lambda x: x.sin()), torch.tensor([1.0, 2.0])
    zeroed = torch.ones(3)

    def f(x):
        zeroed.expand(2, 3).zero_()
        return wave(wave(x))

    assert_close(gradients(compile_with_way_out(f), x), (x.sin().cos() * x.cos(),))


def test_backward_reads_a_buffer_before_it_writes_it():
    class Tally(torch.autograd.Function):
        @staticmethod
        def forward(context, x, tally):
            context.save_for_backward(tally)
            return x.clone()

        @staticmethod
        def backward(context, gradient):
            (tally,) = context.saved_tensors
            scaled = gradient * tally
            tally.add_(gradient.sum().long())
            return scaled, None

    tally, compiled = torch.tensor([3, 5]), compile_strictly(lambda x, n: Tally.apply(x, n) * 1)
    assert gradients(lambda x: compiled(x, tally), torch.ones(2))[0].tolist() == [3, 5]
    assert tally.tolist() == [5, 7]


def test_dropout_under_a_memory_budget():
    x = torch.ones(4, 64, requires_grad=True)
    with torch._functorch.config.patch(activation_memory_budget=0.5):
        y = torch.compile(F.dropout, backend="nvprims", options={"target": TARGET})(x, 0.4)
    assert_close(torch.autograd.grad(y.sum(), x)[0], y.detach())


def test_autograd_learns_of_a_change_that_an_inference_graph_makes():
    weight, x = torch.ones(4, requires_grad=True), torch.ones(4)
    double = compile_strictly(lambda x: x.mul_(2).sum())
    for _ in range(2):
        loss = (weight * x).sum()
        double(x)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
    assert x.tolist() == [4] * 4
