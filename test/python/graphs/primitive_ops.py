"""Adds a random use of a primitive, or of control flow, to a graph."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from .generator import Generator
from .graph import Value, is_inexact, require, short_form_scale, widen
from .pointwise import (
    ALL,
    COMPLEXES,
    DIVISIONS,
    FLOATS,
    INEXACT,
    NUMERIC,
    ORDERED,
    PRIMITIVES,
    REALS,
)


def pointwise(g: Generator) -> None:
    name = g.rng.choice(["add", "mul", "sub"] if g.chance(0.3) else list(PRIMITIVES))
    primitive = PRIMITIVES[name]
    require(g.dtypes[0] in primitive.dtypes or g.chance(0.4))
    operands = [g.pick(primitive.dtypes)]
    dtype = operands[0].data.dtype
    if primitive.arity == 2:
        operands.insert(g.rng.randint(0, 1), g.operand(operands[0].shape, dtype))
    template = f"nvprims.{name} {'$0, $1' if primitive.arity == 2 else '$0'} : $t0"
    require(name not in DIVISIONS or dtype in INEXACT or operands[1].data.all())
    if name in ("eq", "ne") and dtype in INEXACT:
        # Samples all but never meet, though the real results may.
        reach = sum(x.drift() for x in operands)
        require(not ((widen(operands[0].data) - widen(operands[1].data)).abs() < reach).any())
    example = primitive(*(x.data for x in operands))
    if dtype in COMPLEXES and name not in ("add", "sub", "neg") and is_inexact(example):
        require(all(x.isfinite().all() for x in [example, *(x.data for x in operands)]))
        require_tame(*operands)
        growth = 20 if name == "pow" else 1
        g.graph.emit(template, operands, primitive, lambda y, *_: y * growth, [example.dtype])
    elif dtype in FLOATS and name in ("maximum", "minimum"):
        g.graph.emit(template, operands, primitive, lambda *_: 0, [dtype])
    elif dtype == torch.float64 and name == "lgamma":
        # Below -2 its error is absolute, as docs/numerics.md says.
        g.graph.emit(template, operands, primitive, lambda y, x: y.abs() + (x < -2), [dtype])
    elif dtype in FLOATS and not primitive.exact:
        factor = 1 + (short_form_scale(name, dtype) if name == "tanh" else 0)
        g.graph.emit(template, operands, primitive, lambda y, *_: y * factor, [dtype])
    else:
        g.emit(template, operands, primitive)


def where(g: Generator) -> None:
    x = g.pick()
    operands = [g.operand(x.shape, torch.bool), x, g.operand(x.shape, x.data.dtype)]
    g.emit("nvprims.where $0, $1, $2 : $r", operands, torch.where)


def convert(g: Generator) -> None:
    g.convert(g.pick(), g.rng.choice([*g.dtypes * 8, *ALL]))


def bitcast(g: Generator) -> None:
    x = g.pick(REALS)
    dtype = g.rng.choice([dtype for dtype in REALS if dtype.itemsize == x.data.itemsize])
    require(not x.data.isnan().any() and not x.data.view(dtype).isnan().any())
    g.emit("nvprims.bitcast $0 : $t0 -> $r", [x], lambda x: x.view(dtype))


def iota(g: Generator) -> None:
    shape = g.pick(ranks=range(1, 6)).shape
    dim = g.rng.randrange(len(shape))
    line = torch.arange(shape[dim], dtype=g.rng.choice([torch.int32, torch.int64]))
    data = line.view(-1 if shape[dim] else 0, *[1] * (len(shape) - dim - 1)).expand(shape)
    g.emit(f"nvprims.iota dim {dim} $sizes : $r", [], lambda: data)


def from_index(g: Generator) -> None:
    size = g.size()
    g.emit(f"nvprims.from_index %n{size} : $r", [], lambda: torch.tensor(size))


def uniform(like: torch.Tensor, seed: int, offset: int) -> torch.Tensor:
    """Philox4x32-10, as docs/numerics.md specifies it."""
    count = like.numel() * (2 if like.dtype == torch.float64 else 1)
    block, mask = np.arange((count + 3) // 4, dtype=np.uint64), 2**32 - 1
    a, b, c, d = block * 0 + (offset & mask), block * 0 + (offset >> 32), block & mask, block >> 32
    for step in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a = second >> 32 ^ b ^ (seed + step * 0x9E3779B9) & mask
        c = first >> 32 ^ d ^ ((seed >> 32) + step * 0xBB67AE85) & mask
        b, d = second & mask, first & mask
    words = np.stack([a, b, c, d], 1).flatten()[:count]
    bits = words[::2] << 32 | words[1::2] if like.dtype == torch.float64 else words << 32
    precision = 1 - round(math.log2(torch.finfo(like.dtype).eps))
    numbers = torch.from_numpy((bits >> 64 - precision) * 2.0**-precision)
    return numbers.to(like.dtype).view(like.shape)


def philox(g: Generator) -> None:
    seed = g.argument(torch.tensor(g.rng.randrange(-(2**63), 2**63)))
    offset = g.rng.choice([1, 2, 2**32 + 5])
    template = f"nvprims.philox_rand_like $0, $1 offset {offset} : $t0"
    g.emit(template, [g.pick(FLOATS), seed], lambda x, seed: uniform(x, int(seed), offset))


def claim_seed(g: Generator) -> None:
    """With one drawing op in a graph, its seed and its offset are known to be 0."""
    g.draws += 1
    require(g.draws == 1)


def rand_like(g: Generator) -> None:
    claim_seed(g)
    g.emit("nvprims.rand_like $0 : $t0", [g.pick(FLOATS)], lambda x: uniform(x, 0, 0))


def broadcast(g: Generator) -> None:
    x = g.pick(ranks=range(5))
    rank = g.rng.randint(len(x.shape), min(len(x.shape) + 2, 5))
    dims = sorted(g.rng.sample(range(rank), len(x.shape)))
    shape = [g.size() for _ in range(rank)]
    for dim, size in zip(dims, x.shape, strict=True):
        shape[dim] = shape[dim] if size == 1 else size
    g.broadcast(x, dims, shape)


def squeeze(g: Generator) -> None:
    x = g.pick()
    dims = [i for i, size in enumerate(x.shape) if size == 1 and g.chance(0.8)]
    require(dims)
    g.emit(f"nvprims.squeeze $0 dims {dims} : $t0 -> $r", [x], lambda x: x.squeeze(dims))


def transpose(g: Generator, x: Value | None = None, order: Sequence[int] = ()) -> Value:
    x = x or g.pick(ranks=range(2, 6))
    order = list(order) or g.permutation(len(x.shape))
    return g.emit(f"nvprims.transpose $0 {order} : $t0 -> $r", [x], lambda x: x.permute(order))


def view(g: Generator) -> None:
    x = g.pick()
    shape = x.shape
    for _ in range(g.rng.randint(1, 3)):
        i = g.rng.randint(0, len(shape))
        merged = math.prod(shape[i : i + g.rng.randint(0, 2)])
        count = next(n for n in range(3) if math.prod(shape[i : i + n]) == merged)
        factor = g.rng.choice([f for f in range(1, 34) if merged % f == 0])
        shape[i : i + count] = [factor, merged // factor] if g.chance(0.6) else [merged]
    require(len(shape) <= 5)
    g.emit("nvprims.view $0 $sizes : $t0 -> $r", [x], lambda x: x.reshape(shape))


def identity(g: Generator) -> None:
    name = g.rng.choice(["nvprims.view_of", "nvtensor.identity"])
    g.emit(f"{name} $0 : $t0", [g.pick()], lambda x: x)


def slice_(g: Generator) -> None:
    x = g.pick(ranks=range(1, 6))
    offsets, sizes, steps = [0] * len(x.shape), x.shape, [1] * len(x.shape)
    for i in g.subset(len(sizes)):
        steps[i] = g.rng.choice([1, 1, 1, 2, 3])
        offsets[i] = g.rng.randint(0, min(sizes[i] // 2, g.rng.choice([0, 3, 1000])))
        most = len(range(offsets[i], sizes[i], steps[i]))
        sizes[i] = min(most, g.rng.choice([most, g.size()]))
    lists = f"{g.graph.index_list(offsets)} {g.graph.index_list(sizes)} {steps}"
    key = tuple(slice(o, o + n * s, s) for o, n, s in zip(offsets, sizes, steps, strict=True))
    g.emit(f"nvprims.slice $0{lists} : $t0 -> $r", [x], lambda x: x[key])


def reverse(g: Generator) -> None:
    x = g.pick(ranks=range(1, 6))
    dims = g.subset(len(x.shape))
    g.emit(f"nvprims.reverse $0 dims {dims} : $t0", [x], lambda x: x.flip(dims))


def window(g: Generator) -> None:
    x = g.pick(ranks=range(1, 5))
    dims = g.subset(len(x.shape))[: 5 - len(x.shape)]
    sizes, steps, dilations = ([g.rng.randint(1, most) for _ in dims] for most in (4, 3, 2))

    def function(x: torch.Tensor) -> torch.Tensor:
        for dim, size, step, gap in zip(dims, sizes, steps, dilations, strict=True):
            require((size - 1) * gap < x.shape[dim])
            x = x.unfold(dim, (size - 1) * gap + 1, step)[..., ::gap]
        require(x.numel() <= 2 * g.max_elements)
        return x

    lists = f"dims {dims} sizes {sizes} steps {steps} dilations {dilations}"
    g.emit(f"nvprims.window $0 {lists} : $t0 -> $r", [x], function)


def pad(g: Generator) -> None:
    x = g.pick(ranks=range(1, 6))
    low, high = ([g.rng.choice([0, 0, 0, 1, 2, 5]) for _ in x.shape] for _ in range(2))
    gaps = [g.rng.choice([0, 0, 0, 0, 1, 2]) if size else 0 for size in x.shape]
    ends = [a + n + (n - 1) * gap for a, n, gap in zip(low, x.shape, gaps, strict=True)]
    shape = [end + after for end, after in zip(ends, high, strict=True)]
    require(g.fits(shape, 2))

    def function(x: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        result = value.expand(shape).clone()
        result[tuple(map(slice, low, ends, [gap + 1 for gap in gaps]))] = x
        return result

    lists = f"low {g.graph.index_list(low)} high {g.graph.index_list(high)} interior {gaps}"
    operands = [x, g.operand([], x.data.dtype)]
    g.emit(f"nvprims.pad $0, $1 {lists} : $t0, $t1 -> $r", operands, function)


def resized(x: Value, dim: int, size: int) -> list[int]:
    return [size if i == dim else old for i, old in enumerate(x.shape)]


def cat(g: Generator) -> None:
    x = g.pick(ranks=range(1, 6))
    dim, operands = g.rng.randrange(len(x.shape)), [x]
    for _ in range(g.rng.choice([0, 1, 1, 1, 2, 3])):
        size = g.rng.choice([x.shape[dim], g.size()])
        operands.append(g.operand(resized(x, dim, size), x.data.dtype))
    require(sum(x.data.numel() for x in operands) <= 3 * g.max_elements)
    g.rng.shuffle(operands)
    names, types = (", ".join(f"{p}{i}" for i in range(len(operands))) for p in ("$", "$t"))
    template = f"nvprims.cat {names} dim {dim} : {types} -> $r"
    g.emit(template, operands, lambda *xs: torch.cat(xs, dim))


def _draw_index(g: Generator, x: Value, dim: int) -> Value:
    shape, dtype = resized(x, dim, g.size()), g.rng.choice([torch.int32, torch.int64])
    require(x.shape[dim])
    if g.chance(0.3):
        operands = [g.operand(shape, dtype), g.full(shape, dtype, x.shape[dim])]
        return g.emit("nvprims.remainder $0, $1 : $r", operands, torch.remainder)
    dims = g.rng.choice([[dim], g.subset(len(shape)), list(range(len(shape)))])
    index = g.argument(g.integers([shape[i] for i in dims], 0, x.shape[dim]).to(dtype))
    return index if index.shape == shape else g.broadcast(index, dims, shape)


def gather(g: Generator) -> None:
    x = g.pick(ranks=range(1, 6))
    dim = g.rng.randrange(len(x.shape))
    template = f"nvprims.gather $0[$1] dim {dim} : $t0, $t1 -> $r"
    g.emit(template, [x, _draw_index(g, x, dim)], lambda x, i: x.gather(dim, i.long()))


def scatter(g: Generator) -> None:
    x = g.pick(ranks=range(1, 6))
    dim, adds, dtype = g.rng.randrange(len(x.shape)), g.chance(0.6), x.data.dtype
    index = _draw_index(g, x, dim)
    require(index.shape[dim] <= 300)
    operands = [x, index, g.operand(index.shape, dtype)]

    def function(x: torch.Tensor, index: torch.Tensor, updates: torch.Tensor) -> torch.Tensor:
        for i, update in zip(index.long().split(1, dim), updates.split(1, dim), strict=True):
            x = x.scatter(dim, i, x.gather(dim, i) + update if adds else update)
        return x

    def scale(_: torch.Tensor, x: torch.Tensor, i: torch.Tensor, u: torch.Tensor) -> torch.Tensor:
        # Each addition rounds to the element type.
        growth = max(1, torch.finfo(dtype).eps / torch.finfo(torch.float32).eps / 4)
        return function(x.abs(), i, u.abs()) * growth

    template = f"nvprims.scatter $0[$1], $2 dim {dim} {'accumulate' * adds} : $t0, $t1, $t2"
    if adds and dtype in INEXACT:
        require_tame(*operands)
        # The roundings of more additions to one element may outgrow the deliberate errors.
        hits = torch.zeros(x.shape).scatter_add(dim, index.data.long(), torch.ones(index.shape))
        require((hits <= 16 * dtype.itemsize // 2).all())
    g.graph.emit(
        template, operands, function, scale if adds and dtype in INEXACT else None, [dtype]
    )


def require_tame(*operands: Value) -> None:
    """What overflows along the way depends on the order of a sum."""
    require(all((widen(x.data).abs() < 1e4).all() for x in operands))


def reduction(g: Generator) -> None:
    name = g.rng.choice(["sum"] * 4 + ["amax", "amax", "amin", "prod"])
    x = g.pick(ALL if name in ("sum", "prod") else ORDERED, range(1, 6))
    dims = [len(x.shape) - 1] if g.chance(0.4) else g.subset(len(x.shape))
    count, dtype = math.prod(x.shape[i] for i in dims), x.data.dtype
    require(count or name in ("sum", "prod"))
    if dtype in INEXACT and name in ("sum", "prod"):
        finite = x.data.nan_to_num(0, 0, 0) if name == "sum" else x.data
        require_tame(Value("", finite))
        require(name == "sum" or count <= 8)

    def function(x: torch.Tensor) -> torch.Tensor:
        if name != "prod":
            return torch.Tensor.to(getattr(x, name)(dims), x.dtype)
        for dim in reversed(dims):
            x = x.prod(dim).to(x.dtype)
        return x

    def scale(y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return function(x.abs()) * {"sum": 1, "prod": 3}.get(name, 0)

    template = f"nvprims.{name} $0 dims {dims} : $t0 -> $r"
    y = g.graph.emit(template, [x], function, scale if dtype in INEXACT else None, [dtype])[0]
    if g.chance(0.5):
        g.broadcast(y, [i for i in range(len(x.shape)) if i not in dims], x.shape)


def moments(x: torch.Tensor, dims: list[int], correction: float) -> list[torch.Tensor]:
    """Eager's own var_mean takes one pass, which errs by hundreds of epsilons on long rows."""
    mean, count = x.mean(dims, keepdim=True), math.prod(x.shape[i] for i in dims)
    return [(x - mean).abs().square().sum(dims, keepdim=True) / (count - correction), mean]


