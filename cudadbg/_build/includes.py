"""Follows a compiler's search for headers: where it looks, and where a new file would change what it finds."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cudadbg._build.runner import Runner, ToolError
from cudadbg._build.source import COMPUTED_INCLUDE, for_compiler
from cudadbg._build.tree import SourceTree

_SEARCH_LIST = re.compile(
    r'^(?:clang -cc1.*\n)?(?:ignoring .*\n(?:  as it .*\n)?)*#include "\.\.\." search starts here:\n'
    r"(?:.*\n)*?End of search list\.\n",
    re.M,
)
_SEARCHED = re.compile(r'^ (?! )(.+)$|^ignoring (?:nonexistent|duplicate) directory "(.+)"$', re.M)
_NOT_FOUND = re.compile(r"error: (.+): No such file|'(.+)' file not found|open source file \"(.+?)\"")
# A macro may hold a header's name, and libraries wrap `__has_include` in macros of their own.
_NAMED = re.compile(r'(?:#\s*(?:include|import|define)\b[^"<\n]*|(?i:has_include)\w*\s*\(\s*)["<]([^">\n\0]{1,255})[">]')
_TESTED = re.compile(rb'(?:has_include|HAS_INCLUDE)\w*\s*\(\s*["<]([^">\n\0]{1,255})[">]')
_OPTION_PART = re.compile(r"""[^=,"'<>@]{1,255}""")


class Reading(NamedTuple):
    """What a build depends on, outside its scratch folder."""

    files: list[str]
    sought: dict[str, set[str]]  # by folder, the names that may have been looked for in it


def preprocess(
    runner: Runner, argv: Sequence[str], env: Mapping[str, str] | None, last_resort: Sequence[Path]
) -> tuple[str, list[str]]:
    """Runs g++, and returns its messages and the folders that it searched.

    Only a build that would fail without them gets the `last_resort` folders, so that any other is just as nvcc's.
    """
    try:
        output = runner.run([*argv, "-Wp,-v"], env)
    except ToolError as error:
        messages, searched = _split(str(error))
        # g++ would move a folder that it already has to the end of its list.
        known = set(map(os.path.realpath, searched))
        more = [folder for folder in last_resort if os.path.realpath(folder) not in known]
        if not would_find(more, messages):
            raise ToolError(messages) from None
        return preprocess(runner, [*argv, *(word for folder in more for word in ("-idirafter", str(folder)))], env, ())
    return _split(output)


def would_find(folders: Sequence[Path], messages: str) -> bool:
    """Whether one of the folders has a header that the compiler says is missing."""
    names = map("".join, _NOT_FOUND.findall(messages))
    return any(os.path.isfile(folder / name) for name in names for folder in folders)


def reachable(files: Sequence[str], folders: Sequence[str], options: Sequence[str]) -> list[str]:
    """NVRTC does not say what it read, so this is every file that an `#include` may name."""
    pending = [*files, *(os.path.join(folder, name) for folder in (".", *folders) for name in _parts(options))]
    found: dict[tuple[str, str], str] = {}
    while pending:
        path = pending.pop()
        if os.path.isfile(path) and (place := (os.path.realpath(os.path.dirname(path)), Path(path).name)) not in found:
            found[place] = os.path.join(*place)
            names = _NAMED.findall(for_compiler(_bytes_of(path)))
            pending += (os.path.join(folder, name) for name in names for folder in (place[0], *folders))
    return list(found.values())


def reading_of(tree: SourceTree, read: Iterable[str], searched: Iterable[str], options: Sequence[str]) -> Reading:
    """`read` and `searched` are the compiler's files and folders, and `options` the user's."""
    files, folders = list(dict.fromkeys(read)), {*searched, *map(str, tree.folders_on_disk)}
    starts = {os.path.join(each, "") for folder in folders for each in (folder, os.path.realpath(folder))}
    names = {file.removeprefix(start) for file in files for start in starts if file.startswith(start)}
    sought: dict[str, set[str]] = defaultdict(set)
    for file in files:
        data = _bytes_of(file)
        if not tree.is_library(file):
            text = for_compiler(data)
            sought[os.path.dirname(file)].update(_NAMED.findall(text))
            if COMPUTED_INCLUDE.search(text):
                folders.add(os.path.dirname(file))
        elif b"has_include" in data or b"HAS_INCLUDE" in data:
            names.update(map(os.fsdecode, _TESTED.findall(data)))
    # An option may name a header, or a file of more options.
    sought[""].update(_parts(options))
    names.update(*sought.values())
    sought |= dict.fromkeys(folders, names)
    inside = f"{tree.scratch}/"
    return Reading(
        [file for file in files if not file.startswith(inside)],
        {folder: each for folder, each in sought.items() if each and not f"{folder}/".startswith(inside)},
    )


def _split(output: str) -> tuple[str, list[str]]:
    found = _SEARCH_LIST.search(output)
    if not found:
        return output, []
    return output[: found.start()] + output[found.end() :], list(map("".join, _SEARCHED.findall(found[0])))


def _parts(options: Sequence[str]) -> Iterator[str]:
    return (part for option in options for part in _OPTION_PART.findall(option) if not part.startswith("-"))


def _bytes_of(path: str) -> bytes:
    try:
        return Path(path).read_bytes() if os.path.isfile(path) else b""
    except OSError:
        return b""
