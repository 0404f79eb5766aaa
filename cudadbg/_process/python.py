"""Starts one of this package's modules in a new interpreter."""

import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

PACKAGE_HOME = str(Path(__file__).parents[2])


def hidden_from_debugpy() -> AbstractContextManager[object]:
    """With a notebook's Python debugger on, an interpreter that is started outside this would wait for it for ever."""
    return sys.modules["pydevd"].skip_subprocess_arg_patch() if "pydevd" in sys.modules else nullcontext()


def serving_command(module: str, descriptors: list[int], *flags: str) -> list[str]:
    """Calls the module's `main` with the descriptors.

    The path leaves out the working folder, where a user's `queue.py` could stand in for a library.
    """
    boot = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import main; main(*{descriptors})"
    return [sys.executable, *flags, "-c", boot, *filter(None, sys.path), PACKAGE_HOME]
