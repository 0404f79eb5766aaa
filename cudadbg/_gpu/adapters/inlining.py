"""Gives Triton's PTX the `inlined_at` and function names that nvcc would write.

Older versions tell where code was inlined only in comments, so a thread inside `tl.sum` would have no line in the
user's file. Newer ones call every inlined function by the kernel's name.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from itertools import pairwise

from cudadbg._ptx.files import file_table

# As in `.loc 2 170 27  // standard.py:170:27 @[ standard.py:191:40 @[ script.py:15:14 ] ]`.
_COMMENTED = re.compile(r"^[ \t]*\.loc\s+(\d+)\s+(\d+)\s+(\d+)[ \t]*//.*?( @\[ .*)", re.M)
_CALLER = re.compile(r"@\[ (.+?):(\d+)(?::(\d+))? (?=@\[|\])")
_NAMED = re.compile(r"(\.loc\s+(\d+)\s+(\d+)\s+\d+, function_name )[^,]*")
_STRINGS = re.compile(r"\.section\s+\.debug_str\s*\{([^}]*)")


def with_call_chains(ptx: str, function_at: Callable[[str, int], str]) -> str:
    """`function_at` names the function at a path and a line."""
    paths = file_table(ptx)
    numbers = {posixpath.basename(path): number for number, path in sorted(paths.items(), reverse=True)}
    labels: dict[str, str] = {}

    def named(found: re.Match[str]) -> str:
        name = function_at(paths[int(found[2])], int(found[3]))
        return found[1] + labels.setdefault(name, f"$L__inlined{len(labels)}")

    ptx = _NAMED.sub(named, _COMMENTED.sub(lambda found: _directives(found, numbers), ptx))
    if not labels:
        return ptx
    strings = "".join(f"\n{label}:\n.b8 {','.join(map(str, name.encode()))},0\n" for name, label in labels.items())
    ptx = ptx if _STRINGS.search(ptx) else f"{ptx}\n.section .debug_str\n{{\n}}\n"
    return _STRINGS.sub(lambda found: found[0] + strings, ptx, count=1)


def _directives(found: re.Match[str], numbers: dict[str, int]) -> str:
    """Outermost first, since ptxas must have seen a place before code is inlined at it."""
    places = [f"{found[1]} {found[2]} {found[3]}"]
    for name, line, column in _CALLER.findall(found[4]):
        # `.file` spells each byte of another script in octal.
        spelled = re.sub(rb"[\x80-\xff]", lambda byte: b"\\%03o" % byte[0][0], name.encode()).decode()
        if spelled in numbers:  # a file that only calls others is not in the table
            places.insert(0, f"{numbers[spelled]} {line} {column or 0}")
    inlined = (f".loc {inner}, function_name ?, inlined_at {outer}" for outer, inner in pairwise(places))
    return "\n".join([f".loc {places[0]}", *inlined])
