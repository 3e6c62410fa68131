"""Runs backward on tangents that `vmap` has batched, one at a time.

PyTorch loops over the batch for any op that has no batching rule, so the call poses as one.
"""

import itertools
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from .. import _torch

_library = torch.library.Library("nvprims", "FRAGMENT")
_calls: dict[int, Callable[..., Any]] = {}
_numbers = itertools.count()


@cache
def _define(num_inputs: int, num_outputs: int) -> Any:
    name = f"for_each_{num_inputs}_{num_outputs}"
    inputs = "".join(f"Tensor x{i}, " for i in range(num_inputs))
    _library.define(f"{name}({inputs}int call) -> ({', '.join(['Tensor'] * num_outputs)})")
    _library.impl(name, lambda *args: _calls[args[-1]](*args[:-1]), "CompositeExplicitAutograd")
    return getattr(torch.ops.nvprims, name)


def run_batched(run: Callable[[list[Any]], Any], gives: list[bool], args: list[Any]) -> list[Any]:
    """`gives` says of each output whether it is a tensor. The others are None."""
    tensors = (i for i, x in enumerate(args) if isinstance(x, torch.Tensor))
    wrapped = [i for i in tensors if not _torch.has_storage(args[i])]

    def call(*plain: torch.Tensor) -> Any:
        given = dict(zip(wrapped, (x.to_dense() for x in plain)))
        outputs = run([given.get(i, x) for i, x in enumerate(args)])
        results = tuple(itertools.compress(outputs, gives))
        return results[0] if len(results) == 1 else results

    _calls[number := next(_numbers)] = call
    try:
        results = _define(len(wrapped), sum(gives))(*(args[i] for i in wrapped), number)
    finally:
        del _calls[number]
    remaining = iter(_torch.tree_leaves(results))
    return [next(remaining) if is_tensor else None for is_tensor in gives]
