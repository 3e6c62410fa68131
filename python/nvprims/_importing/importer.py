"""Turns the nodes of an ATen graph into MLIR ops."""

import operator
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import lru_cache
from typing import Any

import sympy
import torch
from torch.func import functionalize
from torch.fx import GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx

from .. import _torch
from .._calling.plan import Register
from .._errors import CompileError, Unsupported
from .._options import Options
from . import syntax
from .builder import Builder
from .collectives import Collectives, is_collective, is_wait
from .decompositions import decompositions
from .externs import Externs, call_module, is_built_in, may_run_twice
from .in_place import call_unwrapped
from .lowerings import LOWERINGS, ON_HOST, Call
from .places import Place, Root, has_lazy_flags, is_strided, is_view, why_opaque
from .scalars import overflows
from .signature import Signature
from .sites import Site, write_body
from .sizes import SYMBOLIC, plain, shape_of
from .value import Value

aten = torch.ops.aten

_QUERIES = (aten.sym_stride.int, aten.sym_storage_offset.default)
_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
# A larger constant is passed as an argument, so that its elements are neither printed nor parsed.
_MAX_INLINE_ELEMENTS = 256

# Whether locations name each op's module too, which only an explanation reads.
naming_modules = ContextVar("naming_modules", default=False)


@lru_cache(maxsize=1024)
def _user_frame(trace: str) -> tuple[str, str] | None:
    frames = _FRAME.findall(trace)
    outside = [frame for frame in frames if not frame[0].startswith(_TORCH_FOLDER)]
    return (outside or frames or [None])[-1]


def _module_of(node: Node) -> str:
    """The innermost module that made `node`, as `named_modules` calls it."""
    stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}
    paths = [path for path, _ in stack.values()] or [""]
    return ".".join(x for x in re.findall(r"\w+", paths[-1])[2:] if x != "_modules")


def op_of(node: Node) -> Any:
    """The op that the user called, which tracing may have wrapped."""
    ops = (arg for arg in node.args[:2] if isinstance(arg, _torch.OpOverload))
    return next(ops, node.target)


def describe(node: Node) -> str:
    """The op and the user's line that it came from."""
    frame = _user_frame(node.meta.get("stack_trace") or "")
    return f"{op_of(node)} at {frame[0]}:{frame[1]}" if frame else str(op_of(node))


def tensors_in(value: Any) -> list[torch.Tensor]:
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def fake_tensors(graph: GraphModule) -> list[torch.Tensor]:
    modules = (module for module in graph.modules() if isinstance(module, GraphModule))
    return tensors_in([node.meta.get("val") for module in modules for node in module.graph.nodes])


def find_device(graph: GraphModule) -> torch.device:
    """Where compiled code runs: on the GPU that has most of the tensors, or else on the CPU."""
    gpus = Counter(tensor.device for tensor in fake_tensors(graph) if tensor.is_cuda)
    return gpus.most_common(1)[0][0] if gpus else torch.device("cpu")


def _is_cpu_scalar(fake: Any) -> bool:
    real = is_strided(fake) and fake.dtype in syntax.ELEMENT_TYPES and not fake.is_complex()
    return real and fake.is_cpu and fake.ndim == 0


