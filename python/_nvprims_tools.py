"""Starts the command-line tools. It lies outside the package, whose import loads PyTorch."""

import os
import sys
from pathlib import Path


def main() -> None:
    name, here = Path(sys.argv[0]).name, Path(__file__).resolve().parent
    for root in (here / "nvprims", here.parent / "build"):
        if (tool := root / "bin" / name).exists():
            os.execv(tool, [name, *sys.argv[1:]])
    sys.exit(f"error: {name} is not built; `make build` builds it")
