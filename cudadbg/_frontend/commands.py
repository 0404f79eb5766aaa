"""Tells a command that was built elsewhere from source files, and says what keeps it from being watched."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cudadbg._errors import UsageError
from cudadbg._options import Options

_ELF, _SCRIPT = b"\x7fELF", b"#!"


@dataclass(frozen=True)
class Command:
    name: str  # as a shell would be given it
    notes: list[str]

    @classmethod
    def read(cls, paths: Sequence[Path], options: Options) -> Command | None:
        """None if the files are something else."""
        path = paths[0]
        if path.suffix == ".py":
            return None
        is_bare = not os.path.isfile(path) and len(path.parts) == 1 and not path.suffix.startswith(".c")
        found = Path(shutil.which(path) or path) if is_bare else path
        if not (head := _head(found)).startswith((_ELF, _SCRIPT)):
            return None
        if len(paths) > 1:
            raise UsageError(f"{path} is a command, so it runs alone. Its own arguments follow --.")
        if options.backend == "cpu":
            raise UsageError(
                f"{path} needs a GPU. For the CPU back end, give its source, or build it by `cudadbg nvcc`."
            )
        if options.arch or options.compiler_args:
            raise UsageError(f"{path} is already compiled, so --arch and --compiler-args do not apply.")
        notes = _obstacles(found) if head == _ELF else []
        if head != _ELF and not os.path.exists(interpreter := _interpreter(found)):
            raise UsageError(f"Cannot run {path}: its interpreter, {interpreter!r}, is missing.")
        if not os.access(found, os.X_OK):
            raise UsageError(f"Cannot run {path}: it is not marked as executable.")
        return cls(str(path) if is_bare else os.path.join(".", path), notes)


def _head(path: Path) -> bytes:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):  # reading a pipe would use it up
        return b""
    with path.open("rb") as file:
        return file.read(len(_ELF))


def _interpreter(script: Path) -> str:
    with script.open("rb") as file:
        return os.fsdecode(
            file.readline(256)[len(_SCRIPT) :].rstrip(b"\n").replace(b"\t", b" ").lstrip().split(b" ")[0]
        )


def _obstacles(path: Path) -> list[str]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as file:
            elf = ELFFile(file)
            is_program = elf["e_entry"] and elf["e_machine"] != "EM_CUDA"
            is_static = not any(elf.iter_segments("PT_INTERP"))
    except ELFError:
        raise UsageError(f"Cannot run {path}: it is damaged.") from None
    if not is_program:
        raise UsageError(f"Cannot run {path}: it is a library or an object file. Run the program that uses it.")
    status = path.stat()
    is_other_user = status.st_mode & stat.S_ISUID and status.st_uid != os.getuid()
    if is_other_user or (status.st_mode & stat.S_ISGID and status.st_gid != os.getgid()):
        return [f"{path.name} is setuid or setgid, so Linux lets nothing watch it. Run a copy without that mode."]
    return [f"{path.name} is linked statically, so only the programs that it starts are watched."] * is_static
