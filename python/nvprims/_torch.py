"""Everything that nvprims uses of PyTorch's private interface."""

import importlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
import torch._dynamo.graph_bytecode_inputs as external_objects
import torch._functorch.config as functorch_config
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo import symbolic_convert
from torch._dynamo.aot_compile_types import (
    BundledAOTAutogradSerializableCallable,
    SerializableCallable,
)
from torch._dynamo.aot_compile_types import GraphModuleSerializableCallable as SerializableGraph
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import (
    BackendCompilerFailed,
    TorchDynamoException,
    exceptions_allowed_to_be_fallback,
)
from torch._dynamo.graph_bytecode_inputs import get_external_object_by_index
from torch._dynamo.source import GlobalStateSource
from torch._functorch._aot_autograd import descriptors, runtime_wrappers
from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache, BypassAOTAutogradCache
from torch._functorch._aot_autograd.schemas import OutputType
from torch._functorch.aot_autograd import SerializableAOTDispatchCompiler
from torch._functorch.partitioners import default_partition
from torch._guards import TracingContext, detect_fake_mode
from torch._higher_order_ops.flex_attention import math_attention
from torch._inductor.cudagraph_utils import PlaceholderInfo
from torch._inductor.inductor_prims import fma
from torch._inductor.output_code import OutputCode
from torch._inductor.utils import get_first_incompatible_cudagraph_node
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket
from torch._prims_common import clone_preserve_strides
from torch._subclasses import FakeTensor
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import _constrain_range_for_size, statically_known_true
from torch.utils._python_dispatch import _disable_current_modes as outside_tracing
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten
from torch.utils._sympy.functions import CeilDiv, FloorDiv, Max, Min, Mod, PythonMod
from torch.utils._sympy.printers import PythonPrinter

__all__ = [
    "BackendCompilerFailed",
    "BypassAOTAutogradCache",
    "CeilDiv",
    "FakeTensor",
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
    "SerializableCallable",
    "SerializableGraph",
    "aot_autograd",
    "core_aten_decompositions",
    "detect_fake_mode",
    "enable_python_dispatcher",
    "default_partition",
    "fma",
    "mark_dynamic",
    "math_attention",
    "functorch_config",
    "get_decompositions",
    "get_external_object_by_index",
    "get_first_incompatible_cudagraph_node",
    "tree_flatten",
    "tree_leaves",
    "tree_map_only",
    "tree_unflatten",
    "clone_preserve_strides",
    "outside_tracing",
    "statically_known_true",
]

# The second is its name in PyTorch 2.11.
mark_dynamic = (
    getattr(runtime_wrappers, "mark_dynamo_propagated_dynamic_indices", None)
    or runtime_wrappers.maybe_mark_dynamic_helper
)

increment_versions = torch._C._increment_version
negated_view = torch._neg_view
foreach_copy = torch._foreach_copy_

# The nodes of a captured graph that switch autograd or autocast for the nodes after them.
MODE_SWITCHES = (
    torch._C._set_grad_enabled,
    torch.amp._enter_autocast,
    torch.amp._exit_autocast,
    torch.autograd.grad_mode._enter_inference_mode,
    torch.autograd.grad_mode._exit_inference_mode,
)

# The extension module calls these.
to_handles = torch._C._aoti.unsafe_alloc_void_ptrs_from_tensors
from_handles = torch._C._aoti.alloc_tensors_by_stealing_from_void_ptrs
has_storage = torch._C._has_storage
is_any_autocast_enabled = torch._C._is_any_autocast_enabled
is_profiler_on = torch._C._autograd._profiler_enabled
DisableAutocast = torch._C._DisableAutocast


def make_probe() -> torch.Tensor:
    """A plain tensor, with a version and a second size that nothing else in it equals."""
    with torch.inference_mode(False), outside_tracing():
        probe = torch.empty(0, 777, device="cpu")
    increment_versions([probe] * 77)
    return probe


def dispatch_keys(tensor: torch.Tensor) -> int:
    return torch._C._dispatch_keys(tensor).raw_repr()


