"""Spells a kernel template's arguments in C++, from what the user gave or from the call's own arguments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from cudadbg._build.source import code_only
from cudadbg._errors import UsageError
from cudadbg._frontend.launching.signature import element_of
from cudadbg._ptx.names import split_arguments

_CPP_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned int",
    "int64": "long long",
    "uint64": "unsigned long long",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
}


def spell(argument: Any) -> str:
    """Text as it is; a number, a truth value, or a NumPy or PyTorch type as C++ writes it."""
    if isinstance(argument, str):
        return argument
    if isinstance(argument, int | np.integer | np.bool_):
        return str(argument).lower()
    is_numpy = isinstance(argument, np.dtype) or (isinstance(argument, type) and issubclass(argument, np.generic))
    name = np.dtype(argument).name if is_numpy else str(argument).removeprefix("torch.")
    if name not in _CPP_TYPES:
        raise UsageError(f'A template argument is C++ text such as "float", a dtype or an integer, not {argument!r}.')
    return _CPP_TYPES[name]


def declarations(name: str, texts: Sequence[str]) -> list[tuple[list[str], list[str]]]:
    """The template parameters and function parameters of each kernel template of this name."""
    pattern = re.compile(
        r"\btemplate\s*<((?:(?!\btemplate\b)[^;{}])+?)>\s*(?=[^;{}<>]*\b__global__\b)[^;{}<>]*?"
        rf"\b{re.escape(name.rpartition('::')[2])}\s*\(([^;{{}}]*)\)\s*\{{"
    )
    code = code_only("\n".join(texts))
    return [(split_arguments(found[1]), split_arguments(found[2])) for found in pattern.finditer(code)]


def deduce(template: Sequence[str], parameters: Sequence[str], values: Sequence[object]) -> list[str] | None:
    """Arguments for type parameters that appear plainly, as in `const T *x` or `T x`. None if others remain."""
    deduced = []
    for declaration in template:
        found = re.fullmatch(r"(?:typename|class)\s+(\w+)\s*(?:=.*)?", declaration, re.DOTALL)
        element = found and _element_for(found[1], parameters, values)
        if element:
            deduced.append(_CPP_TYPES[element])
        elif "=" in declaration:
            break
        else:
            return None
    return deduced


def _element_for(name: str, parameters: Sequence[str], values: Sequence[object]) -> str | None:
    # An array decides before a scalar does, since Python's 2.0 should not make a float kernel a double one.
    for declarator in (r"\*[^*\[]*|\w+\s*\[\s*\]", r"\w*"):
        plain = re.compile(rf"(?:(?:const|volatile)\s+)*{name}\b\s*(?:(?:const|volatile)\b\s*)*(?:{declarator})")
        for parameter, value in zip(parameters, values, strict=False):
            if plain.fullmatch(parameter) and (element := element_of(value)) in _CPP_TYPES:
                return element
    return None
