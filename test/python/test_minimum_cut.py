"""Compares --nvprims-partition with a search over all sets of values, on random graphs."""

import random
import re
import subprocess
from dataclasses import dataclass
from itertools import combinations

from harness import TOOLS

ARGUMENTS, OPS = 3, 8
WIDTHS = {"i8": 1, "i16": 2, "i32": 4, "i64": 8}


@dataclass
class Value:
    element: str
    inputs: tuple[int, ...] = ()
    op: str = ""
    is_weight: bool = False

    @property
    def type(self):
        return f"tensor<4x{self.element}>"

    @property
    def bytes(self):
        return 0 if self.is_weight else 4 * WIDTHS[self.element]


def random_forward(rng):
    values = [Value(rng.choice(list(WIDTHS)), is_weight=i == 0) for i in range(ARGUMENTS)]
    for _ in range(OPS):
        a = rng.randrange(len(values))
        source = values[a]
        b = rng.choice([i for i, other in enumerate(values) if other.element == source.element])
        element = rng.choice(list(WIDTHS))
        cast = f"convert_element_type %{a} : {source.type} -> tensor<4x{element}>"
        choices = [
            Value(source.element, (a, b), f"mul %{a}, %{b} : {source.type}"),
            Value(element, (a,), cast),
            Value(source.element, (a,), f"cumsum %{a} dim 0 : {source.type}"),
        ]
        values += rng.choices(choices, weights=(3, 3, 1))
    return values


def joint_function(name, values, needed):
    """Forward returns every value, and backward those in `needed`."""
    results = [*range(len(values)), *needed]
    types = ", ".join(values[i].type for i in results)
    arguments = ", ".join(
        f"%{i}: {value.type}{' {nvprims.weight}' * value.is_weight}"
        for i, value in enumerate(values[:ARGUMENTS])
    )
    counts = f"forward_arguments = {ARGUMENTS}, forward_results = {len(values)}"
    return "\n".join(
        [
            f"func.func @{name}({arguments}) -> ({types})",
            f"attributes {{nvprims.joint = {{{counts}}}}} {{",
            *(f"%{i} = nvprims.{value.op}" for i, value in enumerate(values) if value.op),
            f"return {', '.join(f'%{i}' for i in results)} : {types} }}",
        ]
    )


def suffices(values, needed, saved):
    known = set(saved)
    for i, value in enumerate(values):
        if value.op and "cumsum" not in value.op and known.issuperset(value.inputs):
            known.add(i)
    return known.issuperset(needed)


def test_cut_is_the_brute_force_optimum():
    rng = random.Random(0)
    graphs = [
        (random_forward(rng), rng.sample(range(ARGUMENTS + OPS), rng.randint(1, 4)))
        for _ in range(100)
    ]
    module = "\n".join(joint_function(f"f{i}", *graph) for i, graph in enumerate(graphs))
    command = [TOOLS / "nvprims-opt", "--nvprims-partition"]
    text = subprocess.run(command, input=module, text=True, capture_output=True, check=True).stdout
    cuts = re.findall(r"nvprims\.saved = array<i64([^>]*)>", text)

    for (values, needed), cut in zip(graphs, cuts, strict=True):
        saved = [int(number) for number in re.findall(r"\d+", cut)]
        subsets = (s for n in range(len(values) + 1) for s in combinations(range(len(values)), n))
        best = min(sum(values[i].bytes for i in s) for s in subsets if suffices(values, needed, s))
        assert suffices(values, needed, saved)
        assert sum(values[i].bytes for i in saved) == best