class Importer:
    """Imports one graph into one function.

    A `Place` stands for each tensor and object, and a number or an expression for each scalar. A
    `standalone` function is meant to run without PyTorch, so it avoids library calls to ATen.
    """

    def __init__(self, graph: GraphModule, options: Options, *, standalone: bool = False) -> None:
        self.graph, self.options, self.standalone = graph, options, standalone
        self.device = find_device(graph)
        self.targets_gpu = self.device.type == "cuda" or options.target == "cuda-sim"
        self.builder: Builder = Builder(lambda expr: self.externs.evaluate(expr))
        self.signature = Signature(self.builder)
        self.externs = Externs(self)
        self.collectives = Collectives(self)
        self.fallbacks: list[str] = []
        self.attributes: list[str] = []  # of the module
        if torch.are_deterministic_algorithms_enabled():
            self.attributes.append("nvprims.deterministic")
        if options.max_autotune:
            self.attributes.append("nvprims.autotune")
        self.inputs: list[Register] = []
        self.frozen: Collection[Node] = ()  # the inputs that count as constants
        self.constants: dict[Register, torch.Tensor] = {}
        self.overwritten: dict[str, Value] = {}  # by the argument's name
        copies = graph.graph.find_nodes(op="call_function", target=aten.copy_.default)
        self.new_values = {node.args[0]: node.args[1] for node in copies}  # of changed inputs
        self.unrounded: dict[str, Value] = {}  # by the name of a norm's 16-bit statistic
        # In a joint graph: the nodes of backward, and what to tell the partition of each op.
        self.backward: Collection[Node] = ()
        self.tags: dict[str, str] = {}
        self._held: dict[Node, Any] = {}
        self._locations: dict[tuple[str, ...], str] = {}

    def is_in_backward(self, node: Node) -> bool:
        return node in self.backward

    def compiles(self, fake: Any) -> bool:
        return self._why_opaque(fake) is None

    def _why_opaque(self, fake: Any) -> str | None:
        # Without PyTorch, there is nowhere else to keep what was on the CPU.
        moved = self.standalone and isinstance(fake, torch.Tensor) and fake.is_cpu
        return why_opaque(fake, fake.device if moved else self.device)

    def require_compiled(self, fakes: Sequence[Any]) -> None:
        for fake in fakes:
            if reason := self._why_opaque(fake):
                raise Unsupported(reason)

    def held(self, argument: Any) -> Any:
        """What stands for a node, or for the nodes inside a list, a tuple or a dict."""
        if isinstance(argument, Node):
            return self._held[argument]
        if isinstance(argument, (list, tuple)):
            return (list if isinstance(argument, list) else tuple)(map(self.held, argument))
        if isinstance(argument, dict):
            return {key: self.held(item) for key, item in argument.items()}
        return plain(argument)

    def value(self, argument: Any) -> Any:
        """Like `held`, with lists for tuples and the value of each place that has one."""
        if isinstance(argument, Node):
            argument = self._held[argument]
        if isinstance(argument, Place):
            return argument.value or argument
        if isinstance(argument, (list, tuple)):
            return [self.value(item) for item in argument]
        if isinstance(argument, dict):
            return {key: self.value(item) for key, item in argument.items()}
        return plain(argument)

    def add_inputs(self, nodes: Sequence[Node]) -> list[Any]:
        """Returns what stands for each input."""
        registers = [Register() for _ in nodes]
        self.inputs += registers
        held: list[Any] = []
        roots, numbers = [], []
        for node, register in zip(nodes, registers):
            fake = plain(node.meta.get("val"))
            if isinstance(fake, sympy.Basic):
                numbers.append((fake, self.signature.add_number(register)))
            if isinstance(fake, (sympy.Basic, int, float)):
                held.append(fake)
                continue
            root = Root(fake, register=register)
            if self.compiles(fake) and not has_lazy_flags(fake):
                root.value = self.signature.add_tensor(fake, register)
            if node in self.new_values:
                root.is_overwritten, root.is_writable = bool(root.value), not self.compiles(fake)
            roots.append(root)
            held.append(root)
        tensors = [root.value for root in roots if root.value]
        fakes = [(root.fake, root.register) for root in roots if root.register]
        self.signature.bind_symbols(tensors, numbers, fakes)
        for root in roots:
            if root.value is None and self.compiles(root.fake):
                root.value = self.externs.read(aten.clone.default, Place.of(root))
            # An effect's token is traced as an empty tensor, and passed as None.
            elif root.value and root.value.shape == (0,):
                root.value, root.is_overwritten = root.value.like(0), False
        return [Place.of(item) if isinstance(item, Root) else item for item in held]

    def define(self, name: str, fake: Any) -> Any:
        """Gives meaning to an SSA value whose sizes, or whose own value, may be new symbols."""
        if not isinstance(fake, torch.Tensor):
            number = plain(fake)
            if isinstance(number, sympy.Basic):
                # A new truth value is the comparison of an integer symbol with 1.
                self.builder.bind(number.lhs if number.is_Relational else number, lambda: name)
            return number
        value = Value(self.builder, name, shape_of(fake.shape), fake.dtype)
        self.builder.bind_sizes(value)
        return value

    def add(self, nodes: Iterable[Node], arguments: Sequence[Any] = ()) -> None:
        """Imports `nodes`. `arguments` stand for the placeholders among them."""
        remaining = iter(arguments)
        for node in nodes:
            if node.op != "placeholder":
                self._held[node] = self.lower(node)
            elif node.graph is self.graph.graph:
                self._held[node] = self._to_places(next(remaining), node.meta.get("val"))
            else:
                self._held[node] = self._enter_subgraph(next(remaining), node.meta.get("val"))

    def trace(self, function: Callable[..., Any], *fakes: Any) -> GraphModule:
        """Makes a graph to inline. The caller has entered the mode of the fake tensors."""
        try:
            graph: GraphModule = make_fx(functionalize(function), decompositions())(*fakes)
        except RuntimeError as error:
            raise Unsupported(f"PyTorch cannot trace it: {error}") from None
        # vmap converts a number as if it were a tensor.
        for node in graph.graph.find_nodes(op="call_function", target=aten._to_copy.default):
            if not isinstance(node.args[0], Node):
                node.target = aten.scalar_tensor.default
        graph.graph.eliminate_dead_code()
        return graph

    def inline(self, graph: GraphModule, arguments: Sequence[Any]) -> Any:
        """Imports the nodes of `graph`, and returns the values of its output."""
        *nodes, output = graph.graph.nodes
        self.add(nodes, arguments)
        return self.value(output.args[0])

    def _enter_subgraph(self, outer: Any, fake: Any) -> Any:
        """A subgraph has fake tensors of its own, whose offsets say nothing of the outer ones."""
        if not isinstance(outer, Place):
            return self._to_places(outer, fake)
        fake = outer.fake if fake is None else fake
        if outer.fake is outer.root.fake:
            return Place.of(replace(outer.root, fake=fake, is_writable=False))
        if outer.value is None:
            raise Unsupported("it takes a view that only PyTorch can hold")
        return Place.of(Root(fake, outer.value))

    def _to_places(self, result: Any, fake: Any, viewed: Root | None = None) -> Any:
        if isinstance(result, list):
            return [self._to_places(*pair, viewed) for pair in zip(result, fake)]
        if isinstance(result, Value):
            return Place(viewed, fake, result) if viewed else Place.of(Root(fake, result))
        if viewed and isinstance(result, Place):
            return Place(viewed, fake, result.value)
        return result

    def lower(self, node: Node) -> Any:
        self.builder.suffix = self.locate(node)
        fake = node.meta.get("val")
        if node.op == "get_attr":
            return self.constant(operator.attrgetter(node.target)(node.graph.owning_module))
        if node.target is call_module:
            module, *args = self.held(node.args)
            return self.externs.call(module, args, {}, fake)
        if node.target is operator.getitem:
            return self.held(node.args[0])[node.args[1]]
        if node.target is aten.copy_.default:
            return self._overwrite(node)
        if isinstance(fake, (int, float, *SYMBOLIC)):
            number = plain(fake)
            known = not isinstance(number, sympy.Basic) or self.builder.knows(number)
            # Compiled code has layouts of its own, so ATen cannot be asked about eager's.
            if known or node.target in _QUERIES or not isinstance(node.target, _torch.OpOverload):
                return number
        if isinstance(node.target, _torch.OpOverload) and _torch.schema(node.target).is_mutable:
            raise Unsupported(f"{describe(node)} changes a tensor in place")

        viewed = self._viewed_root(node)
        if viewed and not any(map(self.compiles, tensors_in(fake))):
            if isinstance(fake, torch.Tensor):
                return Place(viewed, fake, None)
            return [Place(viewed, item, None) for item in fake]
        return self._to_places(self._compute(node, fake), fake, viewed)

    def _viewed_root(self, node: Node) -> Root | None:
        """The tensor from which the host can make the results of `node`, if they are views."""
        if not is_view(node) or not isinstance(node.args[0], Node):
            return None
        root: Root = self.held(node.args[0]).root
        if self.is_absolute_view(node) or not is_strided(root.fake):
            return None
        return root if all(map(is_strided, tensors_in(node.meta["val"]))) else None

    def is_absolute_view(self, node: Node) -> bool:
        """Whether `node` names an offset in the storage of an input, whose own no guard checks."""
        if node.target not in (aten.as_strided.default, torch.ops.prims.as_strided.default):
            return False
        root: Root = self.held(node.args[0]).root
        has_offset = len(node.args) > 3 and node.args[3] is not None
        return has_offset and root.register in self.inputs and not root.is_overwritten

    def _compute(self, node: Node, fake: Any) -> Any:
        if node.target in ON_HOST or is_wait(node.target) or overflows(node):
            return self.call_host(node)
        empty = isinstance(fake, torch.Tensor) and self.compiles(fake) and 0 in shape_of(fake.shape)
        if empty and is_built_in(node.target):
            return self.builder.full(0, shape_of(fake.shape), fake.dtype)
        start = self.builder.checkpoint()
        try:
            if node.target not in LOWERINGS:
                raise Unsupported("it has no lowering")
            args, kwargs = self.value(node.args), self.value(node.kwargs)
            if not isinstance(node.target, _torch.HigherOrderOperator):
                args, kwargs = self._without_places(node, fake, args, kwargs)
            result = LOWERINGS[node.target](Call(self, node, fake), *args, **kwargs)
            return self._conform(result, fake)
        except Unsupported as reason:
            self.builder.roll_back(start)
            tensors = tensors_in([fake, *(arg.meta.get("val") for arg in node.all_input_nodes)])
            # What a GPU's graph does with CPU tensors is not ours to compile.
            if self.device.type == "cpu" or not any(tensor.is_cpu for tensor in tensors):
                if not self.options.fallback:
                    message = f"nvprims cannot compile {describe(node)}: {reason}"
                    raise CompileError(message) from None
                self.fallbacks.append(f"{describe(node)} ({reason})")
            return self.call_host(node)

    def _without_places(self, node: Node, fake: Any, *arguments: Any) -> Any:
        """Raises Unsupported unless compiled code can hold all that `node` takes and gives."""
        results = tensors_in(fake)
        self.require_compiled(results)
        if not any(isinstance(self.value(source), Place) for source in node.all_input_nodes):
            return arguments

        def read(place: Place) -> Value:
            if not (results and _is_cpu_scalar(place.fake)):
                raise Unsupported(self._why_opaque(place.fake))
            return self.externs.read_scalar(place)

        return _torch.tree_map_only(Place, read, arguments)

    def call_host(self, node: Node) -> Any:
        if not self.standalone and (result := call_unwrapped(self, node)) is not None:
            return result
        if is_collective(node.target):
            return self.collectives.call(node)
        args, kwargs = self.held(node.args), self.held(node.kwargs)
        is_repeated = self.tags.get("recompute") == "always" and may_run_twice(node)
        effects = False if is_repeated else None
        return self.externs.call(node.target, args, kwargs, node.meta.get("val"), effects)

    def _conform(self, result: Any, fake: Any) -> Any:
        if isinstance(fake, (list, tuple)) and result is not None:
            return [self._conform(*pair) for pair in zip(result, fake, strict=True)]
        if not isinstance(result, Value) or fake is None:
            return result
        shape = shape_of(fake.shape)
        if 0 in shape:
            return self.builder.full(0, shape, fake.dtype)
        result = result.to(fake.dtype)
        if result.shape == shape:
            return result
        if result.rank == len(shape):
            for size, own in zip(shape, result.shape):
                self.builder.bind(size, lambda own=own: self.builder.index(own))  # type: ignore[misc]
        return result.expand(shape)

    def constant(self, attribute: Any) -> Any:
        if not isinstance(attribute, torch.Tensor):
            return attribute
        large, compiles = attribute.numel() > _MAX_INLINE_ELEMENTS, self.compiles(attribute)
        if self.standalone or (compiles and not large):
            return Place.of(Root(attribute, self.builder.constant(attribute, as_resource=large)))
        register = Register()
        self.constants[register] = tensor = attribute.resolve_conj().resolve_neg()
        value = self.signature.add_tensor(tensor, register) if compiles else None
        return Place.of(Root(tensor, value, register))

    def _overwrite(self, node: Node) -> Place:
        destination = node.args[0]
        if destination.op != "placeholder" or node.graph is not self.graph.graph:
            raise Unsupported(f"{describe(node)} changes a tensor in place")
        place: Place = self.held(destination)
        if not (place.root.is_overwritten and place.value):
            return place
        source = self.value(node.args[1])
        if isinstance(source, Place):
            source = self.externs.call(aten.copy.default, [place, source], {}, place.fake).value
        value = self.overwritten[place.value.name] = place.value.like(source)
        return Place(place.root, place.fake, value)

    def store_on_host(self) -> None:
        """Changes the inputs that are no arguments of the function, after all else."""
        for destination, source in self.new_values.items():
            old, new = self.held(destination), self.held(source)
            done = new.root.register is old.root.register and new.fake is new.root.fake
            if not (old.root.is_overwritten or done):
                self.externs.changed.add(old.root.register)
                self.externs.call(aten.copy_.default, [old, new], {}, None, has_effects=True)

    def locate(self, node: Node | None = None) -> str:
        """What ends each op that is made from `node`."""
        place = "unknown"
        if node and (frame := _user_frame(node.meta.get("stack_trace") or "")):
            key = (str(op_of(node)), *frame)
            place = self._locations.setdefault(key, f"#loc{len(self._locations)}")
        if node and naming_modules.get() and (module := _module_of(node)):
            place = f"fused<{syntax.string(module)}>[{place}]"
        if self.tags:
            tags = ", ".join(f'nvprims.{name} = "{tag}"' for name, tag in self.tags.items())
            place = f"fused<{{{tags}}}>[{place}]"
        return "" if place == "unknown" else f" loc({place})"

    def module_text(
        self,
        results: Sequence[tuple[str, str, str]],
        other_functions: str = "",
        joint: tuple[int, int] | None = None,
    ) -> tuple[str, dict[str, Site]]:
        """The module and its externs, given each result's name, type and attributes.

        `joint` says how many of the inputs and of the results are those of forward.
        """
        names, types = (", ".join(result[i] for result in results) for i in (0, 1))
        ending = f"  return {names} : {types}" if names else "  return"
        body, sites = write_body([*self.builder.lines, ending], self.externs.changed)
        declared = ", ".join(kind + attributes for _, kind, attributes in results)
        if not self.standalone:
            self.signature.keep_only(declared + body)
        # In a joint function, that would tie backward to forward's arguments.
        body = self.signature.state_equal_sizes(across_arguments=not joint) + body
        locations = "".join(
            f"#loc{i} = loc({syntax.string(op)}({syntax.string(file)}:{line}:0))\n"
            for i, (op, file, line) in enumerate(self._locations)
        )
        attributes = ""
        if joint:
            primals = self.signature.put_last(set(self.inputs[joint[0] :]))
            counts = f"forward_arguments = {primals}, forward_results = {joint[1]}"
            attributes = f" attributes {{nvprims.joint = {{{counts}}}}}"
        header = (
            f"({self.signature.declarations()}) -> ({self.signature.number_arguments(declared)})"
        )
        text = f"func.func @main{header}{attributes} {{\n{body}\n}}\n"
        text += other_functions
        if self.attributes:
            text = f"module attributes{syntax.attribute_dict(self.attributes)} {{\n{text}}}\n"
        return locations + text, sites
