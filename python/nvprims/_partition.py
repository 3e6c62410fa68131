"""Splits a joint graph into forward and backward."""

from collections.abc import Sequence
from typing import Any

from torch.fx import GraphModule

from . import _torch
from ._options import Options


def partition(
    options: Options, joint: GraphModule, inputs: Sequence[Any], **kwargs: Any
) -> tuple[GraphModule, GraphModule]:
    return _torch.default_partition(joint, inputs, **kwargs)
