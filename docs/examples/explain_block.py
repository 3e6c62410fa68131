"""Explains a transformer block. With a path as its argument, it draws the block there as SVG."""

import sys
from pathlib import Path

import nvprims
import torch
import torch.nn.functional as F
from torch import nn


class Block(nn.Module):
    def __init__(self, width=256, heads=4):
        super().__init__()
        self.heads, self.scale = heads, (width // heads) ** -0.5
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.gate_up, self.down = nn.Linear(width, 4 * width), nn.Linear(2 * width, width)

    def forward(self, x, future):
        h = self.norm1(x)
        qkv = self.qkv(h)
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        scores = q @ k.mT
        scores = (scores * self.scale).masked_fill(future, -torch.inf)
        weights = scores.softmax(-1)
        h = (weights @ v).transpose(1, 2).flatten(2)
        x = x + self.project(h)
        h = self.norm2(x)
        gate, up = self.gate_up(h).chunk(2, -1)
        h = F.silu(gate) * up
        return x + self.down(h)


x, future = torch.randn(1, 128, 256), torch.ones(128, 128, dtype=torch.bool).triu(1)
with torch.no_grad():
    explanation = nvprims.explain(Block(), x, future, options={"freezing": True})
print(explanation)
if len(sys.argv) > 1:
    Path(sys.argv[1]).write_text(explanation.graphs[0].svg)
