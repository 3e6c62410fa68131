"""How MLIR spells types, numbers and layouts."""

import ctypes
import math
from collections.abc import Sequence
from functools import lru_cache

import torch

from .._errors import Unsupported
from .sizes import Shape

ELEMENT_TYPES = {
    torch.bool: "i1",
    torch.uint8: "ui8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex64: "complex<f32>",
    torch.complex128: "complex<f64>",
}

# The bits of infinity, and the bit that makes it a quiet NaN.
_INFINITY = {
    torch.float16: (0x7C00, 1 << 9),
    torch.bfloat16: (0x7F80, 1 << 6),
    torch.float32: (0x7F80 << 16, 1 << 22),
    torch.float64: (0x7FF0 << 48, 1 << 51),
}


@lru_cache(maxsize=4096)
def tensor_type(shape: Shape, dtype: torch.dtype) -> str:
    sizes = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in shape)
    return f"tensor<{sizes}{ELEMENT_TYPES[dtype]}>"


def float_literal(value: float, dtype: torch.dtype = torch.float64) -> str:
    value = float(value) if dtype == torch.float64 else ctypes.c_float(value).value
    if math.isfinite(value):
        text = repr(value) if dtype == torch.float64 else f"{value:.9g}"
        digits, e, exponent = text.partition("e")
        return f"{digits}{'' if '.' in digits else '.0'}{e}{exponent}"
    bits, quiet = _INFINITY[dtype]
    sign = (value < 0) << (8 * dtype.itemsize - 1)
    return f"0x{bits | sign | quiet * math.isnan(value):X}"


def number(value: float, dtype: torch.dtype) -> str:
    """A real number as an attribute of `dtype`. Integers wrap around."""
    if dtype == torch.bool:
        return "true" if value else "false"
    if dtype.is_floating_point:
        return f"{float_literal(value, dtype)} : {ELEMENT_TYPES[dtype]}"
    if not math.isfinite(value):
        raise Unsupported(f"{value} is no {dtype}")
    low = torch.iinfo(dtype).min
    return f"{(int(value) - low) % (1 << 8 * dtype.itemsize) + low} : {ELEMENT_TYPES[dtype]}"


def string(text: str) -> str:
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(escaped)}"'


def attribute_dict(attributes: Sequence[str]) -> str:
    return f" {{{', '.join(attributes)}}}" if attributes else ""


def hex_elements(dense: torch.Tensor) -> str:
    return memoryview((ctypes.c_char * dense.nbytes).from_address(dense.data_ptr())).hex()


def resource_name(position: int) -> str:
    return f"weight{position}"


def permutation_map(order: Sequence[int]) -> str:
    axes = ", ".join(f"d{axis}" for axis in range(len(order)))
    return f"affine_map<({axes}) -> ({', '.join(f'd{axis}' for axis in order)})>"


def strided_layout(strides: Shape) -> str:
    return f"strided<[{', '.join(str(s) if isinstance(s, int) else '?' for s in strides)}]>"
