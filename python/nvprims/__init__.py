"""An MLIR tensor compiler for PyTorch.

`torch.compile(model, backend="nvprims")` needs no import of this package.
"""

from ._dynamo.backend import backend
from ._errors import CompileError
from ._explain import Explanation, explain
from ._export import aot_compile, export
from ._load import load

__all__ = ["CompileError", "Explanation", "aot_compile", "backend", "explain", "export", "load"]
