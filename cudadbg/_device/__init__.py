"""Runs probed code in a worker process, on a GPU or on the CPU."""
