"""Runs a Python script on the GPU, and probes the kernels that Triton, CuPy and Numba compile in it."""
