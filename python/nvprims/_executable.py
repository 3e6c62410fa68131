"""Compiles a Program, and gives its generated Python the names that it uses."""

import ctypes
import math
import struct
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch

from . import _cache, _library, _torch
from ._errors import CompileError
from ._host import create_host
from ._program import Program
from ._slots import float_from_word, strides_in_order, to_word, view_storage


def _own(tensor: torch.Tensor, order: Sequence[int] | None, device: str) -> torch.Tensor:
    strides = strides_in_order(tensor.shape, order or range(tensor.ndim))
    copy = torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype, device=device)
    return copy.copy_(tensor)


def _in_order(tensor: torch.Tensor, order: Sequence[int], device: str) -> torch.Tensor:
    fits = tensor.permute(tuple(order)).is_contiguous()
    return tensor.to(device) if fits else _own(tensor, order, device)


def _pick(result: Any, positions: Sequence[int]) -> list[Any]:
    leaves = [result] if isinstance(result, torch.Tensor) else _torch.tree_leaves(result)
    return [leaves[position] for position in positions]


def _retype(
    base: torch.Tensor, dtype: torch.dtype, sizes: Any, strides: Any, added_bytes: int
) -> torch.Tensor:
    offset = (base.storage_offset() * base.itemsize + added_bytes) // dtype.itemsize
    return view_storage(base.untyped_storage(), dtype, sizes, strides, offset)


def _restride(tensor: torch.Tensor, strides: Sequence[int]) -> torch.Tensor:
    result = tensor.new_empty_strided(tensor.shape, strides)
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    result[distinct].copy_(tensor[distinct])
    return result


_HELPERS = {
    "torch": torch,
    "math": math,
    "float_from_word": float_from_word,
    "in_order": _in_order,
    "negated_view": _torch.negated_view,
    "own": _own,
    # Bytes are the cheapest memory to pass. An array is for slots that are read afterwards.
    "packer": lambda count: struct.Struct(f"{count}q").pack,
    "words": lambda *words: (ctypes.c_int64 * len(words))(*words),
    "pick": _pick,
    "reinterpret": _torch.reinterpret,
    "restride": _restride,
    "retype": _retype,
    "to_word": to_word,
    "wait": _torch.wait_for_collective,
    "with_dense_rows": lambda x: x if x.stride(-1) == 1 else x.contiguous(),
}


def compile_program(program: Program) -> _library.Module:
    target, chip = program.options.target_for(program.device.type), _library.chip_of(program.device)
    try:
        return _library.compile_module(program.mlir, target, chip, _cache.directory())
    except CompileError as error:
        raise CompileError(f"{error}{_cache.save_reproducer(program.mlir, target, chip)}") from None


def link(program: Program, module: _library.Module) -> Callable[[list[Any]], list[Any]]:
    """Returns the function that calls `module` on a list of the graph's inputs."""
    externs: dict[str, Any] = {}
    host = create_host(module, externs, program.device)
    instances: dict[tuple[int, ...], _library.Instance] = {}

    def add_instance(key: tuple[int, ...], weights: Sequence[torch.Tensor]) -> _library.Instance:
        """Weights are known by their addresses, so their instance goes when any is freed."""
        instance = instances[key] = _library.Instance(module)

        def forget(_: object) -> None:
            instances.pop(key, None)

        instance.watchers = [weakref.ref(weight.untyped_storage(), forget) for weight in weights]
        return instance

    names = {
        **_HELPERS,
        "add_instance": add_instance,
        "claim": host.claim,
        "empty": host.empty,
        "fail": host.fail,
        "hold": host.hold,
        "host": host.address,
        "instance": _library.Instance(module),
        "instances": instances,
        "objects": program.objects,
        "run": host.run,
        "stage": lambda x: x.to(program.device).resolve_conj().resolve_neg().contiguous(),
    }
    exec(compile(program.python, "<nvprims call>", "exec"), names)
    externs.update(names["externs"])
    return names["call"]
