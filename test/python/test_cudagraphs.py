"""What is not captured as a CUDA graph. test_gpu_graphs.py records and replays."""

from unittest import mock

import pytest
import torch
from harness import compile_strictly
from nvprims._calling.cudagraphs import MAX_RECORDINGS, Capture, Replayer, find_obstacle
from simulated_cuda import Graph, simulated_cuda
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv

aten = torch.ops.aten


def trace(function, *devices):
    with FakeTensorMode(shape_env=ShapeEnv()):
        return make_fx(function)(*(torch.empty((), device=device) for device in devices))


def attention_with_dropout(x, y):
    x = aten.expand.default(x, [1, 1, 8, 8])
    return aten._scaled_dot_product_efficient_attention.default(x, x, x, None, True, 0.1)


@pytest.mark.parametrize(
    ("function", "device", "obstacle"),
    [
        (aten.mul.Tensor, "cuda", None),
        (aten.copy_.default, "cuda", None),
        (aten.mul.Tensor, "cpu", "is a cpu tensor"),
        (lambda x, y: aten.nonzero.default(x), "cuda", "depends on data"),
        (lambda x, y: aten._local_scalar_dense.default(x), "cuda", "depends on data"),
        (attention_with_dropout, "cuda", "has dropout"),
    ],
)
def test_obstacles(function, device, obstacle):
    found = find_obstacle(trace(lambda x, y: function(x, y), "cuda", device))
    assert obstacle in found if obstacle else found is None


def test_sizes_beyond_the_cap_run_normally(caplog):
    compiled = compile_strictly(lambda x: x * 2, dynamic=True, target="cuda-sim", cudagraphs=True)
    with simulated_cuda():
        replays = Graph.replays
        for size in 3 * list(range(2, MAX_RECORDINGS + 4)):
            assert compiled(torch.ones(size)).tolist() == [2] * size
    assert Graph.replays - replays == MAX_RECORDINGS
    assert f"only {MAX_RECORDINGS} kinds" in caplog.text


def test_only_weights_stay_in_place():
    capture = Capture(None, "inference", (0,), in_place=(), changed=(), stack_traces=())
    with simulated_cuda(), mock.patch("nvprims._torch.record_cuda_graph") as record:
        call = Replayer(mock.Mock(), capture, torch.device("cuda", 0))
        for _ in range(2):
            call([torch.ones(2), torch.ones(2), torch.nn.Parameter(torch.ones(2))])
    assert record.call_args.args[2] == [0, 2]


def test_cpu_graph_runs_normally_and_says_why(caplog):
    x = torch.randn(5)
    compiled = torch.compile(lambda x: x * 2, backend="nvprims", mode="reduce-overhead")
    assert torch.equal(compiled(x), x * 2)
    assert "is a cpu tensor" in caplog.text
