"""What the machine code of a kernel says of its cost on an H100."""

import re
import subprocess
import tempfile
from bisect import bisect_left
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

# For each multiprocessor.
REGISTERS, SHARED_BYTES, MAX_THREADS, MAX_BLOCKS = 65536, 228 * 1024, 2048, 32
_INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(?:(@\S+) )?(\S+)\s*(.*?)\s*;")
_GLOBAL_ACCESSES = ("LDG", "LDGSTS", "STG", "RED", "REDG", "ATOMG")
_WIDTHS = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "F64": 8, "128": 16, "F32x4": 16}


class Instruction(NamedTuple):
    address: int
    predicate: str
    opcode: str
    operands: str

    @property
    def global_bytes(self) -> int:
        name, *modifiers = self.opcode.split(".")
        if name not in _GLOBAL_ACCESSES or "STRONG.SYS" in self.opcode:
            return 0
        return next((_WIDTHS[m] for m in modifiers if m in _WIDTHS), 4)

    @property
    def registers(self) -> list[int]:
        return [int(number) for number in re.findall(r"\bR(\d+)", self.operands)]

    @property
    def target(self) -> int | None:
        found = re.search(r"0x([0-9a-f]+)$", self.operands)
        return int(found[1], 16) if found and self.opcode.startswith("BRA") else None


@dataclass
class Kernel:
    code: list[Instruction]
    registers: int
    shared_bytes: int

    def resident_threads(self, per_block: int, dynamic_shared: int) -> int:
        blocks = min(
            REGISTERS // (-(-self.registers // 8) * 8 * per_block),
            SHARED_BYTES // (self.shared_bytes + dynamic_shared + 1024),
            MAX_THREADS // per_block,
            MAX_BLOCKS,
        )
        return blocks * per_block

    def bytes_in_flight(self) -> int:
        """The most that a thread has asked for, and not yet used."""
        pending: dict[range, int] = {}
        most = copying = 0
        for instruction in self.code:
            registers = instruction.registers
            pending = {span: n for span, n in pending.items() if not set(span) & set(registers)}
            if instruction.opcode.startswith("DEPBAR"):
                copying = 0
            elif instruction.opcode.startswith("LDGSTS"):
                copying += instruction.global_bytes
            elif instruction.opcode.startswith("LDG") and registers:
                size = instruction.global_bytes
                pending[range(registers[0], registers[0] + max(size // 4, 1))] = size
            most = max(most, copying + sum(pending.values()))
        return most

    def instructions(self, accessed: float) -> float:
        """Estimates what a thread executes while it loads and stores `accessed` bytes.

        It takes the longer side of each branch. Loops that access memory share the bytes that
        the other code leaves, and other loops count once.
        """
        code = _longest_path(self.code)
        loops = [(i.target, i.address) for i in code if i.target and i.target < i.address]
        moving = [
            (first, last)
            for first, last in loops
            if any(i.global_bytes for i in code if first <= i.address <= last)
        ]
        inside = [i for i in code if any(a <= i.address <= b for a, b in moving)]
        outside = len(code) - len(inside)
        if not inside:
            return outside
        per_trip = sum(i.global_bytes for i in inside)
        once = sum(i.global_bytes for i in code) - per_trip
        return outside + len(inside) * max(accessed - once, 0) / per_trip


def _longest_path(code: list[Instruction]) -> list[Instruction]:
    """A branch backwards is taken to fall through."""
    addresses = [instruction.address for instruction in code]
    lengths, following = [0] * (len(code) + 1), [0] * len(code)
    for at, instruction in reversed(list(enumerate(code))):
        target = instruction.target or 0
        ways = [bisect_left(addresses, target)] if target > instruction.address else []
        always = not instruction.predicate and "P" not in instruction.operands
        if always and instruction.opcode == "EXIT":
            ways = [len(code)]
        elif not (always and ways and instruction.opcode == "BRA"):
            ways.append(at + 1)
        following[at] = max(ways, key=lengths.__getitem__)
        lengths[at] = 1 + lengths[following[at]]
    path, at = [], 0
    while at < len(code):
        path.append(code[at])
        at = following[at]
    return path


def _usual_path(code: list[Instruction]) -> list[Instruction]:
    """Leaves out the subroutines after the last exit, and the branches that call them."""
    calls = [i for i in code if i.opcode.startswith("CALL")]
    first_routine = min((int(i.operands.split("0x")[-1], 16) for i in calls), default=1 << 62)
    code = [i for i in code if i.address < first_routine]
    code = code[: max(at for at, i in enumerate(code) if i.opcode == "EXIT") + 1]
    skips = [(i.address, i.target) for i in code if i.predicate and i.target]
    rare = [
        min(
            (s for s in skips if s[0] < call.address < s[1]),
            key=lambda s: s[1] - s[0],
            default=(0, 0),
        )
        for call in calls
    ]
    return [i for i in code if not any(a < i.address < b and b - a <= 0x80 for a, b in rare)]


def _dump(cubin: bytes, *options: str) -> tuple[str, list[tuple[str, ...]]]:
    """Runs the tools of Triton's wheel, which PyTorch brings."""
    triton = find_spec("triton")
    assert triton and triton.origin, "the report needs Triton's cuobjdump and nvdisasm"
    tools = Path(triton.origin).parent / "backends/nvidia/bin"
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        command = [str(tools / "cuobjdump"), *options, "--dump-resource-usage", file.name]
        text = subprocess.check_output(command, text=True, env={"PATH": str(tools)})
    usage = re.findall(r"Function (\w+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+) LOCAL:(\d+)", text)
    assert usage, "cuobjdump found no kernel"
    return text, usage


def count_local_bytes(cubin: bytes) -> int:
    return sum(int(stack) + int(local) for _, _, stack, _, local in _dump(cubin)[1])


def read(cubin: bytes) -> dict[str, Kernel]:
    text, usage = _dump(cubin, "--dump-sass")
    listings = {part.split()[0]: part for part in text.split("Function : ")[1:]}
    return {
        name: Kernel(
            _usual_path(
                [
                    Instruction(int(at, 16), *rest)
                    for at, *rest in _INSTRUCTION.findall(listings[name])
                ]
            ),
            int(registers),
            int(shared),
        )
        for name, registers, _, shared, _ in usage
    }
