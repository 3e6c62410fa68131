"""Writes random PyTorch functions with views, mutation and gradients, and compares with eager.

Some run under saved-tensor hooks or autocast, some are called again with other scalars, strides
and overlaps, and some are compiled again from a warm cache.
"""

import logging
import os
import random
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from . import vocabulary
from .campaign import Campaign

# In a template, x is any value, y one that broadcasts to x, d and e are axes of x, n is the size
# of d, i a position along it, and c a number.
COMPUTATIONS = """
    {x} + {y} ; {x} - {y} * {c} ; {x} * {y} ; {x} / ({y} * {y} + 1) ; {c} - {x} ; {x} ** 2
    {x}.sin() ; {x}.tanh() ; {x}.sigmoid() ; F.gelu({x}) ; F.silu({x}) ; ({x} * {x} + 1).rsqrt()
    smooth({x}).relu() ; smooth({x}).abs() ; torch.where(smooth({y}) > 0, {x}, {c})
    torch.maximum(smooth({x} - {y}) + {y}, {y}) ; {x}.masked_fill(smooth({y}) < 0, {c})
    {x}.sum({d}) ; {x}.mean(({d}, {e}), keepdim=True) ; {x}.var({d}, correction=0) ; {x}.sum()
    {x}.cumsum({d}) ; {x}.softmax({d}) ; {x}.log_softmax({d}) ; {x}.logsumexp({d}, keepdim=True)
    F.layer_norm({x}, {x}.shape[-1:], eps=0.1) ; {x} @ {y}.mT ; {x}.mT @ {y} ; F.linear({x}, {y})
    torch.cat([{x}, {y}, {x}], {d}) ; torch.stack([{x}, {y}], {d}) ; F.pad({x}, (1, 2), value={c})
    {x}.flip({d}) ; {x}.roll(1, {d}) ; {x}.tril() ; {x}.clone() ; {x}.contiguous()
    {x}.index_select({d}, torch.arange({n} + 2) * 3 % {n}) ; {x}[torch.arange(4) % {x}.shape[0]]
    {x}.index_add({d}, torch.arange({n}) // 2, {y}) ; torch.zeros_like({x}) ; {x}.repeat(2, 1, 1)
    F.avg_pool1d({x}, 2, 1) ; F.conv1d({x}, {y}, padding=1) ; {x}.sort({d}).values
    {x} * s + {y} ; torch.add({x}, {y}, alpha=s) ; F.leaky_relu(smooth({x}), s) ; {x} - k
    tripled({x}) ; Cube.apply({x}) ; wave({x}) ; wave(wave({x}) * {y}) ; F.avg_pool1d({x}, 3, 2, 1)
    checkpoint(torch.cos, {x} * {y}, use_reentrant=False) ; F.interpolate({x}, scale_factor=1.1)
"""
VIEWS = """
    {x}.transpose({d}, {e}) ; {x}.select({d}, {i}) ; {x}.narrow({d}, {i}, ({n} - {i} + 1) // 2)
    {x}[..., ::2] ; {x}[1:] ; {x}.unsqueeze({d}) ; {x}.squeeze({d}) ; {x}.flatten() ; {x}.detach()
    {x}.reshape(-1, {n}) ; {x}.view({n}, -1) ; {x}.expand(2, *{x}.shape) ; {x}.chunk(2, {d})[-1]
    {x}.diagonal(0, {d}, {e}) ; {x}.unfold({d}, 2, 2) ; {x}.movedim({d}, 0) ; {x}.unbind({d})[{i}]
    {x}.unfold({d}, 2, 3) ; {x}.as_strided(({n},), ({x}.stride({d}),)) ; {x}.expand(1, *{x}.shape)
"""
MUTATIONS = """
    {x}.add_(read({y})) ; {x}.mul_({c}) ; {x}.copy_(read({y})) ; {x}.zero_() ; {x}.tanh_()
    {x}.select({d}, {i}).mul_({c}) ; {x}[..., 1::2].sub_({c}) ; {x}.addcmul_(read({y}), read({y}))
    {x}.masked_fill_(smooth({y}) > 0, {c}) ; {x}.fill_({c}) ; {x}.mul_(s) ; (bump({x}), {x})[1]
    {x}.index_add_({d}, torch.arange({n}) // 2, read({y}))
    {x}.index_fill_({d}, torch.arange(1), {c}) ; {x}.transpose({d}, {e}).copy_(read({y}))
"""
TEMPLATES = [
    [template.strip() for line in table.strip().splitlines() for template in line.split(";")]
    for table in (COMPUTATIONS, VIEWS, MUTATIONS)
]
LAYOUTS = ["{}", "{}", "turned({})", "spaced({})", "shifted({})"]
SIZES = [1, 2, 3, 3, 5, 8, 17, 33]
HEADER = """\
from graphs.vocabulary import *
smooth = read = lambda x: x
"""


@dataclass(frozen=True)
class Call:
    # Python for the tuple of tensors, and the values of `s` and `k`.
    tensors: str
    scalars: tuple[float, int]


