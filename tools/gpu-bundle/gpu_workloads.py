"""The memory-bound kernels that the GPU benchmark times and the tests assemble."""

from collections.abc import Callable
from dataclasses import dataclass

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

BF16 = torch.bfloat16


@dataclass(frozen=True)
class Workload:
    function: Callable
    # Given a number of rows, and a function like torch.randn, returns the inputs.
    make_inputs: Callable
    # About how many elements one row of the largest input has.
    row: int
    train: bool = False
    random: bool = False

    def inputs(self, elements, device):
        def randn(*shape, dtype=torch.float32):
            return torch.randn(*shape, device=device, dtype=dtype, requires_grad=self.train)

        return self.make_inputs(max(elements // self.row // 8, 1) * 8, randn)

    def step(self, function, inputs):
        """Returns a call that gives the results, and in training the gradients too."""
        leaves = [x for x in inputs if x.requires_grad]
        upstream = []

        def run():
            results = function(*inputs)
            if not self.train:
                return results if isinstance(results, tuple) else (results,)
            if not upstream:
                steps = torch.arange(results.numel(), device=results.device) % 7 - 3.5
                upstream.append(steps.view_as(results).to(results.dtype))
            return (results.detach(), *torch.autograd.grad(results, leaves, upstream))

        return run


def _adamw_inputs(rows, randn):
    *others, squares = (randn(rows * 1000) for _ in range(4))
    return *others, squares.abs()


def _logits_and_labels(rows, randn):
    logits = randn(rows, 16000)
    return logits, torch.randint(16000, (rows,), device=logits.device)


WORKLOADS = {
    "bias_gelu": Workload(lambda x, b: F.gelu(x + b), lambda n, r: (r(n, 3072), r(3072)), 3072),
    "swiglu_bf16": Workload(swiglu, lambda n, r: (r(n, 5504, dtype=BF16),), 5504),
    "masked_softmax": Workload(
        masked_softmax, lambda n, r: (r(n, 256, 256), r(256, 256) < 1), 256 * 256
    ),
    "long_softmax": Workload(lambda x: x.softmax(-1), lambda n, r: (r(n, 65536),), 65536),
    "residual_layer_norm": Workload(
        residual_layer_norm,
        lambda n, r: (r(n, 768), r(n, 768), r(768), r(768)),
        768,
    ),
    "rms_norm_bf16": Workload(
        rms_norm, lambda n, r: (r(n, 4096, dtype=BF16), r(4096, dtype=BF16)), 4096
    ),
    "rotary_embedding": Workload(
        rotary, lambda n, r: (r(8, n, 16, 64), r(n, 64), r(n, 64)), 8 * 16 * 64
    ),
    "column_var_mean": Workload(lambda x: torch.var_mean(x, 0), lambda n, r: (r(n, 1000),), 1000),
    "total_sum": Workload(lambda x: x.abs().sum(), lambda n, r: (r(n, 1024),), 1024),
    "transposed_add": Workload(
        lambda x, y: (x + y.T).relu(), lambda n, r: (r(n, 1024), r(1024, n)), 1024
    ),
    "cat_tanh": Workload(
        lambda *parts: torch.cat(parts, 1).tanh(),
        lambda n, r: (r(n, 64, 784), r(n, 32, 784), r(n, 96, 784)),
        192 * 784,
    ),
    "adamw_update": Workload(adamw, _adamw_inputs, 1000),
    "lstm_cell": Workload(lstm_cell, lambda n, r: (r(n, 256), r(n, 64)), 256),
    "train_dropout_layer_norm": Workload(
        dropout_layer_norm,
        lambda n, r: (r(n, 768), r(n, 768), r(768), r(768)),
        768,
        train=True,
        random=True,
    ),
    "train_batch_norm_relu": Workload(
        batch_norm_relu,
        lambda n, r: (r(n, 64, 28, 28), r(64), r(64)),
        64 * 28 * 28,
        train=True,
    ),
    "train_cross_entropy": Workload(F.cross_entropy, _logits_and_labels, 16000, train=True),
}
