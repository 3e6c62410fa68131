"""Calls a library that was compiled ahead of time."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from . import _library
from ._host import create_host
from ._slots import ValueInfo, strides_in_order

_CPU = 0


def load(path: str | os.PathLike[str]) -> Callable[..., Any]:
    """Opens a library from `aot_compile` or `nvprims-compile`, without loading the compiler.

    The result takes the flattened inputs of `@main`, or of the library's first function. It
    returns one tensor, or a tuple of them.
    """
    module = _library.load_module(Path(path).absolute())
    description = module.describe()
    names = [function["name"] for function in description["functions"]]
    index = names.index("main") if "main" in names else 0
    function = description["functions"][index]
    parameters = list(map(ValueInfo, function["arguments"]))
    results = [(i, ValueInfo(r)) for i, r in enumerate(function["results"]) if r["overwrites"] < 0]
    overwritten = [r["overwrites"] for r in function["results"] if r["overwrites"] >= 0]
    on_cpu = description["device"] == _CPU
    device = torch.device("cpu") if on_cpu else torch.device("cuda", torch.cuda.current_device())
    host, instance = create_host(module, {}, device), _library.Instance(module)

    def call(*args: Any) -> Any:
        if len(args) != len(parameters):
            raise TypeError(f"{path} takes {len(parameters)} arguments, but got {len(args)}")
        passed, words = list(args), []
        for i, (info, arg) in enumerate(zip(parameters, args)):
            if not info.is_tensor and isinstance(arg, int):
                words.append(arg)
            elif info.is_tensor and info.accepts(arg) and arg.device == device:
                passed[i] = info.lay_out(arg.detach(), device)
                words += info.words(passed[i])
            else:
                wanted = f"{info.describe()} on {device}" if info.is_tensor else "an integer"
                raise ValueError(f"argument {i} of {path} has to be {wanted}")
        slots = (ctypes.c_int64 * (len(words) + sum(info.num_slots for _, info in results)))(*words)
        if error := host.run(instance, index, slots, host.address):
            host.fail(error)
        for i in overwritten:
            args[i].copy_(passed[i])

        outputs, filled = [], iter(slots[len(words) :])
        for i, info in results:
            output = next(filled)
            if info.is_tensor:
                sizes = [next(filled) if size is None else size for size in info.sizes]
                output = host.claim(i, info.dtype, sizes, strides_in_order(sizes, info.order))
            outputs.append(output)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    return call
