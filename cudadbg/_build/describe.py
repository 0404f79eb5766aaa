"""Gives a module's kernels and variables the names and types that they have in the source."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from cudadbg._artifacts import Parameter, ProbedModule, SourceFile
from cudadbg._build.declarations import Declarations, Declared, element_of
from cudadbg._build.structs import Structs
from cudadbg._ptx import names
from cudadbg._ptx.files import file_table

_ENTRY = re.compile(
    r"\.entry\s+(?P<symbol>[\w$]+)\s*(?:\((?P<parameters>[^)]*)\))?[^{;]*\{"
    r"(?:[^}]{0,4000}?\.loc\s+(?P<file>\d+)\s+(?P<line>\d+))?"
)
_PARAMETER = re.compile(r"\.param\b[^,]*?\.[a-z]+(?P<bits>\d+)\b[^,\[]*(?:\[(?P<count>\d+)\])?")
_VARIABLE = re.compile(r"^[ \t]*(?:\.\w+ +)?\.(?:global|shared|const)\s[^;=\[\n]*?([\w$]+)\s*[\[;=]", re.M)


def describe_kernels(module: ProbedModule, sources: Sequence[SourceFile]) -> None:
    """Fills each kernel's `name` and `parameters`, and the variables' types. Needs `module.sources`."""
    declarations = Declarations(sources)
    structs = Structs(sources, declarations)
    paths = file_table(module.plain_ptx)
    for entry in _ENTRY.finditer(module.plain_ptx):
        if not (kernel := module.kernels.get(entry["symbol"])):
            continue
        kernel.name = names.function_name(kernel.symbol)
        source = module.sources.get(paths.get(int(entry["file"] or 0), ""))
        base = names.base_name(kernel.name)
        declared = declarations.parameters(base, source.name, int(entry["line"])) if source else None
        sizes = [int(it["bits"]) // 8 * int(it["count"] or 1) for it in _PARAMETER.finditer(entry["parameters"] or "")]
        kernel.parameters = tuple(_parameters(kernel.symbol, sizes, declared or [], declarations, structs))
    for symbol in _VARIABLE.findall(module.plain_ptx) if sources else ():
        type_ = _variable_type(symbol, declarations)
        if element := "uint64" if type_.endswith("*") else element_of(type_):
            module.variable_elements[symbol] = element
        elif struct := structs.layout(type_):
            module.variable_structs[symbol] = struct


def _parameters(
    symbol: str, sizes: Sequence[int], declared: Sequence[Declared], declarations: Declarations, structs: Structs
) -> Iterator[Parameter]:
    if len(declared) != len(sizes):  # a macro or a parameter pack is in the list
        declared = [Declared(None, "")] * len(sizes)
    types = names.parameter_types(symbol)
    if types is None or len(types) != len(sizes):
        types = [declarations.resolve(each.type) for each in declared]
    for index, (size, type_, each) in enumerate(zip(sizes, types, declared, strict=True)):
        is_pointer = size == 8 and "*" in re.sub(r"<.*>", "", type_)
        element = element_of(type_)
        if element and not is_pointer and int(re.sub(r"\D", "", element) or 8) != 8 * size:
            element = None
        struct = None if element else structs.layout(type_)
        yield Parameter(each.name or f"arg{index}", type_ or f"{size} bytes", size, element, is_pointer, struct)


def _variable_type(symbol: str, declarations: Declarations) -> str:
    name = names.base_name(names.variable_name(symbol))
    owner = re.search(r"(\w+)(?:<.*>)?(?:\(.*\))?::\w+$", names.demangle(symbol))
    return declarations.resolve(declarations.variable_type(name, owner[1] if owner else None) or "")
