"""Kernels as Python objects: from a call's arguments to a launch in the warm worker, and back."""