@dataclass(frozen=True)
class Function:
    seed: int
    dtype: torch.dtype
    parameters: str
    calls: tuple[Call, ...]
    # Each name with the Python that gives its value.
    statements: dict[str, str]
    outputs: tuple[str, ...]
    # Any of "dynamic", "hooks", "autocast" and "warm".
    circumstances: frozenset[str]


def render(function: Function) -> str:
    lines = [f"{name} = {text}" for name, text in function.statements.items()]
    lines.append(f"return [{', '.join(function.outputs)}]")
    if "autocast" in function.circumstances:
        lines = ["with torch.autocast('cpu', enabled=False):", *(f"    {line}" for line in lines)]
    calls = "".join(f"    lambda: [*{call.tensors}, *{call.scalars}],\n" for call in function.calls)
    return (
        f"{HEADER}torch.manual_seed({function.seed})\n"
        f"circumstances = {sorted(function.circumstances)}\ncalls = [\n{calls}]\n"
        f"def f({', '.join(function.parameters)}, s, k):\n"
        + "".join(f"    {line}\n" for line in lines)
    )


def load(function: Function) -> dict[str, Any]:
    names = {"__name__": "generated"}
    exec(render(function), names)
    return names


def away_from_zero(x: torch.Tensor) -> torch.Tensor:
    """Rounding may put a value on either side of a kink, so functions keep clear of them."""
    if (x.abs() < 1e-3).any():
        raise ValueError("too close to a kink")
    return x


def write_statement(rng: random.Random, values: dict[str, torch.Tensor]) -> str:
    x = rng.choice([*values, *list(values)[-2:] * 2])
    shape = values[x].shape
    fitting = [
        name
        for name, y in values.items()
        if y.ndim <= len(shape) and all(a in (1, b) for a, b in zip(y.shape[::-1], shape[::-1]))
    ]
    d, e = (rng.randrange(len(shape) or 1) for _ in range(2))
    n = shape[d] if shape else 1
    template = rng.choice(rng.choices(TEMPLATES, [5, 3, 2])[0])
    c = rng.choice([0.5, -1.25, 2])
    return template.format(x=x, y=rng.choice(fitting), d=d, e=e, n=n, i=rng.randrange(n), c=c)


def evaluate(function: Function) -> dict[str, torch.Tensor] | None:
    """Every value of eager's first call, unless a call is invalid or badly conditioned."""
    everything = replace(function, outputs=(*function.parameters, *function.statements))

    def run_calls(**helpers: Any) -> list[list[torch.Tensor]]:
        names = load(everything)
        names.update(helpers)
        return [names["f"](*make()) for make in names["calls"]]

    try:
        results = run_calls(smooth=away_from_zero)
        # An op that reads elements while it overwrites them has no defined result.
        torch.testing.assert_close(results, run_calls(read=torch.clone), rtol=1e-6, atol=1e-6)
        values = [x for call in results for x in call]
        tame = all(0 < x.numel() < 20_000 and x.ndim < 6 and x.abs().max() < 100 for x in values)
    except (AssertionError, RuntimeError, ValueError, IndexError, NameError, NotImplementedError):
        return None
    return dict(zip(everything.outputs, results[0])) if tame else None


def write_calls(rng: random.Random, dtype: torch.dtype, count: int) -> tuple[Call, ...]:
    shape = [rng.choice(SIZES[: 8 - axis]) for axis in range(rng.randint(1, 3))][::-1]
    trains = rng.random() < 0.5
    tensors = [
        f"torch.randn({shape[rng.choice([0, 0, -1]) :]}, dtype={dtype})" for _ in range(count)
    ]
    endings = [".detach().requires_grad_()" * (trains and rng.random() < 0.7) for _ in tensors]
    layouts, scalars, calls = rng.choices(LAYOUTS, k=count), (0.75, 2), []
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        texts = [layout.format(x) + end for layout, x, end in zip(layouts, tensors, endings)]
        text = f"({', '.join(texts)},)"
        if count > 1 and not any(endings[:2]) and rng.random() < (0.5 if calls else 0.1):
            text = f"overlapping({rng.randrange(3)}, {rng.randint(1, 2)}, *{text})"
        calls.append(Call(text, scalars))
        if rng.random() < 0.3:
            layouts = rng.choices(LAYOUTS, k=count)
        scalars = (scalars[0] + 0.5, scalars[1] + 1)
    return tuple(calls)


def generate(seed: int) -> Function:
    rng = random.Random(seed)
    dtype, parameters = rng.choice([torch.float32, torch.float64]), "abc"[: rng.randint(1, 3)]
    chances = {"dynamic": 0.3, "hooks": 0.25, "autocast": 0.15, "warm": 0.2}
    circumstances = frozenset(name for name, chance in chances.items() if rng.random() < chance)
    calls = write_calls(rng, dtype, len(parameters))
    function = Function(seed, dtype, parameters, calls, {}, (), circumstances)

    values, length = evaluate(function), rng.choice([2, 4, 6, 10, 14])
    while len(function.statements) < length:
        statement = {f"v{len(function.statements)}": write_statement(rng, values)}
        longer = replace(function, statements=function.statements | statement)
        if more := evaluate(longer):
            function, values = longer, more
    names = list(function.statements)
    return replace(function, outputs=(names[-1], *rng.sample(names, rng.randint(0, 2))))


