"""Every pointwise primitive on every element type, at the values that go wrong."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import pytest
import torch

from .module import TYPES, Module, tensor_type
from .pointwise import ALL, COMPLEXES, DIVISIONS, INTEGERS, PRIMITIVES, REALS

TARGETS = ("reference", "cpu", "cuda-sim")


class Case(NamedTuple):
    name: str
    op: str  # in terms of %x and %y
    operands: list[torch.Tensor]
    expected: torch.Tensor
    exact: bool


def edge_values(dtype: torch.dtype) -> torch.Tensor:
    if dtype == torch.bool:
        return torch.tensor([False, True])
    if dtype in INTEGERS:
        limits = torch.iinfo(dtype)
        small = [0, 1, -1, 2, -2, 3, -3, 7, -7, limits.bits - 1, limits.bits, 100, -100]
        return torch.tensor([*small, limits.min, limits.min + 1, limits.max]).to(dtype)
    if dtype in COMPLEXES:
        parts = torch.tensor([0, 1e-6, 0.3, 1.25, 2, 30], dtype=dtype.to_real())
        parts = torch.cat([parts, -parts])
        return torch.view_as_complex(torch.cartesian_prod(parts, parts))
    info = torch.finfo(dtype)
    edges = [0, info.tiny / 4, info.tiny, 1e-4, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 9.7, 88.6, 100.5]
    values = torch.tensor([*edges, 60000, info.max, math.inf, math.nan], dtype=dtype)
    return torch.cat([values, -values])


def primitive_cases(dtype: torch.dtype) -> Iterator[Case]:
    values = edge_values(dtype)
    for name, primitive in PRIMITIVES.items():
        if dtype not in primitive.dtypes:
            continue
        operands = [values]
        if primitive.arity == 2:
            lhs = rhs = values
            if name in DIVISIONS and dtype in INTEGERS:
                rhs = values[values != 0]
            if name == "pow" and dtype in COMPLEXES:
                lhs, rhs = values[values != 0], values[values.abs() < 3]
            operands = [lhs.repeat_interleave(len(rhs)), rhs.repeat(len(lhs))]
        if dtype in COMPLEXES and not primitive.exact:
            # Eager's own complex64 functions lose several digits.
            expected = primitive(*(x.to(torch.complex128) for x in operands)).to(dtype)
        else:
            expected = primitive(*operands)
        names = "%x, %y" if primitive.arity == 2 else "%x"
        op = f"nvprims.{name} {names} : {tensor_type(operands[0])}"
        yield Case(name, op, operands, expected, primitive.exact and dtype not in COMPLEXES)


def cast_cases(dtype: torch.dtype) -> Iterator[Case]:
    for index, target in enumerate(ALL):
        x = edge_values(dtype)
        if target in INTEGERS and dtype not in INTEGERS:
            x = x[x.double().abs() < 2**31] if dtype not in COMPLEXES else x
        keeps_imaginary = dtype not in COMPLEXES or target in (*COMPLEXES, torch.bool)
        y = (x if keeps_imaginary else x.real).to(target)
        types = f"{tensor_type(x)} -> {tensor_type(y)}"
        yield Case(f"to_{index}", f"nvprims.convert_element_type %x : {types}", [x], y, True)
        if dtype in REALS and target in REALS and dtype.itemsize == target.itemsize:
            x = x[x == x]
            types = f"{tensor_type(x)} -> {tensor_type(x.view(target))}"
            yield Case(f"as_{index}", f"nvprims.bitcast %x : {types}", [x], x.view(target), True)


def write_function(case: Case) -> str:
    types = [tensor_type(operand) for operand in case.operands]
    arguments = ", ".join(f"%{name}: {type}" for name, type in zip("xy", types, strict=False))
    result = tensor_type(case.expected)
    return (
        f"func.func @{case.name}({arguments}) -> {result} {{\n"
        f"  %r = {case.op}\n  return %r : {result}\n}}\n"
    )


def find_wrong(case: Case, actual: torch.Tensor) -> torch.Tensor:
    expected = case.expected
    if expected.is_complex() and not case.exact:
        # At a pole, eager's choice between infinity and NaN depends on its code path.
        error = (actual - expected).abs() / torch.finfo(actual.dtype).eps
        bound = (200 if case.name == "pow" else 8) * expected.abs()
        return ~torch.where(expected.isfinite(), error <= bound, ~actual.isfinite())
    right = (actual == expected) | (actual.isnan() & expected.isnan())
    if not expected.is_floating_point():
        return ~right
    if not case.exact:
        info = torch.finfo(actual.dtype)
        ulps = 1 if actual.itemsize == 2 else 4
        bound = ulps * info.eps * expected.double().abs().clamp(min=info.tiny)
        if case.name == "lgamma":
            bound = bound.clamp(min=ulps * info.eps * (expected != 0))
        right |= expected.isfinite() & ((actual.double() - expected.double()).abs() <= bound)
    if case.name not in ("maximum", "minimum"):
        right &= (expected != 0) | (actual.signbit() == expected.signbit())
    return ~right


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ALL, ids=TYPES.get)
def test_matches_eager(dtype: torch.dtype, target: str) -> None:
    cases = [*primitive_cases(dtype), *cast_cases(dtype)]
    module = Module("".join(map(write_function, cases)), target)
    failures = []
    for case in cases:
        actual = torch.empty(case.expected.shape, dtype=case.expected.dtype)
        module.run(case.operands, [actual], case.name)
        for i in find_wrong(case, actual).nonzero().flatten()[:3]:
            operands = [x[i].item() for x in case.operands]
            failures.append(f"{case.op} of {operands}: {actual[i]}, not {case.expected[i]}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", DIVISIONS)
def test_integer_division_by_zero_raises_and_the_next_call_works(name: str, target: str) -> None:
    x = torch.arange(1, 20)
    expected = PRIMITIVES[name](x, x)
    op = f"nvprims.{name} %x, %y : {tensor_type(x)}"
    module = Module(write_function(Case("main", op, [x, x], expected, True)), target)
    actual = torch.empty_like(x)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        module.run([x, x - 19], [actual])
    module.run([x, x], [actual])
    assert torch.equal(actual, expected)
