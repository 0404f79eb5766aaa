"""Puts the probes into a module's text."""

from cudadbg._artifacts import ProbedModule


def probe_module(ptx: str, *, instrument: bool = True, first_site: int = 0) -> ProbedModule:
    """Never raises: PTX that is not understood comes back unprobed, with a note.

    Modules that are linked together must not share site numbers: pass the previous one's `first_site + site_count`.
    """
    raise NotImplementedError
