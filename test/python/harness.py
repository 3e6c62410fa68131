"""Compiles as the tests want it, and compares with eager PyTorch."""

import os
from pathlib import Path

import torch
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("NVPRIMS_BUILD_DIR", ROOT / "build")) / "bin"
TARGET = os.environ.get("NVPRIMS_TEST_TARGET", "cpu")


def compile_strictly(function, *, dynamic=False, **options):
    """One graph, with no fallback unless the options allow it."""
    options = {"fallback": False, "target": TARGET, **options}
    return torch.compile(
        function, backend="nvprims", fullgraph=True, dynamic=dynamic, options=options
    )


def graphs_compiled():
    return torch._dynamo.utils.counters["stats"]["unique_graphs"]


def relative_error(got, want):
    return ((got.double() - want.double()).norm() / want.double().norm()).item()


def _copy_with_layout(tensor):
    storage = tensor.untyped_storage().clone()
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def _significant_strides(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride()) if size > 1]


def assert_like_eager(function, *inputs, compiled=None, exact=False, **options):
    """The same values, strides and changes to the inputs."""
    compiled = compiled or compile_strictly(function, **options)
    ours, theirs = (tree_map_only(torch.Tensor, _copy_with_layout, inputs) for _ in range(2))
    with torch.no_grad():
        got, want = compiled(*ours), function(*theirs)
    tolerances = {"rtol": 0, "atol": 0} if exact else {}
    assert_close((got, ours), (want, theirs), equal_nan=True, **tolerances)
    for a, b in zip(tree_leaves(got), tree_leaves(want)):
        if isinstance(b, torch.Tensor) and b.numel():
            assert _significant_strides(a) == _significant_strides(b)
