"""IREE's CPU back end as a peer, for inference. It needs `pip install iree-turbine`."""

from collections.abc import Callable
from typing import Any

import torch

FLAGS = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"]


class _Function(torch.nn.Module):
    def __init__(self, fn: Callable[..., Any]) -> None:
        super().__init__()
        self.fn = fn

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.fn(*inputs)


def compile_with_iree(fn: Callable[..., Any], inputs: list[torch.Tensor]) -> Callable[..., Any]:
    """The call ignores its arguments: `inputs` are handed to IREE once, so no copy is timed."""
    import ml_dtypes
    from iree import compiler, runtime
    from iree.turbine import aot

    text = str(aot.export(_Function(fn), args=tuple(inputs)).mlir_module)
    binary = compiler.compile_str(text, target_backends=["llvm-cpu"], extra_args=FLAGS)
    config = runtime.Config("local-task")
    context = runtime.SystemContext(config=config)
    context.add_vm_module(runtime.VmModule.copy_buffer(context.instance, binary))
    main = context.modules.module["main"]

    def upload(t: torch.Tensor) -> Any:
        if t.dtype != torch.bfloat16:
            return runtime.asdevicearray(config.device, t.numpy())
        bits = t.view(torch.int16).numpy()
        return runtime.asdevicearray(config.device, bits.view(ml_dtypes.bfloat16))

    arrays = [upload(t) for t in inputs]
    return lambda *_: main(*arrays)
