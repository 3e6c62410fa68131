"""Everything that nvprims uses of PyTorch's private interface."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import torch._functorch.config as functorch_config
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import BackendCompilerFailed
from torch._functorch._aot_autograd.schemas import OutputType, PlainTensorMeta
from torch._functorch.aot_autograd import SerializableAOTDispatchCompiler
from torch._functorch.partitioners import (
    _extract_fwd_bwd_modules as extract_forward_and_backward,
)
from torch._functorch.partitioners import (
    force_save_bw_mutation_src,
    force_save_effectful_ops,
)
from torch._guards import TracingContext, detect_fake_mode
from torch._inductor.inductor_prims import fma
from torch._inductor.output_code import OutputCode
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket
from torch.fx.experimental.symbolic_shapes import (
    find_symbol_binding_fx_nodes,
    free_symbols,
    statically_known_true,
)
from torch.utils._python_dispatch import _disable_current_modes as outside_tracing
from torch.utils._pytree import tree_leaves
from torch.utils._sympy.functions import CeilDiv, FloorDiv, Max, Min, Mod, PythonMod
from torch.utils._sympy.printers import PythonPrinter

__all__ = [
    "BackendCompilerFailed",
    "CeilDiv",
    "FloorDiv",
    "HigherOrderOperator",
    "Max",
    "Min",
    "Mod",
    "OpOverload",
    "OpOverloadPacket",
    "OutputCode",
    "PythonMod",
    "PythonPrinter",
    "SerializableAOTDispatchCompiler",
    "aot_autograd",
    "core_aten_decompositions",
    "detect_fake_mode",
    "enable_python_dispatcher",
    "extract_forward_and_backward",
    "force_save_bw_mutation_src",
    "find_symbol_binding_fx_nodes",
    "fma",
    "free_symbols",
    "force_save_effectful_ops",
    "functorch_config",
    "get_decompositions",
    "tree_leaves",
    "outside_tracing",
    "statically_known_true",
]

# These skip the dispatcher: (sizes, strides, dtype) and (tensor, sizes, strides, added offset).
empty_strided_cpu = torch._C._dynamo.guards._empty_strided_cpu
reinterpret = torch._C._dynamo.guards._reinterpret_tensor
negated_view = torch._neg_view


def static_input_indices() -> Sequence[int]:
    """The positions of parameters and buffers among the inputs of the graph being compiled."""
    context = TracingContext.try_get()
    return context.fw_metadata.static_input_indices if context and context.fw_metadata else ()


def count_forward_outputs() -> int:
    """How many outputs of the forward graph being compiled come before the saved tensors."""
    context = TracingContext.try_get()
    return context.fw_metadata.num_forward if context and context.fw_metadata else 0


def needs_no_epilogue() -> bool:
    """Whether the inference graph being compiled takes and gives just what its caller does."""
    context = TracingContext.try_get()
    facts = context.fw_metadata if context else None
    return bool(
        facts
        and not (facts.tokens or facts.num_intermediate_bases or facts.is_rng_op_functionalized)
        and facts.grad_enabled_mutation is None
        and not any(x.mutates_data or x.mutates_metadata for x in facts.input_info)
        and all(y.output_type == OutputType.non_alias for y in facts.output_info)
        and all(isinstance(y, PlainTensorMeta) for y in facts.subclass_fw_graph_out_meta)
    )


@contextmanager
def autograd_cache(tag: str | None) -> Iterator[None]:
    """Has AOTAutograd cache whole graphs under `tag` or, without one, cache nothing."""
    settings = {
        "enable_autograd_cache": bool(tag) and functorch_config.enable_autograd_cache,
        "enable_remote_autograd_cache": False,
        "bundled_autograd_cache": True,
        "force_non_lazy_backward_lowering": True,
    }
    tag = f"{torch.compiler.config.cache_key_tag} {tag}"
    with functorch_config.patch(settings), torch.compiler.config.patch(cache_key_tag=tag):
        yield


def decline_donated_buffers() -> None:
    """Says that backward overwrites no saved tensor, without which `retain_graph` is refused."""
    context = TracingContext.try_get()
    if context and context.fw_metadata and context.fw_metadata.bw_donated_idxs:
        context.fw_metadata.bw_donated_idxs.clear()


def storage_id(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def borrow_storage(address: int, device: torch.device, size: int) -> torch.UntypedStorage:
    """A storage over `size` bytes that somebody else owns."""
    return torch._C._construct_storage_from_data_pointer(address, device, size)


def schema(op: OpOverload) -> Any:
    return op._schema


def overload_name(op: OpOverload) -> str:
    return str(op._overloadname)


def is_composite(op: OpOverload) -> bool:
    """Whether autograd knows `op` only through the ops that it is made of."""
    return bool(op._can_decompose())


def wait_for_collective(result: Any) -> Any:
    for tensor in tree_leaves(result):
        torch.ops._c10d_functional.wait_tensor(tensor)
    return result


def mark_boxed(function: Callable[..., Any]) -> None:
    """Tells AOTAutograd that `function` takes its arguments as one list, which it may clear."""
    vars(function)["_boxed_call"] = True


def record_cuda_graph(
    call: Callable[[list[Any]], Any], args: list[Any], in_place: Sequence[int], **settings: Any
) -> Callable[[list[Any]], Any]:
    """The result runs `call` once, records it the next time, and replays it from then on."""
    from torch._inductor.cudagraph_trees import cudagraphify_impl

    def consume(inputs: list[Any]) -> Any:
        # The machinery expects the list to be emptied, so that inputs can be freed.
        results = call(inputs)
        inputs.clear()
        return list(results)

    recorded: Callable[[list[Any]], Any] = cudagraphify_impl(consume, args, in_place, **settings)
    return recorded
