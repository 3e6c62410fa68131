"""Compiles MLIR, and calls the result on tensors."""
