"""What PyTorch lends to compiled code: its ops, its allocator and its generator."""

import ctypes
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn

import torch

from . import _library, _torch
from ._slots import ValueInfo, to_word, view_storage

# What runs each `nvtensor.extern`, by its target.
HostOps = Mapping[str, Callable[..., Sequence[Any]]]


class _CallState(threading.local):
    """Callbacks run on the thread that made the call."""

    def __init__(self) -> None:
        self.exception: BaseException | None = None
        self.results: dict[int, torch.Tensor] = {}
        self.arguments: dict[int, torch.Tensor] = {}


class Host:
    """Serves the callbacks of one module on the CPU."""

    def __init__(self, module: _library.Module, externs: HostOps, device: torch.device) -> None:
        self.module, self.externs, self.device = module, externs, device
        self._state = _CallState()
        self._lent: dict[int, torch.Tensor] = {}
        self.callbacks = _library.NvprimsHost(
            allocateResult=_library.ResultAllocator(self.guarded(self._allocate_result, None)),
            callExtern=_library.CallHandler(self.guarded(self._call_extern, 1)),
            releaseExtern=_library.Releaser(lambda _, address: self._release(address)),
            releaseArgument=_library.ArgumentReleaser(self._release_argument),
            drawSeed=_library.SeedDrawer(self.guarded(self.draw_seed, 1)),
        )
        # These three are what generated code calls, so on the CPU none adds a Python frame.
        self.run: Callable[..., int | None] = _library.runtime().nvprimsInstanceCall
        self.empty: Callable[..., torch.Tensor] = _torch.empty_strided_cpu
        self.address = ctypes.c_void_p(ctypes.addressof(self.callbacks))

    def guarded(self, callback: Callable[..., Any], failure: int | None) -> Callable[..., Any]:
        """Keeps an exception from unwinding through C. `fail` raises it after the call."""

        def run(user: int, *args: Any) -> Any:
            try:
                return callback(*args) or 0
            except BaseException as exception:
                self._state.exception = exception
                return failure

        return run

    def fail(self, error: int) -> NoReturn:
        own = _library.to_exception(error)
        raised, self._state.exception = self._state.exception, None
        self._state.results.clear()
        self._state.arguments.clear()
        raise raised or own

    @cached_property
    def calls(self) -> list[tuple[dict[str, Any], list[ValueInfo], list[ValueInfo]]]:
        """Each abi::CallInfo, with its operands and its results."""
        return [
            (call, list(map(ValueInfo, call["operands"])), list(map(ValueInfo, call["results"])))
            for call in self.module.describe()["calls"]
        ]

    def draw_seed(self, destination: int) -> None:
        seed = torch.empty((), dtype=torch.int64, device="cpu").random_(-(2**63), None)
        ctypes.memmove(destination, seed.data_ptr(), 8)

    def hold(self, arguments: dict[int, torch.Tensor]) -> None:
        """Keeps these arguments, by position, until compiled code releases them."""
        self._state.arguments = arguments

    def _release_argument(self, user: int, position: int) -> None:
        self._state.arguments.pop(position, None)

    def _allocate_result(self, index: int, size: int) -> int:
        memory = self._state.results[index] = self.empty((size,), (1,), torch.uint8)
        return int(memory.data_ptr())

    def claim(
        self, index: int, dtype: torch.dtype, sizes: Sequence[int], strides: Sequence[int]
    ) -> torch.Tensor:
        """A result whose sizes were not known before the call."""
        memory = self._state.results.pop(index, None)
        if memory is None or 0 in sizes:
            return self.empty(tuple(sizes), tuple(strides), dtype)
        return view_storage(memory.untyped_storage(), dtype, sizes, strides)

    def _call_extern(self, index: int, slots: Any) -> None:
        call, operand_infos, result_infos = self.calls[index]
        position = sum(info.num_slots for info in operand_infos)
        words = iter(slots[:position])
        operands = [info.read(words, self.device) for info in operand_infos]
        # The op may itself call compiled code.
        state = self._state
        claimed, held, state.results, state.arguments = state.results, state.arguments, {}, {}
        try:
            results = self.externs[call["target"]](*operands)
        finally:
            state.results, state.arguments = claimed, held

        borrowed = {_torch.storage_id(x) for x in operands if isinstance(x, torch.Tensor)}
        lent: dict[int, torch.Tensor] = {}
        for info, result in zip(result_infos, results, strict=True):
            if not info.is_tensor:
                filled = [to_word(result)]
            elif info.accepts(result):
                address = result.data_ptr()
                shared = address in lent or address in self._lent
                copy = shared or _torch.storage_id(result) in borrowed
                result = info.lay_out(result, self.device, copy)
                filled = info.words(result)
                if filled[0]:
                    lent[filled[0]] = result
            else:
                tensor = isinstance(result, torch.Tensor)
                given = f"{result.dtype} of shape {list(result.shape)}" if tensor else repr(result)
                raise RuntimeError(
                    f"{call['target']} returned {given}, but was traced to return {info.describe()}"
                )
            for word in filled:
                slots[position] = word
                position += 1
        self._lent.update(lent)

    def _release(self, address: int) -> None:
        self._lent.pop(address, None)


def create_host(module: _library.Module, externs: HostOps, device: torch.device) -> Host:
    if device.type == "cuda":
        from ._cuda import CudaHost

        return CudaHost(module, externs, device)
    return Host(module, externs, device)
