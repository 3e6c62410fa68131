"""Keeps the examples of a page in step with the lit tests that they are taken from.

A line `<!-- example: TEST FUNCTION FLAG -->` is followed by the function as the test has it, and
as `nvprims-opt FLAG` leaves it. With `--update` the page is rewritten, and otherwise compared.
"""

import difflib
import re
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
EXAMPLE = re.compile(r"^(<!-- example: (\S+) (\w+) (\S+) -->\n)(?:```mlir\n.*?```\n)?", re.M | re.S)


def body(module: str) -> str:
    return "".join(line[2:] + "\n" for line in module.strip().splitlines()[1:-1])


def render(match: re.Match[str]) -> str:
    marker, test, function, flag = match.groups()
    pattern = rf"^func\.func @{function}\(.*?^}}\n"
    (before,) = re.findall(pattern, (TESTS / test).read_text(), re.M | re.S)
    after = subprocess.check_output(["nvprims-opt", flag], input=before, text=True)
    return f"{marker}```mlir\n// Before\n{before}\n// After\n{body(after)}```\n"


def main() -> int:
    page = Path(sys.argv[1])
    old = page.read_text()
    new, examples = EXAMPLE.subn(render, old)
    if "--update" in sys.argv:
        page.write_text(new)
        return 0
    sys.stdout.writelines(difflib.unified_diff(old.splitlines(True), new.splitlines(True)))
    return int(new != old or examples == 0)


if __name__ == "__main__":
    sys.exit(main())
