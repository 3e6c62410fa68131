"""Where PyTorch and GPU code meet: attention, devices, streams and faults.

The GPU bundle runs this file where there is no pytest, so it uses unittest.
"""

import copy
import time
import unittest
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from gpu_case import GpuCase
from nvprims import backend
from nvprims._calling import native
from test_gpu_graphs import Folded
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close

CLOSE = {"rtol": 3e-2, "atol": 3e-2}
TYPES = {"flash": torch.float16, "efficient": torch.float32, "cudnn": torch.bfloat16}


def with_gradients(function, *inputs):
    leaves = [x.detach().requires_grad_() for x in inputs]
    torch.manual_seed(1)
    result = function(*leaves)
    return result, *torch.autograd.grad(result.float().sin().sum(), leaves)


class Cases(GpuCase):
    def check_attention(self, kind, function, length=32):
        torch._dynamo.reset()
        inputs = [self.randn(2, 4, length, 64, dtype=TYPES[kind]) for _ in range(3)]
        compiled = self.compile(function)
        with self.attention(kind):
            got = with_gradients(compiled, *inputs)
            assert_close(got, with_gradients(function, *inputs), **CLOSE)
            results = [(torch.manual_seed(1), f(*inputs))[1] for f in (compiled, function)]
            assert_close(*results, **CLOSE)

    def test_attention_with_dropout(self):
        def function(q, k, v):
            return F.scaled_dot_product_attention(q * 2, k, v, dropout_p=0.2, is_causal=True).tanh()

        for kind in TYPES:
            self.check_attention(kind, function)

    def test_attention_with_a_mask_of_odd_length(self):
        for kind in ("efficient", "cudnn"):
            for shape in ((2, 4, 13, 13), (2, 1, 13, 13), (2, 1, 1, 13)):
                bias = self.randn(*shape, dtype=TYPES[kind])
                self.check_attention(
                    kind, lambda *x, bias=bias: F.scaled_dot_product_attention(*x, bias * 2), 13
                )

    def test_encoder_layer_trains_with_its_default_dropout(self):
        layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).to(self.device)
        x, compiled = (
            self.randn(2, 16, 32),
            self.compile(layer, fallback=True, fallback_random=True),
        )
        with self.attention("efficient"):
            assert_close(with_gradients(compiled, x), with_gradients(layer, x), **CLOSE)

    @torch.no_grad()
    def test_autocast_stays_out_of_libraries(self):
        def function(x, w):
            with torch.autocast(self.device, enabled=False):
                return F.conv2d(x, w), x @ x

        x, w = self.randn(2, 8, 16, 16) * 1e5, self.randn(8, 8, 3, 3)
        with torch.autocast(self.device, torch.float16):
            for got, want in zip(self.compile(function)(x, w), function(x, w)):
                assert_close(got, want, rtol=1e-2, atol=want.abs().max().item() / 100)

    def test_deterministic_mode_gives_the_same_bits(self):
        torch.use_deterministic_algorithms(True)
        self.addCleanup(torch.use_deterministic_algorithms, False)
        ids, table = torch.randint(4, (3000,), device=self.device), self.randn(4, 64)
        scale = self.randn(3000, 64)

        def function(table):
            return F.embedding(ids, table) * scale

        compiled = self.compile(function)
        first, *others = (with_gradients(compiled, table) for _ in range(4))
        assert_close(others, [first] * 3, rtol=0, atol=0)
        assert_close(first, with_gradients(function, table), rtol=1e-3, atol=1e-3)

    def test_cpu_tensors_stay_on_the_cpu(self):
        def function(x, step, scale):
            step += 1
            return x * scale / step, step * 2

        ours = self.randn(100), torch.tensor(1.0), torch.tensor(3.0)
        theirs, compiled = copy.deepcopy(ours), self.compile_for_cuda(function, ours, on_cpu=(1, 2))
        for _ in range(2):
            assert_close((*compiled(*ours), ours), (*function(*theirs), theirs))

    def test_ops_that_trace_differently_for_cuda(self):
        x, weight = self.randn(8, 16), self.randn(16)
        cases = [
            (lambda x, w: x.half().softmax(-1, dtype=torch.float32), x),
            (lambda x, w: x.half().log_softmax(-1, dtype=torch.float32), x),
            (lambda x, w: F.rms_norm(x, (16,), w), x),
            (lambda x, w: F.layer_norm(x.half(), (16,)), x),
            (lambda x, w: F.logsigmoid(x), x),
            (lambda x, w: F.group_norm(x, 2, w), self.randn(4, 16, 5, 5)),
            (lambda x, w: F.batch_norm(x, None, None, w, w, True), self.randn(4, 16, 5, 5)),
        ]
        for function, x in cases:
            got = self.compile_for_cuda(lambda *x, f=function: [f(*x)], (x, weight))(x, weight)
            assert_close(got, [function(x, weight)], **CLOSE)

    def test_integer_division_by_zero_is_no_error(self):
        def function(a, b):
            ops = a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc")
            return [torch.where(b != 0, result, 0) for result in ops]

        a, b = (torch.tensor(x, device=self.device) for x in ([7, 7], [2, 0]))
        compiled = self.compile_for_cuda(function, (a, b))
        for _ in range(2):
            self.assertEqual([x.tolist() for x in compiled(a, b)], [[3, 0], [1, 0], [1, 0], [3, 0]])

    def test_fault_of_a_busy_stream_names_the_earlier_call(self):
        compiled = self.compile(lambda table, index: table.gather(0, index))
        table, index = self.randn(10), torch.ones(1 << 16, dtype=torch.long, device=self.device)
        bad = index + 100
        compiled(table, index)
        with self.busy_stream() as stream:
            compiled(table, bad)
        stream.synchronize()
        with self.assertRaisesRegex(IndexError, r"test_gpu_programs.py.*aten\.gather") as raised:
            compiled(table, index)
        self.assertIn("earlier call", str(raised.exception))
        assert_close(compiled(table, index), table[index])

    def test_call_waits_for_nothing(self):
        def function(x):
            torch._assert_async(x.isfinite().all(), "not finite")
            return F.dropout(x @ x, 0.5) * 0 + F.conv1d(x, x[:, :, None]).softmax(-1)

        x, compiled = self.randn(16, 16), self.compile(function)
        want = compiled(x)
        with self.busy_stream() as stream:
            got = compiled(x)
            self.assertFalse(stream.query())
        stream.synchronize()
        assert_close(got, want)

    @torch.no_grad()
    def test_frozen_constants_are_written_before_another_stream_sees_them(self):
        first, second, x = Folded(self.device), Folded(self.device), self.randn(32, 32)
        compiled, want = self.compile(lambda model, x: model(x), freezing=True), second(x)
        compiled(first, x)
        with self.busy_stream() as stream:
            compiled(second, x)
        got = compiled(second, x).cpu()
        stream.synchronize()
        assert_close(got, want.cpu())

    @torch.no_grad()
    def test_frozen_constants_come_from_pytorchs_allocator(self):
        model, x = Folded(self.device), self.randn(32, 32)
        compiled = self.compile(lambda model, x: model(x).sum(), freezing=True)
        compiled(Folded(self.device), x)
        with torch.profiler.profile(profile_memory=True) as profile:
            compiled(model, x)
        kind = "cpu" if self.device == "cpu" else "device"
        kept = sum(getattr(event, f"self_{kind}_memory_usage") for event in profile.events())
        self.assertGreaterEqual(kept, model.weight.nbytes)

    def test_hundreds_of_operands(self):
        pieces = [self.randn(8) for _ in range(600)]
        assert_close(self.compile(lambda x: torch.cat(x) * 2)(pieces), torch.cat(pieces) * 2)


