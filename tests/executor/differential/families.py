from . import arithmetic, cooperation, matrices, textures

# Each thread of these computes alone, so they can also run with one thread a block.
LANEWISE = [
    arithmetic.integers,
    arithmetic.bits,
    arithmetic.floats,
    arithmetic.approximations,
    arithmetic.halves,
    arithmetic.comparisons,
    arithmetic.conversions,
]
_OTHERS = [
    cooperation.memory,
    cooperation.atomics,
    cooperation.warps,
    cooperation.barriers,
    cooperation.asynchronous,
    matrices.matrices,
    textures.textures,
]
FAMILIES = {family.__name__: family for family in LANEWISE + _OTHERS}
