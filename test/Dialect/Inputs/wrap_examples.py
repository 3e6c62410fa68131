"""Turns each op's example in the given reference pages into a function.

An example leaves its operands undefined. They become arguments, whose types the
parser's own complaints reveal.
"""

import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

MISMATCH = re.compile(r"use of value '(%\w+)' expects different type than prior uses: '(.*?)' vs")
CALLEE = """func.func private @main_constants(%w: tensor<8xf32>) -> tensor<8xf32> {
  %r = nvprims.neg %w : tensor<8xf32>
  return %r : tensor<8xf32>
}"""


@dataclass
class Example:
    name: str
    text: str
    results: list[str]
    types: dict[str, str]

    def function(self) -> str:
        arguments = [name for name in self.types if name not in self.results]
        signature = ", ".join(f"{name}: {self.types[name]}" for name in arguments)
        types = ", ".join(self.types[name] for name in self.results)
        return (
            f"func.func @{self.name}({signature}) -> ({types}) {{\n"
            f"{textwrap.indent(self.text, '  ')}"
            f"  return {', '.join(self.results)} : {types}\n}}"
        )


def read_examples(page: str) -> list[Example]:
    examples = []
    for section in page.split("\n## `")[1:]:
        op = section.partition("`")[0]
        if op == "nvprims.yield":  # nvprims.fusion shows it.
            continue
        text = re.findall(r"```mlir\n(.*?)```", section, re.DOTALL)[0]
        results, _, rest = text.partition(" = ")
        assert rest.startswith(op), f"the example of {op} shows another op"
        names = re.findall(r"%\w+", text.partition("^")[0])
        types = dict.fromkeys(names, "none")
        examples.append(Example(op.replace(".", "_"), text, results.split(", "), types))
    return examples


def learn_types(examples: list[Example]) -> bool:
    """Corrects one type in each example, and returns whether any was wrong."""
    chunks = [f"{example.function()}\n{CALLEE}\n// -----\n" for example in examples]
    owners = [e for e, chunk in zip(examples, chunks, strict=True) for _ in chunk.splitlines()]
    command = ["nvprims-opt", "--split-input-file"]
    errors = subprocess.run(command, input="".join(chunks), capture_output=True, text=True).stderr
    found = False
    for start, message in re.findall(r"<stdin>:(\d+).*error: (.*)", errors):
        example, mismatch = owners[int(start)], MISMATCH.match(message)
        if not mismatch:
            sys.exit(f"{example.name}: {message}")
        name, expected = mismatch.groups()
        example.types[name] = message.split("'")[-2] if name in example.results else expected
        found = True
    return found


def main() -> None:
    examples = [e for path in sys.argv[1:] for e in read_examples(Path(path).read_text())]
    while learn_types(examples):
        pass
    print("\n\n".join([CALLEE, *(example.function() for example in examples)]))


if __name__ == "__main__":
    main()
