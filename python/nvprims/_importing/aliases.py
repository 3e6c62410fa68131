"""Finds the outputs that, in eager, are views of an input that the graph changes.

The graph takes such a view of the input's new value, which is a fresh, dense tensor. With dynamic
sizes, AOTAutograd applies that view's strides and offset to the input, whose own may differ.
"""

import operator
from collections.abc import Mapping
from typing import Any

from torch.fx import Node, map_arg

from .. import _torch


def find_view_of_input(node: Node, inputs: Mapping[Node, Node]) -> tuple[Node, Any] | None:
    """The input, and a fake tensor that views it as eager does. `inputs` is by new value."""
    if node in inputs:
        return inputs[node], inputs[node].meta["val"]
    is_view = isinstance(node.target, _torch.OpOverload) and node.target.is_view
    if not is_view and node.target is not operator.getitem:
        return None
    if (found := find_view_of_input(node.args[0], inputs)) is None:
        return None
    changed, base = found
    args, kwargs = map_arg((node.args[1:], node.kwargs), lambda other: other.meta["val"])
    try:
        with _torch.enable_python_dispatcher():
            return changed, node.target(base, *args, **kwargs)
    except (RuntimeError, ValueError):
        return None  # The input's strides allow no such view, so eager made a copy.
