"""Catch CUDA hangs from a notebook cell."""
