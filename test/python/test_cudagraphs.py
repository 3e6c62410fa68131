"""What is captured as a CUDA graph, and what is not. test_gpu.py replays on a GPU."""

from unittest import mock

import pytest
import torch
from nvprims import _cudagraphs
from nvprims._cudagraphs import MAX_SHAPES, Capture, find_obstacle, with_replay
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv

aten = torch.ops.aten


def trace(function, *devices):
    with FakeTensorMode(shape_env=ShapeEnv()):
        return make_fx(function)(*(torch.empty((), device=device) for device in devices))


@pytest.mark.parametrize(
    ("function", "device", "obstacle"),
    [
        (aten.mul.Tensor, "cuda", None),
        (aten.mul.Tensor, "cpu", "is a cpu tensor"),
        (aten.copy_.default, "cuda", "mutates an input"),
        (lambda x, y: aten.nonzero.default(x), "cuda", "depends on data"),
        (lambda x, y: aten._local_scalar_dense.default(x), "cuda", "depends on data"),
    ],
)
def test_obstacles(function, device, obstacle):
    found = find_obstacle(trace(lambda x, y: function(x, y), "cuda", device))
    assert obstacle in found if obstacle else found is None


@pytest.fixture
def record():
    with mock.patch.object(_cudagraphs._torch, "record_cuda_graph") as record:
        record.return_value = lambda args: "replayed"
        yield record


def replaying(weights=()):
    capture = Capture(None, weights, "inference")
    return with_replay(lambda args: "ran", capture, torch.device("cuda", 0))


def test_records_each_shape_once_up_to_the_cap(record):
    call = replaying()
    for _ in range(2):
        results = [call([size, torch.ones(size)]) for size in range(MAX_SHAPES + 2)]
        assert results == ["replayed"] * MAX_SHAPES + ["ran"] * 2
    assert record.call_count == MAX_SHAPES


def test_only_weights_stay_in_place(record):
    replaying(weights=(0,))([torch.ones(2), torch.ones(2), torch.nn.Parameter(torch.ones(2))])
    assert record.call_args.args[2] == [0, 2]


def test_overlapping_input_runs_normally(record, caplog):
    assert replaying()([torch.ones(8).expand(3, 8)]) == "replayed"
    assert replaying()([torch.ones(8).unfold(0, 4, 2)]) == "ran"
    assert "overlaps itself" in caplog.text


def test_cpu_graph_runs_normally_and_says_why(caplog):
    x = torch.randn(5)
    compiled = torch.compile(lambda x: x * 2, backend="nvprims", mode="reduce-overhead")
    assert torch.equal(compiled(x), x * 2)
    assert "is a cpu tensor" in caplog.text
