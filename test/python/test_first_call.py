"""The CPU's code for inference is compiled while Dynamo builds its guards."""

import threading

import nvprims
import pytest
import torch
from nvprims._calling import native
from torch.testing import assert_close


def compile_for_cpu(function):
    return torch.compile(function, backend="nvprims", options={"target": "cpu"})


@pytest.fixture
def broken_compiler(monkeypatch, tmp_path):
    def fail(*_):
        raise nvprims.CompileError("no code today")

    monkeypatch.setenv("NVPRIMS_CACHE_DIR", "")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(native, "compile_module", fail)


@pytest.mark.usefixtures("broken_compiler")
def test_each_call_reports_an_error_of_the_compiler_and_changes_nothing():
    compiled, x = compile_for_cpu(lambda x: x.sin_()), torch.ones(4)
    for _ in range(2):
        with pytest.raises(nvprims.CompileError, match="no code today"):
            compiled(x)
    assert_close(x, torch.ones(4))


@pytest.mark.usefixtures("broken_compiler")
@torch._dynamo.config.patch(suppress_errors=True)
def test_dynamo_can_still_suppress_an_error_of_the_compiler():
    x = torch.randn(4)
    assert_close(compile_for_cpu(lambda x: x.sin())(x), x.sin())


def test_a_second_thread_waits_for_the_code(monkeypatch):
    compile_module, may_finish, results = native.compile_module, threading.Event(), []
    monkeypatch.setenv("NVPRIMS_CACHE_DIR", "")
    monkeypatch.setattr(
        native, "compile_module", lambda *x: may_finish.wait() and compile_module(*x)
    )
    compiled, x = compile_for_cpu(lambda x: x.cos() + 1), torch.randn(4)
    threads = [threading.Thread(target=lambda: results.append(compiled(x))) for _ in range(2)]
    for thread in threads:
        thread.start()
        thread.join(timeout=2)
    assert not results
    may_finish.set()
    for thread in threads:
        thread.join()
    assert_close(results, [x.cos() + 1] * 2)
