"""A custom op gets the tensors that eager would give it, and changes them where they are."""

import pytest
import torch
from harness import assert_like_eager, compile_strictly
from torch.testing import assert_close

seen = []


def _note(*tensors):
    seen.extend((x.shape, x.stride(), x.storage_offset(), x.data_ptr()) for x in tensors)


@torch.library.custom_op("nvprims_test::look", mutates_args=())
def look(x: torch.Tensor) -> torch.Tensor:
    _note(x)
    return x.sum()


@torch.library.custom_op("nvprims_test::add_into", mutates_args=["targets", "spare"])
def add_into(x: torch.Tensor, targets: list[torch.Tensor], spare: torch.Tensor | None) -> None:
    _note(*targets)
    for target in targets:
        target.copy_(target.float() + x)


@torch.library.custom_op("nvprims_test::fill", mutates_args=["out"])
def fill(x: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    out.copy_(x)
    return x.sum()


@torch.library.custom_op("nvprims_test::lazily_conjugate", mutates_args=())
def lazily_conjugate(z: torch.Tensor) -> torch.Tensor:
    return z.clone().conj()


look.register_fake(lambda x: x.new_empty(()))
fill.register_fake(lambda x, out: x.new_empty(()))
lazily_conjugate.register_fake(torch.empty_like)

VIEWS = [
    lambda x: x,
    lambda x: x[1:, ::2].t(),
    lambda x: x[2],
    lambda x: x[1:3],
    lambda x: x[:, None, :1],
]


def what_is_seen(function, *inputs):
    seen.clear()
    function(*inputs)
    return list(seen)


@pytest.mark.parametrize("dynamic", [False, True])
def test_operands_have_eagers_geometry_and_inputs_are_not_copied(dynamic):
    def f(x):
        return [look(view(y)) for y in (x, x * 2) for view in (*VIEWS, lambda y: y.expand(2, 4, 6))]

    x, compiled = torch.randn(5, 6)[1:], compile_strictly(f, dynamic=dynamic, fallback=True)
    got, want = what_is_seen(compiled, x), what_is_seen(f, x)
    assert got[:6] == want[:6]
    assert [facts[:3] for facts in got] == [facts[:3] for facts in want]
    assert_close(compiled(x), f(x))


@pytest.mark.parametrize("version_2", [False, True])
@pytest.mark.parametrize("view", VIEWS)
def test_view_of_an_input_is_changed(view, version_2):
    def f(x, y):
        before = x + 1
        add_into(y, [view(x)], None)
        add_into(y * 2, [view(x)], None)
        return before, x * 2

    with torch._inductor.config.patch(enable_auto_functionalized_v2=version_2):
        assert_like_eager(f, torch.randn(5, 6)[1:], torch.randn(()), fallback=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float8_e4m3fn])
@pytest.mark.parametrize("dynamic", [False, True])
def test_input_is_changed_where_it_is(dynamic, dtype):
    def f(x, y):
        before = x.float().sum()
        add_into(y, [x[1], x[2:, 1:]], None)
        add_into(y, [x], None)
        return before + x.float().sum()

    x, y = torch.ones(5, 6).to(dtype)[1:], torch.ones(())
    compiled = compile_strictly(f, dynamic=dynamic, fallback=True)
    assert compiled(x, y) == 24 + 24 + 16 + 24
    assert what_is_seen(compiled, x, y) == what_is_seen(f, x, y)


def test_old_elements_survive_for_a_later_reader():
    def f(x):
        y = x.sin()
        z = y.clone()
        add_into(x, [z], None)
        return y, z, y * z

    assert_like_eager(f, torch.randn(7), fallback=True)


def test_op_fills_a_new_tensor():
    def f(x):
        out = torch.empty_like(x)
        total = fill(x.cos(), out)
        add_into(total, [out[1:]], None)
        return out, out * 2

    assert_like_eager(f, torch.randn(3, 4).t(), fallback=True)


def test_result_may_be_a_lazy_conjugate():
    assert_like_eager(
        lambda z: lazily_conjugate(z) * 2, torch.randn(3, dtype=torch.cfloat), fallback=True
    )


@pytest.mark.parametrize("view", VIEWS)
def test_view_of_an_input_with_gaps_that_was_just_changed(view):
    def f(x, y):
        add_into(y, [view(x.mul_(2))], None)

    assert_like_eager(f, torch.randn(5, 12)[1:, ::2], torch.randn(()), fallback=True)
