"""What the benchmark runs, and how it turns that into one call."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch._inductor.config
from iree_peer import compile_with_iree

Tensors = tuple[torch.Tensor, ...]


@dataclass
class Workload:
    """A function or module that gives a tensor or a tuple of them, and its inputs."""

    fn: Callable[..., Any]
    inputs: Tensors
    train: bool = False
    """Backward is timed too."""
    freeze: bool = False
    random: bool = False
    """It draws random numbers, so only the size of its results can be compared."""


Builder = Callable[[int], Workload]
"""Takes a scale, which multiplies the batch or the rows."""


def randn(*sizes: int, dtype: torch.dtype = torch.float32, grad: bool = False) -> torch.Tensor:
    return torch.randn(sizes).to(dtype).requires_grad_(grad)


def _compile(backend: str, workload: Workload, fn: Callable[..., Any]) -> Callable[..., Any]:
    """`backend` is "eager", or a torch.compile backend with an optional "-dynamic"."""
    if backend == "eager":
        return fn
    name = backend.removesuffix("-dynamic")
    options = {"freezing": workload.freeze, "fallback": False} if name == "nvprims" else None
    return torch.compile(fn, backend=name, options=options, fullgraph=True, dynamic=name != backend)


class Step:
    """A backend's own copy of a workload. A call gives its outputs and then its gradients."""

    def __init__(self, backend: str, workload: Workload, dtype: torch.dtype | None = None) -> None:
        def own(t: torch.Tensor) -> torch.Tensor:
            copied = t.detach().to(dtype if dtype and t.is_floating_point() else t.dtype, copy=True)
            return copied.requires_grad_(t.requires_grad)

        self.train = workload.train
        self.inputs = [own(t) for t in workload.inputs]
        self.weights: list[torch.Tensor] = []
        fn = workload.fn
        if isinstance(fn, torch.nn.Module):
            fn = copy.deepcopy(fn).to(dtype)
            self.weights = [*fn.parameters(), *fn.buffers()]
        self.leaves = [t for t in self.inputs + self.weights if t.requires_grad]
        if backend == "iree":
            self.fn = compile_with_iree(fn, self.inputs)
        else:
            self.fn = _compile(backend, workload, fn)
        self.freezes_inductor = backend == "inductor" and workload.freeze
        self.upstream: torch.Tensor | None = None

    def forward(self) -> Any:
        with torch.set_grad_enabled(self.train):
            if not self.freezes_inductor:
                return self.fn(*self.inputs)
            # Dynamo reads this flag while it traces, which is in the first call.
            self.freezes_inductor = False
            with torch._inductor.config.patch(freezing=True):
                return self.fn(*self.inputs)

    def __call__(self) -> Tensors:
        out = self.forward()
        if not self.train:
            return out if isinstance(out, tuple) else (out,)
        if self.upstream is None:
            generator = torch.Generator().manual_seed(1)
            self.upstream = torch.randn(out.shape, generator=generator).to(out)
        grads = torch.autograd.grad(out, self.leaves, self.upstream, allow_unused=True)
        return (out.detach(), *(grad for grad in grads if grad is not None))
