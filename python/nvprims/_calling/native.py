"""The native libraries: the C API of libnvprims through ctypes, and the extension module."""

import ctypes
import importlib.util
import json
import os
import weakref
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int32, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .._errors import CompileError
from .._importing.syntax import resource_name
from .toolkit import offer_wheel_toolkit

# In the order of NvprimsDType.
DTYPES = (
    torch.bool,
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.float16,
    torch.bfloat16,
    torch.float32,
    torch.float64,
    torch.complex64,
    torch.complex128,
)
# By NvprimsErrorKind. The rest are RuntimeError, as in eager PyTorch.
_EXCEPTIONS = {1: CompileError, 2: IndexError, 4: torch.OutOfMemoryError}


class _Resource(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("data", c_void_p), ("bytes", c_size_t))


class _CompileOptions(ctypes.Structure):
    _fields_ = (
        ("target", c_char_p),
        ("chip", c_char_p),
        ("sourceName", c_char_p),
        ("resources", POINTER(_Resource)),
        ("numResources", c_size_t),
        ("cacheDirectory", c_char_p),
    )


_SOURCE = (c_char_p, c_size_t, POINTER(_CompileOptions))
_RUNTIME = {
    "nvprimsErrorGetKind": (c_int32, c_void_p),
    "nvprimsErrorGetMessage": (c_char_p, c_void_p),
    "nvprimsErrorDestroy": (None, c_void_p),
    "nvprimsModuleLoad": (c_void_p, c_char_p, c_void_p),
    "nvprimsModuleDestroy": (None, c_void_p),
    "nvprimsModuleDescribe": (c_char_p, c_void_p),
    "nvprimsInstanceCreate": (c_void_p, c_void_p, c_void_p),
    "nvprimsInstanceDestroy": (None, c_void_p),
}
_COMPILER = {
    "nvprimsCompile": (c_void_p, *_SOURCE, c_void_p),
    "nvprimsCompileToLibrary": (c_void_p, *_SOURCE, c_char_p),
    "nvprimsTransform": (c_void_p, *_SOURCE, c_char_p, c_void_p),
    "nvprimsExplain": (c_void_p, *_SOURCE, c_void_p, c_void_p),
    "nvprimsOutputFree": (None, c_void_p),
    "nvprimsGetVersion": (c_char_p,),
}


def _find(name: str) -> str:
    """Looks in NVPRIMS_BUILD_DIR, or else in the package and in the checkout around it."""
    package = Path(__file__).resolve().parents[1]
    chosen = os.environ.get("NVPRIMS_BUILD_DIR")
    roots = [Path(chosen)] if chosen else [package, package.parents[1] / "build"]
    paths = [root / "lib" / name for root in roots]
    path = next((path for path in paths if path.exists()), None)
    if path is None:
        raise ImportError(f"found no {' or '.join(map(str, paths))}; `make build` builds it")
    return str(path)


def _open(name: str, functions: dict[str, Any]) -> ctypes.CDLL:
    library = ctypes.CDLL(_find(name))
    for symbol, (result, *parameters) in functions.items():
        function = getattr(library, symbol)
        function.restype, function.argtypes = result, parameters
    return library


@cache
def runtime() -> ctypes.CDLL:
    return _open("libNVPrimsRuntime.so", _RUNTIME)


@cache
def compiler() -> ctypes.CDLL:
    offer_wheel_toolkit()
    return _open("libnvprims.so", _COMPILER)


@cache
def bridge() -> ModuleType:
    """The extension module of lib/Torch."""
    spec = importlib.util.spec_from_file_location("_nvprims_torch", _find("_nvprims_torch.so"))
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def to_exception(error: int) -> Exception:
    """Consumes an NvprimsError."""
    kind = runtime().nvprimsErrorGetKind(error)
    message = runtime().nvprimsErrorGetMessage(error).decode(errors="replace")
    runtime().nvprimsErrorDestroy(error)
    return _EXCEPTIONS.get(kind, RuntimeError)(message)


def _check(error: int | None) -> None:
    if error:
        raise to_exception(error)


def _destroy_with(owner: object, destroy: Any, handle: c_void_p) -> None:
    # At exit, another thread may still be inside a call.
    weakref.finalize(owner, destroy, handle).atexit = False


class Module:
    def __init__(self, handle: c_void_p) -> None:
        self._as_parameter_, self.handle = handle, handle.value or 0
        _destroy_with(self, runtime().nvprimsModuleDestroy, handle)

    def describe(self) -> dict[str, Any]:
        """What nvprimsModuleDescribe says of abi::ModuleInfo."""
        return dict(json.loads(runtime().nvprimsModuleDescribe(self)))


class Instance:
    def __init__(self, module: Module) -> None:
        self._as_parameter_ = c_void_p()
        _check(runtime().nvprimsInstanceCreate(module, byref(self._as_parameter_)))
        self.handle = self._as_parameter_.value
        _destroy_with(self, runtime().nvprimsInstanceDestroy, self._as_parameter_)


def _source(
    text: str,
    target: str | None = None,
    chip: str | None = None,
    cache_directory: Path | None = None,
    resources: Sequence[torch.Tensor] = (),
) -> tuple[bytes, int, _CompileOptions]:
    listed = [
        _Resource(resource_name(i).encode(), tensor.data_ptr(), tensor.nbytes)
        for i, tensor in enumerate(resources)
    ]
    encoded = text.encode()
    options = _CompileOptions(
        target.encode() if target else None,
        chip.encode() if chip else None,
        b"graph.mlir",
        (_Resource * len(listed))(*listed),
        len(listed),
        os.fsencode(cache_directory) if cache_directory else None,
    )
    return encoded, len(encoded), options


def chip_of(device: torch.device) -> str | None:
    if device.type != "cuda":
        return None
    return "sm_{}{}".format(*torch.cuda.get_device_capability(device))


def compile_module(
    text: str, target: str, chip: str | None, cache_directory: Path | None
) -> Module:
    handle = c_void_p()
    _check(compiler().nvprimsCompile(*_source(text, target, chip, cache_directory), byref(handle)))
    return Module(handle)


def compile_to_library(
    text: str, resources: Sequence[torch.Tensor], target: str, chip: str | None, path: Path
) -> None:
    source = _source(text, target, chip, resources=resources)
    _check(compiler().nvprimsCompileToLibrary(*source, os.fsencode(path)))


def load_module(path: Path) -> Module:
    handle = c_void_p()
    _check(runtime().nvprimsModuleLoad(os.fsencode(path), byref(handle)))
    return Module(handle)


def transform(text: str, pipeline: str) -> str:
    """Runs a pass pipeline, and prints the module without locations."""
    output = c_void_p()
    _check(compiler().nvprimsTransform(*_source(text), pipeline.encode(), byref(output)))
    try:
        return ctypes.string_at(output).decode()
    finally:
        compiler().nvprimsOutputFree(output)


def explain(text: str, target: str, chip: str | None) -> tuple[str, str]:
    """What the compiler makes of a module, as text and as SVG."""
    outputs = c_void_p(), c_void_p()
    _check(compiler().nvprimsExplain(*_source(text, target, chip), *map(byref, outputs)))
    words, picture = (ctypes.string_at(output).decode(errors="replace") for output in outputs)
    for output in outputs:
        compiler().nvprimsOutputFree(output)
    return words, picture
