"""Whole programs as MLIR that needs no PyTorch, with their weights as constants."""

import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.fx import Node

from . import _structure, _torch
from ._calling import native
from ._errors import CompileError, Unsupported
from ._importing import syntax
from ._importing.builder import Builder
from ._importing.decompositions import decompositions
from ._importing.importer import Importer, fake_tensors
from ._importing.lowerings import LOWERINGS, ON_HOST
from ._importing.value import Value
from ._options import Options

Model: TypeAlias = Callable[..., Any] | ExportedProgram


@dataclass
class _Exported:
    text: str
    resources: list[torch.Tensor]
    externs: list[str]
    device: torch.device


class _Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.forward = function


def _name_parameters(function: Callable[..., Any], count: int) -> list[str]:
    """A name for each of `count` positional arguments."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # It is built in.
        parameters = ()  # type: ignore[assignment]
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names[:count], *(f"args[{i}]" for i in range(count - len(names)))]


def _trace(
    model: Model, args: Sequence[Any], kwargs: Mapping[str, Any] | None, dynamic_shapes: Any
) -> tuple[ExportedProgram, list[str]]:
    """Returns a functional program of our own, and the names of its positional parameters."""
    table = torch.export.default_decompositions()
    for op in list(table):
        if (op in LOWERINGS or op in ON_HOST) and not _torch.is_composite(op):
            del table[op]
    table.update(decompositions())
    if isinstance(model, ExportedProgram):
        if isinstance(args, torch.Tensor) or args or kwargs or dynamic_shapes:
            raise TypeError("an ExportedProgram has its inputs already; pass a path as path=")
        count = model.call_spec.in_spec.child(0).num_children
        names = (model.module_call_graph[0].signature.forward_arg_names or [])[:count]
        names += [f"args[{i}]" for i in range(count - len(names))]
    elif isinstance(args, torch.Tensor):
        raise TypeError("example_inputs is a tuple of the model's arguments, not one tensor")
    with torch.no_grad():
        if not isinstance(model, ExportedProgram):
            if not isinstance(model, torch.nn.Module):
                model = _Function(model if inspect.isfunction(model) else _as_function(model))
            names = _name_parameters(model.forward, len(args))
            model = torch.export.export(
                model, tuple(args), dict(kwargs or {}), dynamic_shapes=dynamic_shapes
            )
        try:
            return model.run_decompositions(table), names
        except AssertionError:  # This is all that PyTorch says of most such state.
            buffers = dict(model.named_buffers())
            _refuse_shared_state(
                buffers, [x for k, x in model.constants.items() if k not in buffers]
            )
            raise


def _as_function(callable_: Callable[..., Any]) -> Callable[..., Any]:
    """Tracing reads the code of a module's forward, which a builtin or a partial lacks."""
    return lambda *args, **kwargs: callable_(*args, **kwargs)


def _store_changes(program: ExportedProgram, inputs: Mapping[Any, Node]) -> list[Any]:
    """Makes each change of a buffer or an input a `copy_`. Returns the other outputs."""
    graph, outputs = program.graph, []
    end = graph.output_node()
    for spec, value in zip(program.graph_signature.output_specs, end.args[0]):
        if spec.kind == OutputKind.USER_OUTPUT:
            outputs.append(value)
        elif spec.kind in (OutputKind.BUFFER_MUTATION, OutputKind.USER_INPUT_MUTATION):
            changed = inputs[spec.kind == OutputKind.BUFFER_MUTATION, spec.target]
            with graph.inserting_before(end):
                store = graph.call_function(torch.ops.aten.copy_.default, (changed, value))
            store.meta["val"] = changed.meta["val"]
        else:
            raise Unsupported(f"it changes {spec.target or 'its surroundings'}")
    return outputs


def _write_initial_state(tensors: Sequence[torch.Tensor], resources: list[torch.Tensor]) -> str:
    """A tensor of zeros, as a cache starts, takes no room in the library."""
    builder = Builder(str)
    builder.resources = resources
    values = [
        builder.constant(tensor, as_resource=True)
        if tensor.detach().reshape(-1).contiguous().view(torch.uint8).any()
        else builder.full(0, tuple(tensor.shape), tensor.dtype)
        for tensor in tensors
    ]
    names, types = (", ".join(getattr(x, part) for x in values) for part in ("name", "type"))
    body = "".join(f"{line}\n" for line in builder.lines)
    return f"func.func @initial_state() -> ({types}) {{\n{body}  return {names} : {types}\n}}\n"


def _refuse_shared_state(state: Mapping[str, torch.Tensor], others: Sequence[Any]) -> None:
    """Tracing takes two views of one storage for two tensors."""
    for name, tensor in state.items():
        for other in (*(x for key, x in state.items() if key != name), *others):
            if isinstance(other, torch.Tensor) and _torch.storage_id(other) == _torch.storage_id(
                tensor
            ):
                reason = f"it changes {name}, which shares memory with another tensor"
                raise CompileError(f"nvprims cannot export the program: {reason}") from None


