"""run_stages.py FILE TARGET DEVICE: runs one pass at a time, and checks the program after each."""

import subprocess
import sys
from pathlib import Path

source, target, device = sys.argv[1:]
stages = f"""
    graph-pipeline=target={target} assign-layouts outline-kernels=target={target} order-axes
    split-tall-columns specialize-kernels deduplicate-kernels choose-schedules
    make-reductions-online emit-kernels plan-memory lower-host
"""
text = Path(source).read_bytes()
for stage in stages.split():
    print(stage, flush=True)
    opt = ["nvprims-opt", "--verify-roundtrip", f"--nvprims-{stage}"]
    text = subprocess.check_output(opt, input=text)
    run = ["nvprims-run", f"--target={device}", f"--check-against={source}"]
    subprocess.run(run, input=text, check=True)
