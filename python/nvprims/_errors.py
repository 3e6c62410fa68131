"""The exceptions of the package."""


class CompileError(RuntimeError):
    """A program could not be compiled."""

    __module__ = "nvprims"


class Unsupported(Exception):
    """An op has no lowering for these arguments. The message says why."""


class NeedsEager(Exception):
    """A captured graph has to run as it is. The message says why."""
