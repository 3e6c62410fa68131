"""Compiles MLIR text and calls it on tensors, through the C API."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int32, c_int64, c_void_p

import torch
from nvprims._calling import native

TYPES = dict(
    zip(
        native.DTYPES,
        "i1 ui8 i8 i16 i32 i64 f16 bf16 f32 f64 complex<f32> complex<f64>".split()
        + "ui16 ui32 ui64 f8E4M3FN f8E5M2".split(),
        strict=True,
    )
)
MAX_RANK = 32


class NvprimsTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("sizes", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
    )


Allocator = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_int64)
Releaser = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)


class NvprimsHost(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("user", "allocateResult", "callExtern", "releaseExtern")),
        *((name, c_void_p) for name in ("releaseArgument", "drawSeed", "stream")),
        ("allocate", Allocator),
        ("deallocate", Releaser),
        ("callLibrary", c_void_p),
    )


def _describe(tensors: Sequence[torch.Tensor]) -> ctypes.Array[NvprimsTensor]:
    return (NvprimsTensor * len(tensors))(
        *(
            (t.data_ptr(), native.DTYPES.index(t.dtype), t.ndim, (*t.shape,), t.stride())
            for t in tensors
        )
    )


def tensor_type(tensor: torch.Tensor, dynamic: frozenset[int] = frozenset()) -> str:
    """Sizes that are in `dynamic` become `?`."""
    sizes = "".join("?x" if size in dynamic else f"{size}x" for size in tensor.shape)
    return f"tensor<{sizes}{TYPES[tensor.dtype]}>"


@contextmanager
def _mirrored_on_gpu(tensors: Sequence[torch.Tensor]) -> Iterator[dict[torch.Tensor, torch.Tensor]]:
    """Copies with the same strides and alignment, which are copied back afterwards."""
    copies, memories = {}, []
    for t in set(tensors):
        span = t.numel() and 1 + sum((n - 1) * step for n, step in zip(t.shape, t.stride()))
        start = t.data_ptr() % 256 // t.itemsize
        here, there = t.as_strided([span], [1]), t.new_empty(start + span, device="cuda")[start:]
        memories.append((here, there.copy_(here)))
        copies[t] = there.as_strided(t.shape, t.stride())
    yield copies
    for here, there in memories:
        here.copy_(there)


class Module:
    """Takes tensors of the CPU, on any target."""

    def __init__(self, text: str, target: str, chip: str | None = None) -> None:
        self.is_on_gpu = target == "cuda"
        self.module = native.compile_module(text, target, chip, None)
        self.instance = native.Instance(self.module)

    def reseed(self, seed: int) -> None:
        native.runtime()["nvprimsInstanceSetSeed"](self.instance, c_int64(seed))

    def run(
        self,
        arguments: Sequence[torch.Tensor],
        results: Sequence[torch.Tensor],
        function: str = "main",
        host: NvprimsHost | None = None,
    ) -> None:
        run = native.runtime()["nvprimsInstanceRun"]
        run.restype = c_void_p
        run.argtypes = [c_void_p, c_char_p, c_void_p, c_int32, c_void_p, c_int32, c_void_p]
        name, lent = function.encode(), host and byref(host)
        mirrored = [*self.without_scalars(function, arguments), *results] if self.is_on_gpu else []
        with _mirrored_on_gpu(mirrored) as copies:
            inputs, outputs = (
                byref(_describe([copies.get(t, t) for t in ts])) for ts in (arguments, results)
            )
            if error := run(
                self.instance, name, inputs, len(arguments), outputs, len(results), lent
            ):
                raise native.to_exception(error)

    def without_scalars(self, function: str, given: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        info = next(f for f in self.module.describe()["functions"] if f["name"] == function)
        return [t for t, value in zip(given, info["arguments"]) if value["kind"] == 0]
