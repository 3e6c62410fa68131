"""Adds a random layer or library op to a graph."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from .generator import Generator
from .graph import ERROR_IN_EPSILONS, Value, is_inexact, require, short_form_scale
from .pointwise import FLOATS, NUMERIC
from .primitive_ops import claim_seed, moments, require_tame, transpose, uniform

ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    **{
        name: getattr(functional, name)
        for name in "relu relu6 gelu silu sigmoid tanh hardswish hardsigmoid".split()
    },
}


def optional(g: Generator, operands: list[Value], name: str, shape: Sequence[int]) -> str:
    """May add an operand, and returns its text."""
    if g.chance(0.5):
        return ""
    operands.append(g.operand(shape, operands[0].data.dtype))
    return f" {name}(${len(operands) - 1} : $t{len(operands) - 1})"


def statistic_type(x: Value) -> torch.dtype:
    return torch.promote_types(x.data.dtype, torch.float32)


def activation(g: Generator) -> None:
    x, name = g.pick(FLOATS), g.rng.choice(list(ACTIVATIONS))
    require_tame(Value("", x.data.nan_to_num(0)))
    template = f"nvtensor.activation {name} $0 : $t0"
    factor = 1 + short_form_scale(name, x.data.dtype)
    g.graph.emit(
        template, [x], ACTIVATIONS[name], lambda y, x: y.abs() * factor + x.abs(), [x.data.dtype]
    )


def dropout(g: Generator) -> None:
    claim_seed(g)
    p, training = g.rng.choice([0.0, 0.5, 0.5, 0.75, 1.0]), g.chance(0.8)

    def function(x: torch.Tensor) -> list[torch.Tensor]:
        mask = uniform(x.float(), 0, 0) >= p * training
        return [x * (mask * (1 / (1 - p) if training and p < 1 else 1)).to(x.dtype), mask]

    g.emit(f"nvtensor.dropout $0 p {p} {'training' * training} : $t0", [g.pick(FLOATS)], function)


def softmax(g: Generator, x: Value | None = None) -> None:
    x, log = x or g.pick(FLOATS, range(1, 6)), g.chance(0.3)
    dim = g.rng.choice([len(x.shape) - 1, g.rng.randrange(len(x.shape))])
    require_tame(Value("", x.data.nan_to_num(0, 0, 0)))

    def function(x: torch.Tensor) -> torch.Tensor:
        # Eager's own softmax keeps a running sum, which is less accurate than its sum op.
        x = x - x.amax(dim, keepdim=True) if x.numel() else x
        total = x.exp().sum(dim, keepdim=True)
        return x - total.log() if log else x.exp() / total

    short = short_form_scale("softmax", x.data.dtype)
    g.graph.emit(
        f"nvtensor.softmax $0 dim {dim} {'log' * log} : $t0",
        [x],
        function,
        lambda y, _: y.abs() + 1 + short if log else y * (2 + short - y.log()),
        [x.data.dtype],
    )


def _rounding(dtype: torch.dtype) -> float:
    """The scale whose deliberate error is that of rounding 1 to `dtype`."""
    return torch.finfo(dtype).eps / torch.finfo(torch.float32).eps / 2 / ERROR_IN_EPSILONS


def _emit_norm(
    g: Generator, template: str, operands: list[Value], axes: list[int], affine_shape: list[int]
) -> None:
    """`operands` are the input, any running statistics, and any weight and bias."""

    def function(x: torch.Tensor, *rest: torch.Tensor) -> list[torch.Tensor]:
        others = [other.reshape(affine_shape) for other in rest]
        if "running" in template:
            mean, variance = others.pop(0), others.pop(0)
        else:
            variance, mean = moments(x, axes, 0)
        invstd = (variance + 0.125).rsqrt()
        y = (x - mean) * invstd * (others[0] if "weight" in template else 1)
        kept = [size for i, size in enumerate(x.shape) if i not in axes]
        return [y + (others[-1] if "bias" in template else 0), mean.view(kept), invstd.view(kept)]

    def scale(y: torch.Tensor, *xs: torch.Tensor) -> Any:
        return y.abs() + math.prod(1 + float(x.abs().max()) for x in xs) + folding(*xs)

    def folding(x: torch.Tensor, *rest: torch.Tensor) -> float:
        """Folded into a product, the norm rounds each scaled weight and the bias to their type."""
        dtype = operands[0].data.dtype
        if "running" not in template or dtype.itemsize > 2 or not g.largest_sum:
            return 0
        mean, variance, *affine = rest
        factor = float((variance + 0.125).rsqrt().max())
        factor *= float(affine[0].abs().max()) if "weight" in template else 1
        shift = float(affine[-1].abs().max()) if "bias" in template else 0
        return ((g.largest_sum + float(mean.abs().max())) * factor + shift) * _rounding(dtype)

    require_tame(*operands)
    require(operands[0].data.numel())
    dtypes = [operands[0].data.dtype, *[statistic_type(operands[0])] * 2]
    g.graph.emit(f"{template} eps 0.125 : $t0", operands, function, scale, dtypes)


def layer_norm(g: Generator) -> None:
    x = g.pick(FLOATS, range(1, 6))
    dim, operands = g.rng.choice([len(x.shape) - 1, g.rng.randrange(len(x.shape))]), [x]
    affine = "".join(optional(g, operands, name, x.shape[dim:]) for name in ("weight", "bias"))
    axes = list(range(dim, len(x.shape)))
    _emit_norm(g, f"nvtensor.layer_norm $0{affine} dim {dim}", operands, axes, x.shape[dim:])


def batch_norm(g: Generator) -> None:
    x = g.pick(FLOATS, range(2, 6))
    channels, operands, mode = x.shape[1:2], [x], "training"
    if g.chance(0.6):
        variance = g.data(channels, x.data.dtype).abs()
        operands += [g.operand(channels, x.data.dtype), g.argument(variance)]
        require((operands[-1].data >= 0).all())
        mode = "running_mean($1 : $t1) running_var($2 : $t2)"
    affine = "".join(optional(g, operands, name, channels) for name in ("weight", "bias"))
    axes = [0, *range(2, len(x.shape))]
    template = f"nvprims.native_batch_norm $0{affine} {mode}"
    _emit_norm(g, template, operands, axes, channels + [1] * (len(x.shape) - 2))


def group_norm(g: Generator) -> None:
    x = g.pick(FLOATS, range(2, 6))
    (batch, channels), operands = x.shape[:2], [x]
    groups = g.rng.choice([1, channels, math.gcd(channels, 2), math.gcd(channels, 12)])
    require(x.data.numel() and groups not in g.graph.dynamic)
    affine = "".join(optional(g, operands, name, [channels]) for name in ("weight", "bias"))
    require_tame(*operands)

    def function(x: torch.Tensor, *rest: torch.Tensor) -> list[torch.Tensor]:
        grouped = x.reshape(batch, groups, -1)
        variance, mean = moments(grouped, [2], 0)
        invstd = (variance + 0.125).rsqrt()
        y = ((grouped - mean) * invstd).view(batch, channels, -1)
        y = y * (rest[0][:, None] if "weight" in affine else 1)
        y = y + (rest[-1][:, None] if "bias" in affine else 0)
        return [y.view(x.shape), mean.squeeze(2), invstd.squeeze(2)]

    layout = "channels_last" * g.chance(0.4)
    g.graph.emit(
        f"nvtensor.group_norm $0{affine} groups {groups} eps 0.125 {layout} : $t0",
        operands,
        function,
        lambda y, *xs: y.abs() + math.prod(1 + float(x.abs().max()) for x in xs),
        [x.data.dtype, *[statistic_type(x)] * 2],
    )


def either(g: Generator) -> None:
    """The offered form is the same tensor, by way of two transposes."""
    own = g.pick(FLOATS, range(2, 6))
    order = g.permutation(len(own.shape))
    offered = transpose(g, transpose(g, own, order), [order.index(i) for i in range(len(order))])
    g.emit("nvtensor.either $0, $1 : $t0", [own, offered], lambda own, _: own)


def pool(g: Generator) -> None:
    x, is_max = g.pick(FLOATS, range(3, 6)), g.chance(0.5)
    rank, ceil = len(x.shape) - 2, g.chance(0.3)
    kernel, stride = ([g.rng.randint(1, 3) for _ in range(rank)] for _ in range(2))
    padding = [g.rng.randint(0, size // 2) for size in kernel]
    dilation = [g.rng.randint(1, 1 + is_max) for _ in kernel]
    spans = [(size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True)]
    require(x.data.numel() and all(map(int.__le__, spans, x.shape[2:])))
    geometry = f"$0 kernel {kernel} stride {stride} padding {padding}"
    eager = getattr(functional, f"{'max' if is_max else 'avg'}_pool{rank}d")
    if is_max:
        g.graph.emit(
            f"nvtensor.max_pool {geometry} dilation {dilation} {'ceil_mode' * ceil} : $t0 -> $r",
            [x],
            lambda x: eager(x, kernel, stride, padding, dilation, ceil, True),
            lambda *_: 0,
            [x.data.dtype, torch.int64],
        )
        return
    require_tame(x)
    counts = g.chance(0.5)
    g.graph.emit(
        f"nvtensor.avg_pool {geometry} {'ceil_mode' * ceil} {'count_padding' * counts} : $t0 -> $r",
        [x],
        lambda x: eager(x, kernel, stride, padding, ceil, counts),
        lambda _, x: eager(x.abs(), kernel, stride, padding, ceil, counts),
        [x.data.dtype],
    )


def _draw_long_rows(g: Generator) -> Value:
    """A batch of matrices, with rows for one tile of attention or for several."""
    g.max_elements = max(g.max_elements, 100000)
    batch = g.rng.choice([[2], [1, 3], [1]])
    rows, width = g.rng.choice([1, 16, 70, 131, 192]), g.rng.choice([4, 16, 40])
    dtype = g.dtype([torch.float32, torch.bfloat16, torch.float16])
    return g.operand([*batch, rows, width], dtype)


def draw_attention(g: Generator) -> tuple[list[Value], str, str, Callable[..., torch.Tensor]]:
    """Returns the query, key, value and any masks, the op's name, its text, and its weights."""
    is_long, causal = g.chance(0.4), g.chance(0.4)
    query = _draw_long_rows(g) if is_long else g.pick(FLOATS, range(2, 5))
    *batch, rows, width = query.shape
    keys, dtype = g.rng.choice([rows, 70, 150]) if is_long else g.size(), query.data.dtype
    require(query.data.numel() * keys <= 10 * g.max_elements or is_long)
    operands = [query, *(g.operand([*batch, keys, size], dtype) for size in (width, g.size()))]
    mask = optional(g, operands, "mask", [*batch, rows, keys])
    require_tame(*operands)
    require(all(x.data.numel() for x in operands))
    require(g.fits([*batch, rows, operands[2].shape[-1]], 4))
    if mask and g.chance(0.6):
        apart = torch.arange(rows).clamp(max=keys - 1)[:, None] - torch.arange(keys)
        hidden = (apart > g.rng.choice([0, 20, 999])) | (apart < -g.rng.choice([0, 20]))
        operands[3] = g.argument(operands[3].data.masked_fill(hidden, -math.inf))

    name, keep, factor, types = "attention", "", "", "$t0, $t1, $t2"
    if g.chance(0.25):
        name, keep, factor = "dropout_attention", f", ${len(operands)}", " factor 1.25"
        types += f", $t{len(operands)}"
        operands.append(g.argument(g.data([*batch, rows, keys], torch.bool)))

    def weights(q: torch.Tensor, k: torch.Tensor, *masks: torch.Tensor) -> torch.Tensor:
        hidden = torch.ones(rows, keys, dtype=torch.bool).triu(1) & causal
        scores = q @ k.mT * 0.25 + (masks[0] if mask else 0)
        # As in eager's attention, a row that sees no key gives zeros.
        result = torch._safe_softmax(scores.masked_fill(hidden, -math.inf), -1)
        return result * masks[-1] * 1.25 if keep else result

    text = f"$0, $1, $2{keep}{mask}{factor} scale 0.25 {'causal' * causal} : {types}"
    return operands, name, text, weights


