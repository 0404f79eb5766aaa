"""Reads declarations from source, for what PTX does not hold: parameter names, and the types of variables.

This is no C++ parser. What it cannot make out, it leaves unknown.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from cudadbg._artifacts import SourceFile
from cudadbg._build.source import DIRECTIVE, blank, code_only
from cudadbg._ptx.names import split_arguments

_ELEMENTS = {
    **{"bool": "bool", "char": "int8", "signed char": "int8", "unsigned char": "uint8"},
    **{"short": "int16", "unsigned short": "uint16", "int": "int32", "unsigned": "uint32"},
    **{"long": "int64", "long long": "int64", "unsigned long": "uint64", "unsigned long long": "uint64"},
    **{f"{sign}int{bits}_t": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{"size_t": "uint64", "uintptr_t": "uint64", "ptrdiff_t": "int64", "intptr_t": "int64", "clock_t": "int64"},
    **{"uint": "uint32", "ushort": "uint16", "ulong": "uint64"},
    **{"float": "float32", "double": "float64", "half": "float16", "__half": "float16"},
    **{"__nv_bfloat16": "bfloat16", "nv_bfloat16": "bfloat16"},
    **{"complex<float>": "complex64", "complex<double>": "complex128"},
}
_DECORATION = r"\b(?:__attribute__|__align__|alignas)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\[\[.*?\]\]"
_IGNORED_WORDS = re.compile(rf"{_DECORATION}|\b(?:__restrict(?:__)?|__grid_constant__|struct|class|enum|typename)\b")
_QUALIFIERS = re.compile(
    r"\b(?:const|volatile|static|extern|inline|constexpr|__(?:device|shared|constant|managed)__)\b"
)
_TYPE_WORDS = frozenset(
    ["bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "void", "const", "volatile"]
)
_DECLARATOR = re.compile(r"(?P<type>.*?[\s*&>.])(?P<name>[^\W\d]\w*)\s*(?P<extents>(?:\[.*\])?)", re.S)
_MAX_DECLARATION = 1 << 14


class Declared(NamedTuple):
    name: str | None
    type: str


class Declarations:
    """The declarations in a program's own files."""

    def __init__(self, sources: Sequence[SourceFile]) -> None:
        self._code = {source.name: code_only(source.text) for source in sources}
        self._line_starts: dict[str, list[int]] = {}

    def parameters(self, function: str, file: str, line: int) -> list[Declared] | None:
        """Of the function whose name is on this line, or just after it."""
        code = self._code.get(file, "")
        start = self._offset(file, line)
        found = re.compile(rf"\b{re.escape(function)}\s*(?:<[^(){{}};]*>\s*)?\(").search(code, start, start + 1000)
        if not found:
            return None
        text = code[found.end() : _closing(code, found.end())]
        text = _IGNORED_WORDS.sub(" ", DIRECTIVE.sub("", text))
        return [_declared(part) for part in split_arguments(text) if part != "void"]

    def variable_type(self, name: str, function: str | None) -> str | None:
        """Of a `__device__` or `__shared__` variable; None if it has several that `function` does not tell apart."""
        found = self._variables.get(name, [])
        if function and len({each for _, _, each in found}) > 1:
            found = [(file, at, each) for file, at, each in found if self._is_inside(file, at, function)]
        types = {each for _, _, each in found}
        return types.pop() if len(types) == 1 else None

    def resolve(self, type_: str) -> str:
        """With the source's own aliases and macros replaced."""
        for _ in range(4):
            type_ = re.sub(r"(?<![\w:])\w+", lambda word: self._aliases.get(word[0]) or word[0], type_[:1000])
        return type_

    @cached_property
    def _aliases(self) -> dict[str, str | None]:
        """None for a name with several meanings, as under `#if`."""
        aliases: dict[str, str | None] = {}
        patterns = (
            r"\btypedef\s+(?P<type>[^;{}()]{1,200}?)\s*\b(?P<name>\w+)\s*;",
            r"\busing\s+(?P<name>\w+)\s*=\s*(?P<type>[^;{}()]{1,200});",
            r"(?m)^[ \t]*#[ \t]*define[ \t]+(?P<name>\w+)[ \t]+(?P<type>[A-Za-z_][\w \t:*<>,]*)$",
        )
        for found in (each for code in self._code.values() for it in patterns for each in re.finditer(it, code)):
            meaning = " ".join(found["type"].split())
            aliases[found["name"]] = meaning if aliases.get(found["name"], meaning) == meaning else None
        return aliases

    @cached_property
    def _variables(self) -> dict[str, list[tuple[str, int, str]]]:
        """Each name's declarations: file, offset and type."""
        variables: dict[str, list[tuple[str, int, str]]] = {}
        for file, whole in self._code.items():
            code = DIRECTIVE.sub(lambda found: blank(found[0]), whole)
            for space in re.finditer(r"\b__(?:device|shared|constant|managed)__\b", code):
                before = re.split(r"[;{})]", code[max(0, space.start() - 200) : space.start()])[-1]
                statement = before + code[space.start() : space.start() + _MAX_DECLARATION].partition(";")[0]
                for name, type_ in _declared_variables(statement):
                    variables.setdefault(name, []).append((file, space.start(), type_))
        return variables

    def _is_inside(self, file: str, offset: int, function: str) -> bool:
        code = self._code[file]
        heads = re.finditer(rf"\b{re.escape(function)}\s*\([^;{{}}]*\{{", code[:offset])
        return any(offset < _closing(code, head.end(), "{}") for head in heads)

    def _offset(self, file: str, line: int) -> int:
        if file not in self._line_starts:
            self._line_starts[file] = [0, *(found.end() for found in re.finditer("\n", self._code.get(file, "")))]
        starts = self._line_starts[file]
        return starts[max(0, min(line, len(starts)) - 1)]


