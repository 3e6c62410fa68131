"""Whole programs as MLIR that needs no PyTorch, with their weights as constants."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind

from . import _torch
from ._calling import native
from ._dynamo.decompositions import decompositions
from ._errors import CompileError, Unsupported
from ._importing import syntax
from ._importing.importer import Importer, fake_tensors
from ._importing.lowerings import LOWERINGS, ON_HOST
from ._importing.value import Value
from ._options import Options


class _Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Any) -> Any:
        return self.function(*args)


def _trace(model: Callable[..., Any], inputs: Sequence[Any], dynamic_shapes: Any) -> Any:
    if isinstance(inputs, torch.Tensor):
        raise TypeError("example_inputs is a tuple of the model's arguments, not one tensor")
    if not isinstance(model, torch.nn.Module):
        model, dynamic_shapes = _Function(model), dynamic_shapes and (tuple(dynamic_shapes),)
    table = torch.export.default_decompositions()
    for op in list(table):
        if (op in LOWERINGS or op in ON_HOST) and not _torch.is_composite(op):
            del table[op]
    table.update(decompositions())
    with torch.no_grad():
        program = torch.export.export(model, tuple(inputs), dynamic_shapes=dynamic_shapes)
        return program.run_decompositions(table)


def _import(program: Any, fallback: bool) -> Importer:
    for output in program.graph_signature.output_specs:
        if output.kind != OutputKind.USER_OUTPUT:
            raise Unsupported(f"it changes {output.target or 'its surroundings'}")
    graph = program.graph_module
    importer = Importer(graph, Options(fallback=fallback), standalone=True)
    importer.require_compiled(fake_tensors(graph))
    specs = dict(zip(graph.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs))
    given = [node for node, spec in specs.items() if spec.kind == InputKind.USER_INPUT]
    values = dict(zip(given, importer.add_inputs(given)))
    weights = {**program.state_dict, **program.constants}
    for node, spec in specs.items():
        if node not in values:
            values[node] = importer.constant(weights[spec.target]) if node.users else None
    importer.inline(graph, [values[node] for node in specs])
    return importer


def _to_mlir(
    model: Callable[..., Any], inputs: Sequence[Any], dynamic_shapes: Any, fallback: bool
) -> tuple[str, Mapping[str, object], Importer]:
    program = _trace(model, inputs, dynamic_shapes)
    try:
        importer = _import(program, fallback)
    except Unsupported as reason:
        raise CompileError(f"nvprims cannot export the program: {reason}") from None
    outputs = importer.value(program.graph.output_node().args[0])
    results = [
        (x.name, x.type, "") if isinstance(x, Value) else (importer.builder.index(x), "index", "")
        for x in outputs
        if x is not None
    ]
    return *importer.module_text(results), importer


def export(
    model: Callable[..., Any], example_inputs: Sequence[Any], *, dynamic_shapes: Any = None
) -> str:
    """Returns `model` as MLIR text, before any rewrite and with its weights as constants.

    The function `@main` takes the tensors among `example_inputs` and returns those among the
    outputs, both flattened. `dynamic_shapes` is as for `torch.export.export`.
    """
    text, _, importer = _to_mlir(model, example_inputs, dynamic_shapes, fallback=True)
    # Each blob starts with its alignment, 64.
    blobs = ",\n".join(
        f'  {syntax.resource_name(i)}: "0x40000000{syntax.hex_elements(tensor)}"'
        for i, tensor in enumerate(importer.builder.resources)
    )
    return f"{text}{{-# dialect_resources: {{ builtin: {{\n{blobs}\n}} }} #-}}\n" if blobs else text


def aot_compile(
    model: Callable[..., Any],
    example_inputs: Sequence[Any],
    path: str | os.PathLike[str],
    *,
    dynamic_shapes: Any = None,
    target: str | None = None,
    chip: str | None = None,
) -> None:
    """Compiles `model`, with its weights, to a shared library at `path` and a C header beside it.

    `chip` names a GPU such as "sm_90" or a CPU such as "x86-64-v3". The default is this machine.
    """
    Options.parse({"target": target})
    text, externs, importer = _to_mlir(model, example_inputs, dynamic_shapes, fallback=False)
    if needed := list(externs):
        raise CompileError(f"a library cannot call PyTorch, which {needed[0]} needs")
    target = target or importer.device.type
    chip = chip or native.chip_of(importer.device)
    native.compile_to_library(text, importer.builder.resources, target, chip, Path(path))
