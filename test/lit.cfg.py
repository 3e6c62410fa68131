# ruff: noqa: F821 (lit provides `config`)
import os
import sys

import lit.formats

config.name = "nvprims"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "python"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.nvprims_build, "test")
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.nvprims_build, "bin"), config.llvm_tools, os.environ["PATH"]]
)
config.substitutions.append(("%python", sys.executable))
config.substitutions.append(("%llvm", os.path.dirname(config.llvm_tools)))
