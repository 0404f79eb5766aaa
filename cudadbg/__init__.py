"""Runs CUDA code and, when it hangs, shows which threads are stuck, where and why.

In a notebook, `%load_ext cudadbg` and then `%%cuda`. From Python, `run` a whole program or `compile` kernels.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from cudadbg._errors import CompileError, CudadbgError, SetupError, UnsupportedError, UsageError

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from cudadbg._frontend.api import compile, run
    from cudadbg._frontend.debugger.api import Debugger, debug, debugger
    from cudadbg._frontend.launching.kernels import Kernel, Kernels
    from cudadbg._frontend.magics import set_defaults
    from cudadbg._frontend.outcome import FaultError, FindingError, HangError, RunError, Stopped, last
    from cudadbg._views.report import Report

__all__ = [
    "CompileError",
    "CudadbgError",
    "Debugger",
    "FaultError",
    "FindingError",
    "HangError",
    "Kernel",
    "Kernels",
    "Report",
    "RunError",
    "SetupError",
    "Stopped",
    "UnsupportedError",
    "UsageError",
    "compile",
    "debug",
    "debugger",
    "last",
    "run",
    "set_defaults",
]

for _public in (CompileError, CudadbgError, SetupError, UnsupportedError, UsageError):
    _public.__module__ = __name__  # as tracebacks should name them

# Imported on first use: every worker process and every pytest session imports this package.
_HOMES = {
    "Debugger": "_frontend.debugger.api",
    "Stopped": "_frontend.outcome",
    "debug": "_frontend.debugger.api",
    "debugger": "_frontend.debugger.api",
    "FaultError": "_frontend.outcome",
    "FindingError": "_frontend.outcome",
    "HangError": "_frontend.outcome",
    "Kernel": "_frontend.launching.kernels",
    "Kernels": "_frontend.launching.kernels",
    "Report": "_views.report",
    "RunError": "_frontend.outcome",
    "compile": "_frontend.api",
    "last": "_frontend.outcome",
    "run": "_frontend.api",
    "set_defaults": "_frontend.magics",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cudadbg' has no attribute {name!r}")
    return getattr(importlib.import_module(f"cudadbg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Called by `%load_ext cudadbg`."""
    from cudadbg._frontend.magics import CudaMagics, protect_cells

    shell.register_magics(CudaMagics)
    protect_cells(shell)
