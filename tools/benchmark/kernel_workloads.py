"""Fusible kernels: those that models are made of, then the kinds of shape that trip schedules."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from kernel_functions import (
    adamw,
    batch_norm_relu,
    dropout_layer_norm,
    lstm_cell,
    masked_softmax,
    residual_layer_norm,
    rms_norm,
    rotary,
    swiglu,
)
from workload import Builder, Workload, randn

BF16, F16 = torch.bfloat16, torch.float16


def _infer(fn: Callable[..., object], *shapes: tuple[int, ...], **kwargs: torch.dtype) -> Workload:
    return Workload(fn, tuple(randn(*shape, **kwargs) for shape in shapes))


def _train(fn: Callable[..., object], *shapes: tuple[int, ...], random: bool = False) -> Workload:
    inputs = tuple(randn(*shape, grad=True) for shape in shapes)
    return Workload(fn, inputs, train=True, random=random)


def _norm_shapes(rows: int, width: int) -> list[tuple[int, ...]]:
    return [(rows, width), (rows, width), (width,), (width,)]


def _channels_last(workload: Workload) -> Workload:
    x, *others = workload.inputs
    moved = x.detach().contiguous(memory_format=torch.channels_last)
    workload.inputs = (moved.requires_grad_(x.requires_grad), *others)
    return workload


KERNELS: dict[str, Builder] = {
    "bias_gelu": lambda s: _infer(lambda x, b: F.gelu(x + b), (1024 * s, 3072), (3072,)),
    "swiglu_bf16": lambda s: _infer(swiglu, (1024 * s, 5504), dtype=BF16),
    "masked_softmax": lambda s: Workload(
        masked_softmax, (randn(4 * s, 12, 256, 256), torch.ones(256, 256, dtype=torch.bool).tril())
    ),
    "residual_layer_norm": lambda s: _infer(residual_layer_norm, *_norm_shapes(2048 * s, 768)),
    "rms_norm_bf16": lambda s: _infer(rms_norm, (1024 * s, 4096), (4096,), dtype=BF16),
    "rotary_embedding": lambda s: _infer(rotary, (4 * s, 512, 16, 64), (512, 64), (512, 64)),
    "column_var_mean": lambda s: _infer(lambda x: torch.var_mean(x, dim=0), (4096 * s, 1000)),
    "transposed_add": lambda s: _infer(
        lambda x, y: (x + y.t()).relu(), (1536 * s, 1024), (1024, 1536 * s)
    ),
    "cat_tanh": lambda s: _infer(
        lambda *xs: torch.cat(xs, dim=1).flatten(1).tanh(),
        *((16 * s, channels, 28, 28) for channels in (64, 32, 96)),
    ),
    "adamw_update": lambda s: Workload(
        adamw, (*(randn(1_000_000 * s) for _ in range(3)), torch.rand(1_000_000 * s) + 0.1)
    ),
    "lstm_cell_small": lambda s: _infer(lstm_cell, (s, 256), (s, 64)),
    "train_dropout_layer_norm": lambda s: _train(
        dropout_layer_norm, *_norm_shapes(2048 * s, 768), random=True
    ),
    "train_batch_norm_relu": lambda s: _train(batch_norm_relu, (16 * s, 64, 56, 56), (64,), (64,)),
    "train_cross_entropy": lambda s: Workload(
        lambda logits, target: F.cross_entropy(logits, target),
        (randn(256 * s, 16000, grad=True), torch.randint(16000, (256 * s,))),
        train=True,
    ),
}

KINDS: dict[str, Builder] = {
    "odd_layer_norm": lambda s: _infer(residual_layer_norm, *_norm_shapes(2039 * s, 773)),
    "odd_dropout_layer_norm": lambda s: _train(
        dropout_layer_norm, *_norm_shapes(2039 * s, 773), random=True
    ),
    "short_softmax": lambda s: _infer(lambda x: x.softmax(-1), (150_000 * s, 10)),
    "long_softmax": lambda s: _infer(lambda x: x.softmax(-1), (2, 1_000_000 * s)),
    "sum_of_squares": lambda s: _infer(lambda x: (x * x).sum(), (4_000_000 * s,)),
    "middle_softmax": lambda s: _infer(lambda x: x.softmax(1), (16 * s, 150, 1024)),
    "channels_last_batch_norm": lambda s: _channels_last(
        _train(batch_norm_relu, (16 * s, 64, 56, 56), (64,), (64,))
    ),
    "channels_last_max_pool": lambda s: _channels_last(
        _infer(lambda x: F.max_pool2d(x, 3, 2, 1), (4 * s, 64, 112, 112))
    ),
    "max_pool": lambda s: _infer(lambda x: F.max_pool2d(x, 3, 2, 1), (4 * s, 64, 112, 112)),
    "layer_norm_f16": lambda s: _infer(
        residual_layer_norm, *_norm_shapes(2048 * s, 768), dtype=F16
    ),
    "embedding_sum": lambda s: Workload(
        lambda ids, table: F.embedding(ids, table).sum(1),
        (torch.randint(50_000, (2048 * s, 20)), randn(50_000, 64)),
    ),
    "gather_elements": lambda s: Workload(
        lambda x, index: x.gather(1, index) * 2,
        (randn(1024 * s, 1000), torch.randint(1000, (1024 * s, 1000))),
    ),
    "normalize_rgb": lambda s: _infer(lambda x, m, d: (x - m) * d, (600_000 * s, 3), (3,), (3,)),
    "unit_vectors": lambda s: _infer(lambda x: F.normalize(x, dim=1), (600_000 * s, 3)),
    "mish": lambda s: _infer(lambda x: F.mish(x), (1024 * s, 2048)),
    "train_gelu_tanh": lambda s: _train(
        lambda x, b: F.gelu(x + b, approximate="tanh"), (1024 * s, 2048), (2048,)
    ),
    "train_binary_cross_entropy": lambda s: Workload(
        lambda x, y: F.binary_cross_entropy_with_logits(x, y),
        (randn(1024 * s, 1000, grad=True), torch.rand(1024 * s, 1000)),
        train=True,
    ),
}
