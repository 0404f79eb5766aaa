"""Joins the PTX of files compiled with -rdc into one module, for the CPU device, which has no linker."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from cudadbg._ptx.files import spelled_file_table

_SYMBOL = re.compile(r"[A-Za-z_$][\w$]*")
_COMMENT_OR_STRING = re.compile(r'//.*|/\*[\s\S]*?\*/|("(?:[^"\\\n]|\\.)*")')
_HEADER = re.compile(r"^[ \t]*\.(?:version|target|address_size)\b.*\n", re.M)
_FILE = re.compile(r"^[ \t]*\.file\b.*\n", re.M)
_FUNCTION = re.compile(r"\.(?:func|entry)\s*(?:\.attribute\([^{;]*?\)\s*)?(?:\([^)]*\)\s*)?([\w$]+)")
_VARIABLE = re.compile(r"([\w$]+)\s*(?:\[\d*\]\s*)*[=;]")


def link_ptx(texts: Sequence[str]) -> str:
    """Needs PTX that nvlink accepts. A name may be used before its definition in the result, so ptxas would not."""
    paths = list(dict.fromkeys(path for text in texts for path in spelled_file_table(text).values()))
    modules = [list(_items(_renumbered(text, paths))) for text in texts]
    shared = {name for items in modules for name, linkage, defines, _ in items if defines and linkage}
    taken = set(shared)
    output, emitted = _HEADER.findall(texts[0]), set()
    for index, items in enumerate(modules):
        private = {name for name, linkage, defines, _ in items if defines and not linkage}
        renamed = {name: f"{name}${index}" for name in private & taken}
        taken |= private
        for name, linkage, defines, text in items:
            if linkage and (name in emitted or (not defines and name in shared)):
                continue
            if linkage:
                emitted.add(name)
            output.append(_renamed(text, renamed, index))
    return "".join([*output, "\n", *(f'.file {number} "{path}"\n' for number, path in enumerate(paths, 1))])


def shared_names(ptx: str) -> dict[str, bool]:
    """Those that link to other files, and whether this one defines each."""
    items = _items(_COMMENT_OR_STRING.sub("", _FILE.sub("", _HEADER.sub("", ptx))))
    return dict(sorted((name, defines) for name, linkage, defines, _ in items if linkage and name))


def _renumbered(text: str, paths: list[str]) -> str:
    """Without comments, header and file table, and with file numbers that index `paths`."""
    numbers = {old: paths.index(path) + 1 for old, path in spelled_file_table(text).items()}
    text = _COMMENT_OR_STRING.sub(lambda found: found[1] or "", _FILE.sub("", _HEADER.sub("", text)))
    return re.sub(r"(\.loc\s+|inlined_at\s+)(\d+)", lambda found: f"{found[1]}{numbers[int(found[2])]}", text)


def _items(text: str) -> Iterator[tuple[str, bool, bool, str]]:
    """Each top-level statement's name, whether other files see it, whether it is a definition, and its text."""
    start = depth = 0
    for mark in re.finditer(r"[{};]", text):
        depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
        if depth or (mark[0] == "}" and text[mark.end() : mark.end() + 1] == ";"):
            continue
        item, start = text[start : mark.end()], mark.end()
        head = item.partition("{")[0]
        first = head.split()[0]
        if first == ".section":
            if ".debug_str" in head:  # it holds the names of inlined functions
                yield "", False, False, item
            continue
        function = _FUNCTION.search(head)
        named = function or _VARIABLE.search(head)
        defines = mark[0] == "}" if function else first != ".extern"
        yield named[1] if named else "", first in (".visible", ".weak", ".extern", ".common"), defines, item


def _renamed(text: str, names: dict[str, str], index: int) -> str:
    text = text.replace("$L__info_string", f"$L__info_string{index}_")
    return _SYMBOL.sub(lambda found: names.get(found[0], found[0]), text) if names else text
