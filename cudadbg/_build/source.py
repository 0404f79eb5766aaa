"""Reads source as people save it, and separates its code from comments and strings."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from cudadbg._artifacts import SourceFile
from cudadbg._errors import UsageError

MAX_SOURCE_BYTES = 16 << 20
HEADER_SUFFIXES = frozenset({".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".tcc", ".ipp"})
HOST_SUFFIXES = frozenset({".c", ".cc", ".cpp", ".cxx"})

DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|.)*", re.M)
COMPUTED_INCLUDE = re.compile(r'(?:#[ \t]*include\b|__has_include\s*\()[ \t]*[^"< \t]')
_QUOTED_INCLUDE = re.compile(r'((?:#[ \t]*include|__has_include\s*\()[ \t]*")([^"\n]+)(?=")')
_NOT_CODE = re.compile(
    r"""//(?:\\\n|.)*
    | /\*[\s\S]*?(?:\*/|\Z)
    | (?<!\w)(?:u8|[uUL])?R"(?P<fence>[^\s()\\]{0,16})\([\s\S]*?(?:\)(?P=fence)"|\Z)
    | "(?:[^"\\\n]|\\[\s\S])*"?
    | (?P<number>(?<!\w)\d\w*(?:'\w+)+)
    | '(?:[^'\\\n]|\\[\s\S]){1,12}'
    """,
    re.X,
)
_LINE_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:line\b|\d)(?:\\\n|.)*", re.M)


def read_source(path: str | os.PathLike[str]) -> SourceFile:
    name = Path(path).name or os.fspath(path)
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {os.fspath(path)}: {error.strerror}.") from None
    _check_size(name, len(data))
    source = make_source(name, data.decode("utf-8-sig", errors="replace"))
    return source if source.data == data else replace(source, saved=data)


def for_compiler(data: bytes) -> str:
    """A file as g++ sees it, with no byte-order mark and Unix line endings. `surrogateescape` gives its bytes back."""
    return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", errors="surrogateescape"))


def make_source(name: str, text: str) -> SourceFile:
    """Gives the text Unix line endings and a final newline, and drops a byte-order mark. No line changes its number."""
    _check_size(name, len(text))
    if "\0" in text:
        raise UsageError(f"{name} is not UTF-8 text: it may be UTF-16, or a compiled file. Save the source as UTF-8.")
    text = re.sub(r"\r\n?", "\n", re.sub("^(\\s*)\ufeff", r"\1", text))
    name, text = (each.encode(errors="replace").decode() for each in (name, text))  # lone surrogates
    return SourceFile(name, text if text.endswith("\n") else f"{text}\n")


def make_sources(sources: Sequence[SourceFile]) -> list[SourceFile]:
    """Of two with one name, the later stays."""
    _check_size("The source", sum(len(source.text) for source in sources))
    for source in sources:
        if not source.name or os.path.isabs(source.name) or ".." in Path(source.name).parts or "\0" in source.name:
            raise UsageError(f"{source.name!r} cannot be the name of a source file.")
    return list({each.name: replace(make_source(each.name, each.text), saved=each.saved) for each in sources}.values())


def is_header(source: SourceFile) -> bool:
    return Path(source.name).suffix.lower() in HEADER_SUFFIXES


def code_only(text: str) -> str:
    """The text with comments, strings and character literals blanked, and everything else in its place."""
    return _NOT_CODE.sub(lambda found: found[0] if found["number"] else blank(found[0]), text)


def blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def without_line_directives(text: str) -> str:
    """Drops `#line`, so that the compiler numbers lines as the user sees them."""
    if not _LINE_DIRECTIVE.search(text):
        return text
    pieces, position = [], 0
    for found in _LINE_DIRECTIVE.finditer(code_only(text)):
        # A comment may start on the directive's line and end on a later one.
        body = text[found.start() : found.end()].partition("/*")[0]
        start = found.start() + found[0].index("#")
        end = max(start, found.start() + len(body)) if body.lstrip().startswith("#") else found.end()
        pieces += [text[position:start], blank(text[start:end])]
        position = end
    return "".join([*pieces, text[position:]])


def with_includes_renamed(text: str, rename: Callable[[str], str]) -> str:
    """Changes the names in `#include "name"` and `__has_include("name")`."""
    code = code_only(text) if _QUOTED_INCLUDE.search(text) else text
    return _QUOTED_INCLUDE.sub(lambda it: it[0] if code[it.start()] == " " else it[1] + rename(it[2]), text)


def with_bytes_escaped(preprocessed: str) -> str:
    """Spells each byte of a literal that is not UTF-8 as an octal escape, which means the same.

    g++ and NVRTC take such bytes as they are, but the front end of nvcc 13.0 refuses them.
    """

    def escape(found: re.Match[str]) -> str:
        return found[0] if len(found[0]) > 1 else f"\\{ord(found[0]) - 0xDC00:03o}"

    def literal(found: re.Match[str]) -> str:
        return re.sub(r"\\.|[\udc80-\udcff]", escape, found[0]) if found[0][0] in "\"'" else found[0]

    return _NOT_CODE.sub(literal, preprocessed) if re.search(r"[\udc80-\udcff]", preprocessed) else preprocessed


def _check_size(name: str, size: int) -> None:
    if size > MAX_SOURCE_BYTES:
        raise UsageError(f"{name} is larger than the limit of {MAX_SOURCE_BYTES >> 20} MB for source.")
