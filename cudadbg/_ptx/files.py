"""The source files that PTX names in its `.file` directives."""

import re

FILE_DIRECTIVE = re.compile(r'^[ \t]*\.file\s+(\d+)\s+"(.*)"', re.M)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|.)", re.S)


def file_table(ptx: str) -> dict[int, str]:
    return {number: unescape(path) for number, path in spelled_file_table(ptx).items()}


def spelled_file_table(ptx: str) -> dict[int, str]:
    """With each path as `.file` has it, escapes and all."""
    first = ptx.find(".file")
    return {int(number): path for number, path in FILE_DIRECTIVE.findall(ptx, ptx.rfind("\n", 0, first) + 1)}


def unescape(path: str) -> str:
    """`.file` holds a C string, in which other scripts are octal bytes."""

    def byte(escape: re.Match[bytes]) -> bytes:
        letters = {b"t": b"\t", b"n": b"\n", b"r": b"\r"}
        return bytes([int(escape[1], 8) & 0xFF]) if escape[1][0] in b"01234567" else letters.get(escape[1], escape[1])

    return _ESCAPE.sub(byte, path.encode(errors="surrogateescape")).decode(errors="surrogateescape")
