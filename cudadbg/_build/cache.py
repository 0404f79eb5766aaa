"""Keeps builds between runs.

Every file appears by an atomic rename and is never changed, so processes share the folder without locks.
Each carries a digest of its contents. A file that is damaged, or a cache that cannot be written, only costs time.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from cudadbg._errors import SetupError
from cudadbg._process.scratch import Scratch

MAX_BYTES = 1 << 30
_IN_USE_S = 600  # a file used this recently may be about to run in another process
_TRIM_EVERY_S = 300  # it looks at every file, and the CPU back end stores thousands
_TICK_NS = 3 * 10**9
_DIGEST_LENGTH = 32
_OURS = re.compile(r"(?:[\w.]+-)?[0-9a-f]{32}(?:\.\w+)?|incoming-\w+")
_BUILD_CODE = ("_ptx", "_analysis", "_probe", "_build")
_HEADER_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_COMPILER_VARIABLES = (*_HEADER_VARIABLES, "NVCC_CCBIN", "LIBRARY_PATH")

T = TypeVar("T")
Stamp = tuple[int, int, int] | None


class Inputs(msgspec.Struct):
    """The files that a build read, as they were then, and those that it looked for in vain."""

    # Paths are bytes, since they need not be UTF-8.
    stamps: dict[bytes, Stamp] = {}
    absent: dict[bytes, tuple[Stamp, list[bytes]]] = {}  # by folder: its stamp, if that can be trusted, and the names

    @classmethod
    def of(
        cls, files: Iterable[str], sought: Mapping[str, Iterable[str]] | None = None, since_ns: int | None = None
    ) -> Inputs:
        """`sought` has, by folder, the relative paths at which a new file could change the build."""
        inputs = cls({path: stamp(path) for path in map(_absolute, files)}, {})
        for folder, names in (sought or {}).items():
            inputs._look(_absolute(folder), map(os.fsencode, names))
        # A file that was saved during the build may have been read before or after.
        now_ns = time.time_ns()
        for path, each in inputs.stamps.items():
            if each and since_ns and since_ns <= each[2] <= now_ns:
                inputs.stamps[path] = (-1, -1, -1)
        return inputs

    def _look(self, folder: bytes, names: Iterable[bytes]) -> None:
        """Of a path that is not there, only the first missing part is kept: many paths share it."""
        before = stamp(folder)
        if before is None:
            self.stamps[folder] = None
            return
        below: dict[bytes, list[bytes]] = {}
        for name in names:
            first, slash, rest = name.partition(b"/")
            below.setdefault(first or slash, []).append(rest)
        # Two changes within one tick of the file system's clock leave the same stamp.
        trusted = before if time.time_ns() - before[2] > _TICK_NS else None
        absent = self.absent.setdefault(folder, (trusted, []))[1]
        for first, rests in below.items():
            path = os.path.join(folder, first)
            if not os.path.lexists(path):
                absent.append(first)
            elif os.path.isdir(path):
                self._look(path, filter(None, rests))
            elif path not in self.stamps:
                self.stamps[path] = stamp(path)

    def unchanged(self) -> bool:
        return all(stamp(path) == then for path, then in self.stamps.items()) and not any(
            os.path.lexists(os.path.join(folder, name))
            for folder, (then, names) in self.absent.items()
            if then is None or stamp(folder) != then
            for name in names
        )


class _Entry(msgspec.Struct):
    inputs: Inputs
    files: list[str]
    value: msgspec.Raw


def cache_root() -> Path:
    if named := os.environ.get("CUDADBG_CACHE"):
        return Path(named).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "cudadbg").absolute()


def stamp(path: str | bytes | Path) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def make_key(*parts: object) -> str:
    """Covers cudadbg's own code and the variables that compilers read, besides `parts`, which need a stable repr."""
    variables = [os.environ.get(name) for name in _COMPILER_VARIABLES]
    return _digest(ascii((_own_code(), variables, parts)).encode())


def working_folder(compiler_args: Sequence[str]) -> str | None:
    """For a key: the folder, if the compiler may be given a path from it."""
    return os.getcwd() if compiler_args or any(map(os.environ.get, _HEADER_VARIABLES)) else None