def observe_call(function: Function, f: Any, arguments: list[Any]) -> dict[str, Any]:
    """All that a caller can see of a call."""
    inputs = arguments[:-2]
    leaves = [x for x in inputs if x.requires_grad]
    with ExitStack() as stack:
        if "hooks" in function.circumstances:
            stack.enter_context(vocabulary.saved_in_another_layout())
        if "autocast" in function.circumstances:
            stack.enter_context(torch.autocast("cpu"))
        outputs = f(*arguments)
    storages = [x.untyped_storage().data_ptr() for x in (*inputs, *outputs)]
    seen = {
        "outputs": [y.detach().clone() for y in outputs],
        "inputs": [vocabulary.whole_storage(x) for x in inputs],
        "strides": [[step * (n > 1) for n, step in zip(y.shape, y.stride())] for y in outputs],
        "sharing": [storages.index(storage) for storage in storages],
        "gradients": (),
    }
    if roots := [y for y in outputs if y.requires_grad]:
        weights = [torch.arange(y.numel(), dtype=y.dtype).cos().view(y.shape) for y in roots]
        seen["gradients"] = torch.autograd.grad(roots, leaves, weights, materialize_grads=True)
    return seen


def observe(function: Function, **settings: Any) -> list[dict[str, Any]]:
    """Each call, compiled with `settings` if there are any."""
    names = load(function)
    f = names["f"]
    if settings:
        torch._dynamo.reset()
        dynamic = "dynamic" in function.circumstances or None
        f = torch.compile(f, fullgraph=True, dynamic=dynamic, **settings)
    return [observe_call(function, f, make()) for make in names["calls"]]


def compare(function: Function, got: dict[str, Any], want: dict[str, Any]) -> str:
    for aspect, actual in got.items():
        exact = aspect in ("strides", "sharing")
        tolerance = 0 if exact else 2e-4 if function.dtype == torch.float32 else 1e-10
        scale = 1 if exact else max([1, *(float(x.abs().max()) for x in want[aspect])])
        try:
            torch.testing.assert_close(actual, want[aspect], rtol=0, atol=tolerance * scale)
        except (AssertionError, TypeError) as error:
            return f"wrong {aspect}: {error}"
    return ""


def is_dynamos(error: Exception) -> bool:
    """Whether capturing failed, so that no backend was called."""
    errors = torch._dynamo.exc
    return isinstance(error, (errors.InternalTorchDynamoError, errors.TorchRuntimeError))


def without_regions(function: Function) -> Function:
    plain = {
        name: text.replace("wave(", "torch.sin(") for name, text in function.statements.items()
    }
    return replace(function, statements=plain)


def run(function: Function, target: str) -> str:
    """Returns what differs from eager."""
    try:
        # Hooks hide from autograd that a saved value was changed in place.
        want = observe(replace(function, circumstances=function.circumstances - {"hooks"}))
    except RuntimeError:
        # Autograd refuses a gradient through such a value.
        plain = (call.tensors.replace(".requires_grad_()", "") for call in function.calls)
        calls = tuple(replace(call, tensors=text) for call, text in zip(function.calls, plain))
        function = replace(function, calls=calls)
        want = observe(function)
    with tempfile.TemporaryDirectory() as cache:
        warm = "warm" in function.circumstances
        os.environ.update(NVPRIMS_CACHE_DIR=cache * warm, TORCHINDUCTOR_CACHE_DIR=cache)
        for _ in range(1 + warm):
            try:
                got = observe(function, backend="nvprims", options={"target": target})
            except Exception as error:
                if (plain := without_regions(function)) != function and is_dynamos(error):
                    return run(plain, target)
                return f"{type(error).__name__}: {error}"
            problem = next(filter(None, map(partial(compare, function), got, want)), "")
            # Some of eager's gradients change with the layout in which hooks save a tensor, and so
            # do those of a graph that runs as it was captured.
            may_be_eagers = problem and "hooks" in function.circumstances
            if may_be_eagers and not any(map(partial(compare, function), got, observe(function))):
                continue
            if problem:
                return problem
    return ""


def simplifications(function: Function) -> Iterator[Function]:
    calls, circumstances = function.calls, function.circumstances
    candidates = [replace(function, circumstances=circumstances - {x}) for x in circumstances]
    for i in range(len(calls)) if len(calls) > 1 else ():
        candidates.append(replace(function, calls=calls[:i] + calls[i + 1 :]))
    if len(function.outputs) > 1:
        candidates += [replace(function, outputs=(output,)) for output in function.outputs]
    for gone in reversed(function.statements):
        kept = {name: text for name, text in function.statements.items() if name != gone}
        outputs = tuple(name for name in function.outputs if name != gone) or (*kept,)[-1:]
        candidates += [replace(function, statements=kept, outputs=outputs)] * bool(kept)
    return filter(evaluate, candidates)


if __name__ == "__main__":
    logging.getLogger("nvprims").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    sys.exit(
        Campaign("functions", ["cpu"], generate, run, simplifications, render, ".py", "#").main()
    )
