"""Writes random PyTorch functions with views, mutation and gradients, and compares with eager."""

import os
import random
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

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
"""
VIEWS = """
    {x}.transpose({d}, {e}) ; {x}.select({d}, {i}) ; {x}.narrow({d}, {i}, ({n} - {i} + 1) // 2)
    {x}[..., ::2] ; {x}[1:] ; {x}.unsqueeze({d}) ; {x}.squeeze({d}) ; {x}.flatten() ; {x}.detach()
    {x}.reshape(-1, {n}) ; {x}.view({n}, -1) ; {x}.expand(2, *{x}.shape) ; {x}.chunk(2, {d})[-1]
    {x}.diagonal(0, {d}, {e}) ; {x}.unfold({d}, 2, 2) ; {x}.movedim({d}, 0) ; {x}.unbind({d})[{i}]
"""
MUTATIONS = """
    {x}.add_({y}) ; {x}.mul_({c}) ; {x}.copy_({y}) ; {x}.zero_() ; {x}.tanh_() ; {x}.fill_({c})
    {x}.select({d}, {i}).mul_({c}) ; {x}[..., 1::2].sub_({c}) ; {x}.addcmul_({y}, {y})
    {x}.masked_fill_(smooth({y}) > 0, {c}) ; {x}.index_add_({d}, torch.arange({n}) // 2, {y})
    {x}.index_fill_({d}, torch.arange(1), {c}) ; {x}.transpose({d}, {e}).copy_({y})
"""
TEMPLATES = [
    [template.strip() for line in table.strip().splitlines() for template in line.split(";")]
    for table in (COMPUTATIONS, VIEWS, MUTATIONS)
]
LAYOUTS = ["{}", "{}", "{}.transpose(0, -1).contiguous().transpose(0, -1)", "spaced({})"]
SIZES = [1, 2, 3, 3, 5, 8, 17, 33]
HEADER = """\
import torch
import torch.nn.functional as F
smooth = lambda x: x
spaced = lambda x: torch.stack([x, x], -1)[..., 1]
"""


@dataclass(frozen=True)
class Function:
    seed: int
    dtype: torch.dtype
    dynamic: bool
    # Each name with the Python that gives its value.
    inputs: dict[str, str]
    statements: dict[str, str]
    outputs: tuple[str, ...]


def render(function: Function) -> str:
    body = "".join(f"    {name} = {text}\n" for name, text in function.statements.items())
    return (
        f"{HEADER}torch.manual_seed({function.seed})\ndynamic = {function.dynamic}\n"
        f"inputs = [{', '.join(function.inputs.values())}]\n"
        f"def f({', '.join(function.inputs)}):\n{body}    return [{', '.join(function.outputs)}]\n"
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
    """Every value that eager computes, unless the function is invalid or badly conditioned."""
    names = load(replace(function, outputs=(*function.inputs, *function.statements)))
    names["smooth"] = away_from_zero
    try:
        results = names["f"](*names["inputs"])
        tame = all(0 < x.numel() < 20_000 and x.ndim < 6 and x.abs().max() < 100 for x in results)
    except (RuntimeError, ValueError, IndexError, NameError):
        return None
    return dict(zip([*function.inputs, *function.statements], results)) if tame else None


def generate(seed: int) -> Function:
    rng = random.Random(seed)
    dtype = rng.choice([torch.float32, torch.float64])
    shape = [rng.choice(SIZES[: 8 - axis]) for axis in range(rng.randint(1, 3))][::-1]
    trains = rng.random() < 0.5
    inputs = {}
    for name in "abc"[: rng.randint(1, 3)]:
        sizes = shape[rng.choice([0, 0, -1]) :]
        text = rng.choice(LAYOUTS).format(f"torch.randn({sizes}, dtype={dtype})")
        inputs[name] = text + ".detach().requires_grad_()" * (trains and rng.random() < 0.7)
    function = Function(seed, dtype, rng.random() < 0.3, inputs, {}, ())

    values, length = evaluate(function), rng.choice([2, 4, 6, 10, 14])
    while len(function.statements) < length:
        statement = {f"v{len(function.statements)}": write_statement(rng, values)}
        longer = replace(function, statements=function.statements | statement)
        if more := evaluate(longer):
            function, values = longer, more
    names = list(function.statements)
    return replace(function, outputs=(names[-1], *rng.sample(names, rng.randint(0, 2))))


def observe(function: Function, **settings: Any) -> dict[str, Any]:
    """All that a caller can see of a call, compiled with `settings` if there are any."""
    names = load(function)
    f, inputs = names["f"], names["inputs"]
    if settings:
        torch._dynamo.reset()
        f = torch.compile(f, fullgraph=True, dynamic=function.dynamic, **settings)
    outputs = f(*inputs)
    storages = [x.untyped_storage().data_ptr() for x in (*inputs, *outputs)]
    seen = {
        "outputs": [y.detach().clone() for y in outputs],
        "inputs": [x.detach().clone() for x in inputs],
        "strides": [[step * (n > 1) for n, step in zip(y.shape, y.stride())] for y in outputs],
        "sharing": [storages.index(storage) for storage in storages],
        "gradients": (),
    }
    if roots := [y for y in outputs if y.requires_grad]:
        leaves = [x for x in inputs if x.requires_grad]
        weights = [torch.arange(y.numel(), dtype=y.dtype).cos().view(y.shape) for y in roots]
        seen["gradients"] = torch.autograd.grad(roots, leaves, weights, materialize_grads=True)
    return seen


def observe_compiled(function: Function, **settings: Any) -> dict[str, Any]:
    try:
        return observe(function, **settings)
    except Exception as error:
        return {"error": error}


def compare(function: Function, got: dict[str, Any], want: dict[str, Any]) -> dict[str, str]:
    """The problem with each aspect that differs."""
    if error := got.get("error"):
        same = type(error) is type(want.get("error"))
        return {} if same else {"error": f"{type(error).__name__}: {error}"}
    problems = {}
    for aspect, actual in got.items():
        exact = aspect in ("strides", "sharing")
        tolerance = 0 if exact else 2e-4 if function.dtype == torch.float32 else 1e-10
        expected = want.get(aspect)
        scale = 1 if exact else max([1, *(float(x.abs().max()) for x in expected or ())])
        try:
            torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * scale)
        except (AssertionError, TypeError) as error:
            problems[aspect] = f"wrong {aspect}: {error}"
    return problems


def run(function: Function, target: str) -> str:
    """Returns what differs both from eager and from what PyTorch's own tracing makes of it."""
    try:
        want = observe(function)
    except RuntimeError:
        # Autograd refuses a gradient through a value that was changed in place.
        plain = {
            name: text.removesuffix(".requires_grad_()") for name, text in function.inputs.items()
        }
        function = replace(function, inputs=plain)
        want = observe(function)
    got = observe_compiled(function, backend="nvprims", options={"target": target})
    if not (problems := compare(function, got, want)):
        return ""
    ours = compare(function, got, observe_compiled(function, backend="aot_eager"))
    if problem := next((text for aspect, text in problems.items() if aspect in ours), ""):
        return problem
    print(f"Seed {function.seed} is as wrong as under aot_eager: {', '.join(problems)}", flush=True)
    return ""


def simplifications(function: Function) -> Iterator[Function]:
    candidates = [replace(function, dynamic=False)] * function.dynamic
    if len(function.outputs) > 1:
        candidates += [replace(function, outputs=(output,)) for output in function.outputs]
    for gone in reversed(function.statements):
        kept = {name: text for name, text in function.statements.items() if name != gone}
        outputs = tuple(name for name in function.outputs if name != gone) or (*kept,)[-1:]
        candidates += [replace(function, statements=kept, outputs=outputs)] * bool(kept)
    return filter(evaluate, candidates)


if __name__ == "__main__":
    import torch._dynamo.backends.debugging  # Once, and not in each child.

    os.environ["NVPRIMS_CACHE_DIR"] = ""
    warnings.simplefilter("ignore")
    sys.exit(
        Campaign("functions", ["cpu"], generate, run, simplifications, render, ".py", "#").main()
    )
