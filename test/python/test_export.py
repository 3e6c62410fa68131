"""nvprims.export, aot_compile and load."""

import subprocess

import numpy
import nvprims
import pytest
import torch
from harness import TOOLS, relative_error
from models import MODELS
from torch.testing import assert_close


def test_exported_model_goes_through_the_tools(tmp_path):
    model, (x,) = MODELS["densenet"]()
    text = nvprims.export(model, (x,))
    assert "nvprims.native_batch_norm" in text and "dense_resource" in text
    (tmp_path / "model.mlir").write_text(text)
    numpy.save(tmp_path / "x.npy", x.numpy())
    for command in (
        "nvprims-opt --nvtensor-fold-batch-norm model.mlir -o folded.mlir",
        "nvprims-run folded.mlir --input x.npy --output y.npy",
    ):
        tool, *arguments = command.split()
        subprocess.run([TOOLS / tool, *arguments], cwd=tmp_path, check=True)
    assert relative_error(torch.from_numpy(numpy.load(tmp_path / "y.npy")), model(x)) < 1e-5


def test_export_keeps_an_unknown_op_as_an_extern():
    assert 'nvtensor.extern "aten.sort' in nvprims.export(lambda x: x.sort()[0], (torch.ones(3),))


def test_export_refuses_a_model_that_changes_its_state():
    with pytest.raises(nvprims.CompileError, match="changes running_mean"):
        nvprims.export(torch.nn.BatchNorm1d(3), (torch.randn(4, 3),))


def test_library_runs_at_any_batch_size(tmp_path):
    model, (x,) = MODELS["vit"]()
    batch = {0: torch.export.Dim("batch", max=64)}
    nvprims.aot_compile(model, (x,), tmp_path / "vit.so", dynamic_shapes=(batch,))
    loaded = nvprims.load(tmp_path / "vit.so")
    assert (tmp_path / "vit.h").exists()
    for images in (x, x[:1], x[1:].transpose(2, 3)):
        assert relative_error(loaded(images), model(images)) < 1e-5


def test_loaded_library_checks_its_inputs(tmp_path):
    a, b = torch.randn(2, 3), torch.randn(3)
    nvprims.aot_compile(lambda a, b: (a + b, a.sum()), (a, b), tmp_path / "add.so")
    loaded = nvprims.load(tmp_path / "add.so")
    assert_close(loaded(a, b), (a + b, a.sum()))
    with pytest.raises(TypeError, match="takes 2 arguments"):
        loaded(a)
    for wrong in (a, b.double(), 3):
        with pytest.raises(ValueError, match=r"argument 1 .* torch.float32 of shape \[3\]"):
            loaded(a, wrong)


def test_library_cannot_need_aten(tmp_path):
    with pytest.raises(nvprims.CompileError, match="aten.sort"):
        nvprims.aot_compile(lambda x: x.sort()[0], (torch.ones(3),), tmp_path / "sort.so")
    assert not list(tmp_path.iterdir())


def test_load_refuses_another_file(tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    with pytest.raises(RuntimeError, match="text.so"):
        nvprims.load(tmp_path / "text.so")