def get_version(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def static_input_indices() -> Sequence[int]:
    """The positions of parameters and buffers among the inputs of the graph being compiled."""
    context = TracingContext.try_get()
    return context.fw_metadata.static_input_indices if context and context.fw_metadata else ()


def is_nested_region(joint: torch.fx.GraphModule) -> bool:
    """Whether this joint graph is that of a `nested_compile_region`, and not of a whole capture."""
    return not any("desc" in node.meta for node in joint.graph.find_nodes(op="placeholder"))


def new_unknown_size() -> torch.SymInt:
    """A size of the graph being compiled about which nothing is known or asked."""
    shapes = detect_fake_mode().shape_env
    with shapes.ignore_fresh_unbacked_symbols():
        size = shapes.create_unbacked_symint()
    _constrain_range_for_size(size)
    return size


def has_effect_tokens() -> bool:
    context = TracingContext.try_get()
    return bool(context and context.fw_metadata and context.fw_metadata.tokens)


def needs_no_epilogue(graph: torch.fx.Graph) -> bool:
    """Whether the inference graph being compiled does all that its caller's does."""
    context = TracingContext.try_get()
    facts = context.fw_metadata if context else None
    outputs = tree_leaves(graph.output_node().meta.get("desc"))
    return bool(
        facts
        and not (facts.tokens or facts.num_intermediate_bases or facts.is_rng_op_functionalized)
        and facts.grad_enabled_mutation is None
        and not facts.num_mutated_inp_runtime_indices
        and all(y.output_type == OutputType.non_alias for y in facts.output_info)
        and outputs == [*map(descriptors.PlainAOTOutput, range(len(facts.output_info)))]
    )


def find_versioned_inputs() -> list[int]:
    """The inputs of the graph being compiled whose changes autograd must be told of."""
    return list(TracingContext.get().fw_metadata.mutated_graph_handled_indices_seen_by_autograd)


def is_input_or_part(placeholder: Node) -> bool:
    """Whether an input of an ATen graph is one of the captured graph, or an attribute of one."""
    origin = placeholder.meta.get("desc")
    is_part = isinstance(origin, descriptors.SubclassGetAttrAOTInput)
    return isinstance(origin.base if is_part else origin, descriptors.PlainAOTInput)


def find_dynamic_outputs() -> dict[int, set[int]]:
    """The dynamic axes of each output of the graph being compiled, for the graphs that follow."""
    facts = TracingContext.get().fw_metadata
    outputs = enumerate(facts.output_info if facts else ())
    return {number: y.dynamic_dims for number, y in outputs if y.dynamic_dims}


def _whole(origin: Any) -> Any:
    """What a part of a subclass belongs to, or else `origin` itself."""
    parts = descriptors.SubclassGetAttrAOTInput, descriptors.SubclassGetAttrAOTOutput
    return _whole(origin.base) if isinstance(origin, parts) else origin


def captured_position(placeholder: Node) -> int | None:
    """Which input of the captured graph an input of an ATen graph is, or is a part of."""
    origin = _whole(placeholder.meta.get("desc"))
    return origin.idx if isinstance(origin, descriptors.PlainAOTInput) else None


def part_name(placeholder: Node) -> str | None:
    """The attribute of a subclass that an input of an ATen graph is, if any."""
    return getattr(placeholder.meta.get("desc"), "attr", None)


def captured_name(node: Node) -> str | None:
    """The node of the captured graph that a node of an ATen graph is a part of."""
    sources = node.meta.get("from_node")
    return sources[-1].name if sources else None


def is_synthetic_base(placeholder: Node) -> bool:
    kinds = descriptors.SyntheticBaseAOTInput, descriptors.ViewBaseAOTInput
    return isinstance(placeholder.meta.get("desc"), kinds)


def changed_by_epilogue(graph: torch.fx.Graph) -> list[Node]:
    """The inputs of an ATen graph that AOTAutograd changes after the graph has run."""
    outputs = map(_whole, tree_leaves(graph.output_node().meta.get("desc")))
    kind = descriptors.InputMutationAOTOutput
    changed = [_whole(output.mutated_input) for output in outputs if isinstance(output, kind)]
    return [x for x in graph.find_nodes(op="placeholder") if _whole(x.meta.get("desc")) in changed]


def changed_positions(placeholders: Sequence[Node]) -> set[int | None]:
    """The captured inputs that the graph being compiled or its epilogue changes.

    They are not known yet while a joint graph is split.
    """
    context = TracingContext.try_get()
    inputs = context.fw_metadata.input_info if context and context.fw_metadata else []
    changed = [i for i, x in enumerate(inputs) if x.mutates_data]
    primals = [node for node in placeholders if "tangents" not in node.name]
    return {captured_position(primals[i]) if len(primals) == len(inputs) else None for i in changed}


def is_buffer(placeholder: Node) -> bool:
    """Whether an input of a captured graph is a module's buffer."""
    source = getattr(placeholder.meta.get("grapharg"), "source", None)
    name = getattr(source, "name", "")
    return bool(re.search(r"\._buffers\[[^]]*]$", name() if callable(name) else name))


def add_guard(holds: Callable[[object], bool], reason: str) -> None:
    """Has Dynamo capture the frame that it is compiling again, once `holds` is false."""

    def install(builder: Any, guard: Any) -> None:
        builder.guard_manager.root.add_lambda_guard(holds, [reason], guard.user_stack)

    if context := TracingContext.try_get():
        context.guards_context.dynamo_guards.add(GlobalStateSource().make_guard(install))


def guard_tensors(tensors: Sequence[torch.Tensor]) -> Callable[..., bool]:
    """The result takes as many tensors, and says whether Dynamo would find them alike."""
    static = {"dynamic_dims_sizes": None, "dynamic_dims_strides": None}
    check: Callable[..., bool] = torch._C._dynamo.guards.TensorGuards(*tensors, **static).check
    return check


def suppresses_errors() -> bool:
    """Whether Dynamo runs a frame as it is when the backend raises."""
    return bool(torch._dynamo.config.suppress_errors)


def omit_pregraph_range() -> None:
    """Has the frame that Dynamo is compiling fetch its graph's inputs outside a profiler's range.

    Opening and closing that takes longer than a small graph does, even with no profiler.
    """
    if tracer := getattr(symbolic_convert.tls, "current_tx", None):
        stack = ExitStack()
        stack.enter_context(torch._dynamo.config.patch(record_runtime_overhead=False))
        tracer.output.add_cleanup_hook(stack.close)


def describe_view(tensor: torch.Tensor) -> tuple[Any, ...]:
    """What AOTAutograd builds in when it rebuilds `tensor` from its base or its storage."""
    views = (tensor, tensor._base) if tensor._is_view() else (tensor,)
    geometry = ((tuple(x.shape), x.stride(), x.storage_offset()) for x in views)
    return tensor.untyped_storage().nbytes(), *geometry


def is_for_dynamo(error: Exception) -> bool:
    """Whether Dynamo answers this error of a backend's, as by tracing again."""
    return isinstance(error, (TorchDynamoException, *exceptions_allowed_to_be_fallback))


def backward_without_autocast() -> Any:
    """Backward is traced as it runs after the autocast block, unless the user says otherwise."""
    chosen = functorch_config.backward_pass_autocast
    return functorch_config.patch(
        backward_pass_autocast="off" if chosen == "same_as_forward" else chosen
    )


def is_compiling_to_save() -> bool:
    """Whether the backend is called by `torch.compile(...).aot_compile`."""
    return bool(functorch_config.bypass_autograd_cache_key)


def serialize_traced(function: Callable[..., Any]) -> bytes:
    kind = BundledAOTAutogradSerializableCallable
    return kind.serialize_compile_artifacts(kind(function))


def deserialize_traced(record: bytes) -> Any:
    return BundledAOTAutogradSerializableCallable.deserialize_compile_artifacts(record).compiled_fn


def autograd_cache_folder() -> str:
    return str(AOTAutogradCache._get_tmp_dir())


@contextmanager
def autograd_cache(tag: str | None, folder: str | None) -> Iterator[None]:
    """Has AOTAutograd keep whole graphs in `folder` or, without one, cache nothing."""
    settings = {
        "enable_autograd_cache": bool(folder) and functorch_config.enable_autograd_cache,
        "enable_remote_autograd_cache": False,
        "bundled_autograd_cache": True,
        "force_non_lazy_backward_lowering": True,
    }
    tag = f"{torch.compiler.config.cache_key_tag} {tag}"
    usual = vars(AOTAutogradCache)["_get_tmp_dir"]
    AOTAutogradCache._get_tmp_dir = staticmethod(lambda: folder) if folder else usual
    try:
        with functorch_config.patch(settings), torch.compiler.config.patch(cache_key_tag=tag):
            yield
    finally:
        AOTAutogradCache._get_tmp_dir = usual


@contextmanager
def keep_external_objects() -> Iterator[None]:
    """A graph finds its streams and events in one table, which any compiled function refills."""
    table, owned = external_objects.index_to_external_object_weakref, external_objects.keep_alive
    entries, objects = dict(table), list(owned)
    try:
        yield
    finally:
        table.update(entries)
        owned[:] = objects


def decline_donated_buffers() -> None:
    """Says that backward overwrites no saved tensor, without which `retain_graph` is refused."""
    context = TracingContext.try_get()
    if context and context.fw_metadata and context.fw_metadata.bw_donated_idxs:
        context.fw_metadata.bw_donated_idxs.clear()


def storage_id(tensor: torch.Tensor) -> int:
    """Under `vmap` or `grad`, that of the tensor within."""
    return int(torch.func.debug_unwrap(tensor).untyped_storage()._cdata)


def builtin_of(op: OpOverload) -> Callable[..., Any]:
    """What calls `op` with no frame of Python's."""
    return op._op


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


def _cudagraph_trees() -> Any:
    return importlib.import_module("torch._inductor.cudagraph_trees")


def prepare_cuda_graphs() -> None:
    """The thread that imports the machinery owns its state, which autograd's threads inherit."""
    _cudagraph_trees()


def record_cuda_graph(
    call: Callable[[list[Any]], Any], args: list[Any], in_place: Sequence[int], **settings: Any
) -> Callable[[list[Any]], Any]:
    """The result runs `call` once, records it the next time, and replays it from then on."""
    names = [PlaceholderInfo(f"input {i}", None, [], None) for i in range(len(args))]
    recorded: Callable[[list[Any]], Any] = _cudagraph_trees().cudagraphify_impl(
        call, args, in_place, placeholders=tuple(names), **settings
    )
    return recorded


def end_pending_forward(device: torch.device) -> None:
    """Says that a backward runs unrecorded, so that its forward's memory can be used again."""
    if manager := _cudagraph_trees().get_manager(device.index or 0, create_if_none_exists=False):
        manager.set_to_running_backward()
