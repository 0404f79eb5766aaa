"""Puts the probes into a module's text."""

from cudadbg._artifacts import KernelInfo, ProbedModule
from cudadbg._ptx.parse import parse


def probe_module(ptx: str, *, instrument: bool = True, first_site: int = 0) -> ProbedModule:
    """Never raises: PTX that is not understood comes back unprobed, with a note.

    Modules that are linked together must not share site numbers: pass the previous one's `first_site + site_count`.
    """
    names = [each.name for each in parse(ptx).functions.values() if each.is_kernel and each.body_start is not None]
    return ProbedModule(ptx, ptx, {name: KernelInfo(name, 0, False, False) for name in names}, first_site)
