"""Acts on a library as soon as the script has imported it."""

from __future__ import annotations

import importlib.util
import sys
import threading
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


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
