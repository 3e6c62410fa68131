"""Compares two outputs of nvprims-run, allowing for the last digits of f32 results."""

import math
import re
import sys
from pathlib import Path

actual, expected = (re.split(r"[\s\[\](),]+", Path(path).read_text()) for path in sys.argv[1:])
function = ""
for a, b in zip(actual, expected, strict=True):
    function = b if b.startswith("@") else function
    if a != b and not math.isclose(float(a), float(b), rel_tol=1e-5, abs_tol=1e-6):
        sys.exit(f"{function} gives {a}, not {b}")
