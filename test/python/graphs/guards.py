"""Memory beside pages that fault, so that a stray access is a crash."""

import ctypes
import mmap

import torch

from .module import Allocator, NvprimsHost, Releaser


def guarded_bytes(size: int, at_end: bool) -> torch.Tensor:
    """Bytes that end just before, or start just after, such a page."""
    page = mmap.PAGESIZE
    room = -(-max(size, 1) // page) * page
    memory = torch.frombuffer(mmap.mmap(-1, room + 2 * page), dtype=torch.uint8)
    for start in (0, page + room):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.data_ptr() + start), page, 0)
    start = page + (room - size) * at_end
    return memory[start : start + size]


def guarded_copy(tensor: torch.Tensor, at_end: bool) -> torch.Tensor:
    source = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    memory = guarded_bytes(len(source), at_end).copy_(source).view(tensor.dtype)
    offset = memory.storage_offset() + tensor.storage_offset()
    return memory.as_strided(tensor.shape, tensor.stride(), offset)


def guarded_host(at_end: bool) -> NvprimsHost:
    """Lends temporaries that are full of NaN, and unmaps each when it is given back."""
    lent = {}

    def allocate(_: int, size: int) -> int:
        memory = guarded_bytes(size, at_end).fill_(255)
        lent[memory.data_ptr()] = memory
        return memory.data_ptr()

    return NvprimsHost(
        allocate=Allocator(allocate),
        deallocate=Releaser(lambda _, address: lent.pop(address)),
    )
