"""A call runs no Python but the user's own."""

import signal
import sys
import time
from collections import Counter
from pathlib import Path

import nvprims
import pytest
import torch
from cuda_attention import KINDS, cuda_attention
from harness import compile_strictly
from torch import nn

PACKAGE = str(Path(nvprims.__file__).parent)


class Layer(nn.Module):
    """Has a convolution, matmuls, attention, a seed and an op that runs on ATen."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(8, 8, 3, padding=1)
        self.block = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)

    def forward(self, x):
        return self.block(self.conv(x)).sort().values


def calls_in_the_package(step):
    calls = Counter()

    def count(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(PACKAGE):
            calls[frame.f_code.co_name] += 1

    step()
    sys.setprofile(count)
    try:
        step()
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize(("target", "kind"), [("cpu", KINDS[0]), ("cuda-sim", KINDS[1])])
def test_python_calls_do_not_grow_with_the_layers(target, kind):
    def count(layers):
        model, x = nn.Sequential(*(Layer() for _ in range(layers))), torch.randn(2, 8, 16)
        compiled = compile_strictly(model, target=target, fallback=True)
        return calls_in_the_package(lambda: compiled(x).sum().backward())

    with cuda_attention(kind):
        few, many = count(1), count(3)
    assert few == many
    assert few.total() <= 4


def test_static_graph_is_one_call():
    compiled, x = compile_strictly(lambda x: x * 2 + 1), torch.ones(4)
    assert calls_in_the_package(lambda: compiled(x)).total() == 1


@pytest.fixture
def interrupt_after():
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, handler)


def test_interrupt_in_backward_is_raised(interrupt_after):
    x = torch.randn(1000, 1000, requires_grad=True)
    compiled = compile_strictly(lambda x: (x @ x).tanh().sum())
    for seconds in (0.002, 0.01):
        y = compiled(x)
        with pytest.raises(KeyboardInterrupt):
            interrupt_after(seconds)
            y.backward()
            time.sleep(1)


def test_interrupt_ends_an_endless_loop(interrupt_after):
    compiled = compile_strictly(lambda x: torch.while_loop(lambda x: x > 0, lambda x: [x + 1], [x]))
    compiled(torch.zeros(()))
    with pytest.raises(KeyboardInterrupt):
        interrupt_after(0.05)
        compiled(torch.ones(()))


def test_a_call_opens_no_range_of_dynamos_and_other_backends_still_do():
    def ranges(backend):
        compiled, x = torch.compile(lambda x: x.sin(), backend=backend), torch.ones(3)
        compiled(x)
        with torch.profiler.profile() as profile:
            compiled(x)
        return {event.name for event in profile.events()}

    assert "Pregraph bytecode" not in ranges("nvprims")
    assert "Pregraph bytecode" in ranges("eager")


def test_profiler_shows_each_kernel_and_library_call():
    compiled = torch.compile(lambda a, b: (a.t() @ b).softmax(-1).det(), backend="nvprims")
    a, b = torch.randn(2, 16, 16)
    compiled(a, b)
    with torch.profiler.profile() as profile:
        compiled(a, b)
    names = [event.name for event in profile.events() if event.name.startswith("nvprims")]
    assert len(names) == 3 and names[0] == "nvprims_matmul" and "det" in names[2]
    assert names[1].startswith("nvprims_kernel_") and "exp" in names[1]
