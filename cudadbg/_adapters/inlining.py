"""Turns the comments in which LLVM tells where code was inlined into the `inlined_at` that nvcc would write.

Without it, a thread inside `tl.sum` would have no line in the user's file.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable

from cudadbg._build.tree import file_table

# As in `.loc 2 170 27  // standard.py:170:27 @[ standard.py:191:40 @[ script.py:15:14 ] ]`.
_INLINED = re.compile(r"^[ \t]*\.loc\s+(\d+)\s+(\d+)\s+(\d+)[ \t]*//.*?( @\[ .*)", re.M)
_CALLER = re.compile(r"@\[ (.+?):(\d+)(?::(\d+))? (?=@\[|\])")


def with_inlined_at(ptx: str, function_at: Callable[[str, int], str]) -> str:
    """`function_at` names the function at a path, as `.file` spells it, and a line."""
    paths = file_table(ptx)
    numbers = {posixpath.basename(path): number for number, path in sorted(paths.items(), reverse=True)}
    labels: dict[str, str] = {}

    def directives(found: re.Match[str]) -> str:
        places = [(int(found[1]), int(found[2]), int(found[3]))]
        for name, line, column in _CALLER.findall(found[4]):
            # `.file` spells each byte of another script in octal.
            spelled = re.sub(rb"[\x80-\xff]", lambda byte: b"\\%03o" % byte[0][0], name.encode()).decode()
            if spelled in numbers:  # a file that only calls others is not in the table
                places.append((numbers[spelled], int(line), int(column or 0)))
        lines = [".loc {} {} {}".format(*places[-1])]
        for inner, outer in zip(places[-2::-1], places[:0:-1], strict=True):
            label = labels.setdefault(function_at(paths[inner[0]], inner[1]), f"$L__inlined{len(labels)}")
            lines.append(".loc {} {} {}, function_name {}, inlined_at {} {} {}".format(*inner, label, *outer))
        return "\n".join(lines)

    ptx = _INLINED.sub(directives, ptx)
    strings = "".join(f"{label}:\n.b8 {','.join(map(str, name.encode()))},0\n" for name, label in labels.items())
    return f"{ptx}\n.section .debug_str\n{{\n{strings}}}\n" if labels else ptx
