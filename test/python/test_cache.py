"""A warm start skips tracing, and is never served another program."""

from pathlib import Path

import pytest
import torch
from harness import compile_strictly
from nvprims import _cache
from torch._dynamo.utils import counters
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def traces(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    return tmp_path


def layer():
    return torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.LayerNorm(3), torch.nn.GELU())


def hits_when_checked(model, *, train=False, **options):
    """Compiles as a new process would, and tells whether tracing was skipped."""
    torch._dynamo.reset()
    counters.clear()
    x = torch.randn(2, 4, requires_grad=train)
    with torch.set_grad_enabled(train):
        got, want = compile_strictly(model, **options)(x), model(x)
    assert_close(got, want)
    if train:
        assert_close(*(torch.autograd.grad(y.sum(), x) for y in (got, want)), rtol=1e-4, atol=1e-4)
    return counters["aot_autograd"]["autograd_cache_hit"] == 1


def test_forward_and_backward_come_from_the_cache():
    assert [hits_when_checked(layer(), train=True) for _ in range(2)] == [False, True]


def test_frozen_weights_are_not_part_of_an_entry():
    assert [hits_when_checked(layer(), freezing=True) for _ in range(2)] == [False, True]


def test_another_option_or_compiler_misses(monkeypatch):
    assert not hits_when_checked(layer())
    assert not hits_when_checked(layer(), freezing=True)
    monkeypatch.setattr(_cache, "version", lambda: "another build")
    assert not hits_when_checked(layer())


def test_damaged_program_is_traced_again(traces: Path):
    hits_when_checked(layer())
    (entry,) = (path for path in (traces / "aotautograd").rglob("*") if path.is_file())
    content = bytearray(entry.read_bytes())
    content[content.index(b"_unpack") + 200] ^= 1
    entry.write_bytes(content)
    assert not hits_when_checked(layer())


def test_empty_directory_turns_the_cache_off(monkeypatch):
    monkeypatch.setenv("NVPRIMS_CACHE_DIR", "")
    assert [hits_when_checked(layer()) for _ in range(2)] == [False, False]
