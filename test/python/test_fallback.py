"""Ops that nvprims leaves to ATen, options, and errors."""

import logging
import signal
from concurrent.futures import ThreadPoolExecutor

import nvprims
import pytest
import torch
from harness import assert_like_eager, compile_strictly
from torch._higher_order_ops.out_dtype import out_dtype
from torch.testing import assert_close

seen = []


@torch.library.custom_op("nvprims_test::record", mutates_args=())
def record(x: torch.Tensor) -> torch.Tensor:
    if x.isnan().any():
        raise ArithmeticError("saw NaN")
    seen.append(x)
    return x.flatten() + 1


record.register_fake(lambda x: x.new_empty(x.numel()))


@torch.library.custom_op("nvprims_test::double_", mutates_args=["x"])
def double_(x: torch.Tensor) -> None:
    x.mul_(2)


@torch.library.custom_op("nvprims_test::misdescribed", mutates_args=())
def misdescribed(x: torch.Tensor) -> torch.Tensor:
    return x[:1].clone()


misdescribed.register_fake(torch.empty_like)


@torch.library.custom_op("nvprims_test::interrupted", mutates_args=())
def interrupted(x: torch.Tensor) -> torch.Tensor:
    signal.default_int_handler(signal.SIGINT, None)
    return x + 1


interrupted.register_fake(torch.empty_like)


def spectrum_exp(x):
    return torch.linalg.svdvals(x.t() / 8).exp()


def test_unknown_op_runs_on_aten_and_is_logged(caplog):
    with caplog.at_level(logging.INFO, "nvprims"):
        assert_like_eager(spectrum_exp, torch.randn(5, 6), fallback=True)
    assert "aten._linalg_svd" in caplog.text


def test_without_fallback_the_error_names_the_op_and_the_line():
    line = spectrum_exp.__code__.co_firstlineno + 1
    with pytest.raises(Exception, match=rf"aten\._linalg_svd\S* at \S*test_fallback.py:{line}"):
        compile_strictly(spectrum_exp)(torch.randn(5, 6))


def test_custom_ops_run_in_order_and_may_keep_their_operands():
    def f(x):
        return record(x.t() * 2) + record(x * 3).sum()

    x = torch.randn(3, 4)
    seen.clear()
    compile_strictly(f, fallback=True)(x)
    assert_close(seen, [x.t() * 2, x * 3], check_stride=True)


def test_aten_op_gets_eagers_layout():
    assert_like_eager(lambda x: torch.pdist(x.t()), torch.randn(5, 6), fallback=True)


def test_aten_op_that_checks_for_errors_does_so():
    compiled = compile_strictly(lambda x: torch.linalg.inv(x * 2), fallback=True)
    with pytest.raises(torch.linalg.LinAlgError, match="singular"):
        compiled(torch.zeros(2, 2))
    assert_close(compiled(torch.eye(2)), torch.eye(2) / 2)


def test_custom_op_changes_its_operand():
    def f(x):
        double_(x)
        return x + 1

    assert_like_eager(f, torch.randn(4), fallback=True)


def test_exception_in_an_op_reaches_the_caller():
    compiled = compile_strictly(lambda x: record(x.sqrt()) * 2, fallback=True)
    with pytest.raises(ArithmeticError, match="saw NaN"):
        compiled(-torch.ones(3))
    assert_close(compiled(torch.ones(3)), torch.full((3,), 4.0))


def test_op_that_contradicts_its_traced_shape_is_refused():
    with pytest.raises(RuntimeError, match="is tensor<1xf32>, but was traced as tensor<9xf32>"):
        compile_strictly(lambda x: misdescribed(x) + 1, fallback=True)(torch.ones(9))


def test_unknown_type_costs_only_the_ops_that_touch_it():
    def f(x):
        small = (x * 2).to(torch.float8_e4m3fn)
        return small.t().float().exp(), small[1]

    x = torch.randn(4, 3)
    with torch.no_grad():
        fallbacks = nvprims.explain(f, x).fallbacks
    assert [line.split()[0] for line in fallbacks] == ["aten._to_copy.default"] * 2
    assert_close(compile_strictly(f, fallback=True)(x), f(x))
    assert_like_eager(lambda x: f(x)[0], x, fallback=True)
    with pytest.raises(Exception, match="float8_e4m3fn"):
        compile_strictly(f)(x)


@pytest.mark.parametrize("dynamic", [False, True])
def test_input_of_an_unknown_type_is_changed_in_place(dynamic):
    def f(cache, row):
        before = cache[1:].float() + 1
        cache[1] = row.sin().to(cache.dtype)
        return before

    ours = torch.randn(3, 4).to(torch.float8_e5m2), torch.randn(4)
    theirs = [x.clone() for x in ours]
    assert_close(compile_strictly(f, dynamic=dynamic, fallback=True)(*ours), f(*theirs))
    assert_close(ours[0].float(), theirs[0].float())


def test_higher_order_op_runs_through_pytorch():
    def f(q):
        return out_dtype(torch.ops.aten.mm.default, torch.int32, q * 2, q) + 1

    q = torch.randint(-50, 50, (16, 16), dtype=torch.int8)
    assert_close(compile_strictly(f, fallback=True)(q), f(q))


def test_interrupt_reaches_the_caller():
    compiled = compile_strictly(lambda x: interrupted(x + 1) * 2, fallback=True)
    with pytest.raises(KeyboardInterrupt):
        compiled(torch.ones(3))


def test_threads_share_a_compiled_function():
    compiled, inputs = compile_strictly(spectrum_exp, fallback=True), list(torch.randn(64, 30, 40))
    compiled(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(compiled, inputs)), list(map(spectrum_exp, inputs)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"options": {"freeze": True}}, "no option 'freeze'"),
        ({"options": {"freezing": "yes"}}, "takes True or False"),
        ({"options": {"target": "tpu"}}, "no target 'tpu'"),
        ({"options": {"target": "cuda"}}, "does not take cpu tensors"),
        ({"mode": "max-autotunes"}, "no mode 'max-autotunes'"),
    ],
)
def test_bad_option_is_named(arguments, message):
    with pytest.raises(Exception, match=message):
        torch.compile(torch.sin, backend="nvprims", **arguments)(torch.ones(2))
