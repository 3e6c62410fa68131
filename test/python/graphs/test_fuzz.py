"""A slice of the random programs that `make fuzz` runs, and checks of the checker."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from . import fuzz
from .generator import Generator
from .graph import Output


@pytest.mark.parametrize(
    ("module", "count", "options"),
    [("fuzz", 100, []), ("fuzz", 30, ["--targets=launches"]), ("functions", 30, [])],
)
def test_seeded_programs_match_eager(module, count, options) -> None:
    # The fuzzer forks, which this process's thread pools would not survive.
    command = [sys.executable, "-m", f"graphs.{module}", f"--count={count}", "--max-failures=1"]
    command += options
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines()[-1].startswith(f"{count} ")


def test_a_small_error_in_an_inexact_op_is_caught() -> None:
    def compare_with(oracle):
        g = Generator(0)
        x = g.argument(torch.linspace(0.5, 2, 40))
        (y,) = g.graph.emit("nvprims.exp $0 : $r", [x], oracle, lambda y, _: y, [torch.float32])
        return fuzz.run(g.graph.pruned([Output(y)]), "cpu")

    assert compare_with(torch.exp) == ""
    assert compare_with(lambda x: x.exp() * 1.00001).startswith("wrong")