def element_of(type_: str) -> str | None:
    """The NumPy name of a scalar, or of what a pointer or an array holds."""
    if type_.count("*") > 1:
        return None
    if re.search(r"\)\s*\(", type_):  # a pointer to a function
        return None
    bare = re.sub(r"\[.*\]|\(\s*\*[^)]*\)|[*&]|\b\w+::|::", " ", _QUALIFIERS.sub(" ", _IGNORED_WORDS.sub(" ", type_)))
    if atomic := re.fullmatch(r"\s*atomic\s*<([^,<>]+)[^<>]*>\s*", bare):
        bare = atomic[1]
    words = re.sub(r"\s*([<>])\s*", r"\1", bare).split()
    if set(words) <= _TYPE_WORDS and "char" not in words:
        words = [word for word in words if word not in ("int", "signed")] or ["int"][: len(words)]
    return _ELEMENTS.get(" ".join(sorted(words, key=lambda word: not word.endswith("signed"))))


def kernel_templates(source: SourceFile) -> Iterator[str]:
    """The names of the source's `__global__` templates, with their namespaces."""
    code = DIRECTIVE.sub(lambda found: blank(found[0]), code_only(source.text))
    scopes: list[str] = []
    start = 0
    for mark in re.finditer(r"[{};]", code):
        head, start = code[start : mark.start()], mark.end()
        if mark[0] == "}":
            scopes = scopes[:-1]
        elif mark[0] == "{":
            if "__global__" in head and re.search(r"\btemplate\s*<\s*[^\s>]", head):
                called = re.findall(r"(\w+)\s*\(", head.partition("__global__")[2])
                if name := next((each for each in called if not re.fullmatch(r"__\w+__", each)), None):
                    yield "::".join([*filter(None, scopes), name])
            namespace = re.search(r"\bnamespace\s+([\w:]+)\s*$", head)
            scopes.append(namespace[1] if namespace else "")


def _declared(parameter: str) -> Declared:
    text = " ".join(re.sub(r"=[^<>]*$", "", parameter).split())
    if wrapped := re.search(r"\(\s*\*\s*(?:const\s+)?(\w+)\s*\)", text):  # `float (*rows)[4]`
        return Declared(wrapped[1], text[: wrapped.start(1)] + text[wrapped.end(1) :])
    found = _DECLARATOR.fullmatch(text)
    if not found or found["name"] in _TYPE_WORDS or not _QUALIFIERS.sub("", found["type"]).strip():
        return Declared(None, text)
    return Declared(found["name"], re.sub(r"\s+\*", "*", found["type"].strip()) + ("*" if found["extents"] else ""))


def _declared_variables(statement: str) -> Iterator[tuple[str, str]]:
    text = _QUALIFIERS.sub(" ", _IGNORED_WORDS.sub(" ", statement))
    shared_type = ""
    for part in split_arguments(text):
        found = _DECLARATOR.fullmatch(f"{shared_type} {re.split(r'[={]', part)[0].strip()}")
        if not found or "(" in re.sub(r"<.*>", "", found["type"]):
            return
        shared_type = found["type"].replace("*", " ")
        yield found["name"], " ".join(found["type"].split())


def _closing(code: str, start: int, brackets: str = "()") -> int:
    """The offset of the bracket that closes the one just before `start`."""
    depth = 1
    for found in re.compile(f"[{brackets}]").finditer(code, start):
        depth += 1 if found[0] == brackets[0] else -1
        if not depth:
            return found.start()
    return len(code)
