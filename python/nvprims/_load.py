"""Calls a library that was compiled ahead of time."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from ._calling import native
from ._calling.executable import link
from ._calling.plan import Argument, Plan, Slot

# As abi::ModuleInfo::Device and abi::ValueInfo::Kind number them.
_CPU = _TENSOR = 0


def _fits(argument: Any, info: Mapping[str, Any], device: torch.device) -> bool:
    if info["kind"] != _TENSOR:
        return isinstance(argument, int)
    return (
        isinstance(argument, torch.Tensor)
        and (argument.dtype, argument.device) == (native.DTYPES[info["dtype"]], device)
        and argument.ndim == len(info["sizes"])
        and all(own in (None, size) for own, size in zip(info["sizes"], argument.shape))
    )


def _describe(info: Mapping[str, Any], device: torch.device) -> str:
    if info["kind"] != _TENSOR:
        return "an integer"
    sizes = ", ".join("?" if size is None else str(size) for size in info["sizes"])
    return f"{native.DTYPES[info['dtype']]} of shape [{sizes}] on {device}"


def load(path: str | os.PathLike[str]) -> Callable[..., Any]:
    """Opens a library from `aot_compile` or `nvprims-compile`, without loading the compiler.

    The result takes the flattened inputs of `@main`, or of the library's first function. It
    returns one tensor, or a tuple of them.
    """
    module = native.load_module(Path(path).absolute())
    description = module.describe()
    names = [function["name"] for function in description["functions"]]
    index = names.index("main") if "main" in names else 0
    parameters, results = (description["functions"][index][k] for k in ("arguments", "results"))
    on_cpu = description["device"] == _CPU
    device = torch.device("cpu") if on_cpu else torch.device("cuda", torch.cuda.current_device())
    count = len(parameters)
    plan = Plan(count, list(map(Argument, range(count))), [], [1] * count, is_unguarded=True)
    for slot, info in enumerate(results):
        if info["overwrites"] < 0:
            plan.outputs.append(Slot(slot, "tensor" if info["kind"] == _TENSOR else "int"))
    changed = [info["overwrites"] for info in results if info["overwrites"] >= 0]
    run = link(plan, module, device, function=index).run

    def call(*args: Any) -> Any:
        if len(args) != count:
            raise TypeError(f"{path} takes {count} arguments, but got {len(args)}")
        for i, (argument, info) in enumerate(zip(args, parameters)):
            if not _fits(argument, info, device):
                raise ValueError(f"argument {i} of {path} has to be {_describe(info, device)}")
        with torch.no_grad():
            outputs = run([*args])
        torch.autograd.graph.increment_version([args[i] for i in changed])
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    return call
