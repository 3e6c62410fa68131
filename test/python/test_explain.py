import runpy
import sys
from xml.etree import ElementTree

import nvprims
import torch
import torch.nn.functional as F
from harness import ROOT


def test_kernels_lines_and_fallbacks_are_listed():
    def f(x):
        return (x * 2).softmax(-1).matrix_exp()

    explanation = nvprims.explain(f, torch.randn(64, 64))
    text = str(explanation)
    assert "@main: 1 kernel, 1 host call, 48.0 KiB moved" in text
    assert "schedule row_reduction" in text
    assert f"from test_explain.py:{f.__code__.co_firstlineno + 1}" in text
    assert ["aten.linalg_matrix_exp" in fallback for fallback in explanation.fallbacks] == [True]


def test_training_shows_what_backward_keeps():
    explanation = nvprims.explain(torch.nn.Linear(8, 3), torch.randn(5, 8))
    assert [graph.title for graph in explanation.graphs] == [
        "graph 0, forward",
        "graph 0, backward",
    ]
    assert explanation.saved == [("torch.float32 [5, 8]", 160)]


class Stack(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(64, 64) for _ in range(4))
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x, *, count):
        if count:
            self.calls += 1
        for layer in self.layers:
            x = layer(x).softmax(-1)
        return x


def test_modules_are_named_and_steps_timed_with_no_trace_left():
    model = Stack()
    state = torch.get_rng_state()
    for count in (False, True):
        explanation = nvprims.explain(model, torch.ones(32, 64), count=count)
        assert "in layers.0" in explanation.graphs[0].text
        assert "repeat" in explanation.graphs[0].text
        assert "floor" in explanation.graphs[count - 1].text
    assert model.calls == 1 and model.layers[0].weight.grad is None
    assert torch.get_rng_state().equal(state)


def test_it_can_be_called_many_times():
    for size in range(2, 12):
        assert len(nvprims.explain(F.relu, torch.ones(size)).graphs) == 1


def test_picture_of_the_example_quotes_its_source(tmp_path, monkeypatch):
    example, picture = ROOT / "docs" / "examples" / "explain_block.py", tmp_path / "block.svg"
    monkeypatch.setattr(sys, "argv", [str(example), str(picture)])
    runpy.run_path(str(example))
    texts = list(ElementTree.parse(picture).getroot().itertext())
    assert "weights = scores.softmax(-1)" in texts and "amax" in texts


@torch.no_grad()
def test_kernels_that_share_a_launch_say_so():
    weights = [torch.randn(columns, 256) for columns in (256, 64, 32)]
    report = nvprims.explain(lambda x: [x @ w.T for w in weights], torch.randn(1, 256))
    assert str(report).count("shares a launch") == 3
