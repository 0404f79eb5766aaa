"""The explanations of a hang. Every module here is loaded, so a new one needs no other change."""

import importlib
import pkgutil

from cudadbg._causes.rules.base import RULES, Grounds, Rule

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["RULES", "Grounds", "Rule"]