def load(key: str, kind: type[T]) -> T | None:
    for home in _homes():
        try:
            sealed = (home / key).read_bytes()
            if sealed != _sealed(key, data := sealed[_DIGEST_LENGTH:]):
                continue
            entry = msgspec.msgpack.decode(data, type=_Entry)
            if entry.inputs.unchanged() and all(map(_is_sound, entry.files)):
                value = msgspec.msgpack.decode(entry.value, type=kind)
                for path in (str(home / key), *entry.files):
                    with contextlib.suppress(OSError):
                        os.utime(path)
                return value
        except (OSError, ValueError, msgspec.DecodeError):
            continue
    return None


def store(key: str, value: object, inputs: Inputs | None = None, files: Sequence[Path] = ()) -> None:
    """`files` are those from `keep` that the value needs."""
    with contextlib.suppress(SetupError, UnicodeError):
        entry = _Entry(inputs or Inputs(), list(map(str, files)), msgspec.Raw(msgspec.msgpack.encode(value)))
        _trim(_write(key, _sealed(key, msgspec.msgpack.encode(entry))).parent)


def keep(built: Path) -> Path:
    """A copy of a program or library that outlasts the build's scratch folder."""
    data = built.read_bytes()
    return _write(f"{built.stem}-{_digest(data)}{built.suffix}", data, mode=0o700)


def is_writable() -> bool:
    try:
        _prepare(cache_root())
        with tempfile.TemporaryFile(dir=cache_root(), buffering=0) as file:
            file.write(bytes(4096))
    except OSError:
        return False
    return True


def _sealed(key: str, data: bytes) -> bytes:
    return _digest(key.encode() + data).encode() + data


def _is_sound(kept: str) -> bool:
    path = Path(kept)
    return os.access(path, os.X_OK) and path.stem.endswith(_digest(path.read_bytes()))


def _absolute(path: str) -> bytes:
    """Keeps `..`, which after a symbolic link is not the parent that it seems to be."""
    return os.fsencode(path if os.path.isabs(path) else os.path.join(os.getcwd(), path))


def _write(name: str, data: bytes, mode: int = 0o600) -> Path:
    with contextlib.suppress(OSError):
        return _write_in(cache_root(), name, data, mode)
    try:
        return _write_in(_stand_in().path, name, data, mode)
    except OSError as error:
        raise SetupError(f"Cannot store the build: {error.strerror}. Free some space, or set TMPDIR.") from None


def _write_in(home: Path, name: str, data: bytes, mode: int) -> Path:
    _prepare(home)
    descriptor, incoming = tempfile.mkstemp(prefix="incoming-", dir=home)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        os.chmod(incoming, mode)
        os.replace(incoming, home / name)
    finally:
        Path(incoming).unlink(missing_ok=True)
    return home / name


def _prepare(home: Path) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.statvfs(home).f_flag & os.ST_NOEXEC:
        raise PermissionError(1, "Its folder is mounted noexec")


@functools.cache
def _stand_in() -> Scratch:
    """Takes the cache's place for the life of this process."""
    scratch = Scratch()
    atexit.register(scratch.close)
    return scratch


def _homes() -> list[Path]:
    return [cache_root(), _stand_in().path] if _stand_in.cache_info().currsize else [cache_root()]


def _trim(home: Path) -> None:
    """Removes the least recently used files beyond MAX_BYTES, and what killed processes left half written."""
    with contextlib.suppress(OSError):
        last = stamp(home / "trimmed")
        if last and 0 <= time.time() - last[1] / 1e9 < _TRIM_EVERY_S:
            return
        (home / "trimmed").touch()
        files = [(each.stat(), each) for each in os.scandir(home) if _OURS.fullmatch(each.name)]
        total = 0
        for status, file in sorted(files, key=lambda pair: -pair[0].st_mtime):
            total += status.st_size
            if (total > MAX_BYTES or file.name.startswith("incoming-")) and time.time() - status.st_mtime > _IN_USE_S:
                os.unlink(file)


@functools.cache
def _own_code() -> str:
    package = Path(__file__).parent.parent
    files = [path for name in _BUILD_CODE for path in (package / name).rglob("*.*") if path.suffix != ".pyc"]
    return _digest(
        b"".join(path.read_bytes() for path in sorted([package / "_artifacts.py", package / "_card.py", *files]))
    )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGEST_LENGTH]
