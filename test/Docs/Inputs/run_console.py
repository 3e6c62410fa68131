"""Runs the commands of a page's console blocks, and looks for the quoted lines in their output."""

import re
import subprocess
import sys
from pathlib import Path

blocks = re.findall(r"^```console\n(.*?)^```", Path(sys.argv[1]).read_text(), re.M | re.S)
steps = re.split(r"^\$ ", "".join(blocks).replace("\\\n", ""), flags=re.M)[1:]
assert steps, "the page has no commands"
for step in steps:
    command, *quoted = step.splitlines()
    output = subprocess.check_output(["bash", "-o", "pipefail", "-c", command], text=True)
    lines = iter(output.splitlines())
    for excerpt in quoted:
        pattern = ".*".join(map(re.escape, excerpt.strip().split("...")))
        if not any(re.search(pattern, line) for line in lines):
            sys.exit(f"`{command}` did not print, in this order: {excerpt}")
