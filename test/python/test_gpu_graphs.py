"""CUDA graphs, through PyTorch's own machinery, on the simulator and on a GPU.

The GPU bundle runs this file where there is no pytest, so it uses unittest.
"""

import copy
import gc
import subprocess
import sys
import unittest
from contextlib import ExitStack
from unittest import mock

import torch
import torch.nn.functional as F
from gpu_case import GpuCase
from torch import nn
from torch.testing import assert_close

CLOSE = {"rtol": 1e-3, "atol": 1e-3}
# The first call runs plainly, the second warms up, the third records, and the rest replay.
CALLS = 5


class Folded(nn.Module):
    """Under freezing, its instance keeps `weight.sin() * 2`."""

    def __init__(self, device):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(32, 32, device=device))

    def forward(self, x):
        return x + self.weight.sin() * 2


@torch.library.custom_op("nvprims_test::waits", mutates_args=(), tags=[torch.Tag.cudagraph_unsafe])
def waits(x: torch.Tensor) -> torch.Tensor:
    return x * x.max().item()


waits.register_fake(torch.empty_like)


class Cases(GpuCase):
    options = {"cudagraphs": True}

    def setUp(self):
        super().setUp()
        self.stack = ExitStack()
        self.addCleanup(self.stack.close)
        self.prepare()
        graph = torch.cuda.CUDAGraph
        spy = mock.patch.object(graph, "replay", autospec=True, side_effect=graph.replay)
        self.replay = self.stack.enter_context(spy)

    def check(self, function, make, replays=CALLS - 2):
        compiled = self.compile(function)
        for _ in range(CALLS):
            inputs = make()
            assert_close(compiled(*inputs), function(*inputs), **CLOSE)
        self.assertEqual(self.replay.call_count, replays)

    def check_not_captured(self, function, make, reason):
        with self.assertLogs("nvprims") as logs:
            self.check(function, make, replays=0)
        self.assertIn(reason, "".join(logs.output))

    def test_later_calls_replay(self):
        self.check(lambda x: (x.sin(), x.sum(0)[1:]), lambda: [self.randn(10, 10)])

    @torch.no_grad()
    def test_replays_read_new_weights(self):
        model = nn.Sequential(nn.Conv2d(2, 4, 3), nn.Linear(6, 8), nn.LayerNorm(8)).to(self.device)

        def make():
            model[1].bias += 1
            return [self.randn(2, 2, 8, 8)]

        self.check(model, make)

    def test_replays_draw_fresh_random_numbers(self):
        compiled, x = self.compile(lambda x: F.dropout(x)), self.randn(256)
        self.assertEqual(len({tuple(compiled(x).tolist()) for _ in range(CALLS)}), CALLS)
        self.assertEqual(self.replay.call_count, CALLS - 2)

    def test_each_size_has_its_own_recording(self):
        compiled = self.compile(lambda x: x.softmax(-1), dynamic=True)
        for size in [5, 9] * CALLS:
            x = self.randn(3, size)
            assert_close(compiled(x), x.softmax(-1))
        self.assertEqual(self.replay.call_count, 2 * (CALLS - 2))

    def test_cache_is_changed_in_place(self):
        def step(cache, position, row):
            return cache.index_copy_(0, position, row).sum(0)

        compiled, caches = self.compile(step), [self.randn(8, 16), self.randn(8, 16)]
        wanted = copy.deepcopy(caches)
        for i in range(CALLS):
            for ours, theirs in zip(caches, wanted):
                inputs = torch.tensor([i], device=self.device), self.randn(1, 16)
                assert_close(compiled(ours, *inputs), step(theirs, *inputs), **CLOSE)
        assert_close(caches, wanted)
        self.assertEqual(self.replay.call_count, 2 * (CALLS - 2))

    def train(self, zero_gradients):
        model = nn.Sequential(nn.Linear(16, 16), nn.BatchNorm1d(16), nn.GELU(), nn.Linear(16, 4))
        eager = copy.deepcopy(model.to(self.device))
        compiled = self.compile(model)
        for _ in range(CALLS):
            x = self.randn(8, 16)
            for module in (compiled, eager):
                if zero_gradients:
                    module.zero_grad()
                module(x).square().mean().backward()
            assert_close(*([p.grad for p in m.parameters()] for m in (model, eager)), **CLOSE)
        assert_close(model.state_dict(), eager.state_dict(), **CLOSE)
        self.assertEqual(self.replay.call_count, 2 * (CALLS - 2))

    def test_training_with_running_statistics(self):
        self.train(zero_gradients=True)

    def test_gradients_accumulate(self):
        self.train(zero_gradients=False)

    def test_backward_is_not_captured_without_forward(self):
        def function(x):
            return (waits(x.detach()) + x).sin().sum()

        compiled, x = self.compile(function), self.randn(20).requires_grad_()
        for _ in range(CALLS):
            assert_close(*(torch.autograd.grad(f(x), x) for f in (compiled, function)), **CLOSE)
        self.assertEqual(self.replay.call_count, 0)

    def test_machinery_is_imported_on_the_users_thread(self):
        program = f"""
import sys, torch
from unittest import mock
from nvprims._calling import cudagraphs
from nvprims._importing import importer
cudagraphs._find_gpu = importer.find_device
name = "torch._inductor.cudagraph_trees"
assert name not in sys.modules
options = dict(cudagraphs=True, target={self.target!r})
x = torch.ones(3, device={self.device!r}, requires_grad=True)
with mock.patch("torch.cuda.is_current_stream_capturing", bool):
    torch.compile(torch.sin, backend="nvprims", options=options)(x)
assert name in sys.modules
"""
        self.assertEqual(subprocess.run([sys.executable, "-c", program]).returncode, 0)

    def test_assertion_is_replayed(self):
        def function(x):
            torch._assert_async(x.isfinite().all(), "not finite")
            return x + 1

        self.check(function, lambda: [self.randn(100)])

    def test_mask_as_an_index_is_not_captured(self):
        with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
            self.check_not_captured(lambda x: x[x > 0].sum(), lambda: [self.randn(100)], "mask")

    def test_assignment_through_a_mask_is_not_captured(self):
        def function(x, row):
            y = x * 2
            y[x[:, 0] > 0] = row
            return y

        self.check_not_captured(function, lambda: [self.randn(16, 8), self.randn(8)], "mask")

    def test_unsafe_op_is_not_captured(self):
        self.check_not_captured(lambda x: waits(x + 1), lambda: [self.randn(9)], "cudagraph_unsafe")

    def test_expanded_input_is_captured(self):
        self.check(torch.sin, lambda: [self.randn(8).expand(3, 8)])

    def test_overlapping_input_is_not_captured(self):
        self.check_not_captured(torch.sin, lambda: [self.randn(8).unfold(0, 4, 2)], "overlaps")

    def test_bad_index_is_reported_under_replay(self):
        compiled = self.compile(lambda table, index: table.gather(0, index))
        table, index = self.randn(10), torch.tensor([1, 2], device=self.device)
        for _ in range(CALLS):
            compiled(table, index)
        compiled(table, index + 100).cpu()
        with self.assertRaisesRegex(IndexError, "earlier call"):
            compiled(table, index)
        assert_close(compiled(table, index), table[1:3])

    @torch.no_grad()
    def test_each_frozen_model_has_its_own_recording(self):
        compiled, x = self.compile(lambda model, x: model(x), freezing=True), self.randn(32, 32)
        for model in [Folded(self.device), Folded(self.device)]:
            for _ in range(CALLS):
                assert_close(compiled(model, x), model(x))
        self.assertEqual(self.replay.call_count, 2 * (CALLS - 2))

    @torch.no_grad()
    def test_new_frozen_weights_at_the_old_address(self):
        model, x = Folded(self.device), self.randn(32, 32)
        compiled, memory = self.compile(model, freezing=True), self.randn(32, 32)
        for _ in range(2):
            model.weight = nn.Parameter(torch.from_dlpack(memory.normal_()))
            for _ in range(CALLS):
                assert_close(compiled(x), model(x))

    def warm_up_and_capture(self, compiled, *inputs):
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            compiled(*inputs)
        stream.synchronize()
        with torch.cuda.graph(graph):
            return graph, compiled(*inputs)

    @torch.no_grad()
    def test_users_own_capture(self):
        folded, x = Folded(self.device), self.randn(32, 32)

        def function(x):
            return (folded(x) @ x).softmax(-1) + F.dropout(x) * 0

        for cudagraphs in (False, True):
            compiled = self.compile(function, cudagraphs=cudagraphs, freezing=True)
            graph, y = self.warm_up_and_capture(compiled, x)
            x.normal_()
            graph.replay()
            assert_close(y, function(x), **CLOSE)

    def test_module_is_collected_during_a_capture(self):
        x = self.randn(100)
        gc.collect()
        gc.disable()
        self.addCleanup(gc.enable)
        self.compile(lambda x: x.sin() + 1, cudagraphs=False)(x)
        torch._dynamo.reset()
        compiled, calls = self.compile(torch.cos, cudagraphs=False), iter([int, gc.collect])
        graph, (_, y) = self.warm_up_and_capture(lambda x: (next(calls)(), compiled(x)), x)
        graph.replay()
        assert_close(y, x.cos())


class OnSimulator(Cases, unittest.TestCase):
    device, target = "cpu", "cuda-sim"

    def prepare(self):
        from simulated_cuda import simulated_cuda

        self.stack.enter_context(simulated_cuda())

    def test_first_call_inside_a_capture_is_refused(self):
        compiled, x = self.compile(torch.sin, cudagraphs=False), self.randn(4)
        graph = torch.cuda.CUDAGraph()
        with self.assertRaisesRegex(RuntimeError, "must run once"), torch.cuda.graph(graph):
            compiled(x)

    def test_waiting_inside_a_capture_is_refused(self):
        compiled = self.compile(lambda x: torch.cond(x.sum() > 0, lambda: x + 1, lambda: x - 1))
        with self.assertRaisesRegex(RuntimeError, "not permitted during a capture"):
            self.warm_up_and_capture(compiled, self.randn(4))


@unittest.skipUnless(torch.cuda.is_available(), "PyTorch finds no CUDA device")
class OnGpu(Cases, unittest.TestCase):
    device = target = "cuda"

    def prepare(self):
        self.stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
