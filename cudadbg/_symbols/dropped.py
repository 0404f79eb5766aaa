"""Finds where a variable is out of date. Even with -G, the compiler drops arithmetic whose result is never used."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection


def assigns(text: str, name: str) -> bool:
    alone = _alone(name)
    return bool(re.search(rf"{alone}\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--)\s*{alone}", text))


def is_outdated(
    name: str, declared: int, line: int, reach: int, compiled: Collection[int], text: Callable[[int], str]
) -> bool:
    """At that line, in a function that has code for the `compiled` lines. A loop may have run as far as `reach`."""
    for number in range(reach, declared, -1):
        if not assigns(text(number), name):
            continue
        if number in compiled and number < line:
            return False
        # One that is read afterwards was not dropped for that reason. It cannot be reached, as under `if (false)`.
        is_read = any(_reads(text(each), name) for each in compiled if each > min(number, line - 1))
        if number not in compiled and text(number).rstrip().endswith(";") and not is_read:
            return True
    return False


def _reads(text: str, name: str) -> bool:
    return bool(re.search(rf"{_alone(name)}(?!\s*=(?!=))", text))


def _alone(name: str) -> str:
    return rf"(?<![\w.>]){re.escape(name)}\b"
