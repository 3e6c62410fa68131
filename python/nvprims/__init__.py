"""An MLIR tensor compiler for PyTorch.

`torch.compile(model, backend="nvprims")` needs no import of this package.
"""

from ._backend import backend
from ._errors import CompileError
from ._export import aot_compile, export
from ._load import load

__all__ = ["CompileError", "aot_compile", "backend", "export", "load"]
