"""Tells a whole program from kernels alone."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from cudadbg._artifacts import SourceFile
from cudadbg._build.flags import parse_flags, values_of
from cudadbg._build.includes import preprocess
from cudadbg._build.runner import Runner, ToolError
from cudadbg._build.source import DIRECTIVE, code_only, is_header, make_sources
from cudadbg._build.toolkit import find_host_compiler, find_toolkit
from cudadbg._build.tree import SourceTree, absolute_dirs
from cudadbg._options import Options

_MAIN = re.compile(r"(?<![\w.:>])main\s*\(")
_SCOPE_MARK = re.compile(r"\bextern\s*\{|[{}]")
_CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:(if)|endif)", re.M)


def has_main(
    sources: Sequence[SourceFile], options: Options, *, include_dirs: Sequence[str | os.PathLike[str]] = ()
) -> bool:
    """Asks the preprocessor only where a macro, a condition or a header could change the answer."""
    sources = make_sources(sources)
    units = [source for source in sources if not is_header(source)] or sources[:1]
    codes = [code_only(source.text) for source in units]
    directives = "\n".join([*(line for code in codes for line in DIRECTIVE.findall(code)), *options.compiler_args])
    if not re.search(r"(?:\b|-D)main\b", directives):
        if any(_is_unconditional(code, start) for code in codes for start in _definitions(code)):
            return True
        may_hide_one = re.search(r"##|-include\b|-I", directives) or any(
            re.search(r"#\s*include\s*[^<\s]", source.text) for source in units
        )
        if not may_hide_one and not any(re.search(r"\bmain\b", code) for code in codes):
            return False
    expanded = _preprocessed(sources, options, include_dirs)
    if expanded is None:  # the build will say what is wrong
        return any(re.search(r"\bmain\b", code) for code in codes)
    codes = [code_only(text) for text in expanded if "main" in text]
    # With a brace missing, the build has a better error to give than that there is no main.
    return any(_definitions(code) or (code.count("{") != code.count("}") and _MAIN.search(code)) for code in codes)


def _definitions(code: str) -> list[int]:
    """The offsets of functions called `main` that are outside every class and namespace."""
    return [found.start() for found in _MAIN.finditer(code) if _is_global(code, found.start())]


def _is_global(code: str, offset: int) -> bool:
    scopes: list[str] = []
    for mark in _SCOPE_MARK.findall(code, 0, offset):
        scopes = scopes[:-1] if mark == "}" else [*scopes, mark]
    return "{" not in scopes


def _is_unconditional(code: str, offset: int) -> bool:
    return sum(1 if opens else -1 for opens in _CONDITION.findall(code, 0, offset)) == 0


def _preprocessed(
    sources: Sequence[SourceFile], options: Options, include_dirs: Sequence[str | os.PathLike[str]]
) -> list[str] | None:
    if not (compiler := find_host_compiler()):
        return None
    flags, toolkit = list(parse_flags(options.compiler_args)), find_toolkit()
    command = [str(compiler), "-E", "-P", "-x", "c++", "-D__CUDACC__", "-D__NVCC__"]
    for name in ("-D", "-U", "-I", "-isystem", "-include"):
        command += [word for value in values_of(flags, name) for word in (name, value)]
    command += [f"-I{folder}" for folder in toolkit.include_dirs]
    with Runner() as runner:
        tree = SourceTree(runner.folder, sources, absolute_dirs(include_dirs), toolkit)
        try:
            for unit in tree.units:
                argv = [*command, *tree.search_flags(unit), str(tree.compiled_for(unit)), "-o", f"{unit}.ii"]
                preprocess(runner, argv, None, tree.last_resort(unit))
        except ToolError:
            return None
        return [unit.with_name(f"{unit.name}.ii").read_text(errors="replace") for unit in tree.units]
