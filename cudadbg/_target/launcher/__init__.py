"""The warm worker that launches kernels from Python, on either device."""
