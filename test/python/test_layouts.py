"""Strides, shared storage and changes in place are eager's."""

import pytest
import torch
import torch.nn.functional as F
from harness import assert_like_eager, compile_strictly
from torch.testing import assert_close

LAYOUTS = {
    "transposed": lambda base: base[:20].view(5, 4).t(),
    "offset": lambda base: base[3:23].view(4, 5),
    "expanded": lambda base: base[:5].expand(4, 5),
    "stepped": lambda base: base.view(8, 15)[::2, 1::3],
    "overlapping": lambda base: base.as_strided((4, 5), (1, 1)),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_input_is_read_in_any_layout(layout, dynamic):
    x = LAYOUTS[layout](torch.randn(120))
    assert_like_eager(lambda x: (x * 2, x.sum(0), x.softmax(1), x @ x.t()), x, dynamic=dynamic)


def test_channels_last_is_kept():
    conv = torch.nn.Conv2d(3, 4, 3)
    x = torch.randn(2, 3, 6, 6).contiguous(memory_format=torch.channels_last)
    assert_like_eager(lambda x: conv(x).relu(), x)


def test_view_of_an_input_shares_its_storage():
    x = torch.arange(14.0)[2:].view(3, 4)
    column, bits = compile_strictly(lambda x: (x.t()[1], x[1:].view(torch.int32)))(x)
    x.neg_()
    assert_close((column, bits), (x[:, 1], x[1:].view(torch.int32)))


def test_views_of_one_result_share_its_storage():
    def f(x):
        y = x * 2
        return y[1:], y.t(), y[0].expand(2, 4)

    assert_like_eager(f, torch.randn(3, 4))
    tail, transposed, expanded = compile_strictly(f)(torch.randn(3, 4))
    transposed.zero_()
    assert not tail.any() and not expanded.any()


def test_copies_get_storage_of_their_own():
    x = torch.randn(5)
    outputs = compile_strictly(lambda x: (x.clone(), x.clone(), x * 1, torch.cat([x])))(x)
    assert len({tensor.data_ptr() for tensor in (x, *outputs)}) == 5


def test_conjugate_views():
    z = torch.randn(4, dtype=torch.complex64)
    assert_like_eager(lambda z: (z.conj(), (z * 2).conj(), z.conj().imag), z)
    assert_close(compile_strictly(lambda z: z * 2)(z.conj()), z.conj() * 2)


def test_as_strided_reaches_outside_its_input():
    def f(x):
        return x.as_strided((3, 3), (2, 1), 1) + 1, (x * 2).as_strided((2, 2), (1, 1), 1) + 1

    assert_like_eager(f, torch.arange(12.0)[4:8])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x.add_(y),
        lambda x, y: x.copy_(x.t() + y),
        lambda x, y: x[1:, ::2].mul_(2).sum(),
        lambda x, y: (x.clone(), x.copy_(y), y.zero_()),
        lambda x, y: x.sub_(x.mean(0)),
        lambda x, y: x.copy_(x @ y),
        lambda x, y: x.index_copy_(0, torch.tensor([2]), y[:1]),
    ],
)
def test_input_is_changed_in_place(function):
    assert_like_eager(function, torch.randn(8, 8)[::2, 2:6], torch.randn(4, 4))


def test_overlapping_inputs_see_each_other_change():
    def f(a, b):
        a.add_(1)
        return b * 2

    ours, theirs = torch.arange(8.0), torch.arange(8.0)
    assert_close(compile_strictly(f)(ours[:5], ours[3:]), f(theirs[:5], theirs[3:]))
    assert_close(ours, theirs)


def _with_gradients(function, *inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    y = function(*inputs)
    tangent = torch.arange(y.numel()).sin().view(y.shape).to(y.dtype)
    return y, *torch.autograd.grad(y, inputs, tangent)


@pytest.mark.parametrize(
    ("shape", "geometry"),
    [
        ((2, 8, 12, 12), (3, 2, 1)),
        ((2, 8, 11, 14), (2, 2, 0)),
        ((1, 5, 9, 7), (3, 1, 1)),
        ((2, 4, 13, 10), ((3, 2), (2, 3), (1, 0), (2, 1), True)),
        ((2, 4, 10, 9), (1, 3, 0)),
        ((1, 3, 190, 181), (2, 2, 1, 1, True)),
    ],
)
def test_gradient_of_a_channels_last_max_pool(shape, geometry):
    def f(x):
        return F.max_pool2d(x, *geometry)

    x = torch.randn(shape).round().contiguous(memory_format=torch.channels_last)
    x[0, 0, :3, :3], x[0, 1, 2:4, 2] = -torch.inf, torch.nan
    got, want = (_with_gradients(g, x) for g in (compile_strictly(f), f))
    assert_close(got, want, equal_nan=True)


@pytest.mark.parametrize("affine", [0, 1, 2])
def test_channels_last_group_norm_far_from_zero(affine):
    def f(x, *weights):
        return F.group_norm(x, 4, *weights)

    x = (torch.randn(2, 20, 6, 7) + 300).contiguous(memory_format=torch.channels_last)
    inputs = x, *torch.randn(affine, 20)
    want = f(*(t.double() for t in inputs)).float()
    assert_close(compile_strictly(f)(*inputs), want, atol=2e-4, rtol=0)


def test_part_that_is_put_back_after_a_conversion():
    def f(x):
        whole = torch.empty(2, 4, dtype=torch.int32).copy_(x[:2])
        return torch.slice_scatter(x, whole, 0, 0, 2)

    assert_like_eager(f, torch.randn(4, 4) * 5)


@pytest.mark.parametrize("shape", [(128, 70, 512), (512, 64, 100)])
def test_matmul_whose_terms_lie_a_power_of_two_apart(shape):
    rows, depth, columns = shape
    a, b = (
        torch.randint(-9, 9, (depth, rows)).float(),
        torch.randint(-9, 9, (depth, columns)).float(),
    )
    assert_like_eager(lambda a, b: a.t() @ b, a, b, exact=True)
