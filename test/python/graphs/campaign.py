"""Runs seeded random cases in child processes, and shrinks those that fail."""

import argparse
import gc
import mmap
import os
import re
import signal
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from nvprims._calling import native

TIME_LIMIT = 120
# The cases that share a process, and a line of progress.
BATCH = 100


def in_child(check: Callable[[], str]) -> str:
    """Survives a crash or a hang."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        if (child := os.fork()) == 0:
            problem = "interrupted"
            try:
                os.dup2(log.fileno(), 2)
                torch.set_num_threads(1)  # Or PyTorch's own threads race to replace its pool.
                problem = check()
                log.truncate(log.seek(0))
            except Exception as error:
                problem = f"{type(error).__name__}: {error}"
            finally:
                os.write(2, problem.encode())
                os._exit(bool(problem))
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        if status < 0:
            return f"{signal.Signals(-status).name}: {log.read()}"
        return log.read() if status else ""


@dataclass
class Campaign:
    noun: str
    targets: Sequence[str]
    generate: Callable[[int], Any]
    # Returns what went wrong on a target, as "kind: details", or else "".
    run: Callable[[Any, str], str]
    simplifications: Callable[[Any], Iterable[Any]]
    # A file that holds the case, its suffix, and how a comment starts in it.
    render: Callable[[Any], str]
    suffix: str
    comment: str

    def run_in_time(self, case: Any, target: str) -> str:
        signal.alarm(TIME_LIMIT)
        return self.run(case, target)

    def find_failure(self, seeds: range, targets: Sequence[str]) -> tuple[int, str, str] | None:
        """Returns the first seed and target that fail, and the problem."""
        progress = memoryview(mmap.mmap(-1, 16)).cast("q")

        def check() -> str:
            for progress[0] in seeds:
                case = self.generate(progress[0])
                for progress[1], target in enumerate(targets):
                    if problem := self.run_in_time(case, target):
                        return problem
            return ""

        problem = in_child(check)
        return (progress[0], targets[progress[1]], problem) if problem else None

    def shrink(self, case: Any, target: str, problem: str) -> tuple[Any, str]:
        for smaller in self.simplifications(case):
            seen = in_child(lambda smaller=smaller: self.run_in_time(smaller, target))
            if seen.partition(":")[0] == problem.partition(":")[0]:
                return self.shrink(smaller, target, seen)
        return case, problem

    def report(self, seed: int, target: str, problem: str, folder: Path | None) -> None:
        case, problem = self.shrink(self.generate(seed), target, problem)
        problem = re.sub(r"\s*\n\s*", " ", problem.strip())[:400]
        text = f"{self.comment} Seed {seed} on {target}: {problem}\n{self.render(case)}"
        print(text)
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{seed}{self.suffix}").write_text(text)

    def main(self) -> int:
        parser = argparse.ArgumentParser(description=f"Compares random {self.noun} with eager.")
        parser.add_argument("--start", type=int, default=0, help="the first seed")
        parser.add_argument("--count", type=int, default=1000)
        parser.add_argument("--targets", nargs="+", default=self.targets)
        parser.add_argument("--max-failures", type=int, default=10)
        parser.add_argument("--save", type=Path, help="a folder for the shrunk cases")
        arguments = parser.parse_args()

        # A thread pool would not survive the forks.
        torch.set_num_threads(1)
        native.compiler()
        gc.freeze()  # Or each child would walk, and so copy, all of PyTorch's objects.
        first = arguments.start
        seed, end, failed = first, first + arguments.count, 0
        while seed < end and failed < arguments.max_failures:
            batch = range(seed, min(seed + BATCH, end))
            seed = batch.stop
            if failure := self.find_failure(batch, arguments.targets):
                self.report(*failure, arguments.save)
                seed, failed = failure[0] + 1, failed + 1
            passed = seed - first - failed
            print(f"{passed} {self.noun} passed and {failed} failed, from seed {first}", flush=True)
        return int(failed > 0)
