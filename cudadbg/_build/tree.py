"""Lays the user's files out for a compiler, and maps the paths that it prints back to their names."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from cudadbg._artifacts import SourceFile
from cudadbg._build.source import COMPUTED_INCLUDE, HOST_SUFFIXES, for_compiler, is_header, read_source, with_includes_renamed, without_line_directives
from cudadbg._build.toolkit import Toolkit
from cudadbg._errors import UsageError
from cudadbg._ptx.files import FILE_DIRECTIVE, file_table, unescape

OWN_HEADERS = Path(__file__).with_name("include")
STABLE_FOLDER = "/cudadbg-source/"
LIBRARY_PLACES = re.compile(r"^/usr/(?:local/)?(?:include|lib)|/(?:site|dist)-packages/")


class SourceTree:
    """Files on the disk are compiled where they are, so that every header is found as nvcc finds it.

    Cells have no file, and a file with `#line` must be edited, so those are compiled from copies. A copy names in full
    the headers that would be beside it.
    """

    def __init__(
        self,
        folder: Path,
        sources: Sequence[SourceFile],
        include_dirs: Sequence[Path],
        toolkit: Toolkit,
        kernels_only: bool = False,
    ) -> None:
        self.scratch = folder
        self.folder = folder / "source"
        self.search_dirs = [self.folder, *include_dirs]
        self.units: list[Path] = []  # what nvcc is shown: a name's odd characters never reach its shell commands
        self.originals: dict[Path, Path] = {}  # by unit, the file on the disk that the compiler reads in its place
        self.files: dict[str, SourceFile] = {}  # by real path
        self._plain_names: dict[str, str] = {}  # by the unit's path, where `.file` can hold the name as it is
        self._library_dirs = [OWN_HEADERS, *toolkit.include_dirs]
        self._include_dirs = include_dirs
        self._names = {os.path.normpath(source.name) for source in sources}
        self.folders_on_disk = {(each / name).parent for each in include_dirs for name in self._names}
        self.in_place = bool(include_dirs) and all(_is_at(include_dirs[0] / each.name, each) for each in sources)
        self._finds_all_beside = True  # whether the copies name every such header in full
        only_headers = all(map(is_header, sources))
        for index, source in enumerate(sources):
            data = self._copy_of(source)
            self._write(self.folder / source.name, source, data)
            if self.in_place:
                original = include_dirs[0] / source.name
                self.files |= dict.fromkeys((str(original), os.path.realpath(original)), source)
            if not is_header(source) or (only_headers and index == 0):
                suffix = Path(source.name).suffix
                on_host = suffix in HOST_SUFFIXES and not (kernels_only or re.search(r"__global__|<<<", source.text))
                unit = (self.folder / source.name).with_name(f"cudadbg_unit{index}{suffix if on_host else '.cu'}")
                self._write(unit, source, data)
                self.units.append(unit)
                if self.in_place:
                    self.originals[unit] = original
                if re.fullmatch(r"[\w./+ -]+", source.name, re.ASCII):
                    self._plain_names[str(self.compiled_for(unit))] = source.name

    def _write(self, path: Path, source: SourceFile, data: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        self.files[str(path)] = source

    def _copy_of(self, source: SourceFile) -> bytes:
        subfolder = Path(source.name).parent

        def in_full(name: str) -> str:
            if os.path.normpath(subfolder / name) not in self._names:
                for path in (str(folder / subfolder / name) for folder in self._include_dirs):
                    if os.path.isfile(path):
                        if not re.search(r'["\r\n]', path):
                            return path
                        self._finds_all_beside = False
                        break
            return name

        text = for_compiler(source.data)
        if not self.in_place:
            self._finds_all_beside &= not COMPUTED_INCLUDE.search(text)
            text = with_includes_renamed(without_line_directives(text), in_full)
        return text.encode(errors="surrogateescape")

    def compiled_for(self, unit: Path) -> Path:
        return self.originals.get(unit, unit)

    def source_at(self, path: str) -> SourceFile | None:
        """The user's own file at this path; None for a library's."""
        if path.startswith(STABLE_FOLDER):
            path = f"{self.folder}/{path.removeprefix(STABLE_FOLDER)}"
        real = os.path.realpath(path)
        if real not in self.files and self._is_users(real) and self._is_users(os.path.normpath(path)):
            with contextlib.suppress(UsageError):
                self.files[real] = SourceFile(self._name_for(path), read_source(real).text)
        return self.files.get(real)

    def first_resort(self, unit: Path) -> list[Path]:
        """Where quoted names are sought before the user's `-I`, for a copy that cannot name them all in full."""
        subfolder = unit.parent.relative_to(self.folder)
        return [] if self._finds_all_beside else [folder / subfolder for folder in self._include_dirs]

    def last_resort(self, unit: Path) -> list[Path]:
        """Where a header is sought that nvcc would not find, such as one beside the source that is named in `<>`."""
        subfolder = unit.parent.relative_to(self.folder)
        folders = self._include_dirs if self.in_place else self.search_dirs
        return list(dict.fromkeys([*(folder / subfolder for folder in folders), *folders]))

    def search_flags(self, unit: Path) -> list[str]:
        """For g++. `-I` would let a file of the user's that is named like a standard header take its place."""
        flags = [word for folder in self.first_resort(unit) for word in ("-iquote", str(folder))]
        return flags if self.in_place else [*flags, "-idirafter", str(self.folder)]

    def with_stable_paths(self, ptx: str) -> str:
        """Without the scratch folder's random name, so that the same source gives the same PTX."""

        def stable(found: re.Match[str]) -> str:
            path = found[2]
            if unescape(path) in self._plain_names:
                path = STABLE_FOLDER + self._plain_names[unescape(path)]
            elif unescape(path).startswith(f"{self.folder}/"):
                path = STABLE_FOLDER + path.partition(f"/{self.scratch.name}/{self.folder.name}/")[2]
            return found[0].replace(found[2], re.sub(r'\\?"', r"\\042", path))  # ptxas ends a string at any quote

        paths = {*file_table(ptx).values(), *map(str, self.originals.values())}
        return self._with_named_strings(FILE_DIRECTIVE.sub(stable, ptx), paths)

    def _with_named_strings(self, ptx: str, paths: set[str]) -> str:
        """`__builtin_FILE()`, which newer C libraries use in `assert`, is beyond the preprocessor's prefix map."""

        def listed(text: str) -> str:
            return "".join(f"{byte}, " for byte in os.fsencode(text))

        def named(found: re.Match[str]) -> str:
            text = os.fsdecode(bytes(int(byte) for byte in found[2].split(",")).rstrip(b"\0"))
            if text not in paths and not text.startswith(f"{self.folder}/"):
                return found[0]  # the program's own text
            text = self.scrub(text)
            return f"{found[1]}[{len(os.fsencode(text)) + 1}] = {{{listed(text)}0}}"

        starts = "|".join(start for folder in self.search_dirs if (start := listed(os.path.join(folder, ""))) in ptx)
        return re.sub(rf"(\.b8 [\w$]+)\[\d+\] = \{{((?:{starts})[\d, ]+)\}}", named, ptx) if starts else ptx

    def debug_flags(self) -> list[str]:
        """For g++: line tables, with the paths that `by_stable_path` has."""
        # With DWARF 5, addr2line 2.40 gives inline functions the wrong file.
        return ["-gdwarf-4", "-g1", f"-fdebug-prefix-map={self.folder}/={STABLE_FOLDER}"]

    def by_stable_path(self) -> dict[str, SourceFile]:
        return {path.replace(f"{self.folder}/", STABLE_FOLDER): source for path, source in self.files.items()}

    def sources_of(self, ptx: str) -> dict[str, SourceFile]:
        """By their path in the PTX."""
        return {path: source for path in file_table(ptx).values() if (source := self.source_at(path))}

    def add(self, paths: Iterable[str]) -> None:
        for path in paths:
            # Resolving every system header's path would take longer than a small kernel does to compile.
            if self._is_users(os.path.normpath(path)):
                self.source_at(path)

    def sources(self) -> list[SourceFile]:
        return list({source.name: source for source in self.files.values()}.values())

    def notes(self) -> Iterator[str]:
        for source in self.sources():
            if re.search(r"\b(?:__LINE__|__FILE__|assert)\b", source.text) and (
                without_line_directives(source.text) != source.text
            ):
                yield f"#line is ignored in {source.name}, so __LINE__ and reports give the lines as you see them."

    def prefix_map(self) -> dict[str, str]:
        """What stands for each path in `__FILE__` and in messages. A later entry is more specific."""
        folders = sorted(map(str, self.search_dirs), key=len)
        return {f"{each}/": "" for each in folders if each != "/"} | {
            str(self.compiled_for(unit)): self.files[str(unit)].name for unit in self.units
        }

    def scrub(self, text: str) -> str:
        """The text without any path of this machine."""
        libraries = {f"{each}/": "" for each in self._library_dirs}
        known = libraries | {f"{self.scratch}/": "", STABLE_FOLDER: ""} | self.prefix_map()
        longest_first = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
        text = re.sub(rf"(?<![\w./])(?:{longest_first})", lambda found: known[found[0]], text)
        text = re.sub(r"(?<![\w./])(?:/+[\w.+@~-]+){2,}", _base_name_if_real, text)
        stems = {unit.stem: self.files[str(unit)].name for unit in self.units}
        return re.sub(r"\b(cudadbg_unit\d+)(?:\.\w+)*", lambda found: stems.get(found[1], found[0]), text)

    def is_library(self, path: str) -> bool:
        if path in self.files:
            return False
        path = os.path.normpath(path)
        return any(path.startswith(f"{folder}/") for folder in self._library_dirs) or bool(LIBRARY_PLACES.search(path))

    def _is_users(self, path: str) -> bool:
        return not path.startswith(f"{self.scratch}/") and not self.is_library(path)

    def _name_for(self, path: str) -> str:
        path = os.path.abspath(path)
        inside = [str(Path(path).relative_to(each)) for each in self.search_dirs if Path(path).is_relative_to(each)]
        name = min(inside, key=len, default=os.path.basename(path))
        taken = {source.name for source in self.files.values()}
        choices = [name, *(f"{name} ({count + 2})" for count in range(len(taken)))]
        return next(each for each in choices if each not in taken)


def _is_at(path: Path, source: SourceFile) -> bool:
    """Whether a compiler would read just this source there. `/dev/stdin` is another file in another process."""
    try:
        is_same = bool(path.suffix) and path.is_file() and path.read_bytes() == source.data
    except OSError:
        return False
    return is_same and without_line_directives(source.text) == source.text


def absolute_dirs(folders: Iterable[str | os.PathLike[str]]) -> list[Path]:
    return [Path(folder).resolve() for folder in folders]


def _base_name_if_real(found: re.Match[str]) -> str:
    return os.path.basename(found[0]) if os.path.exists(found[0]) else found[0]
