"""Splits the nodes of a joint graph so that backward can recompute more of them.

A norm becomes its statistics and pointwise ops, and a random op a pure function of one seed.
"""

import math
import operator
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import torch
from torch.fx import Graph, Node, map_arg

from .. import _torch
from .._importing.importer import tensors_in
from .._importing.lowerings.random import DRAWS, check_probability, draw_seed, draw_with_seed
from .._importing.places import is_view, why_opaque
from .._importing.value import compute_type

aten = torch.ops.aten

# Set in the meta of a node that costs a pass over memory to store, and nothing to recompute.
TRANSIENT = "nvprims_transient"

_INHERITED = ("stack_trace", "recompute", "ac_graph_id", "partitioner_tag", "custom")
_BATCH_NORMS = (
    aten._native_batch_norm_legit_functional.default,
    aten._native_batch_norm_legit.no_stats,
)
# The position of an argument of which the op reads only the shape.
_SHAPE_ONLY = {
    aten._adaptive_avg_pool2d_backward.default: 1,
    aten.avg_pool2d_backward.default: 1,
    aten.empty_like.default: 0,
    aten.full_like.default: 0,
    aten.max_pool2d_with_indices_backward.default: 1,
    aten.new_zeros.default: 0,
    aten.nll_loss_backward.default: 1,
    aten.ones_like.default: 0,
    aten.zeros_like.default: 0,
}


def is_in_backward(node: Node) -> bool:
    """Whether autograd traced `node` while it ran backward."""
    return node.meta.get("partitioner_tag") in ("is_backward", "must_be_in_backward")


def _fake(node: Node) -> Any:
    return node.meta["val"]


def _inserter(origin: Node, before: Node) -> Callable[..., Node]:
    """Returns a function that adds a part of `origin`. It infers `fake` unless given."""

    def insert(target: Any, *args: Any, fake: Any = None, **kwargs: Any) -> Node:
        with origin.graph.inserting_before(before):
            node = origin.graph.call_function(target, args, kwargs)
        node.meta = {key: origin.meta[key] for key in _INHERITED if key in origin.meta}
        node.meta["val"] = target(*map_arg(args, _fake), **kwargs) if fake is None else fake
        return node

    return insert


def _replace(node: Node, replacement: Node) -> None:
    node.replace_all_uses_with(replacement)
    node.graph.erase_node(node)


def _uses_of_result(node: Node, position: int) -> list[Node]:
    return [user for user in node.users if user.args == (node, position)]


def _result(node: Node, position: int) -> Node:
    """The one getitem node for a result, placed right after `node`."""
    result = _inserter(node, node.next)(operator.getitem, node, position)
    for other in _uses_of_result(node, position):
        if other is not result:
            _replace(other, result)
    return result


def _widen_statistics(node: Node, dtype: torch.dtype) -> bool:
    """Tracing gives 16-bit statistics on a CPU, even where eager keeps them in f32."""
    fakes = list(_fake(node))
    if fakes[1].dtype == dtype:
        return True
    results = [user for position in (1, 2) for user in _uses_of_result(node, position)]
    if not all(is_in_backward(reader) for result in results for reader in result.users):
        return False
    fakes[1:3] = [fake.to(dtype) for fake in fakes[1:3]]
    node.meta["val"] = tuple(fakes)
    return True


def _split_norm(node: Node) -> None:
    is_layer = node.target is aten.native_layer_norm.default
    x, weight, bias = (node.args[0], *node.args[2:4]) if is_layer else node.args[:3]
    fake = _fake(node)[0]
    if not (is_layer or node.args[-3]) or not _widen_statistics(node, compute_type(fake.dtype)):
        return
    output, mean, invstd = (_result(node, position) for position in range(3))
    insert = _inserter(node, output)

    def align(values: Any) -> Any:
        if is_layer or fake.ndim == 2:
            return values
        return insert(aten.view.default, values, [-1] + [1] * (fake.ndim - 2))

    factors = [invstd, weight] if weight else [invstd]
    if weight and not is_layer:
        factors = [insert(aten.mul.Tensor, invstd, weight)]
    y = insert(aten.sub.Tensor, x, align(mean))
    for factor in factors:
        y = insert(aten.mul.Tensor, y, align(factor))
    if bias:
        y = insert(aten.add.Tensor, y, align(bias))
    _replace(output, insert(aten._to_copy.default, y, dtype=fake.dtype, fake=fake))


def _split_log_softmax(node: Node) -> None:
    """Backward then reads the logits, so that forward need not store a tensor of their size."""
    x, dim = node.args[:2]
    fake = _fake(node)
    empty = any(isinstance(size, int) and size == 0 for size in fake.shape)
    if fake.dtype != compute_type(_fake(x).dtype) or fake.ndim == 0 or empty:
        return
    insert = _inserter(node, node)
    shifted = insert(aten.sub.Tensor, x, insert(aten.amax.default, x, [dim], True))
    total = insert(aten.sum.dim_IntList, insert(aten.exp.default, shifted), [dim], True)
    y = insert(aten.sub.Tensor, shifted, insert(aten.log.default, total), fake=fake)
    shifted.meta[TRANSIENT] = y.meta[TRANSIENT] = True
    _replace(node, y)