def _import(program: ExportedProgram, parameters: list[str], fallback: bool) -> _Exported:
    graph, weights = program.graph_module, {**program.state_dict, **program.constants}
    specs = dict(zip(graph.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs))
    given = [node for node, spec in specs.items() if spec.kind == InputKind.USER_INPUT]
    by_name = {(node not in given, s.target or s.arg.name): node for node, s in specs.items()}
    outputs = _store_changes(program, by_name)
    importer = Importer(graph, Options(fallback=fallback), standalone=True)
    importer.require_compiled(fake_tensors(graph))
    held = [node for node in importer.new_values if node not in given]
    state = {specs[node].target: weights[specs[node].target] for node in held}
    read = [
        weights[s.target] for node, s in specs.items() if node.users and node not in given + held
    ]
    _refuse_shared_state(state, read)

    values = dict(zip(given + held, importer.add_inputs(given + held)))
    for node, spec in specs.items():
        if node not in values:
            values[node] = importer.constant(weights[spec.target]) if node.users else None
    importer.inline(graph, [values[node] for node in specs])

    args, kwargs = _torch.tree_unflatten(given, program.call_spec.in_spec)
    inputs = _structure.name_leaves(parameters, args, kwargs)
    names = {node: name for name, node in inputs.items()}
    sources = dict(zip(importer.inputs, given + held))
    arguments = importer.signature.arguments
    for argument in arguments.values():
        node = sources[argument.source]
        if node in held:
            argument.attributes = [f"nvprims.state = {held.index(node)}"]
        name = names.get(node) or specs[node].target
        argument.attributes.append(f"nvprims.name = {syntax.string(name)}")

    results, leaves = _list_results(program, importer, outputs)
    for name in arguments:
        if value := importer.overwritten.get(name):
            results.append((value.name, value.type, f" {{nvprims.overwrites = {name}}}"))
    structure = {
        "parameters": parameters,
        "constants": {
            name: specs[node].arg.value
            for name, node in inputs.items()
            if isinstance(specs[node].arg, ConstantArgument)
        },
        "outputs": _structure.describe_outputs(program.call_spec.out_spec, iter(leaves)),
    }
    importer.attributes.append(f"nvprims.structure = {syntax.string(json.dumps(structure))}")
    resources = importer.builder.resources
    after = _write_initial_state(list(state.values()), resources) if state else ""
    text, externs = importer.module_text(results, after)
    return _Exported(text, resources, list(externs), importer.device)


def _list_results(
    program: ExportedProgram, importer: Importer, outputs: Sequence[Any]
) -> tuple[list[tuple[str, str, str]], list[_structure.Description]]:
    """The function's results, and for each of the model's outputs where it comes from."""
    tree = _torch.tree_unflatten([0] * len(outputs), program.call_spec.out_spec)
    results: list[tuple[str, str, str]] = []
    leaves: list[_structure.Description] = []
    for name, x in zip(_structure.name_leaves(["output"], [tree], {}), importer.value(outputs)):
        if x is None or isinstance(x, (bool, float, str)):
            leaves.append({"constant": x})
            continue
        leaves.append({"result": len(results)})
        typed = (x.name, x.type) if isinstance(x, Value) else (importer.builder.index(x), "index")
        results.append((*typed, f" {{nvprims.name = {syntax.string(name)}}}"))
    return results, leaves


def _export(traced: tuple[ExportedProgram, list[str]], *, fallback: bool) -> _Exported:
    try:
        return _import(*traced, fallback)
    except Unsupported as reason:
        raise CompileError(f"nvprims cannot export the program: {reason}") from None


def export(
    model: Model,
    example_inputs: Sequence[Any] = (),
    *,
    kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
) -> str:
    """Returns `model` as MLIR text, before any rewrite and with its weights as constants.

    `model` is a module, a function or an `ExportedProgram`. `@main` takes the tensors among
    `example_inputs` and `kwargs` and returns those among the outputs, both flattened. A buffer
    that the model changes becomes state. `dynamic_shapes` is as for `torch.export.export`.
    """
    exported = _export(_trace(model, example_inputs, kwargs, dynamic_shapes), fallback=True)
    # Each blob starts with its alignment, 64.
    blobs = ",\n".join(
        f'  {syntax.resource_name(i)}: "0x40000000{syntax.hex_elements(tensor)}"'
        for i, tensor in enumerate(exported.resources)
    )
    text = exported.text
    return f"{text}{{-# dialect_resources: {{ builtin: {{\n{blobs}\n}} }} #-}}\n" if blobs else text


def aot_compile(
    model: Model,
    example_inputs: Sequence[Any] = (),
    path: str | os.PathLike[str] | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    dynamic_shapes: Any = None,
    target: str | None = None,
    chip: str | None = None,
) -> None:
    """Compiles what `export` gives to a shared library at `path`, and a C header beside it.

    `chip` names a GPU such as "sm_90" or a CPU such as "x86-64-v3". The default is this machine.
    """
    if path is None:
        raise TypeError("aot_compile needs the path of the library, as in path='model.so'")
    Options.parse({"target": target})
    exported = _export(_trace(model, example_inputs, kwargs, dynamic_shapes), fallback=False)
    if exported.externs:
        raise CompileError(f"a library cannot call PyTorch, which {exported.externs[0]} needs")
    target = target or exported.device.type
    chip = chip or native.chip_of(exported.device)
    native.compile_to_library(exported.text, exported.resources, target, chip, Path(path))
