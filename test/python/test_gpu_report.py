"""A slice of `make gpu-report`, with one workload for each kind of schedule."""

import subprocess
import sys

from harness import ROOT

WORKLOADS = """bias_gelu_bf16 transposed_add_f32 softmax_50257 rms_norm_4096 cumsum_rows_f32
    dynamic_softmax_1024 cat_tanh group_norm_silu_nhwc train_rms_norm_4096""".split()


def test_workloads_meet_every_budget():
    command = [sys.executable, ROOT / "tools/gpu-report/report.py", *WORKLOADS]
    assert "9 of 9 meet every budget" in subprocess.check_output(command, text=True)
