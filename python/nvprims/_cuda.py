"""What PyTorch lends to GPU code: its device, stream, allocator, matmul and convolution."""

import ctypes
from collections.abc import Mapping
from typing import Any

import torch

from . import _library
from ._host import Host, HostOps
from ._slots import ValueInfo

# By abi::CallInfo::Kind.
_MATMUL, _CONV, _CONV_BACKWARD_INPUT, _CONV_BACKWARD_WEIGHT = range(4)
_SEED = ValueInfo(
    {
        "kind": 0,
        "dtype": _library.DTYPES.index(torch.int64),
        "sizes": [],
        "strides": [],
        "order": [],
    }
)


def _matmul(
    lhs: torch.Tensor, rhs: torch.Tensor, bias: torch.Tensor | None, out: torch.Tensor
) -> None:
    if out.ndim == 2 and bias is not None:
        torch.addmm(bias, lhs, rhs, out=out)
        return
    if out.ndim <= 3:
        (torch.mm if out.ndim == 2 else torch.bmm)(lhs, rhs, out=out)
    elif out.is_contiguous():
        torch.bmm(lhs.flatten(0, -3), rhs.flatten(0, -3), out=out.flatten(0, -3))
    else:
        out.copy_(torch.matmul(lhs, rhs))
    if bias is not None:
        out.add_(bias)


def _output_padding(
    call: Mapping[str, Any], source: torch.Tensor, weight: torch.Tensor, output: torch.Tensor
) -> list[int]:
    if not call["transposed"]:
        return [0] * len(call["stride"])
    sizes = zip(source.shape[2:], weight.shape[2:], output.shape[2:])
    window = zip(call["stride"], call["padding"], call["dilation"])
    return [
        out - ((size - 1) * stride - 2 * padding + dilation * (kernel - 1) + 1)
        for (size, kernel, out), (stride, padding, dilation) in zip(sizes, window)
    ]


def _convolve(
    call: Mapping[str, Any], first: torch.Tensor, second: torch.Tensor, out: torch.Tensor
) -> None:
    # A gradient needs only the sizes and the layout of the tensor that it is for.
    source, weight, output = {
        _CONV: (first, second, out),
        _CONV_BACKWARD_INPUT: (out, second, first),
        _CONV_BACKWARD_WEIGHT: (second, out, first),
    }[call["kind"]]
    window = (call["stride"], call["padding"], call["dilation"], bool(call["transposed"]))
    settings = (*window, _output_padding(call, source, weight, output), call["groups"])
    if call["kind"] == _CONV:
        out.copy_(torch.convolution(source, weight, None, *settings))
        return
    wanted = [call["kind"] == _CONV_BACKWARD_INPUT, call["kind"] == _CONV_BACKWARD_WEIGHT, False]
    gradients = torch.ops.aten.convolution_backward(output, source, weight, None, *settings, wanted)
    out.copy_(gradients[wanted.index(True)])


class LendingHost(Host):
    """Lends PyTorch's allocator and libraries, so TF32 and cuDNN follow PyTorch's settings.

    Nothing here is particular to CUDA, so it also serves the simulator on CPU tensors.
    """

    def __init__(self, module: _library.Module, externs: HostOps, device: torch.device) -> None:
        super().__init__(module, externs, device)
        self._temporaries: dict[int, torch.Tensor] = {}
        self.empty = lambda sizes, strides, dtype: torch.empty_strided(
            sizes, strides, dtype=dtype, device=device
        )
        self.callbacks.allocate = _library.Allocator(self.guarded(self._allocate, None))
        self.callbacks.deallocate = _library.Releaser(self._deallocate)
        self.callbacks.callLibrary = _library.CallHandler(self.guarded(self._call_library, 1))

    def draw_seed(self, destination: int) -> None:
        _SEED.read(iter([destination]), self.device).random_(-(2**63), None)

    def _allocate(self, size: int) -> int:
        memory = self.empty((size,), (1,), torch.uint8)
        self._temporaries[memory.data_ptr()] = memory
        return int(memory.data_ptr())

    def _deallocate(self, user: int, address: int) -> None:
        del self._temporaries[address]

    def _call_library(self, index: int, slots: Any) -> None:
        call, operands, results = self.calls[index]
        infos = [*operands, *results]
        words = iter(slots[: sum(info.num_slots for info in infos)])
        first, second, *epilogue, out = (info.read(words, self.device) for info in infos)
        if out.numel() == 0:
            return
        # Kernels apply every epilogue but the bias of a matmul.
        if call["kind"] == _MATMUL:
            _matmul(first, second, epilogue[0], out)
        else:
            _convolve(call, first, second, out)


class CudaHost(LendingHost):
    """Runs each call on the calling thread's current stream, and never waits for it."""

    def __init__(self, module: _library.Module, externs: HostOps, device: torch.device) -> None:
        super().__init__(module, externs, device)
        self._by_stream: dict[int, _library.NvprimsHost] = {}
        self._call, self.run = self.run, self._run_on_current_stream

    def _run_on_current_stream(self, instance: Any, function: int, slots: Any, _: Any) -> Any:
        with torch.cuda.device(self.device):
            stream = torch.cuda.current_stream(self.device).cuda_stream
            callbacks = self._by_stream.get(stream)
            if callbacks is None:
                callbacks = _library.NvprimsHost.from_buffer_copy(self.callbacks)
                callbacks.stream = stream
                self._by_stream[stream] = callbacks
            return self._call(instance, function, slots, ctypes.addressof(callbacks))
