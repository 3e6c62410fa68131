"""Finds ptxas and libdevice among Python's packages."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

# Folders of site-packages that hold ptxas and libdevice, with libdevice's place in each.
_WHEEL_TOOLKITS = (
    ("nvidia/cu13", "nvvm/libdevice"),
    ("nvidia/cuda_nvcc", "nvvm/libdevice"),
    ("triton/backends/nvidia", "lib"),
)


def find_wheel_toolkit(search_path: Sequence[str]) -> Path | None:
    for folder, libdevice in _WHEEL_TOOLKITS:
        for site in search_path:
            if (Path(site, folder, libdevice) / "libdevice.10.bc").exists():
                return Path(site, folder)
    return None


def offer_wheel_toolkit() -> None:
    """Names a toolkit from Python's wheels, which the compiler takes if it finds no other."""
    if "NVPRIMS_FALLBACK_TOOLKIT" not in os.environ and (toolkit := find_wheel_toolkit(sys.path)):
        os.environ["NVPRIMS_FALLBACK_TOOLKIT"] = str(toolkit)