class OnSimulator(Cases, unittest.TestCase):
    device, target = "cpu", "cuda-sim"

    def attention(self, kind):
        from cuda_attention import cuda_attention

        return cuda_attention(kind)

    @contextmanager
    def busy_stream(self):
        from simulated_cuda import Stream

        with (stream := Stream()):
            stream.fall_behind()
            yield stream

    def compile_for_cuda(self, function, inputs, on_cpu=()):
        """Traces on fake CUDA tensors, as far as that goes without a GPU: not through autograd."""
        from nvprims import _options, _torch
        from nvprims._calling import executable
        from nvprims._importing import decompositions
        from nvprims._importing.program import import_graph
        from torch._subclasses.fake_tensor import FakeTensorMode
        from torch.fx.experimental.proxy_tensor import make_fx

        table = decompositions.decompositions()
        with FakeTensorMode(), _torch.enable_python_dispatcher(), torch.no_grad():
            devices = ("cpu" if i in on_cpu else "cuda" for i in range(len(inputs)))
            fakes = [torch.empty(x.shape, dtype=x.dtype, device=d) for x, d in zip(inputs, devices)]
            graph = make_fx(torch.func.functionalize(function), table)(*fakes)
        program = import_graph(graph, _options.Options(fallback=False))
        self.assertEqual(program.device.type, "cuda")
        # Compiled code has no argument that a real call would have to move to the GPU.
        self.assertFalse({argument.source for argument in program.plan.arguments} & {*on_cpu})
        module = native.compile_module(program.mlir, self.target, None, None)
        run = executable.link(program.plan, module, torch.device("cpu")).run
        return lambda *args: run([*args])

    def test_triton_kernel_gets_eagers_tensors(self):
        from torch._higher_order_ops import triton_kernel_wrap as wrap
        from torch.fx.experimental.proxy_tensor import make_fx

        launches = []

        class AddOne:
            arg_names = ("source", "target", "n")

            def __getitem__(self, grid):
                def launch(source, target, n):
                    launches.append((grid, source.stride(), n))
                    torch.add(source, 1, out=target)

                return launch

        names = {
            "kernel_idx": wrap.kernel_side_table.add_kernel(AddOne()),
            "constant_args_idx": wrap.kernel_side_table.add_constant_args({}),
            "grid": [(4, 1, 1)],
            "tma_descriptor_metadata": {},
            "tensors_to_clone": ["target"],
        }

        def function(x):
            tensors = {"source": x.sin().t(), "target": torch.empty_like(x.t()), "n": 12}
            return [wrap.triton_kernel_wrapper_functional(kwargs=tensors, **names)["target"] * 2]

        x = self.randn(3, 4)
        graph = make_fx(function, tracing_mode="fake")(x)
        got = backend(graph, [x], options={"target": self.target})(x)
        assert_close(got[0], (x.sin().t() + 1) * 2)
        self.assertEqual(launches, [((4, 1, 1), (1, 4), 12)])

    def test_pieces_run_on_their_streams_and_in_order(self):
        from simulated_cuda import Stream
        from torch._dynamo import graph_bytecode_inputs as objects

        side, graph = Stream(), torch.fx.Graph()
        # As Dynamo captures: `with side: y = x * 2`, `side.synchronize()`, `return y + 1`.
        stream = graph.call_function(objects.get_external_object_by_index, (7,))
        y = graph.call_method("mul", (graph.placeholder("x"), 2))
        y.meta["custom"] = {"stream": 7}
        was_done = graph.call_method("query", (stream,))
        graph.call_method("synchronize", (stream,))
        graph.output((graph.call_method("add", (y, 1)), was_done))
        x = self.randn(100)
        compiled = backend(torch.fx.GraphModule({}, graph), [x], options={"target": self.target})
        objects.index_to_external_object_weakref[7] = lambda: side
        self.addCleanup(objects.index_to_external_object_weakref.pop, 7, None)
        compiled(x)
        side.fall_behind()
        assert_close(compiled(x), (x * 2 + 1, False))

    def test_dynamos_own_streams_are_followed(self):
        side = torch.Stream("cpu")

        def function(x):
            y = x @ x
            with side:
                z = y.tanh()
            return z + y

        x = self.randn(8, 8).requires_grad_()
        torch._dynamo.utils.counters.clear()
        assert_close(with_gradients(self.compile(function), x), with_gradients(function, x))
        self.assertEqual(torch._dynamo.utils.counters["stats"]["unique_graphs"], 1 + 3)


