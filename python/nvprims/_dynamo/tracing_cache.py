"""When AOTAutograd's cache may serve a captured graph, and under what key.

Its own key has the graph's text, the inputs' types and its own settings. What else changes the
traced graph is either in the tag, or keeps the graph out of the cache.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.fx import GraphModule, Node

from .. import _torch
from .._calling import cache
from .entry import describe_sharing, is_plain
from .hazards import all_nodes

_BUILT_IN_MODULES = ("_operator", "builtins", "einops", "math", "torch")


def _may_change(node: Node) -> bool:
    """Whether `node` may mean something else in another run, with the same text."""
    if isinstance(node.meta.get("example_value"), torch.SymFloat):
        return True  # Tracing may turn it into a constant.
    for op in (node.target, *node.args):
        if isinstance(op, (_torch.OpOverload, _torch.OpOverloadPacket)):
            return not str(op).startswith(("aten.", "prims."))
    module = getattr(node.target, "__module__", None) or "torch"
    return node.op == "call_function" and module.split(".")[0] not in _BUILT_IN_MODULES


def _settings() -> list[Any]:
    cuda, devices = torch.backends.cuda, ("cpu", "cuda")
    return [
        torch.get_default_dtype(),
        torch.are_deterministic_algorithms_enabled(),
        *((torch.is_autocast_enabled(x), torch.get_autocast_dtype(x)) for x in devices),
        *(getattr(cuda, f"{x}_sdp_enabled")() for x in ("flash", "mem_efficient", "math", "cudnn")),
        torch.backends.cudnn.enabled,
        torch.backends.mkldnn.enabled,
    ]


def find_tag(graph: GraphModule, inputs: Sequence[Any], *facts: Any) -> str | None:
    """None if no key would be complete. A subclass's code is no more in it than a custom op's."""
    subclasses = any(isinstance(x, torch.Tensor) and not is_plain(x) for x in inputs)
    if subclasses or not cache.directory() or any(map(_may_change, all_nodes(graph))):
        return None
    sharing = describe_sharing(inputs, range(len(inputs)))
    return repr((cache.version(), facts, _settings(), sharing))


@contextmanager
def _private_folder() -> Iterator[str | None]:
    """Entries are pickles, and PyTorch's folder is in a place where others can get there first.

    The path goes through a descriptor, so it stays the folder that was checked.
    """
    try:
        path = os.path.join(_torch.autograd_cache_folder(), f"nvprims-{os.getuid()}")
        os.makedirs(path, 0o700, exist_ok=True)
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except OSError:
        yield None
        return
    try:
        facts = os.fstat(folder)
        private = facts.st_uid == os.getuid() and not stat.S_IMODE(facts.st_mode) & 0o077
        yield f"/proc/self/fd/{folder}" if private else None
    finally:
        os.close(folder)


@contextmanager
def caching(tag: str | None) -> Iterator[None]:
    """Has AOTAutograd cache whole graphs under `tag` or, without one, cache nothing."""
    if tag is None:
        with _torch.autograd_cache(None, None):
            yield
        return
    with _private_folder() as folder, _torch.autograd_cache(tag, folder):
        yield
