"""Gets between a library and its own functions."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import pkgutil
import sys
import threading
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class HookMoved(Exception):
    """The message names what this version of the library lacks."""


def find(name: str, *parameters: str) -> Any:
    """The object with a name like "package.module:Class.method", which must have these parameters."""
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        raise HookMoved(name.replace(":", ".")) from None
    if missing := [each for each in parameters if each not in inspect.signature(found).parameters]:
        raise HookMoved(f"{name.replace(':', '.')}({', '.join(missing)})")
    return found


def wrap(wrappers: Mapping[str, Callable[..., Any]]) -> None:
    """Replaces all of the named functions, or none. A wrapper takes the original, and then its arguments."""
    originals = {name: find(name) for name in wrappers}
    for name, wrapper in wrappers.items():
        split = max(name.rfind("."), name.rfind(":"))
        setattr(find(name[:split]), name[split + 1 :], _wrapped(originals[name], wrapper))


def _wrapped(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(original)(lambda *args, **named: wrapper(original, *args, **named))


def after_import(callbacks: Mapping[str, Callable[[], None]]) -> None:
    """Calls each once its module is imported. Importing it here would be slow, and come before the script's set-up."""
    finder = _Finder(callbacks)
    sys.meta_path.insert(0, finder)
    for name in callbacks.keys() & sys.modules.keys():
        finder.callbacks.pop(name)()


class _Finder:
    def __init__(self, callbacks: Mapping[str, Callable[[], None]]) -> None:
        self.callbacks = dict(callbacks)
        self._searching: set[tuple[int, str]] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        search = threading.get_ident(), name
        if name not in self.callbacks or search in self._searching:
            return None
        self._searching.add(search)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching.remove(search)
        if spec and spec.origin and spec.loader:  # a mere folder of that name has no origin
            spec.loader = _Loader(spec.loader, lambda: self.callbacks.pop(name, lambda: None)())  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, loaded: Callable[[], None]) -> None:
        self._loader, self._loaded = loader, loaded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._loaded()
