"""Random blocks around a depthwise convolution, which the CPU takes in bands of rows."""

import random

import pytest
import torch
from harness import compile_strictly
from torch import nn
from torch.testing import assert_close


def make_block(rng):
    width, (rows, stride) = rng.choice([64, 72, 100]), rng.choice([(3, 1), (3, 2), (2, 1), (1, 2)])
    padding, dilation = rng.choice([0, 1, 3]), rng.choice([1, 2])
    # Sixteen rows come out, whatever goes in.
    height = 15 * stride + (rows - 1) * dilation + 1 - 2 * padding + rng.randrange(stride)
    widen = [nn.Conv2d(20, width, 1), rng.choice([nn.ReLU6, nn.SiLU])()]
    filtered = nn.Conv2d(width, width, (rows, 3), (stride, 1), (padding, 1), dilation, groups=width)
    narrow = [nn.Hardswish(), nn.Conv2d(width, 24, 1)]
    before, after = rng.choice([(widen, narrow), (widen, []), ([], narrow)])
    return nn.Sequential(*before, filtered, *after), (16, 20 if before else width, height, 61)


@pytest.mark.parametrize("seed", range(10))
@torch.no_grad()
def test_bands_match_eager(seed):
    rng = random.Random(seed)
    dtype, tolerance = rng.choice([(torch.float32, 1e-5)] * 2 + [(torch.bfloat16, 2e-2)])
    block, shape = make_block(rng)
    layout = rng.choice([torch.channels_last, torch.contiguous_format])
    x = torch.randn(shape, dtype=dtype).contiguous(memory_format=layout)
    x[1, 0, 0, 3] = x[2, 0, -1, 3] = torch.nan
    compiled = compile_strictly(block.to(dtype), freezing=True, target="cpu")
    got, want = compiled(x), block(x)
    assert_close(got, want, atol=tolerance, rtol=tolerance, equal_nan=True, check_stride=True)
    with torch.profiler.profile() as profile:
        compiled(x)
    assert "nvprims_tasks" in {event.name for event in profile.events()}
