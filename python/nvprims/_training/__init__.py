"""Splits a joint graph into forward and backward."""
