"""The runtime's functions, by area. Each takes its C arguments as unsigned words, with small structs flattened."""

from cudadbg._cpu.runtime.api import (
    allocation,
    blas_routines,
    capture,
    copies,
    graphs,
    launches,
    nodes,
    pools,
    queries,
    streams,
    textures,
)
from cudadbg._cpu.runtime.api.registry import CALLS

__all__ = [
    "CALLS",
    "allocation",
    "blas_routines",
    "capture",
    "copies",
    "graphs",
    "launches",
    "nodes",
    "pools",
    "queries",
    "streams",
    "textures",
]