def variance(g: Generator) -> None:
    x, name = g.pick(INEXACT, range(1, 6)), g.rng.choice(["var", "var_mean"])
    dims, correction = g.subset(len(x.shape)), g.rng.choice([0.0, 1.0])
    require_tame(x)
    require(math.prod(x.shape[i] for i in dims) > correction and x.data.numel())
    g.graph.emit(
        f"nvprims.{name} $0 dims {dims} correction {correction} : $t0 -> $r",
        [x],
        lambda x: [y.squeeze(dims) for y in moments(x, dims, correction)][: 1 + (name != "var")],
        lambda y, x: y.abs() + x.abs().amax(dims) * (1 + y.abs().sqrt()),
        [x.data.dtype.to_real(), x.data.dtype][: 1 if name == "var" else 2],
    )


def argmax(g: Generator) -> None:
    x = g.pick(ORDERED, range(1, 6))
    dim = g.rng.randrange(len(x.shape))
    require(x.shape[dim])
    template = f"nvprims.argmax $0 dim {dim} : $t0 -> $r"
    g.emit(template, [x], lambda x: (x.char() if x.dtype == torch.bool else x).argmax(dim))


def cumsum(g: Generator) -> None:
    x = g.pick(NUMERIC, range(1, 6))
    dim, dtype = g.rng.randrange(len(x.shape)), x.data.dtype
    require_tame(x)
    g.graph.emit(
        f"nvprims.cumsum $0 dim {dim} : $t0",
        [x],
        lambda x: x.cumsum(dim).to(x.dtype),
        (lambda _, x: x.abs().cumsum(dim)) if dtype in INEXACT else None,
        [dtype],
    )


