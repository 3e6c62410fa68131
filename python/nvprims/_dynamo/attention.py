"""Finds the attention with dropout in a captured graph."""

from typing import Any

import torch
import torch.nn.functional as F
from torch.fx import GraphModule, Node

from .. import _torch
from .._training.attention import ATTENTION
from .hazards import all_nodes

_TYPES = (torch.float32, torch.bfloat16, torch.float16, torch.bool)


def _is_plain(argument: Any) -> bool:
    """Whether it is a constant, or a tensor that the CPU's tiles take."""
    if not isinstance(argument, Node):
        return True
    x = argument.meta.get("example_value")
    return type(x) is _torch.FakeTensor and x.is_cpu and x.dtype in _TYPES


def _drops(node: Node) -> bool:
    p = node.args[4] if len(node.args) > 4 else node.kwargs.get("dropout_p", 0)
    return isinstance(p, float) and 0 < p < 1


def keep_attention_whole(graph: GraphModule) -> None:
    changed = set()
    for node in all_nodes(graph):
        is_candidate = node.target is F.scaled_dot_product_attention and _drops(node)
        if is_candidate and all(map(_is_plain, (*node.args, *node.kwargs.values()))):
            node.target = ATTENTION
            changed.add(node.graph.owning_module)
    for module in changed:
        module.recompile()
