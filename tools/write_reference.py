"""Writes the reference of a dialect's ops, or of the passes, from their ODS definitions.

python3 tools/write_reference.py nvprims > docs/nvprims-ops.md
python3 tools/write_reference.py nvtensor > docs/nvtensor-ops.md
python3 tools/write_reference.py nvkernel > docs/nvkernel-ops.md
python3 tools/write_reference.py passes > docs/pass-reference.md
"""

import argparse
import json
import re
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

INCLUDE = Path(__file__).resolve().parent.parent / "include"
PREFIXES = {"nvprims": "NVPrims", "nvtensor": "NVTensor", "nvkernel": "NVKernel"}
NOTICE = "<!-- Written by tools/write_reference.py from the ODS definitions. -->"
Record = dict[str, Any]


def read_records(source: Path, llvm: Path) -> dict[str, Record]:
    command = [llvm / "bin/llvm-tblgen", "--dump-json", "-I", INCLUDE, "-I", llvm / "include"]
    records: dict[str, Record] = json.loads(subprocess.check_output([*command, source]))
    return records


def describe(record: Record) -> str:
    return re.sub(r"\n{3,}", "\n\n", textwrap.dedent(record["description"])).strip()


def table_rows(op: Record, records: dict[str, Record]) -> Iterator[str]:
    for field in ("arguments", "results"):
        for value, name in op[field]["args"]:
            record = records[value["def"]]
            classes = record["!superclasses"]
            role = "result" if field == "results" else "operand"
            if "Attr" in classes:
                role = "attribute"
            if "Optional" in classes or record.get("isOptional") or record.get("defaultValue"):
                role = f"optional {role}"
            summary = re.sub(r"^ranked (tensor of .*) values$", r"\1", record["summary"])
            yield f"| `{name}` | {role} | {summary.removesuffix(' attribute')} |"


def write_ops(dialect: str, llvm: Path) -> Iterator[str]:
    prefix = PREFIXES[dialect]
    records = read_records(INCLUDE / f"nvprims/Dialect/{prefix}/IR/{prefix}Ops.td", llvm)
    yield f"# The `{dialect}` dialect"
    yield NOTICE
    yield describe(records[f"{prefix}_Dialect"])
    ops = [records[name] for name in records["!instanceof"]["Op"] if name.startswith(prefix)]
    for op in sorted(ops, key=lambda op: op["opName"]):
        yield f"## `{dialect}.{op['opName']}`"
        yield op["summary"] + "."
        if op["description"]:
            yield describe(op)
        rows = list(table_rows(op, records))
        if any("Pointwise" in name for name in op["!superclasses"]):
            rows.pop()  # The result's type follows from the summary.
        if dialect != "nvkernel":  # It is private, and described only to be read.
            yield "\n".join(["| Name | Role | Type |", "|---|---|---|", *rows])


def write_passes(llvm: Path) -> Iterator[str]:
    yield "# Pass reference"
    yield NOTICE
    yield "[Graph rewrites](passes.md) has examples, and the [tutorial](tutorial.md) an order."
    sections = []
    for source in INCLUDE.rglob("Passes.td"):
        records = read_records(source, llvm)
        for entry in map(records.__getitem__, records["!instanceof"]["PassBase"]):
            parts = [f"## `--{entry['argument']}`", entry["summary"] + ".", describe(entry)]
            options = [records[option["def"]] for option in entry["options"]]
            rows = [
                f"| `{o['argument']}` | `{o['defaultValue']}` | {o['description']} |"
                for o in options
            ]
            if rows:
                parts.append("\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows]))
            sections.append("\n\n".join(filter(None, parts)))
    yield from sorted(sections)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", choices=[*PREFIXES, "passes"])
    parser.add_argument("--llvm", type=Path, default=Path("/usr/lib/llvm-22"))
    arguments = parser.parse_args()
    page, llvm = arguments.page, arguments.llvm
    print("\n\n".join(write_passes(llvm) if page == "passes" else write_ops(page, llvm)))


if __name__ == "__main__":
    main()
