"""The GPU schedules and runtime against eager PyTorch, on the simulator and on a GPU.

The GPU bundle runs this file where there is no pytest, so it uses unittest.
"""

import threading
import unittest

import torch
import torch.nn.functional as F
from gpu_case import GpuCase
from torch.testing import assert_close
from torch.utils._pytree import tree_map_only


def _exact(tensor):
    return tensor.detach().cpu().double() if tensor.is_floating_point() else tensor.cpu()


class Cases(GpuCase):
    def unaligned(self, x):
        return x.new_empty(x.numel() + 1)[1:].view_as(x).copy_(x)

    def check(self, function, *inputs, compiled=None):
        """Compares with a float64 run on the CPU."""
        got = (compiled or self.compile(function))(*inputs)
        want = function(*tree_map_only(torch.Tensor, _exact, inputs))
        got = tree_map_only(torch.Tensor, _exact, got)
        assert_close(got, want, rtol=1e-4, atol=1e-4, equal_nan=True)

    def test_pointwise_rounds_as_eager_does(self):
        def function(*inputs):
            return [x * y + x for x, y in zip(inputs[::2], inputs[1::2])]

        types = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
        inputs = [self.randn(37, 104, dtype=dtype) for dtype in types for _ in range(2)]
        assert_close(self.compile(function)(*inputs), function(*inputs), rtol=0, atol=0)

    def test_math_functions_on_special_values(self):
        names = "acos asin atan atanh cos cosh erf erfc exp expm1 lgamma log log10 log1p log2"
        names += " reciprocal rsqrt sin sinh sqrt tan tanh"

        def function(x):
            return [getattr(torch, name)(x) for name in names.split()]

        special = [
            0.0,
            -0.0,
            1.0,
            -1.0,
            1e-10,
            1e-30,
            137.5,
            1e10,
            torch.inf,
            -torch.inf,
            torch.nan,
        ]
        x = torch.cat([torch.tensor(special, device=self.device), self.randn(200) * 3])
        assert_close(self.compile(function)(x), function(x), equal_nan=True)

    def test_alignment_changes_no_bit(self):
        compiled = self.compile(lambda x: (x.softmax(-1), x.t().sum(-1), x.sin()))
        x = self.randn(50, 200)
        assert_close(compiled(self.unaligned(x)), compiled(x), rtol=0, atol=0)

    def test_rows_of_many_lengths(self):
        def function(rows):
            return [(x.softmax(-1), F.layer_norm(x, x.shape[-1:]), x.argmax(-1)) for x in rows]

        self.check(function, [self.randn(5, n) + 3 for n in (7, 64, 197, 768, 4096, 20001)])

    def test_few_long_rows_give_the_same_bits_each_time(self):
        def function(x):
            return x.mean(), x.log_softmax(-1), x.var(-1)

        x, compiled = self.randn(2, 150000) + 100, self.compile(function)
        self.check(function, x, compiled=compiled)
        assert_close(compiled(x), compiled(x), rtol=0, atol=0)

    def test_long_softmax_with_infinities(self):
        x = self.randn(4, 20001)
        x[0, :19000], x[1], x[2, 77], x[3] = -torch.inf, -torch.inf, torch.inf, x[3] - 1000
        self.check(lambda x: x.softmax(-1), x)

    def test_columns(self):
        def function(matrices):
            return [(*torch.var_mean(x, 0), x.softmax(0)) for x in matrices]

        self.check(function, [self.randn(*shape) for shape in ((20, 100), (300, 33), (3000, 128))])

    def test_transposes(self):
        def function(pairs):
            return [x + y.transpose(-1, -2) for x, y in pairs]

        shapes = ((64, 96), (33, 70), (100, 36))
        self.check(function, [(self.randn(2, m, n), self.randn(2, n, m)) for m, n in shapes])

    def test_dynamic_sizes(self):
        def function(x, w):
            return F.layer_norm(x, w.shape, w), x.sum(0), x.t().contiguous().tanh()

        compiled = self.compile(function, dynamic=True)
        for rows, columns in ((6, 40), (33, 1001), (130, 7)):
            self.check(function, self.randn(rows, columns), self.randn(columns), compiled=compiled)

    def test_indexing(self):
        def function(table, index):
            picked = table[index]
            return picked.cumsum(0), torch.zeros_like(table).index_add(0, index, picked)

        self.check(function, self.randn(10, 48), torch.randint(10, (30,), device=self.device))

    def test_bad_index_is_an_error(self):
        compiled = self.compile(lambda table, index: table.gather(0, index))
        table, index = self.randn(10), torch.tensor([1, 2, 3], device=self.device)
        with self.assertRaises(IndexError):
            compiled(table, index + 10**9).cpu()
            # A GPU's launches are not waited for, so there the next call reports it.
            compiled(table, index)
        assert_close(compiled(table, index), table[1:4])

    def test_dropout_follows_the_seed(self):
        compiled = self.compile(lambda x: F.dropout(x, 0.25))
        x = torch.ones(200, 100, device=self.device)
        torch.manual_seed(1)
        first, second = compiled(x), compiled(x)
        torch.manual_seed(1)
        self.assertTrue(torch.equal(compiled(x), first))
        self.assertFalse(torch.equal(second, first))
        self.assertAlmostEqual((first == 0).float().mean().item(), 0.25, delta=0.02)

    def check_gradients(self, function, *inputs):
        def differentiate(function, inputs):
            leaves = [x.detach().requires_grad_() for x in inputs]
            result = function(*leaves)
            return result, *torch.autograd.grad(result.sin().sum(), leaves)

        got = differentiate(self.compile(function), inputs)
        want = differentiate(function, map(_exact, inputs))
        assert_close(tuple(map(_exact, got)), want, rtol=1e-3, atol=1e-3)

    def test_norm_backward(self):
        def function(x, w, b):
            return F.layer_norm(x, w.shape, w, b)

        self.check_gradients(function, self.randn(70, 768), self.randn(768), self.randn(768))

    def test_libraries_of_the_host(self):
        def function(x, kernel, bias, weight):
            y = F.conv2d(x, kernel, bias, stride=2, padding=1).tanh()
            y = F.conv_transpose2d(y, kernel, stride=2, output_padding=1).tanh()
            z = F.linear(y, weight, bias)
            return (z @ z.transpose(-1, -2)) / 8

        shapes = ((2, 3, 9, 9), (4, 3, 3, 3), (4,), (4, 12))
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            self.check_gradients(function, *(self.randn(*shape) / 3 for shape in shapes))

    def test_calls_from_other_threads(self):
        compiled, x = self.compile(lambda x: x.softmax(-1)), self.randn(20, 3000)
        want, got = compiled(x), []
        threads = [threading.Thread(target=lambda: got.append(compiled(x))) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert_close(got, [want] * 4, rtol=0, atol=0)


class OnSimulator(Cases, unittest.TestCase):
    device, target = "cpu", "cuda-sim"


@unittest.skipUnless(torch.cuda.is_available(), "PyTorch finds no CUDA device")
class OnGpu(Cases, unittest.TestCase):
    device = target = "cuda"

    def test_runs_on_the_current_stream(self):
        compiled, x = self.compile(lambda x: x + 1), torch.zeros(1000, device="cuda")
        compiled(x)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            torch.cuda._sleep(10**9)
            result = compiled(x.fill_(5))
            self.assertFalse(stream.query(), "the call waited for the stream")
        stream.synchronize()
        assert_close(result, torch.full_like(x, 6))

    def test_more_than_2_to_the_31_elements(self):
        x = torch.ones(2**16 + 1, 2**15, dtype=torch.int8, device="cuda")
        x[-1, -1] = 7
        doubled, largest = self.compile(lambda x: (x + x, x.amax(-1)))(x)
        self.assertEqual(doubled[-1, -2:].tolist(), [2, 14])
        self.assertEqual(largest[-2:].tolist(), [1, 7])
