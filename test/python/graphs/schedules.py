"""Gives a program's kernels random schedules, which must be honoured or refused."""

import random
import re

from nvprims import CompileError
from nvprims._calling import native

SCHEDULE = re.compile(r"#nvprims\.schedule<(\w+)[^>]*>")
REDUCTIONS = ["row_reduction", "column_reduction"]
TILED = ["pointwise", "transpose"]


def draw(rng: random.Random, kind: str, gpu: bool) -> str:
    """Returns a schedule that parses, for a kernel that the compiler gave `kind`."""
    kinds = next((k for k in (REDUCTIONS, TILED) if kind in k), [kind])
    kinds = [kind, "column_reduction"] if kind == "contraction" else kinds
    kind = rng.choice([kind, *kinds])
    choices = {"lanes": [1, 2, 4, 8, 16] if gpu else [1, 2, 8, 32, 128]}
    if gpu:
        choices |= {"unroll": [1, 2, 3, 8], "block": [32, 64, 256]}
    else:
        choices["register_lanes"] = [2, 4, 16]
    if kind in TILED and not gpu:
        choices |= {"tile_rows": [1, 3, 16], "tile_columns": [16, 128, 384]}
    if kind == "contraction":
        choices |= {"tile_rows": [1, 3, 7], "tile_columns": [16, 32, 80], "cached": ["true"]}
    fields = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.4}
    if kind in (*REDUCTIONS, "row_and_column"):
        flags = rng.choice([[], ["cached"], ["online"], ["split"], ["split", "online"]])
        fields |= {flag: "true" for flag in flags if flag != "split" or kind in REDUCTIONS}
        if "split" in fields and rng.random() < 0.5:
            fields["splits"] = rng.choice([2, 3, 7])
        if gpu:
            fields["threads"] = rng.choice([4, 16, 32, 128])
    if gpu and kind in ("pointwise", "row_reduction") and rng.random() < 0.4:
        fields["peeled"] = "true"
    elif gpu and kind == "pointwise" and "unroll" not in fields and rng.random() < 0.6:
        fields["tile_rows"] = rng.choice([2, 3, 4])
    if gpu and kind == "row_and_column" and "cached" in fields and rng.random() < 0.6:
        fields["staged"] = "true"
    if gpu and kind == "row_reduction" and not flags and rng.random() < 0.8:
        fields |= {"staged": "true", "threads": 32, "block": 32}
    is_held = "cached" in fields or "staged" in fields
    if gpu and kind == "row_reduction" and is_held and rng.random() < 0.6:
        fields |= {"cluster": rng.choice([2, 3, 8]), "threads": 32, "block": 32}
    if gpu and kind == "serial" and rng.random() < 0.7:
        fields["threads"] = rng.choice([32, 64])
        fields |= rng.choice([{}, {"split": "true"}, {"split": "true", "splits": 5}])
    entries = [kind, *(f"{name} = {value}" for name, value in fields.items())]
    return f"#nvprims.schedule<{', '.join(entries)}>"


def reschedule(text: str, target: str, seed: int) -> str:
    """Returns the program as `nvkernel` text, with the drawn schedules that are not refused."""
    rng, gpu = random.Random(seed), target != "cpu"
    pipeline = f"nvprims-kernel-pipeline{{target={'cuda' if gpu else 'cpu'}}}"
    chosen = native.transform(text, pipeline).splitlines()
    lines = list(chosen)
    refused = range(len(lines))
    for attempts_left in reversed(range(6)):
        for at in refused:
            if attempts_left:
                lines[at] = SCHEDULE.sub(lambda old: draw(rng, old[1], gpu), chosen[at])
            else:
                lines[at] = chosen[at]
        try:
            return native.transform("\n".join(lines), "nvprims-choose-schedules")
        except CompileError as error:
            places = re.findall(r":(\d+):\d+: error: cannot honour", str(error))
            refused = [int(line) - 1 for line in places]
            if not refused or not attempts_left:
                raise
    raise AssertionError("unreachable")
