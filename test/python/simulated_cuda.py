"""Puts the simulator's streams and graphs in the place of `torch.cuda`'s.

PyTorch's own machinery for CUDA graphs then runs unchanged, on CPU tensors.
"""

import itertools
import sys
from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import torch
from nvprims._calling import cudagraphs, native
from nvprims._importing import importer
from torch._inductor import cudagraph_trees

_handles = itertools.count(1)
_current = []


class Stream:
    def __init__(self):
        self.handle = next(_handles)

    def __enter__(self):
        self._outer = native.bridge().set_stream(self.handle)
        _current.append(self)

    def __exit__(self, *_):
        native.bridge().set_stream(self._outer)
        _current.pop()

    def fall_behind(self):
        """Puts off all work from here on, until something waits for it."""
        native.bridge().pause_stream(self.handle)

    def query(self):
        return not native.bridge().stream_is_behind(self.handle)

    def synchronize(self):
        native.bridge().synchronize_stream(self.handle)

    def wait_stream(self, other):
        other.synchronize()


class Graph:
    replays = 0
    is_capturing = False

    def replay(self):
        Graph.replays += 1
        native.bridge().replay(self.recording)


@contextmanager
def capture(graph, stream=None, **_):
    stream = stream or Stream()
    with stream, mock.patch.object(Graph, "is_capturing", True):
        native.bridge().begin_capture(stream.handle)
        try:
            yield
        finally:
            graph.recording = native.bridge().end_capture(stream.handle)


def _tensor_in(metadata, storage):
    geometry = metadata["storage_offset"], metadata["size"], metadata["stride"]
    return torch.empty(0, dtype=metadata["dtype"]).set_(storage, *geometry)


@contextmanager
def simulated_cuda():
    default, pool = Stream(), []

    def allocate_in_pool(like):
        pool.append(torch.empty_strided(like.shape, like.stride(), dtype=like.dtype))
        return pool[-1].detach()

    def is_cuda(tensor):
        return sys._getframe(1).f_globals is vars(cudagraph_trees)

    def nothing(*_, **__):
        return nullcontext()

    patches = {
        torch.cuda: {
            "CUDAGraph": Graph,
            "Stream": Stream,
            "current_stream": lambda *_: _current[-1] if _current else default,
            "graph": capture,
            "is_current_stream_capturing": lambda: Graph.is_capturing,
            "stream": lambda stream: stream,
            **dict.fromkeys(("device", "graph_pool_handle", "synchronize"), nothing),
        },
        torch._C: {
            "_construct_CUDA_Tensor_From_Storage_And_Metadata": _tensor_in,
            "_cuda_checkPoolLiveAllocations": lambda *_: True,
            "_has_Standard_Deleter": lambda _: True,
            "_cuda_clearCublasWorkspaces": nothing,
            "_cuda_cudaCachingAllocator_raw_delete": nothing,
            "_cuda_getCheckpointState": nothing,
            "_cuda_setCheckpointPoolState": nothing,
            "_free_And_Remove_DeleterFn": nothing,
        },
        torch.Tensor: {"is_cuda": property(is_cuda)},
        cudagraph_trees: {
            "_use_cuda_memory_pool_manager": nothing,
            "disable_conv_cache_emptying": nothing,
            "static_input": allocate_in_pool,
        },
        cudagraphs: {"_find_gpu": importer.find_device},
    }
    with ExitStack() as stack:
        for owner, members in patches.items():
            for name, member in members.items():
                stack.enter_context(mock.patch.object(owner, name, member, create=True))
        stack.callback(cudagraph_trees.reset_cudagraph_trees)
        yield
