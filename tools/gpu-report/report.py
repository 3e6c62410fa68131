"""Prints, with no GPU, how each kernel workload stands against the budgets of an H100.

Traffic is counted by `cuda-sim` on fewer rows, with the schedules of the full size. Registers and
instructions come from the sm_90 code. docs/cuda.md explains the columns.
"""

import argparse
import re
import sys
from dataclasses import dataclass
from typing import Any

from counting import Compiled
from report_workloads import WORKLOADS, Workload

MULTIPROCESSORS = 132
# A launch with a smaller share of the traffic is not judged by how well it fills the chip.
MINOR_SHARE = 0.05
SHRINKS = (64, 16, 4, 1)
COLUMNS = "workload,launches,traffic,16-byte,sectors,instructions,KiB in flight,blocks,misses"


@dataclass
class Figures:
    traffic: float
    wide: float
    sectors: float
    instructions: float
    in_flight: float
    blocks: int
    launches: int
    allowed_traffic: float
    allowed_instructions: int
    local_bytes: int = 0

    def misses(self) -> list[str]:
        met = {
            "traffic": self.traffic <= self.allowed_traffic,
            "width": self.wide >= 0.9,
            "sectors": self.sectors >= 0.9,
            "instructions": self.instructions <= self.allowed_instructions,
            "in flight": self.in_flight >= 32,
            "blocks": self.blocks >= MULTIPROCESSORS,
            "spills": self.local_bytes == 0,
        }
        return [name for name, is_met in met.items() if not is_met]

    def cells(self) -> list[Any]:
        ratios = f"{self.traffic:.2f}", f"{self.wide:.0%}", f"{self.sectors:.0%}"
        rest = f"{self.instructions:.1f}", f"{self.in_flight:.0f}", self.blocks
        return [self.launches, *ratios, *rest, ", ".join(self.misses())]


def judge(workload: Workload, launches: list[dict[str, Any]], least: int, first: int) -> Figures:
    def total(key: str) -> int:
        return sum(launch[key] for launch in launches)

    def instructions(launch: dict[str, Any]) -> float:
        threads = launch["blocks"] * launch["threads"]
        return threads * launch["code"].instructions(launch["accessed"] / threads)

    def in_flight(launch: dict[str, Any]) -> float:
        threads = launch["code"].resident_threads(launch["threads"], launch["dynamic_shared"])
        given = launch["grid"] * launch["threads"] / MULTIPROCESSORS
        return min(threads, given) * launch["code"].bytes_in_flight() / 1024

    traffic = total("read") + total("written")
    major = [x for x in launches if x["read"] + x["written"] >= MINOR_SHARE * traffic]
    needed = least + workload.extra_reads * first
    return Figures(
        traffic=traffic / least,
        wide=total("wide") / max(total("regular"), 1),
        sectors=total("used") / total("touched"),
        instructions=sum(map(instructions, launches)) / needed,
        in_flight=min(in_flight(x) for x in major if x["read"] >= MINOR_SHARE * traffic / 2),
        blocks=min(x["grid"] for x in major),
        launches=len(launches),
        allowed_traffic=0.1 + needed / least,
        allowed_instructions=8 if workload.random else 6,
    )


def measure(workload: Workload, verbose: bool = False) -> Figures:
    """Counts at the smallest size that has the schedules of the full one."""
    whole = Compiled(workload, 1)
    schedules, grids = whole.schedules(), whole.grids()
    # Partial results do not shrink with the rows.
    has_partials = re.search("split|row_and_column", str(schedules))
    for shrink in (1,) if has_partials else SHRINKS:
        compiled = Compiled(workload, shrink)
        if compiled.schedules() == schedules:
            break
    launches, least, first = compiled.count()
    for launch in launches:
        # A dynamic grid grows with the rows.
        launch["grid"] = grids[launch["graph"]].get(launch["kernel"], launch["blocks"] * shrink)
    figures = judge(workload, launches, least, first)
    figures.local_bytes = whole.count_local_bytes()
    for launch in launches if verbose else ():
        code = launch.pop("code")
        launch |= {"registers": code.registers, "instructions": len(code.code)}
        print(f"    at 1/{shrink}:", *(f"{name}={value}" for name, value in launch.items()))
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads; all by default")
    parser.add_argument("--at-least", type=int, default=0, help="fail unless so many meet all")
    parser.add_argument("--launches", action="store_true", help="print each launch's counts too")
    arguments = parser.parse_args()
    columns, names, met = COLUMNS.split(","), arguments.names or list(WORKLOADS), 0
    print(f"| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 2)}---|")
    for name in names:
        figures = measure(WORKLOADS[name], arguments.launches)
        met += not figures.misses()
        print(f"| {' | '.join(map(str, [name, *figures.cells()]))} |", flush=True)
    print(f"\n{met} of {len(names)} meet every budget.")
    return int(met < arguments.at_least)


if __name__ == "__main__":
    sys.exit(main())
