"""Lays out the source's plain structs, so that a diagnosis can say `queue->head` for a word at an offset.

A layout stops at the first member that is not understood.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cudadbg._card import round_up
from cudadbg._artifacts import Member, SourceFile, Struct
from cudadbg._build.declarations import Declarations, element_of
from cudadbg._build.source import code_only
from cudadbg._ptx.names import split_arguments

_DEEPEST = 4
_NOT_DATA = re.compile(r"\s*(?:$|(?:static|using|typedef|friend|template|enum)\b)")
_UNUSUAL = re.compile(r"\b(?:alignas|__align__|__attribute__|union)\b|#|(?<!:):(?!:)")
_MEMBER = re.compile(r"(?P<type>.*?[\s*>])(?P<name>[A-Za-z_]\w*)\s*(?P<extents>(?:\[[^\]]*\]\s*)*)", re.S)


class Structs:
    def __init__(self, sources: Sequence[SourceFile], declarations: Declarations) -> None:
        self._code = "\n".join(code_only(source.text) for source in sources)
        self._declarations = declarations

    def layout(self, type_: str, depth: int = 0) -> Struct | None:
        """Of a struct, or of the one that a pointer points to."""
        words = re.findall(r"\w+", re.sub(r"<.*>|\b(?:const|volatile|struct|__restrict__)\b", " ", type_))
        heads = list(re.finditer(rf"\b(?:struct|class)\s+{words[-1]}\s*\{{", self._code)) if words else []
        if len(heads) != 1 or type_.count("*") > 1 or depth > _DEEPEST or "pragma pack" in self._code:
            return None
        if any(re.search(r"\bvirtual\b", each) for each in _statements(self._code, heads[0].end())):
            return None
        members: list[Member] = []
        end, align = 0, 1
        for declared in self._members(heads[0].end()):
            inner = declared and self._member(*declared, depth)
            if not inner:
                return Struct(None, align, tuple(members))
            start, align = round_up(end, inner.align), max(align, inner.align)
            members += [replace(each, offset=start + each.offset) for each in inner.members]
            if inner.size is None:
                return Struct(None, align, tuple(members))
            end = start + inner.size
        return Struct(round_up(end, align), align, tuple(members))

    def _members(self, start: int) -> Iterator[tuple[str, str, list[str]] | None]:
        """Each one's type, name and extents; None for one that is not understood."""
        for statement in _statements(self._code, start):
            statement = re.sub(r"\b(?:public|private|protected)\s*:", " ", statement)
            if _NOT_DATA.match(statement) or (
                "(" in statement.partition("=")[0] and not re.search(r"\(\s*\*|align", statement)
            ):
                continue
            base = ""
            for part in split_arguments(statement):
                found = _MEMBER.fullmatch(f"{base} {part.partition('=')[0].strip()}")
                if not found or _UNUSUAL.search(part):
                    yield None
                    return
                base = found["type"].replace("*", " ")
                yield found["type"].strip(), found["name"], re.findall(r"\[([^\]]*)\]", found["extents"])

    def _member(self, type_: str, name: str, extents: list[str], depth: int) -> Struct | None:
        type_, counts = self._declarations.resolve(type_), [self._number(each) for each in extents]
        count = None if None in counts else math.prod(filter(None, counts))
        element = "uint64" if type_.endswith("*") else element_of(type_)
        if element and not element.startswith("complex"):
            size = int(re.sub(r"\D", "", element) or 8) // 8
            points_to = element_of(self._declarations.resolve(type_[:-1].strip())) if type_.endswith("*") else None
            return Struct(count and size * count, size, (Member(name, 0, size, bool(extents), count or 1, points_to),))
        inner = None if element else self.layout(type_, depth + 1)
        if not inner or inner.size is None:
            return None
        members = () if extents else tuple(replace(each, path=f"{name}.{each.path}") for each in inner.members)
        return Struct(count and inner.size * count, inner.align, members)

    def _number(self, text: str) -> int | None:
        text = text.strip()
        if text.isidentifier():
            values = set(re.findall(rf"(?m)\b{text}\s*=\s*(\d+)\s*[;,}}]|#\s*define\s+{text}\s+(\d+)\s*$", self._code))
            text = "".join(values.pop()) if len(values) == 1 else ""
        return int(text) if re.fullmatch(r"[1-9]\d{0,11}", text) else None


def _statements(code: str, start: int) -> Iterator[str]:
    """Those of the body that begins there, without what is in their braces."""
    depth, text, at = 0, "", start
    for mark in re.compile(r"[{};]").finditer(code, start):
        text, at = text + (code[at : mark.start()] if depth == 0 else ""), mark.end()
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        if depth < 0:
            return
        if depth == 0 and (mark[0] == ";" or "(" in text):
            yield text
            text = ""
