"""The device's scheduler and services, in a subset of Python that `dsl` turns into LLVM IR.

They must run at native speed on machines that have no C compiler. See `dsl.language` for the subset.
"""
