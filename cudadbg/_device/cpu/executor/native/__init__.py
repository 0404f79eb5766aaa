"""The device's scheduler and services, in a subset of Python that `compiler` turns into LLVM IR.

They must run at native speed on machines that have no C compiler. See `language` for the subset.
"""
