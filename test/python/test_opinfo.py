"""A seeded slice of the sweep that `make test-opinfo` runs whole."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "arguments",
    [
        "--target=cpu --operators=24 --seed=1",
        "--target=cuda-sim --operators=12 --seed=2",
        "--target=cpu --operators=16 --seed=3 --gradients --dtypes=float32",
    ],
)
def test_samples_match_eager(arguments):
    sweep = Path(__file__).with_name("opinfo_sweep.py")
    subprocess.run(
        [sys.executable, sweep, "--samples=1", "--jobs=1", *arguments.split()], check=True
    )
