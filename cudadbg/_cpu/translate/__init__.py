"""Translates PTX to LLVM IR: one function for each segment, which runs it for the lanes of a warp at once."""

from cudadbg._cpu.translate import (
    asynchronous,
    bits,
    collectives,
    comparisons,
    control,
    conversions,
    floats,
    integers,
    matrices,
    memory,
    specials,
    textures,
)

# Importing a family registers its instructions.
FAMILIES = (
    asynchronous,
    bits,
    collectives,
    comparisons,
    control,
    conversions,
    floats,
    integers,
    matrices,
    memory,
    specials,
    textures,
)