def score_bound(q: torch.Tensor, k: torch.Tensor, *masks: torch.Tensor) -> Any:
    """What the relative error of attention's weights grows with."""
    added = (x.nan_to_num(0, 0, 0).abs().max() for x in masks if x.is_floating_point())
    return 1 + (q.abs() @ k.abs().mT).max() + sum(added)


def attention(g: Generator) -> None:
    operands, name, text, weights = draw_attention(g)
    g.graph.emit(
        f"nvtensor.{name} {text} -> $r",
        operands,
        lambda q, k, v, *mask: weights(q, k, *mask) @ v,
        lambda _, q, k, v, *mask: v.abs().max() * score_bound(q, k, *mask),
        [operands[0].data.dtype],
    )


def _repeats(x: torch.Tensor) -> bool:
    """Whether it is constant along an axis, or a tenth of it is one value, as after a pad."""
    if any(n > 1 and (x == x.narrow(axis, 0, 1)).all() for axis, n in enumerate(x.shape)):
        return True
    return bool((x.abs().double().unique(return_counts=True)[1] * 10 > x.numel()).any())


def _emit_product(
    g: Generator,
    name: str,
    attributes: str,
    operands: list[Value],
    product: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    bias_axis: int | None,
) -> None:
    """Emits an op that is linear in both operands, with an epilogue if it has a bias axis."""
    dtype, epilogue, act = operands[0].data.dtype, "", ""
    shape = list(product(*(x.data.to("meta", torch.float32) for x in operands)).shape)
    require(g.fits(shape, 2))
    if bias_axis is not None:
        epilogue = optional(g, operands, "bias", [shape[bias_axis]])
        if name != "linear" and g.chance(0.3):
            epilogue += optional(g, operands, "residual", shape)
            act = g.rng.choice(list(ACTIVATIONS)) if dtype in FLOATS else ""
    require_tame(*operands)
    length = 1.0
    if is_inexact(operands[0].data) and math.prod(shape):
        # A library keeps a running sum, in eager too. Its error grows with its length, and sooner
        # if equal terms round the same way at every step.
        terms = float(product(*(torch.ones(x.shape) for x in operands[:2])).max())
        length = max(1, terms / (128 if all(_repeats(x.data) for x in operands[:2]) else 2048))

    def total(x: torch.Tensor, w: torch.Tensor, *rest: torch.Tensor) -> torch.Tensor:
        y = product(x, w) if is_inexact(x) else product(x.double(), w.double()).long()
        if "bias" in epilogue:
            y = (y.movedim(bias_axis or 0, -1) + rest[0]).movedim(-1, bias_axis or 0)
        return (y + rest[-1] if "residual" in epilogue else y).to(x.dtype)

    def scale(y: torch.Tensor, *xs: torch.Tensor) -> torch.Tensor:
        # Whether a 16-bit product is rounded, with its bias or without, depends on the target.
        biased = total(*xs) - (xs[-1] if "residual" in epilogue else 0)
        rounded = torch.maximum(product(*xs[:2]).abs(), biased.abs())
        # A denormal product is rounded as coarsely as the least normal one.
        rounded = rounded.where(rounded == 0, rounded.clamp(min=torch.finfo(dtype).smallest_normal))
        magnitudes = total(*(x.abs() for x in xs))
        g.largest_sum = max([g.largest_sum, *magnitudes.abs().flatten().tolist()])
        return (
            magnitudes * length
            + y.abs() * (1 + short_form_scale(act, dtype))
            + rounded * _rounding(dtype)
        )

    g.graph.emit(
        f"nvtensor.{name} $0, $1{epilogue}{act and f' activation {act}'} {attributes}"
        " : $t0, $t1 -> $r",
        operands,
        lambda *xs: ACTIVATIONS[act](total(*xs)) if act else total(*xs),
        scale if is_inexact(operands[0].data) else None,
        [dtype],
    )


