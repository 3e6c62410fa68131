"""What the random functions are written in, beside PyTorch's own ops."""

import torch
import torch.nn.functional as F  # noqa: F401
from torch.utils.checkpoint import checkpoint  # noqa: F401


def turned(x):
    return x.transpose(0, -1).contiguous().transpose(0, -1)


def spaced(x):
    return torch.stack([x, x], -1)[..., 1]


def shifted(x):
    return torch.cat([x.new_ones(3), x.flatten()])[3:].view(x.shape)


def overlapping(start, gap, a, b, *others):
    """Tensors like `a` and `b` in one storage, the second `gap` elements after the first."""
    memory = torch.randn(start + gap + a.numel() + b.numel(), dtype=a.dtype)
    first, second = memory[start:], memory[start + gap :]
    return first[: a.numel()].view(a.shape), second[: b.numel()].view(b.shape), *others


def whole_storage(x):
    return x.new_empty(0).set_(x.untyped_storage()).clone()


def saved_in_another_layout():
    return torch.autograd.graph.saved_tensors_hooks(
        lambda x: turned(x.detach().clone()) if x.ndim else x.detach().clone(), lambda x: x
    )


@torch.library.custom_op("nvprims_fuzz::tripled", mutates_args=())
def tripled(x: torch.Tensor) -> torch.Tensor:
    return x.contiguous() * 3


tripled.register_fake(lambda x: x.new_empty(x.shape))
tripled.register_autograd(lambda _, gradient: tripled(gradient))


@torch.library.custom_op("nvprims_fuzz::bump", mutates_args=["x"])
def _bump(x: torch.Tensor) -> None:
    x.add_(0.5)


def bump(x):
    if x.requires_grad:
        raise ValueError("autograd does not see what a custom op changes")
    _bump(x)


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(context, gradient):
        (x,) = context.saved_tensors
        return 3 * x * x * gradient


@torch.compiler.nested_compile_region
def _region(x):
    return x.sin()


def wave(x):
    """Dynamo itself refuses a change in place to what a region returns."""
    return _region(x) * 2
