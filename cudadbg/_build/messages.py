"""Turns what a failed compiler printed into an error that speaks of the user's own files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cudadbg._artifacts import SourceFile
from cudadbg._build.pasted import complaint, odd_characters
from cudadbg._build.source import code_only
from cudadbg._build.tree import SourceTree
from cudadbg._errors import CompileError, CudadbgError, SetupError, UnsupportedError
from cudadbg._process.child import readable
from cudadbg._ptx.files import file_table
from cudadbg._ptx.names import demangle

_MAX_MESSAGE = 20_000
_MAX_NAMED_CHARACTERS = 10
_MAX_USES = 20
_MISSING_LIBRARY = re.compile(
    r"^(?P<file>.+?)[:(](?P<line>\d+)\S* .*error.*?\b"
    r"(?P<library>cublas|cufft|curand|cusparse|cusolver|cudnn|nccl|npp|nvml|nvjpeg)(?P<rest>\w*)\.h\b(?:: No such file|\")",
    re.M,
)
_REMOVED_PROPERTIES = {
    "clockRate": "ClockRate",
    "memoryClockRate": "MemoryClockRate",
    "computeMode": "ComputeMode",
    "deviceOverlap": "GpuOverlap",
    "kernelExecTimeoutEnabled": "KernelExecTimeout",
}
_PTX_PLACE = re.compile(r"^ptxas (.+\.ptx), line (\d+); (\w+)\s*:", re.M)
_UNDEFINED = re.compile(
    r"^(?:(?P<is_alone>ptxas).*Unresolved extern function|nvlink.*Undefined reference to) '(?P<symbol>[\w$]+)'.*", re.M
)
_GAVE_UP = re.compile(r"^nvlink fatal *: merge_elf failed\n?", re.M)
_QUOTED_SYMBOL = re.compile(r"'(_Z[\w$]+)'")


def compile_error(output: str, tree: SourceTree, backend: str) -> CudadbgError:
    if "No space left on device" in output:
        return SetupError("The compiler ran out of disk space. Free some, or set TMPDIR.")
    output = _UNDEFINED.sub(lambda found: _undefined(found["symbol"], bool(found["is_alone"]), tree), output)
    output = _QUOTED_SYMBOL.sub(lambda found: f"'{demangle(found[1])}'", _GAVE_UP.sub("", output))
    text = readable(tree.scrub(_PTX_PLACE.sub(lambda found: _source_place(found, tree), output))).strip()
    if missing := _MISSING_LIBRARY.search(text):
        place = f"{missing['file']}, line {missing['line']}"
        # cuRAND's device functions are all in its headers, so the CPU back end runs them.
        if backend == "cpu" and missing["library"] != "curand":
            header = f"{missing['library']}{missing['rest']}.h"
            return UnsupportedError(f"{place}: the CPU back end cannot run what {header} declares. Use --backend gpu.")
        text += f"\nThis toolkit lacks {missing['library']}. Install it, from NVIDIA's wheel or with the full toolkit."
    if len(text) > _MAX_MESSAGE:
        text = f"{text[:_MAX_MESSAGE]}\n[{len(text) - _MAX_MESSAGE:,} more characters of messages were cut]"
    pasted = [line for source in tree.sources() for line in _pasted_characters(source, text)]
    return CompileError("\n".join([*pasted[:_MAX_NAMED_CHARACTERS], text, *_hints(text)]))


def _pasted_characters(source: SourceFile, messages: str) -> Iterator[str]:
    """Characters that cannot be C++, on lines that the compiler complained of or that define a macro."""
    if not odd_characters(source.text):
        return
    blamed = set(map(int, re.findall(rf"{re.escape(source.name)}[:(](\d+)", messages)))
    for number, line in enumerate(code_only(source.text).split("\n"), 1):
        if not (blamed & {number - 1, number, number + 1} or line.lstrip().startswith("#")):
            continue
        for character in odd_characters(line):
            yield f"{source.name}({number}): {complaint(character, 'C++')}"


def _hints(messages: str) -> Iterator[str]:
    for member in dict.fromkeys(re.findall(r'"cudaDeviceProp" has no member "(\w+)"', messages)):
        if attribute := _REMOVED_PROPERTIES.get(member):
            yield f"CUDA 13 removed {member}: use cudaDeviceGetAttribute(&value, cudaDevAttr{attribute}, device)."
    if found := re.search(r"not supported on \.target '(sm_(?:90|1\d\d))'", messages):
        yield f"Instructions that only one generation has need --arch {found[1]}a."


def _undefined(symbol: str, is_alone: bool, tree: SourceTree) -> str:
    """The tools give only the symbol. The instructions that name it say where it is used."""
    use = re.compile(rf"^[ \t]*(?![ \t./]).*?(?<![\w$]){re.escape(symbol)}(?![\w$])", re.M)
    places, kind = [], "variable"
    for path in sorted(tree.scratch.rglob("*plain.ptx")):
        ptx = path.read_text(errors="replace")
        places += [_place_above(ptx, found.start(), tree) for found in islice(use.finditer(ptx), _MAX_USES)]
        if re.search(rf"\.func\b[^;{{]*?(?<![\w$]){re.escape(symbol)}(?![\w$])", ptx):
            kind = "function"
    error = f"error: the device {kind} {demangle(symbol)} is used, but is not defined"
    lines = [f"{place}: {error}" for place in dict.fromkeys(places) if place] or [error]
    hint = "If another file defines it, compile both with -rdc=true."
    return "\n".join([*lines, *[hint] * is_alone])


def _source_place(found: re.Match[str], tree: SourceTree) -> str:
    """ptxas names a line of the PTX."""
    ptx = Path(found[1]).read_text(errors="replace")
    place = _place_above(ptx, len("\n".join(ptx.split("\n")[: int(found[2])])), tree)
    return f"{place}: {found[3]}:" if place else found[0]


def _place_above(ptx: str, offset: int, tree: SourceTree) -> str | None:
    """The nearest `.loc` in a file of the user's says where the instruction at that offset came from."""
    sources, paths = tree.sources_of(ptx), file_table(ptx)
    for line in reversed(ptx[:offset].split("\n")):
        for file, number in re.findall(r"(?:\.loc|inlined_at)\s+(\d+) ([1-9]\d*)", line):
            if source := sources.get(paths.get(int(file), "")):
                return f"{source.name}({number})"
        if re.search(r"\.(?:entry|func)\b", line):
            break
    return None
