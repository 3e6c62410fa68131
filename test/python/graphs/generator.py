"""Draws the shapes, the arguments and the operands of a random graph."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .graph import Graph, Output, Value, order_attribute, require
from .pointwise import ALL, COMPLEXES, FLOATS

SMALL_SIZES = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 12)
# Around the widths of vectors, warps, tiles and blocks.
LARGE_SIZES = (15, 16, 17, 31, 32, 33, 48, 64, 65, 100, 128, 257, 1024, 1100, 5000, 70001)


class Generator:
    def __init__(self, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        self.torch_rng = torch.Generator().manual_seed(seed)
        self.max_elements = rng.choice([300, 3000, 3000, 3000, 20000, 20000, 20000, 200000])
        # Few sizes and types, so that unrelated values often fit together.
        self.sizes = [*rng.sample(SMALL_SIZES, 3), *rng.sample(LARGE_SIZES, 2)]
        self.sizes += [0] * self.chance(0.04)
        self.dtypes = [rng.choice([torch.float32] * 12 + [*FLOATS, *ALL]), rng.choice(ALL)]
        self.has_specials = self.chance(0.1)
        # The largest sum of magnitudes in any product so far.
        self.largest_sum = 0.0
        self.draws = 0
        dynamic = [size for size in self.sizes if size != 1 and self.chance(0.5)]
        self.graph = Graph(frozenset(dynamic if self.chance(0.4) else ()), rng)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def subset(self, count: int) -> list[int]:
        return sorted(self.rng.sample(range(count), self.rng.randint(min(count, 1), count)))

    def permutation(self, count: int) -> list[int]:
        return self.rng.sample(range(count), count)

    def size(self) -> int:
        return self.rng.choice(self.sizes)

    def fits(self, shape: Sequence[int], slack: int = 1) -> bool:
        """An empty axis counts as one, since a reduction or a pad can make it so."""
        return math.prod(max(size, 1) for size in shape) <= slack * self.max_elements

    def shape(self, ranks: range = range(6)) -> list[int]:
        weights = [(1, 3, 8, 6, 4, 1)[rank] for rank in ranks]
        shapes = [
            [self.size() for _ in range(rank)] for rank in self.rng.choices(ranks, weights, k=20)
        ]
        fitting = [shape for shape in shapes if self.fits(shape)]
        require(fitting)
        return max(fitting[:2], key=math.prod)

    def dtype(self, allowed: Sequence[torch.dtype] = ALL) -> torch.dtype:
        return next((dtype for dtype in self.dtypes if dtype in allowed), self.rng.choice(allowed))

    def integers(self, shape: Sequence[int], low: int, high: int) -> torch.Tensor:
        require(self.fits(shape, 4))
        return torch.randint(low, high, tuple(shape), generator=self.torch_rng)

    def data(self, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
        if dtype in COMPLEXES:
            return torch.complex(*(self.data(shape, dtype.to_real()) for _ in range(2)))
        if dtype == torch.bool:
            return self.integers(shape, 0, 2).bool()
        low = 1 if self.chance(0.3) else -1000
        if dtype not in FLOATS:
            return (self.integers(shape, low, 1000) // 9 + 1).to(dtype)
        data = self.integers(shape, low, 1000).double() / self.rng.choice([300, 1000])
        if self.chance(0.2):
            data = (data * 2).round()  # for ties and zeros
        if self.has_specials:
            special = self.rng.choice([math.nan, math.inf, -math.inf, -0.0])
            data = data.where(self.integers(shape, 0, 30) != 0, special)
        return data.to(dtype)

    def argument(self, data: torch.Tensor) -> Value:
        """Adds an argument in a random layout. Its gaps hold bytes that make NaN."""
        value = self.graph.create_value(data)
        self.graph.arguments.append(value)
        kind = self.rng.choice(["dense"] * 4 + ["permuted", "strided", "strided"])
        if kind == "dense" or data.ndim == 0:
            if self.chance(0.1) and self.graph.dynamic.isdisjoint(data.shape):
                value.attributes = "nvprims.constant"
            return value
        order = self.permutation(data.ndim) if self.chance(0.6) else list(range(data.ndim))
        strides, extent = [0] * data.ndim, 1
        for axis in reversed(order):
            if kind == "strided" and self.chance(0.1):
                data = data[(slice(None),) * axis + (slice(1),)].expand(data.shape)
                continue
            if kind == "strided" and self.chance(0.3):
                extent = extent + self.rng.randint(1, 3)
            strides[axis] = extent
            extent *= max(data.shape[axis], 1)
        offset = self.rng.randint(0, 3)
        storage = torch.full(((extent + offset) * data.itemsize,), 255, dtype=torch.uint8)
        value.memory = storage.view(data.dtype).as_strided(data.shape, strides, offset)
        distinct = tuple(slice(None if stride else 1) for stride in strides)
        value.memory[distinct] = data[distinct]
        value.data = data.contiguous()
        if kind == "permuted":
            value.attributes = order_attribute(order)
        else:
            unknown = 0.6 if self.graph.dynamic else 0.1
            listed = ", ".join("?" if self.chance(unknown) else str(s) for s in strides)
            value.attributes = f"nvprims.layout = strided<[{listed}]>"
        return value

    def values(self) -> list[Value]:
        return self.graph.arguments + [r for node in self.graph.nodes for r in node.results]

    def pick(self, dtypes: Sequence[torch.dtype] = ALL, ranks: range = range(6)) -> Value:
        """Prefers the latest values, which makes long chains to fuse."""
        fitting = [x for x in self.values() if x.data.dtype in dtypes and x.data.ndim in ranks]
        if not fitting or self.chance(0.04):
            return self.argument(self.data(self.shape(ranks), self.dtype(dtypes)))
        return fitting[-1] if self.chance(0.55) else self.rng.choice(fitting)

    def emit(self, template: str, operands: Sequence[Value], function: Callable[..., Any]) -> Value:
        return self.graph.emit(template, operands, function)[0]

    def convert(self, x: Value, dtype: torch.dtype) -> Value:
        def function(x: torch.Tensor) -> torch.Tensor:
            if x.is_complex() and dtype not in (*COMPLEXES, torch.bool):
                x = x.real
            if x.is_floating_point() and dtype not in (*FLOATS, *COMPLEXES, torch.bool):
                require((x.double().abs() < 2**31).all())
            return x.to(dtype)

        return self.emit("nvprims.convert_element_type $0 : $t0 -> $r", [x], function)

    def broadcast(self, x: Value, dims: Sequence[int], shape: Sequence[int]) -> Value:
        require(self.fits(shape, 2))
        spread = [x.shape[dims.index(i)] if i in dims else 1 for i in range(len(shape))]
        template = f"nvprims.broadcast_in_dim $0 dims {list(dims)} $sizes : $t0 -> $r"
        return self.emit(template, [x], lambda x: x.reshape(spread).expand(shape))

    def full(self, shape: Sequence[int], dtype: torch.dtype, number: float) -> Value:
        require(self.fits(shape, 2))
        data = torch.full(tuple(shape), number, dtype=torch.float64).to(dtype)
        element = self.graph.type(Value("", data.new_empty(())))[len("tensor<") : -1]
        text = f"{number if dtype in FLOATS else int(number)} : {element}"
        if dtype in COMPLEXES:
            text = f"#complex.number<:{element[8:-1]} {number}, 0.0> : {element}"
        elif dtype == torch.bool:
            text = str(number != 0).lower()
        return self.emit(f"nvprims.full({text}) $sizes : $r", [], lambda: data)

    def constant(self, data: torch.Tensor) -> Value:
        require(0 < data.numel() < 500 and self.graph.dynamic.isdisjoint(data.shape))
        if data.dtype == torch.bool:
            text = str(data.tolist()).lower()
        else:
            text = f'"0x{data.flatten().view(torch.uint8).numpy().tobytes().hex()}"'
        return self.emit(f"nvprims.constant dense<{text}> : $r", [], lambda: data)

    def operand(self, shape: Sequence[int], dtype: torch.dtype) -> Value:
        """Finds, derives or makes a value of exactly this type."""
        options = []
        for x in self.values():
            rest = iter(enumerate(shape))
            dims = [next((i for i, s in rest if size in (1, s)), -1) for size in x.shape]
            if -1 not in dims:
                weight = (4 if x.data.dtype == dtype else 0.5) * (1 + x.data.ndim) ** 2
                options.append(((x, dims), weight))
        if options and self.chance(0.65):
            x, dims = self.rng.choices(*zip(*options, strict=True))[0]
            x = x if x.data.dtype == dtype else self.convert(x, dtype)
            return x if x.shape == list(shape) else self.broadcast(x, dims, shape)
        if self.chance(0.25):
            return self.full(shape, dtype, self.rng.choice([0.0, 1.0, 1.0, 2.0, 3.0, 0.5]))
        dims = self.subset(len(shape)) if self.chance(0.4) else list(range(len(shape)))
        data = self.data([shape[i] for i in dims], dtype)
        x = self.constant(data) if self.chance(0.2) else self.argument(data)
        return x if x.shape == list(shape) else self.broadcast(x, dims, shape)

    def finish(self) -> Graph:
        """Returns the results that nothing uses, and a few other values."""
        graph = self.graph
        used = {operand for node in graph.nodes for operand in node.operands}
        chosen = [x for node in graph.nodes for x in node.results if x not in used]
        chosen += self.rng.choices(self.values(), k=self.rng.choice([0, 0, 1, 2]))
        writable = [
            x
            for x in graph.arguments
            if "constant" not in x.attributes and (x.memory is None or all(x.memory.stride()))
        ]
        outputs = [Output(value) for value in chosen]
        for output in outputs:
            twins = [x for x in writable if graph.type(x) == graph.type(output.value)]
            twins = [x for x in twins if x.shape == output.value.shape]
            if twins and self.chance(0.3):
                output.overwrites = self.rng.choice(twins)
                writable.remove(output.overwrites)
            elif self.chance(0.2):
                output.order = self.permutation(len(output.value.shape))
        return graph.pruned(outputs)