def _narrow_indices(node: Node) -> None:
    """Backward can then keep the places of a pool's maxima in two or four bytes."""
    area = math.prod(_fake(node.args[0]).shape[-2:])
    if isinstance(area, int) and area < 1 << 31:
        indices = _result(node, 1)
        readers, insert = list(indices.users), _inserter(node, indices.next)
        narrow = torch.int16 if area < 1 << 15 else torch.int32
        short = insert(aten._to_copy.default, indices, dtype=narrow)
        wide = insert(aten._to_copy.default, short, dtype=torch.int64)
        for reader in filter(is_in_backward, readers):
            reader.replace_input_with(indices, wide)


def _drop_unread_arguments(node: Node) -> None:
    if node.target is aten.native_batch_norm_backward.default and node.args[7]:
        node.args = (*node.args[:3], None, None, *node.args[5:])
        return
    position = _SHAPE_ONLY.get(node.target)
    if node.target is aten.convolution_backward.default and not node.args[-1][1]:
        position = 1
    if position is None:
        return
    fake = _fake(node.args[position])
    if all(isinstance(size, int) for size in fake.shape):
        zeros = _inserter(node, node)(
            aten.full.default, list(fake.shape), 0, dtype=fake.dtype, device=fake.device
        )
        node.update_arg(position, zeros)


class _Draws:
    """Gives the random ops of forward one seed, and each its own offset."""

    def __init__(self, graph: Graph) -> None:
        self._symbols = _torch.find_symbol_binding_fx_nodes(graph)
        self._seeds: dict[torch.device, Node] = {}
        self._offsets: Iterator[int] = count()

    def rewrite(self, node: Node) -> None:
        if is_in_backward(node) or node.kwargs.get("generator") is not None:
            return
        if node.target is aten.native_dropout.default:
            self._split_dropout(node)
        elif node.target in DRAWS and not _fake(node).is_complex():
            args = list(node.args)
            if args and isinstance(args[0], Node) and node.target is not aten.bernoulli.default:
                args[0] = None
            if self._can_draw(_fake(node)):
                _replace(node, self._draw(node, _fake(node), node.target, *args))

    def _split_dropout(self, node: Node) -> None:
        x, p, training = node.args
        fake, fake_mask = _fake(node)
        check_probability(p)
        if training is False or isinstance(p, Node) or not self._can_draw(fake):
            return
        mask = self._draw(node, fake_mask, node.target, p)
        scale = 1 / (1 - p) if p < 1 else 0.0
        y = _inserter(node, node)(aten.native_dropout_backward.default, x, mask, scale, fake=fake)
        for position, value in enumerate((y, mask)):
            for result in _uses_of_result(node, position):
                _replace(result, value)
        node.graph.erase_node(node)

    def _can_draw(self, fake: torch.Tensor) -> bool:
        return all(symbol in self._symbols for symbol in _torch.free_symbols(fake.shape))

    def _draw(self, node: Node, fake: torch.Tensor, op: Any, *args: Any) -> Node:
        insert = _inserter(node, node)
        if fake.device not in self._seeds:
            self._seeds[fake.device] = insert(draw_seed, fake=fake.new_empty((), dtype=torch.int64))
        # Whichever graph draws must be able to tell the sizes.
        sizes = [self._symbols[symbol] for symbol in _torch.free_symbols(fake.shape)]
        seed, offset = self._seeds[fake.device], next(self._offsets)
        return insert(draw_with_seed, op, seed, offset, *args, sizes=sizes, fake=fake)


def split_nodes(graph: Graph, device: torch.device, *, philox: bool) -> None:
    draws = _Draws(graph)
    for node in [node for node in graph.nodes if node.op == "call_function"]:
        fakes = [source.meta.get("val") for source in (node, *node.all_input_nodes)]
        if any(why_opaque(tensor, device) for tensor in tensors_in(fakes)):
            continue  # ATen runs it.
        if node.target is aten.native_layer_norm.default or node.target in _BATCH_NORMS:
            _split_norm(node)
        elif node.target is aten._log_softmax.default:
            _split_log_softmax(node)
        elif node.target is aten.max_pool2d_with_indices.default:
            _narrow_indices(node)
        elif philox and node.target in DRAWS:
            draws.rewrite(node)
        else:
            _drop_unread_arguments(node)


def copy_overwritten_inputs(graph: Graph) -> None:
    """Makes all that reads an input which forward overwrites read a copy that can be saved.

    A copy that is not saved costs nothing, since tensors are values once imported.
    """
    writes = graph.find_nodes(op="call_function", target=aten.copy_.default)
    aliases = list(dict.fromkeys(write.args[0] for write in writes if not is_in_backward(write)))
    for alias in aliases:
        aliases += [user for user in alias.users if is_view(user) and user not in aliases]
        readers = [
            user
            for user in alias.users
            if user.op != "output"
            and user not in aliases
            and not (user in writes and user.args[0] is alias)
        ]
        if not readers:
            continue
        anchor = alias.next
        while anchor.op == "placeholder":
            anchor = anchor.next
        copy = _inserter(alias, anchor)(aten.clone.default, alias)
        copy.meta["partitioner_tag"] = "must_be_in_forward"
        for reader in readers:
            # This op addresses its operand's storage, which a copy lays out anew.
            if reader.target is aten.as_strided_scatter.default:
                reader.meta["partitioner_tag"] = "must_be_in_forward"
            else:
                reader.replace_input_with(alias, copy)
