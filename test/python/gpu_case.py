"""What the tests that run both on the simulator and on a GPU have in common."""

import torch


class GpuCase:
    device: str
    target: str
    options = {"fallback": False}

    def setUp(self):
        torch._dynamo.reset()
        torch.manual_seed(0)

    def compile(self, function, dynamic=False, **options):
        options = {"target": self.target, **self.options, **options}
        return torch.compile(
            function, backend="nvprims", fullgraph=True, dynamic=dynamic, options=options
        )

    def randn(self, *shape, **settings):
        return torch.randn(*shape, device=self.device, **settings)
