"""Source files saved from cells, in named groups that are built together."""

from __future__ import annotations

from pathlib import PurePosixPath

from cudadbg._artifacts import SourceFile
from cudadbg._build.source import HEADER_SUFFIXES, HOST_SUFFIXES, is_header
from cudadbg._errors import UsageError

SHARED = "shared"


class Groups:
    def __init__(self) -> None:
        self._groups: dict[str, dict[str, SourceFile]] = {}

    def save(self, group: str, source: SourceFile) -> None:
        path = PurePosixPath(source.name)
        if path.suffix not in {".cu", *HOST_SUFFIXES, *HEADER_SUFFIXES}:
            raise UsageError(
                f"The name {source.name!r} must be that of a source file or header, such as main.cu or util.h."
            )
        if path.is_absolute() or ".." in path.parts:
            raise UsageError(
                f"The name {source.name!r} must be one that #include can find, without '..' or a leading '/'."
            )
        self._groups.setdefault(group, {})[source.name] = source

    def delete(self, group: str) -> bool:
        return self._groups.pop(group, None) is not None

    def sources(self, group: str) -> list[SourceFile]:
        """With the shared files, and a file to compile first."""
        if group not in self._groups:
            known = f"The groups are: {', '.join(self._groups)}." if self._groups else "Use %%cuda_group_save first."
            raise UsageError(f"There is no group {group!r}. {known}")
        own = sorted(self._groups[group].values(), key=is_header)
        if is_header(own[0]):
            raise UsageError(f"The group {group!r} has only headers. Save a .cu file to it.")
        return self.with_shared(own)

    def with_shared(self, own: list[SourceFile]) -> list[SourceFile]:
        names = {source.name for source in own}
        return own + [source for name, source in self._groups.get(SHARED, {}).items() if name not in names]