def branch(g: Generator) -> None:
    x = g.pick(REALS)
    operands = [g.operand([], torch.bool), x, g.operand(x.shape, x.data.dtype)]
    template = """scf.if %flag -> $t1 {
    %product = nvprims.mul $1, $2 : $t1
    scf.yield %product : $t1
  } else {
    scf.yield $2 : $t1
  }"""
    flag = f"%flag{g.graph.names}"
    g.emit(template.replace("%flag", flag), operands, lambda c, x, y: x * y if c else y)
    node = g.graph.nodes[-1]
    node.text = f"{flag} = tensor.extract {operands[0].name}[] : tensor<i1>\n  {node.text}"


def loop(g: Generator) -> None:
    x = g.pick(REALS, range(1, 6))
    trips = g.argument(torch.tensor(g.rng.randint(0, 3)))
    operands = [trips, x, g.operand(x.shape, x.data.dtype)]
    template = """scf.while (%i = $0, %x = $1, %y = $2) : ($r) -> ($r) {
    %go = nvprims.convert_element_type %i : $t0 -> tensor<i1>
    %more = tensor.extract %go[] : tensor<i1>
    scf.condition(%more) %i, %x, %y : $r
  } do {
  ^bb0(%i: $t0, %x: $t1, %y: $t1):
    %one = nvprims.full(1) : $t0
    %left = nvprims.sub %i, %one : $t0
    %flipped = nvprims.reverse %y dims [0] : $t1
    %next = nvprims.sub %flipped, $1 : $t1
    scf.yield %left, %next, %x : $r
  }"""

    def function(i: torch.Tensor, start: torch.Tensor, y: torch.Tensor) -> list[torch.Tensor]:
        x = start
        for _ in range(int(i)):
            x, y = y.flip(0) - start, x
        return [i * 0, x, y]

    g.emit(template, operands, function)


WEIGHTS: dict[Callable[[Generator], object], float] = {
    pointwise: 40,
    reduction: 12,
    **dict.fromkeys([broadcast, convert, slice_, transpose, view], 5),
    **dict.fromkeys([cat, gather, pad, squeeze, variance, where], 3),
    **dict.fromkeys([argmax, reverse, scatter, window], 2),
    **dict.fromkeys([cumsum, iota, philox, rand_like], 1),
    **dict.fromkeys([bitcast, branch, from_index, identity, loop], 0.6),
}
