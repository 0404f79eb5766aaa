"""Compiles a subset of Python through LLVM, so that the machine needs no C compiler."""
