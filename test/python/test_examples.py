"""Runs the examples in docs/, which download their pretrained models and check themselves."""

import subprocess
import sys

import numpy
import torch
from harness import ROOT, TOOLS, relative_error

EXAMPLES = ROOT / "docs" / "examples"


def test_resnet18_compiles_and_goes_through_the_tools(tmp_path):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    run(sys.executable, EXAMPLES / "resnet18.py", ".")
    run(TOOLS / "nvprims-opt", "--nvtensor-fold-batch-norm", "resnet18.mlir", "-o", "folded.mlir")
    texts = [(tmp_path / name).read_text() for name in ("resnet18.mlir", "folded.mlir")]
    assert [text.count("nvprims.native_batch_norm") for text in texts] == [20, 0]
    run(TOOLS / "nvprims-run", "folded.mlir", "--input", "images.npy", "--output", "got.npy")
    got, want = (torch.from_numpy(numpy.load(tmp_path / f"{n}.npy")) for n in ("got", "logits"))
    assert relative_error(got, want) < 1e-4


def test_distilgpt2_generates_the_same_text():
    subprocess.run([sys.executable, EXAMPLES / "distilgpt2.py"], check=True)