@unittest.skipUnless(torch.cuda.is_available(), "PyTorch finds no CUDA device")
class OnGpu(Cases, unittest.TestCase):
    device = target = "cuda"

    def attention(self, kind):
        return sdpa_kernel(getattr(SDPBackend, f"{kind.upper()}_ATTENTION"))

    @contextmanager
    def busy_stream(self):
        torch.cuda.synchronize()
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            torch.cuda._sleep(10**9)
            yield stream

    def compile_for_cuda(self, function, inputs, on_cpu=()):
        torch._dynamo.reset()
        return self.compile(function)

    def test_gradients_of_ops_that_only_cuda_has(self):
        cases = [
            (
                nn.Sequential(nn.Conv2d(4, 8, 3), nn.BatchNorm2d(8), nn.GroupNorm(2, 8)),
                (4, 4, 8, 8),
            ),
            (nn.Sequential(nn.RMSNorm(16), nn.LogSigmoid()), (8, 16)),
            (nn.GRUCell(16, 16), (8, 16)),
        ]
        for model, shape in cases:
            x, compiled = self.randn(*shape), self.compile(model.cuda(), fallback=True)
            assert_close(with_gradients(compiled, x), with_gradients(model, x), **CLOSE)

    def test_triton_kernel(self):
        global tl
        import triton
        import triton.language as tl

        @triton.jit
        def halve(source, target, WIDTH: tl.constexpr):
            places = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
            tl.store(target + places, tl.load(source + places) / 2)

        def function(x):
            y = torch.empty_like(x)
            halve[(8,)](x.cos(), y, WIDTH=64)
            return y + 1

        x = self.randn(512)
        assert_close(self.compile(function, fallback=True)(x), function(x))

    def test_streams_inside_a_graph(self):
        side = torch.cuda.Stream()

        def function(x):
            y = x @ x
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                z = (y @ x).tanh()
            torch.cuda.current_stream().wait_stream(side)
            return z + y

        x = self.randn(2048, 2048) / 45
        assert_close(self.compile(function)(x), function(x), **CLOSE)

    def test_kernel_stays_after_an_event(self):
        event, x = torch.cuda.Event(), torch.zeros(1000, device="cuda")
        compiled = self.compile(lambda x: (event.wait(), x + 1)[1])
        event.record()
        compiled(x)
        with self.busy_stream():
            x.fill_(5)
            event.record()
        assert_close(compiled(x), torch.full_like(x, 6))

    def test_many_faults_cost_no_more_than_one(self):
        compiled = self.compile(lambda table, index: table.gather(0, index))
        table, index = self.randn(10), torch.ones(1 << 22, dtype=torch.long, device="cuda")
        bad = index + 100
        compiled(table, index).cpu()
        start = time.monotonic()
        with self.assertRaises(IndexError):
            compiled(table, bad)[:1].cpu()
            compiled(table, index)
        self.assertLess(time.monotonic() - start, 0.1)
