"""Compile time and memory grow linearly with the program."""

import os
import random
import subprocess
import sys

import pytest
from harness import TOOLS

TYPE = "tensor<64x256xf32>"
# A child's peak memory starts at its parent's, so the parent must be small.
MEASURE = """
import resource, subprocess, sys
subprocess.check_call(sys.argv[1:])
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def chain(length):
    """Random ops, so that no two kernels are alike and compiled once."""
    rng = random.Random(0)
    for i in range(length):
        op = rng.choice(["add", "mul", "sub", "maximum", "tanh", "neg", "abs"])
        other = "" if op in ("tanh", "neg", "abs") else f", %v{max(0, i - rng.randint(1, 5))}"
        yield f"%v{i + 1} = nvprims.{op} %v{i}{other} : {TYPE}"


def transformer(layers):
    square = "tensor<256x256xf32>"
    for i in range(layers):
        yield f"""
        %n{i}:3 = nvtensor.layer_norm %v{i} dim 1 eps 1.0e-5 : {TYPE}
        %q{i} = nvtensor.linear %n{i}#0, %w : {TYPE}, {square} -> {TYPE}
        %a{i} = nvtensor.attention %q{i}, %n{i}#0, %q{i} scale 0.{i + 1} causal
            : {TYPE}, {TYPE}, {TYPE} -> {TYPE}
        %r{i} = nvprims.add %a{i}, %v{i} : {TYPE}
        %h{i} = nvtensor.linear %r{i}, %w : {TYPE}, {square} -> {TYPE}
        %g{i} = nvtensor.activation gelu %h{i} : {TYPE}
        %v{i + 1} = nvprims.add %g{i}, %r{i} : {TYPE}"""


def seconds_and_memory(ops, size, folder):
    path = folder / f"{size}.mlir"
    head = f"func.func @main(%v0: {TYPE}, %w: tensor<256x256xf32>) -> {TYPE} {{"
    path.write_text("\n".join([head, *ops(size), f"return %v{size} : {TYPE}", "}"]))
    env = os.environ | {"NVPRIMS_CACHE_DIR": str(folder / "cache"), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-S", "-c", MEASURE, TOOLS / "nvprims-run", path]
    seconds, memory = subprocess.check_output(command, env=env).split()[-2:]
    return float(seconds), int(memory)


@pytest.mark.slow
@pytest.mark.parametrize(("ops", "size"), [(chain, 2000), (transformer, 4)])
def test_ten_times_the_ops_cost_at_most_fifteen_times_as_much(ops, size, tmp_path):
    small, large = (seconds_and_memory(ops, n, tmp_path) for n in (size, 10 * size))
    print(f"{ops.__name__}: {small} and {large} seconds and KiB")
    assert large[0] <= 15 * small[0]
    assert large[1] <= 15 * small[1]
