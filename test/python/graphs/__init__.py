"""Tests that run MLIR text through the C API, with eager PyTorch as the oracle."""
