"""Replays a compiled graph as a CUDA graph, on PyTorch's own capture machinery."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule

from . import _torch

log = logging.getLogger("nvprims")

Call = Callable[[list[Any]], Any]

# Each recording keeps a copy of its inputs. Further shapes run as they would without graphs.
MAX_SHAPES = 8


@dataclass(frozen=True)
class Capture:
    """What recording needs to know of a graph, in a form that can be pickled."""

    # Why it cannot be recorded, if it cannot.
    obstacle: str | None
    weights: tuple[int, ...]
    part: str


def find_obstacle(graph: GraphModule) -> str | None:
    for node in graph.graph.nodes:
        if isinstance(node.target, _torch.HigherOrderOperator):
            return f"{node.target} is run by the host"
        if isinstance(node.target, _torch.OpOverload):
            if _torch.schema(node.target).is_mutable:
                return f"{node.target} mutates an input"
            waits = (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)
            # Indexing is tagged for its masks, which tracing has already replaced.
            indexes = node.target is torch.ops.aten.index.Tensor
            if not indexes and any(tag in node.target.tags for tag in waits):
                return f"{node.target} gives a size or a number that depends on data"
        for value in _torch.tree_leaves(node.meta.get("val")):
            if isinstance(value, torch.Tensor) and value.device.type != "cuda":
                return f"{node.name} is a {value.device.type} tensor"
    return None


def overlaps_itself(tensor: torch.Tensor) -> bool:
    """Broadcast axes do not count, as a copy can keep them."""
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if stride and size > 1:
            if stride <= reach:
                return True
            reach += stride * (size - 1)
    return False


def with_replay(call: Call, capture: Capture, device: torch.device) -> Call:
    """Returns `call`, recorded once for each shape of its inputs where that is possible."""
    if capture.obstacle:
        log.warning("a graph is not captured as a CUDA graph: %s", capture.obstacle)
        return call
    by_shape: dict[tuple[Any, ...], Call] = {}

    def choose(args: list[Any]) -> Call:
        if any(isinstance(x, torch.Tensor) and overlaps_itself(x) for x in args):
            log.warning("a graph is not captured as a CUDA graph: an input overlaps itself")
            return call
        if len(by_shape) == MAX_SHAPES - 1:
            log.warning("shapes after these %d are not captured as CUDA graphs", MAX_SHAPES)
        parameters = (i for i, x in enumerate(args) if isinstance(x, torch.nn.Parameter))
        return _torch.record_cuda_graph(
            call,
            args,
            sorted({*capture.weights, *parameters}),
            device_index=device.index,
            is_backward=capture.part == "backward",
            is_inference=capture.part == "inference",
        )

    def replay(args: list[Any]) -> Any:
        # Every size and stride that can change is an integer input.
        shape = tuple(x for x in args if isinstance(x, int | float))
        if shape not in by_shape and len(by_shape) < MAX_SHAPES:
            by_shape[shape] = choose(args)
        return by_shape.get(shape, call)(args)

    return replay
