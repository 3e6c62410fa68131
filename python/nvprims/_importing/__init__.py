"""Turns an ATen graph into MLIR text."""
