"""Guard pages catch a stray access, to temporaries too."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from .guards import guarded_copy, guarded_host
from .module import Allocator, Module, NvprimsHost

# Each sum needs all of the one before, so both of the first two are temporaries.
SUMS = """
!t = tensor<64x64xf32>
func.func @main(%x: !t) -> !t {
  %a = nvprims.cumsum %x dim 0 : !t
  %b = nvprims.cumsum %a dim 1 : !t
  %c = nvprims.cumsum %b dim 0 : !t
  return %c : !t
}
"""


def run_sums(text, at_end=True, shortfall=0):
    """Returns the sizes that were asked for. Each block is `shortfall` bytes too small."""
    guarded, sizes = guarded_host(at_end), []

    def allocate(state, size):
        sizes.append(size)
        return guarded.allocate(state, size - shortfall)

    host = NvprimsHost(allocate=Allocator(allocate), deallocate=guarded.deallocate)
    x, y = torch.ones(64, 64), torch.empty(64, 64)
    Module(text, "cpu").run([x], [y], host=host)
    assert torch.equal(y, x.cumsum(0).cumsum(1).cumsum(0))
    return sizes


def without_arena(text):
    alias, function = text.strip().split("\n", 1)
    return f"{alias}\nmodule attributes {{nvprims.no_arena}} {{\n{function}\n}}"


@pytest.mark.parametrize("at_end", [True, False])
def test_the_arena_is_one_allocation(at_end):
    assert run_sums(SUMS, at_end) == [2 * 64 * 64 * 4]


def test_without_an_arena_each_temporary_is_one():
    assert run_sums(without_arena(SUMS)) == [64 * 64 * 4] * 2


def test_one_element_past_a_temporary_faults():
    code = "from graphs.test_guards import *; run_sums(without_arena(SUMS), shortfall=4)"
    done = subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1])
    assert done.returncode == -signal.SIGSEGV


def test_a_strided_transposed_conv_stays_within_its_residual():
    text = """
    func.func @main(%x: tensor<65x4x1xf32>, %w: tensor<4x2x3xf32>, %r: tensor<65x2x1xf32>)
        -> tensor<65x2x1xf32> {
      %y = nvtensor.conv %x, %w residual(%r : tensor<65x2x1xf32>) stride [2] padding [1]
          dilation [1] groups 1 transposed output_padding [0]
          : tensor<65x4x1xf32>, tensor<4x2x3xf32> -> tensor<65x2x1xf32>
      return %y : tensor<65x2x1xf32>
    }
    """
    x, w, r, y = map(torch.randn, [(65, 4, 1), (4, 2, 3), (65, 2, 1), (65, 2, 1)])
    Module(text, "cpu").run([x, w, guarded_copy(r, at_end=True)], [y])
    torch.testing.assert_close(y, torch.conv_transpose1d(x, w, stride=2, padding=1) + r)


def test_the_simulator_loads_no_more_than_the_float_that_it_selects():
    text = """
    func.func @main(%x: tensor<3xf32>, %s: tensor<f32>) -> tensor<3xf32> {
      %all = nvprims.broadcast_in_dim %s dims [] : tensor<f32> -> tensor<3xf32>
      %set = nvprims.convert_element_type %all : tensor<3xf32> -> tensor<3xi1>
      %y = nvprims.where %set, %x, %all : tensor<3xf32>
      return %y : tensor<3xf32>
    }
    """
    x, y = torch.randn(3), torch.empty(3)
    Module(text, "cuda-sim").run([guarded_copy(x, at_end=True), torch.tensor(2.0)], [y])
    assert torch.equal(y, x)


@pytest.mark.parametrize("length", [17, 33, 65])
def test_a_truncated_element_alone_in_its_vector_is_stored_at_its_own_width(length):
    text = f"""
    !in = tensor<{length}xf64>
    !out = tensor<{length}xi16>
    func.func @main(%x: !in) -> !out {{
      %a = nvprims.lgamma %x : !in
      %b = nvprims.exp %a : !in
      %y = nvprims.convert_element_type %b : !in -> !out
      return %y : !out
    }}
    """
    x = torch.arange(length, dtype=torch.float64) % 5 + 3.5
    memory = torch.full([length + 8], -1, dtype=torch.int16)
    Module(text, "cpu").run([x], [memory[:length]])
    assert memory.tolist() == x.lgamma().exp().short().tolist() + [-1] * 8


def test_the_last_of_65_rounded_row_reductions_is_stored_at_its_own_width():
    text = """
    !in = tensor<65x7xbf16>
    func.func @main(%x: !in, %z: !in) -> tensor<65xbf16> {
      %a = nvprims.add %x, %z : !in
      %b = nvtensor.activation relu6 %a : !in
      %y = nvprims.var %b dims [1] correction 0.0 : !in -> tensor<65xbf16>
      return %y : tensor<65xbf16>
    }
    """
    x, memory = torch.rand(65, 7).bfloat16(), torch.ones(73).bfloat16()
    Module(text, "cpu").run([x, x], [memory[:65]])
    torch.testing.assert_close(memory[:65], (x + x).var(1, correction=0))
    assert memory[65:].tolist() == [1] * 8
