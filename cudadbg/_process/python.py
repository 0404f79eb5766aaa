"""Starts one of this package's modules in a new interpreter."""

import gc
import importlib
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

PACKAGE_HOME = str(Path(__file__).parents[2])
_BLAS_SPIN = "OPENBLAS_THREAD_TIMEOUT"  # the logarithm of the cycles for which an idle thread spins


def hidden_from_debugpy() -> AbstractContextManager[object]:
    """With a notebook's Python debugger on, an interpreter that is started outside this would wait for it for ever."""
    return sys.modules["pydevd"].skip_subprocess_arg_patch() if "pydevd" in sys.modules else nullcontext()


def serving_command(module: str, descriptors: list[int], *flags: str) -> list[str]:
    """Calls the module's `main` with the descriptors.

    The path leaves out the working folder, where a user's `queue.py` could stand in for a library.
    """
    boot = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve({module!r}, {descriptors})"
    return [sys.executable, *flags, "-c", boot, *filter(None, sys.path), PACKAGE_HOME]


def serve(module: str, descriptors: list[int]) -> None:
    gc.disable()  # imports leave no garbage to find
    quieten_blas()
    main = importlib.import_module(module).main
    if _BLAS_SPIN not in os.environ:
        os.unsetenv(_BLAS_SPIN)  # a user's program may run in this process
    gc.freeze()
    gc.enable()
    main(*descriptors)


def quieten_blas() -> None:
    """Before NumPy is imported, or its threads spin on every core for a while. A Child does not inherit this."""
    if _BLAS_SPIN not in os.environ:
        os.putenv(_BLAS_SPIN, "16")
