"""The one debugger of a notebook or a script. It is loaded when it is first wanted."""

from __future__ import annotations

import atexit
import importlib
from collections.abc import Callable
from typing import Any

_commands: Any = None
prepare: Callable[[], object] | None = None  # the magics' own: it hands the debugger the latest cell


def commands() -> Any:
    global _commands
    if _commands is None:
        module = importlib.import_module("cudadbg._frontend.debugger.commands")
        _commands = module.Commands(module.Session())
        atexit.register(_commands.session.close)
    return _commands


def is_loaded() -> bool:
    return _commands is not None
