"""Checks the includes in lib/ against the order of the folders in the architecture's table."""

import re
import sys
from pathlib import Path

root = Path(sys.argv[1])
table = (root / "docs/architecture.md").read_text().split("| Folder in `lib/`")[1].split("\n\n")[0]
layers = re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)
assert sorted(layers) == sorted(path.name for path in (root / "lib").iterdir() if path.is_dir())
for number, layer in enumerate(layers):
    for source in (root / "lib" / layer).rglob("*.[ch]*"):
        included = re.findall(r'#include "(?:nvprims/)?(\w+)/', source.read_text())
        later = set(included) & set(layers[number + 1 :])
        assert not later, f"{source} includes {later}"