def matmul(g: Generator) -> None:
    lhs = g.pick(FLOATS if g.chance(0.9) else NUMERIC, range(2, 5))
    flags = [g.chance(0.25) for _ in range(3)]
    batch = lhs.shape[:-2] if g.chance(0.6) else []
    if len(lhs.shape) == 2 and g.chance(0.2):
        batch = [g.size()]
    matrix, explicit = [lhs.shape[-2 if flags[0] else -1], g.size()], g.chance(0.3)
    rhs = g.operand(batch + (matrix[::-1] if flags[1] != explicit else matrix), lhs.data.dtype)
    if explicit:
        rhs = transpose(g, rhs, [*range(len(batch)), len(batch) + 1, len(batch)])

    def product(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        y = (x.mT if flags[0] else x) @ (w.mT if flags[1] else w)
        return y.mT if flags[2] else y

    names = ("transpose_lhs", "transpose_rhs", "transpose_result")
    attributes = " ".join(name for name, flag in zip(names, flags, strict=True) if flag)
    _emit_product(g, "matmul", attributes, [lhs, rhs], product, -2 if flags[2] else -1)


def linear(g: Generator) -> None:
    x = g.pick(FLOATS if g.chance(0.9) else NUMERIC, range(1, 5))
    weight = g.operand([g.size(), x.shape[-1]], x.data.dtype)
    _emit_product(g, "linear", "", [x, weight], lambda x, w: x @ w.mT, -1)


def conv(g: Generator) -> None:
    x, transposed = g.pick(FLOATS, range(3, 6)), g.chance(0.25)
    rank, channels, dtype = len(x.shape) - 2, x.shape[1], x.data.dtype
    require(x.data.numel() and channels <= 65)
    groups = g.rng.choice([1, 1, channels, math.gcd(channels, 2)])
    kernel, stride, dilation = (
        [g.rng.choice(options) for _ in range(rank)]
        for options in ([1, 2, 3], [1, 1, 2], [1, 1, 2])
    )
    require(dtype != torch.float64 or g.graph.dynamic.isdisjoint(kernel))
    padding = [g.rng.randint(0, 1) for _ in kernel]
    extra = [g.rng.randrange(step) * transposed for step in stride]
    for size, k, step, gap, pad in zip(x.shape[2:], kernel, stride, dilation, padding, strict=True):
        span = (k - 1) * gap + 1
        require((size - 1) * step + span > 2 * pad if transposed else size + 2 * pad >= span)
    each = g.rng.choice([1, 2, 3, 8, 17])
    first = [channels, each] if transposed else [each * groups, channels // groups]
    weight = g.operand(first + kernel, dtype)
    options = (stride, padding, dilation, transposed, extra, groups)
    attributes = f"stride {stride} padding {padding} dilation {dilation} groups {groups}"
    attributes += " transposed" * transposed + " channels_last" * g.chance(0.2)

    def forward(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        return torch.convolution(x, w, None, *options)

    if g.chance(0.6):
        attributes += f" output_padding {extra}" * transposed
        _emit_product(g, "conv", attributes, [x, weight], forward, 1)
        return
    gradient = g.operand(forward(x.data.to("meta"), weight.data.to("meta")).shape, dtype)
    which = g.rng.randint(0, 1)

    def backward(gradient: torch.Tensor, known: torch.Tensor) -> Any:
        pair = [known, known]
        pair[which] = known.new_zeros([x, weight][which].shape)
        mask = [which == 0, which == 1, False]
        return torch.ops.aten.convolution_backward(gradient, *pair, None, *options, mask)[which]

    name = ["conv_backward_input", "conv_backward_weight"][which]
    _emit_product(g, name, f"$sizes {attributes}", [gradient, [weight, x][which]], backward, None)


def _frozen(g: Generator, data: torch.Tensor) -> Value:
    require(g.graph.dynamic.isdisjoint(data.shape))
    value = g.graph.create_value(data)
    value.attributes = "nvprims.constant"
    g.graph.arguments.append(value)
    return value


def _frozen_weights(g: Generator, shape: list[int], dtype: torch.dtype) -> Value:
    """Plain, or in bytes or nibbles with scales for each row or for groups within it."""
    if g.chance(0.6):
        return _frozen(g, g.data(shape, dtype))
    group = math.gcd(shape[1], g.rng.choice([1, 2, 8, 32, shape[1]]))
    split = [shape[0], shape[1] // group, group]
    require(g.graph.dynamic.isdisjoint(split))

    def view(x: Value, sizes: list[int]) -> Value:
        return g.emit("nvprims.view $0 : $t0 -> $r", [x], lambda x: x.reshape(sizes))

    def draw_bytes(sizes: list[int], limit: int) -> Value:
        return _frozen(g, g.integers(sizes, -limit, limit).to(torch.int8))

    def clamp(x: Value, name: str, bound: int) -> Value:
        fill = partial(torch.full_like, fill_value=bound)
        limits = g.emit(f"nvprims.full({bound} : i8) : $r", [x], fill)
        return g.emit(f"nvprims.{name} $0, $1 : $t0", [x, limits], getattr(torch, name))

    def draw_numbers(sizes: list[int], are_nibbles: bool) -> Value:
        if not are_nibbles:
            return draw_bytes(sizes, 128)
        return clamp(clamp(draw_bytes(sizes, 10), "maximum", -8), "minimum", 7)

    are_nibbles = g.chance(0.5) and g.graph.dynamic.isdisjoint(shape)
    weights = view(g.convert(draw_numbers(shape, are_nibbles), dtype), split)
    if g.chance(0.5):
        are_nibbles &= g.chance(0.7)
        zeros = g.broadcast(g.convert(draw_numbers(split[:2], are_nibbles), dtype), [0, 1], split)
        weights = g.emit("nvprims.sub $0, $1 : $t0", [weights, zeros], torch.sub)
    dims = g.rng.choice([[0, 1], [0, 1], [0], [1]])
    sizes = [split[dim] for dim in dims]
    mark = (
        " {nvprims.approximate}"
        if (dtype == torch.float32 or are_nibbles) and g.chance(0.7)
        else ""
    )
    # Unrounded weights of 16 bits equal eager's only if their scales have few bits.
    is_short = mark and dtype != torch.float32
    scales = g.integers(sizes, -15, 16).to(dtype) if is_short else g.data(sizes, dtype)
    scales = g.broadcast(_frozen(g, scales / 64), dims, split)
    return view(g.emit(f"nvprims.mul $0, $1{mark} : $t0", [weights, scales], torch.mul), shape)


def frozen_product(g: Generator) -> None:
    """A matmul or a 1 x 1 convolution that is large enough to be generated."""
    dtype = g.dtype([torch.float32, torch.bfloat16, torch.float16])
    dtype = torch.bfloat16 if g.chance(0.3) else dtype
    depth = g.rng.choice([10, 32, 33, 64, 130, 288, g.size()])
    columns = g.rng.choice([8, 24, 48, 64, 96, 100, 128, 160, g.size()])
    rows = g.rng.choice([[1], [13], [80], g.shape(range(1, 3)), g.shape(range(1, 4))])
    require(depth and columns)
    g.max_elements = max(g.max_elements, 20000)
    weights = _frozen_weights(g, [columns, depth], dtype)
    if len(rows) > 1 and all(rows) and g.chance(0.5):
        x = g.operand([rows[0], depth, *rows[1:]], dtype)
        ones, step = [1] * (len(rows) - 1), g.rng.choice([1, 1, 2])
        sizes, stride, zeros = [columns, depth, *ones], [step] * len(ones), [0] * len(ones)
        weights = g.emit("nvprims.view $0 : $t0 -> $r", [weights], lambda w: w.reshape(sizes))
        attributes = f"stride {stride} padding {zeros} dilation {ones} channels_last"

        def convolve(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
            return torch.convolution(x, w, None, stride, zeros, ones, False, zeros, 1)

        _emit_product(g, "conv", attributes, [x, weights], convolve, 1)
        return
    x = g.operand([*rows, depth], dtype)
    _emit_product(g, "matmul", "transpose_rhs", [x, weights], lambda x, w: x @ w.mT, -1)


def frozen_window(g: Generator) -> None:
    """A convolution of an image's few channels, or of each of many by itself."""
    dtype, is_depthwise = g.dtype([torch.float32, torch.bfloat16, torch.float16]), g.chance(0.4)
    filters = g.rng.choice([8, 128, 144, 200] if is_depthwise else [8, 24, 64, 70])
    channels, groups = (filters, filters) if is_depthwise else (g.rng.randint(1, 4), 1)
    kernel = [g.rng.choice([3, 3, 2] if is_depthwise else [2, 3, 4, 7]) for _ in range(2)]
    stride, padding, dilation = (
        [g.rng.choice(options) for _ in kernel] for options in ([1, 1, 2], [0, 1, 1], [1, 1, 1, 2])
    )
    more = [g.rng.choice([0, 4, g.size()]), g.rng.choice([0, 6, 12 if is_depthwise else 90])]
    image = [(k - 1) * gap + 1 + n for k, gap, n in zip(kernel, dilation, more, strict=True)]
    g.max_elements = max(g.max_elements, 100000)
    weights = _frozen(g, g.data([filters, channels // groups, *kernel], dtype))
    x = g.operand([g.rng.choice([1, 2]), channels, *image], dtype)
    attributes = f"stride {stride} padding {padding} dilation {dilation} groups {groups}"

    def convolve(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        return torch.convolution(x, w, None, stride, padding, dilation, False, [0, 0], groups)

    _emit_product(g, "conv", attributes, [x, weights], convolve, 1)


def winograd_conv(g: Generator) -> None:
    stride = g.rng.choice([1, 1, 1, 2])
    channels, filters = (
        (g.rng.choice([16, 17]), g.rng.choice([16, 48])) if stride == 1 else (64, 64)
    )
    shape = [g.rng.choice([2, 7]), channels, g.rng.choice([7, 12]), g.rng.choice([14, 19])]
    g.max_elements = max(g.max_elements, 100000)
    data = g.data([filters, channels, 3, 3], torch.float32)
    weights = _frozen(g, data) if g.chance(0.7) else g.argument(data)
    padding = [g.rng.randint(0, 2) for _ in range(2)]
    attributes = f"stride {[stride] * 2} padding {padding} dilation [1, 1]"
    convolve = partial(functional.conv2d, stride=stride, padding=padding)
    _emit_product(g, "conv", attributes, [g.operand(shape, torch.float32), weights], convolve, 1)


def byte_product(g: Generator) -> None:
    depth = g.rng.choice([10, 32, 35, 64, 600, g.size()])
    columns = g.rng.choice([8, 24, 64, 100, g.size()])
    rows, is_crossed = g.rng.choice([1, 3, 13, 130, g.size()]), g.chance(0.6)
    g.max_elements = max(g.max_elements, 100000)
    shape = [columns, depth] if is_crossed else [depth, columns]
    is_frozen = g.chance(0.5) and depth and columns
    weights = _frozen(g, g.data(shape, torch.int8)) if is_frozen else g.operand(shape, torch.int8)
    x = g.operand([rows, depth], g.rng.choice([torch.int8, torch.uint8]))
    operands, flag = [g.convert(y, torch.int32) for y in (x, weights)], "transpose_rhs" * is_crossed
    _emit_product(g, "matmul", flag, operands, lambda x, w: x @ (w.mT if is_crossed else w), -1)


def changing_product(g: Generator) -> None:
    """A matmul whose weights are read where they lie, with sizes that reach each of its loops."""
    dtype = g.dtype([torch.float32, torch.bfloat16, torch.float16])
    depth = g.rng.choice([16, 33, 64, 270, 600, g.size()])
    columns = g.rng.choice([3, 8, 24, 41, 150, g.size()])
    rows, is_crossed = g.rng.choice([1, 2, 4, 5, 40, 130, g.size()]), g.chance(0.6)
    g.max_elements = max(g.max_elements, 100000)
    weights = g.operand([columns, depth] if is_crossed else [depth, columns], dtype)
    operands, flag = [g.operand([rows, depth], dtype), weights], "transpose_rhs" * is_crossed
    _emit_product(g, "matmul", flag, operands, lambda x, w: x @ (w.mT if is_crossed else w), -1)


def written_attention(g: Generator) -> None:
    query = _draw_long_rows(g)
    *batch, _, width = query.shape
    keys, dtype = g.rng.choice([5, 40, g.size()]), query.data.dtype
    operands = [query, g.operand([*batch, keys, width], dtype)]
    _emit_product(g, "matmul", "transpose_rhs", operands, lambda q, k: q @ k.mT, -1)
    softmax(g, g.values()[-1])
    operands = [g.values()[-1], g.argument(g.data([*batch, keys, width], dtype))]
    _emit_product(g, "matmul", "", operands, torch.matmul, -1)


WEIGHTS: dict[Callable[[Generator], object], float] = {
    **dict.fromkeys([activation, conv, matmul], 4),
    **dict.fromkeys([batch_norm, frozen_product, layer_norm, linear, pool, softmax], 2),
    **dict.fromkeys([attention, changing_product, dropout, either, group_norm], 1),
    **dict.fromkeys([byte_product, frozen_window, winograd_conv, written_attention], 0.5),
}
