"""Tensors and numbers as the 64-bit slots of Runtime/ABI.h."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from . import _torch
from ._library import DTYPES

_TENSOR, _SCALAR, _ABSENT = range(3)


def to_word(number: float) -> int:
    """An integer itself, or the bits of a float."""
    if isinstance(number, float):
        return int(struct.unpack("q", struct.pack("d", number))[0])
    return number


def float_from_word(word: int) -> float:
    return float(struct.unpack("d", struct.pack("q", word))[0])


def strides_in_order(sizes: Sequence[int], order: Sequence[int]) -> list[int]:
    strides, stride = [0] * len(sizes), 1
    for axis in reversed(order):
        strides[axis] = stride
        stride *= max(sizes[axis], 1)
    return strides


def view_storage(
    storage: torch.UntypedStorage,
    dtype: torch.dtype,
    sizes: Sequence[int],
    strides: Sequence[int],
    offset: int = 0,
) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage, offset, sizes, strides)


class ValueInfo:
    """An abi::ValueInfo. A size or stride of None travels in a slot."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.kind, self.dtype = fields["kind"], DTYPES[fields["dtype"]]
        self.sizes, self.strides, self.order = fields["sizes"], fields["strides"], fields["order"]
        self.is_tensor = self.kind == _TENSOR
        dynamic = self.sizes.count(None) + self.strides.count(None)
        self.num_slots = 1 + dynamic if self.is_tensor else int(self.kind == _SCALAR)

    def read(self, words: Iterator[int], device: torch.device) -> Any:
        """A number, None, or a tensor that borrows the memory that the slots point to."""
        if not self.is_tensor:
            return next(words) if self.kind == _SCALAR else None
        address = next(words)
        sizes = [next(words) if size is None else size for size in self.sizes]
        strides = [next(words) if stride is None else stride for stride in self.strides]
        strides = strides or strides_in_order(sizes, self.order)
        if 0 in sizes:
            return torch.empty(sizes, dtype=self.dtype, device=device)
        extent = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides))
        storage = _torch.borrow_storage(address, device, extent * self.dtype.itemsize)
        return view_storage(storage, self.dtype, sizes, strides)

    def describe(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.sizes)
        return f"{self.dtype} of shape [{sizes}]"

    def accepts(self, tensor: Any) -> bool:
        return (
            isinstance(tensor, torch.Tensor)
            and tensor.dtype == self.dtype
            and tensor.ndim == len(self.sizes)
            and all(own in (None, size) for own, size in zip(self.sizes, tensor.shape))
        )

    def lay_out(
        self, tensor: torch.Tensor, device: torch.device, copy: bool = False
    ) -> torch.Tensor:
        """`tensor`, or a copy of it where its layout or device is not the one described."""
        strides = self.strides or strides_in_order(tensor.shape, self.order)
        wanted = [have if want is None else want for want, have in zip(strides, tensor.stride())]
        fits = all(n == 1 or a == b for n, a, b in zip(tensor.shape, wanted, tensor.stride()))
        if fits and tensor.device == device and not (copy or tensor.is_conj() or tensor.is_neg()):
            return tensor
        laid_out = torch.empty_strided(tensor.shape, wanted, dtype=self.dtype, device=device)
        return laid_out.copy_(tensor)

    def words(self, tensor: torch.Tensor) -> list[int]:
        described = zip((*self.sizes, *self.strides), (*tensor.shape, *tensor.stride()))
        return [tensor.data_ptr(), *(actual for own, actual in described if own is None)]
