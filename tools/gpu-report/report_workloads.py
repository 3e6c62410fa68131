"""Memory-bound kernels, at the sizes and types that GPUs are given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import kernel_functions as k
import torch
import torch.nn.functional as F
from torch import Tensor


class Rows(int):
    """A size that may shrink for counting."""


@dataclass
class Input:
    shape: tuple[int, ...]
    dtype: torch.dtype
    # An integer input holds numbers below this.
    limit: int = 0
    memory_format: torch.memory_format = torch.contiguous_format

    def make(self, shrink: int, fill: Callable) -> Tensor:
        *shape, limit = (
            max(size // shrink, 2) if isinstance(size, Rows) else size
            for size in (*self.shape, self.limit)
        )
        if limit:
            return torch.randint(limit, shape).to(self.dtype)
        return fill(shape, dtype=self.dtype).contiguous(memory_format=self.memory_format)


def bf16(*shape: int) -> Input:
    return Input(shape, torch.bfloat16)


def f32(*shape: int) -> Input:
    return Input(shape, torch.float32)


def nhwc(*shape: int) -> Input:
    return Input(shape, torch.bfloat16, memory_format=torch.channels_last)


def ids(count: int, limit: int) -> Input:
    return Input((count,), torch.int64, limit)


@dataclass
class Workload:
    function: Callable
    specs: list[Input]
    train: bool = False
    random: bool = False
    dynamic: bool = False
    # The inputs, by position, that a gradient cannot be had without.
    read_again: tuple[int, ...] | None = None
    # Reads of the first input's size, for statistics that span more than a cluster can hold.
    extra_reads: int = 0
    # The bytes of the inputs that forward has no need to read.
    unread: Callable[..., int] = lambda *_: 0

    def inputs(self, shrink: int, fill: Callable) -> list[Tensor]:
        made = [spec.make(shrink, fill) for spec in self.specs]
        return [x.requires_grad_(self.train and x.is_floating_point()) for x in made]


def _matrix(row: int, elements: int = 1 << 27) -> Input:
    return bf16(Rows(elements // row), row)


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits.float(), labels)


def _group_norm_silu(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.silu(F.group_norm(x, 32, w, b))


def _unused_rows(tokens: Tensor, table: Tensor) -> int:
    return table.nbytes - len(tokens.unique()) * table[0].nbytes


_train = partial(Workload, train=True)
_softmax = partial(torch.softmax, dim=-1)
_TYPES = {"bf16": bf16, "f32": f32}
_TOKENS, _GATED = bf16(Rows(65536), 1024), bf16(Rows(8192), 22016)
_NORMED = [_TOKENS, _TOKENS, bf16(1024), bf16(1024)]

WORKLOADS: dict[str, Workload] = {
    # Pointwise
    "add_f32": Workload(torch.add, [f32(Rows(65536), 1024)] * 2),
    **{
        f"bias_gelu_{name}": Workload(lambda x, b: F.gelu(x + b), [t(Rows(32768), 3072), t(3072)])
        for name, t in _TYPES.items()
    },
    **{
        f"transposed_add_{name}": Workload(
            lambda x, y: F.relu(x + y.T), [t(Rows(16384), 4096), t(4096, Rows(16384))]
        )
        for name, t in _TYPES.items()
    },
    "gelu_tanh": Workload(partial(F.gelu, approximate="tanh"), [bf16(Rows(32768), 3072)]),
    "swiglu": Workload(k.swiglu, [_GATED]),
    "train_swiglu": _train(k.swiglu, [_GATED]),
    "rotary": Workload(k.rotary, [bf16(8, Rows(4096), 32, 128), *[bf16(Rows(4096), 128)] * 2]),
    "adamw_f32": Workload(k.adamw, [f32(Rows(32768000))] * 4),
    "cat_tanh": Workload(
        lambda *pieces: torch.cat(pieces, 1).tanh(),
        [bf16(Rows(512), channels, 28, 28) for channels in (64, 32, 96)],
    ),
    "dropout_add": Workload(lambda x, y: F.dropout(x, 0.1) + y, [_TOKENS] * 2, random=True),
    # Rows
    **{
        f"softmax_{row}": Workload(_softmax, [_matrix(row)])
        for row in (128, 1024, 4096, 16384, 50257, 131072)
    },
    "masked_softmax_f32": Workload(
        k.masked_softmax, [f32(Rows(256), 512, 512), Input((512, 512), torch.bool, 2)]
    ),
    **{
        f"rms_norm_{row}": Workload(k.rms_norm, [_matrix(row), bf16(row)])
        for row in (128, 4096, 16384)
    },
    "residual_layer_norm": Workload(k.residual_layer_norm, _NORMED),
    **{
        f"train_rms_norm_{row}": _train(k.rms_norm, [_matrix(row, 1 << 26), bf16(row)])
        for row in (4096, 8192)
    },
    "train_layer_norm_768": _train(
        lambda x, w, b: F.layer_norm(x, w.shape, w, b),
        [bf16(Rows(65536), 768), bf16(768), bf16(768)],
    ),
    "train_dropout_layer_norm": _train(k.dropout_layer_norm, _NORMED, random=True),
    **{
        f"train_cross_entropy_{row}": _train(
            _cross_entropy, [bf16(Rows(2048), row), ids(Rows(2048), row)]
        )
        for row in (50257, 128256)
    },
    # Other reductions
    "group_norm_silu": Workload(
        _group_norm_silu, [bf16(Rows(32), 320, 64, 64), bf16(320), bf16(320)]
    ),
    "group_norm_silu_nhwc": Workload(
        _group_norm_silu, [nhwc(Rows(32), 320, 64, 64), bf16(320), bf16(320)], extra_reads=1
    ),
    "train_batch_norm_f32": _train(
        k.batch_norm_relu, [f32(Rows(128), 64, 56, 56), f32(64), f32(64)], extra_reads=3
    ),
    "train_batch_norm_nhwc": _train(
        k.batch_norm_relu, [nhwc(Rows(64), 256, 56, 56), f32(256), f32(256)], extra_reads=3
    ),
    "column_sum": Workload(partial(torch.sum, dim=0), [bf16(Rows(32768), 3072)]),
    "column_var_mean_f32": Workload(partial(torch.var_mean, dim=0), [f32(Rows(65536), 1000)]),
    "sum_of_squares": Workload(lambda x: x.float().square().sum(), [_matrix(1024)]),
    "argmax_128256": Workload(partial(torch.argmax, dim=-1), [f32(Rows(512), 128256)]),
    # Indexing
    "train_embedding": _train(
        F.embedding,
        [ids(Rows(32768), Rows(50304)), bf16(Rows(50304), 1024)],
        read_again=(0,),
        unread=_unused_rows,
    ),
    "index_add_f32": Workload(
        lambda table, rows, x: table.index_add(0, rows, x),
        [f32(Rows(65536), 128), ids(Rows(500000), Rows(65536)), f32(Rows(500000), 128)],
    ),
    "cumsum_rows_f32": Workload(partial(torch.cumsum, dim=-1), [f32(Rows(256), 32000)]),
    "train_max_pool_nhwc": _train(
        partial(F.max_pool2d, kernel_size=3, stride=2, padding=1), [nhwc(Rows(64), 64, 112, 112)]
    ),
    "upsample_bilinear": Workload(
        partial(F.interpolate, scale_factor=2, mode="bilinear"), [f32(Rows(16), 128, 96, 96)]
    ),
    # Dynamic sizes
    "dynamic_swiglu": Workload(k.swiglu, [_GATED], dynamic=True),
    "dynamic_softmax_1024": Workload(_softmax, [_matrix(1024)], dynamic=True),
    "dynamic_rms_norm_4096": Workload(k.rms_norm, [_matrix(4096), bf16(4096)], dynamic=True),
}
