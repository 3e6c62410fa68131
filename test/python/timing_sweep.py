"""Times each native operator beside eager, at a large size and at an awkward one.

    python timing_sweep.py                 every operator that docs/operators.md lists as native
    python timing_sweep.py cumsum roll     some

An operator's sample comes from PyTorch's `op_db`, with its tensors grown. The sweep fails if any is
more than three times slower than eager.
"""

import argparse
import math
import os
import re
import sys
import time
import warnings
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

MAX_RATIO = 3
# About what Dynamo's guards cost, which only an operator that does no work would notice.
ALLOWANCE = 50e-6
ELEMENTS = 1 << 20
MAX_ELEMENTS, MAX_SECONDS = 1 << 24, 0.2


def seconds(function, arguments, repeats=5):
    def once():
        start = time.perf_counter()
        function(*arguments)
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def grow(arguments, rule):
    """Tiles each tensor to the sizes that `rule` maps its own to, so equal sizes stay equal."""

    def tile(x):
        sizes = [rule(size) for size in x.shape]
        if math.prod(sizes) > MAX_ELEMENTS:
            raise MemoryError
        for axis, size in enumerate(sizes):
            x = x.index_select(axis, torch.arange(size) % x.shape[axis])
        return x

    return tree_map_only(torch.Tensor, tile, arguments)


def rules(shape, awkward):
    """Ways to reach about ELEMENTS: by all sizes, or by one of them."""
    for chosen in [{size for size in shape if size > 1}, *({size} for size in shape if size > 1)]:
        if count := sum(size in chosen for size in shape):
            factor = (ELEMENTS / math.prod(shape)) ** (1 / count)
            unit = 2 if awkward or factor < 16 else 16
            sizes = {size: max(round(size * factor / unit), 1) * unit + awkward for size in chosen}
            yield lambda size, sizes=sizes: sizes.get(size, size)


def find_case(op, function, awkward):
    """The arguments of the largest sample that eager still takes once it is grown."""
    samples = [(s.input, s.args, s.kwargs) for s in op.sample_inputs("cpu", torch.float32)]
    shapes = [
        max(
            (x.shape for x in tree_leaves(s) if isinstance(x, torch.Tensor)),
            key=math.prod,
            default=(),
        )
        for s in samples
    ]
    ranked = sorted(zip(shapes, samples), key=lambda pair: -math.prod(pair[0]))
    for shape, sample in ranked[:3]:
        for rule in rules(shape, awkward) if math.prod(shape) else ():
            try:
                arguments = grow(sample, rule)
                meta = tree_map_only(torch.Tensor, lambda x: x.to("meta"), arguments)
                results = (y for y in tree_leaves(function(*meta)) if isinstance(y, torch.Tensor))
                small = all(y.numel() <= MAX_ELEMENTS for y in results)
                if small and seconds(function, arguments, 1) < MAX_SECONDS:
                    return arguments
            except Exception:
                continue
    return None


def native_operators():
    page = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
    return re.findall(r"`(\S+)`", page.split("## Native")[1].split("\n## ")[0])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="OPERATOR")
    names = parser.parse_args().names or native_operators()
    warnings.simplefilter("ignore")
    os.environ["NVPRIMS_CACHE_DIR"] = ""
    from torch.testing._internal import common_methods_invocations as database

    database.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)
    ops = {".".join(filter(None, (op.name, op.variant_test_name))): op for op in database.op_db}
    timed = slow = 0
    for name in names:
        op = ops[name]

        def function(first, args, kwargs, op=op.op):
            return op(first, *args, **kwargs)

        for awkward in (False, True) if torch.float32 in op.supported_dtypes("cpu") else ():
            if (arguments := find_case(op, function, awkward)) is None:
                continue
            torch._dynamo.reset()
            compiled = torch.compile(function, backend="nvprims", dynamic=False)
            ours = eager = math.inf
            # A second round tells a slow kernel from a busy machine.
            for _ in range(2):
                ours = min(ours, seconds(compiled, arguments))
                eager = min(eager, seconds(function, arguments))
                if ours <= MAX_RATIO * eager + ALLOWANCE:
                    break
            else:
                shapes = [
                    [*x.shape] if isinstance(x, torch.Tensor) else x for x in tree_leaves(arguments)
                ]
                print(
                    f"SLOW {name} {shapes}: {ours * 1e3:.2f} ms, eager {eager * 1e3:.2f}",
                    flush=True,
                )
                slow += 1
            timed += 1
    print(f"{timed} cases timed, {slow} more than {MAX_RATIO} times slower than eager")
    return int(slow > 0)


if __name__ == "__main__":
    sys.exit(main())
