"""Finds the CUDA compilers: in a system toolkit, or in NVIDIA's wheels."""

from __future__ import annotations

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cudadbg._card import Card
from cudadbg._errors import SetupError

MAJORS = (13, 12)
_ALWAYS_KNOWN = ("sm_75", "sm_80", "sm_86", "sm_87", "sm_89", "sm_90")  # to every CUDA 12 and 13
_DEFAULT_ROOT = Path("/usr/local/cuda")
# nvcc fails in obscure ways unless these come from one release.
_MATCHED_WHEELS = ("nvidia_cuda_nvcc", "nvidia_nvvm", "nvidia_cuda_crt", "nvidia_cuda_runtime")


@dataclass(frozen=True)
class Toolkit:
    origin: Literal["system", "wheels"]
    version: tuple[int, int]
    root: Path
    bin_dir: Path
    include_dirs: tuple[Path, ...]
    library_dirs: tuple[Path, ...]
    defect: str | None = None  # why its nvcc cannot be used

    @property
    def label(self) -> str:
        """For reports, and so without a path."""
        return "CUDA {}.{}".format(*self.version)

    def tool(self, name: str) -> Path:
        return self.bin_dir / name

    def supports(self, card: Card) -> bool:
        return card.arch in _ALWAYS_KNOWN or card.arch in _targets(self.tool("ptxas"))


def require_supported_system() -> None:
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        raise SetupError(
            f"cudadbg runs on 64-bit Linux, and this is {platform.system()} on {platform.machine()}. "
            "On Windows use WSL 2; on macOS use a Linux container or Colab."
        )


def driver_major(card: Card | None) -> int | None:
    """The newest major version of CUDA that the card's driver runs; None if nothing limits it."""
    if card is None or card.backend != "gpu":
        return None
    found = re.search(r"(?<![\d.])(\d\d)\.\d", card.driver or "")
    return int(found[1]) if found else None


def install_hint(major: int | None = None) -> str:
    return f"Install cudadbg with its cu{min(major or MAJORS[0], MAJORS[0])} extra, which brings NVIDIA's compilers."


def all_toolkits() -> list[Toolkit]:
    """In order of preference: the one that CUDA_HOME names, the one on PATH, the default one, then wheels."""
    require_supported_system()
    named = _named_roots().values()
    nvcc = shutil.which("nvcc")
    on_path = [Path(nvcc).resolve().parent.parent] if nvcc else []
    found = [toolkit for root in (*named, *on_path, _DEFAULT_ROOT) if (toolkit := _system_toolkit(root))]
    if nvcc and not found and (root := _ask_for_root(nvcc)) and (toolkit := _system_toolkit(root)):
        found.append(toolkit)
    by_root = {toolkit.root: toolkit for toolkit in (*found, *_wheel_toolkits())}
    return list(by_root.values())


def ignored_roots() -> dict[str, Path]:
    """The environment variables that name a folder with no toolkit in it."""
    return {name: root for name, root in _named_roots().items() if not _system_toolkit(root)}


def usable_toolkits(card: Card | None = None) -> list[Toolkit]:
    """Those that suit the card and its driver. Raises SetupError if there is none."""
    found, limit = all_toolkits(), driver_major(card)
    if limit is not None and limit < MAJORS[-1]:
        raise SetupError(f"The NVIDIA driver supports only CUDA {limit}. Update it, or use --backend cpu.")
    usable = [each for each in found if each.version[0] in MAJORS and each.version[0] <= (limit or MAJORS[0])]
    if suitable := [each for each in usable if card is None or each.supports(card)]:
        return suitable
    if usable and card:
        newest = max(usable, key=lambda toolkit: toolkit.version)
        raise SetupError(
            f"The newest toolkit that can be used, {newest.label}, cannot compile for the {card.name} ({card.arch}). "
            f"{install_hint(limit)} Or set CUDA_HOME to a toolkit that can."
        )
    if not found:
        raise SetupError(f"No CUDA compiler was found. {install_hint(limit)} Or set CUDA_HOME to a toolkit.")
    reason = "is too new for the NVIDIA driver" if found[0].version[0] in MAJORS else "is not CUDA 12 or 13"
    raise SetupError(f"The toolkit that was found, {found[0].label}, {reason}. {install_hint(limit)}")


def find_toolkit(card: Card | None = None) -> Toolkit:
    """The toolkit for whole programs if there is one, or else one that at least has ptxas and the headers."""
    return min(usable_toolkits(card), key=lambda toolkit: toolkit.defect is not None)


def newest_toolkit(card: Card | None = None) -> Toolkit:
    """For PTX from another compiler, which an older ptxas would reject."""
    return max(usable_toolkits(card), key=lambda toolkit: toolkit.version)


def wheel_folders(major: int) -> list[Path]:
    """The folders of NVIDIA's wheels for this major version. CUDA 12 has one for each wheel, later ones share one."""
    homes = [site / "nvidia" for site in _sites()]
    if major > 12:
        return _existing(home / f"cu{major}" for home in homes)
    return [path for home in homes for path in sorted(home.iterdir()) if not re.fullmatch(r"cu\d+|__.*", path.name)]


def wheel_version(name: str) -> tuple[int, ...] | None:
    """Reads folder names only: `importlib.metadata` takes longer to import than a cached build does to load."""
    for entry in sys.path:
        for path in Path(entry or ".").glob(f"{name}-[0-9]*.dist-info"):
            return tuple(map(int, re.findall(r"\d+", path.name.removeprefix(name))))
    return None


def find_host_compiler() -> Path | None:
    found = shutil.which("g++")
    return Path(found) if found else None


def require_host_compiler() -> Path:
    if compiler := find_host_compiler():
        return compiler
    raise SetupError("Whole programs need the C++ compiler g++, which is not on PATH. On Debian: apt install g++.")


def _named_roots() -> dict[str, Path]:
    return {name: Path(value) for name in ("CUDA_HOME", "CUDA_PATH") if (value := os.environ.get(name))}


def _system_toolkit(root: Path) -> Toolkit | None:
    root = root.resolve()
    homes = [root, *sorted(root.glob("targets/*-linux"))]
    header = _first_file((home / "include" for home in homes), "cuda_runtime_api.h")
    if not header or not (root / "bin/ptxas").exists() or not (version := _header_version(header)):
        return None
    libraries = [home / name for home in homes for name in ("lib64", f"lib/{platform.machine()}-linux-gnu", "lib")]
    return Toolkit(
        "system",
        version,
        root,
        root / "bin",
        tuple(path.resolve() for path in _existing([header.parent, header.parent / "cccl"])),
        tuple(dict.fromkeys(path.resolve() for path in _existing(libraries))),
        None if (root / "bin/nvcc").exists() else f"The CUDA {version[0]} toolkit has no nvcc.",
    )


def _wheel_toolkits() -> Iterator[Toolkit]:
    for major in MAJORS:
        folders = [folder.resolve() for folder in wheel_folders(major)]
        includes = _existing(folder / name for folder in folders for name in ("include", "include/cccl"))
        header, ptxas = _first_file(includes, "cuda_runtime_api.h"), _first_file(folders, "bin/ptxas")
        if header and ptxas and (version := _header_version(header)):
            libraries = tuple(_existing(folder / "lib" for folder in folders))
            defect = _wheel_defect(major, ptxas.parent)
            yield Toolkit("wheels", version, ptxas.parent.parent, ptxas.parent, tuple(includes), libraries, defect)


def _wheel_defect(major: int, bin_dir: Path) -> str | None:
    if not (bin_dir / "nvcc").exists():
        return (
            f"NVIDIA's CUDA {major} wheels have no nvcc, which whole programs need. "
            f"Install a CUDA {major} toolkit, or cudadbg's cu13 extra if the driver allows it."
        )
    versions = {name: version[:2] for name in _MATCHED_WHEELS if (version := wheel_version(name))}
    if len(set(versions.values())) > 1:
        listed = ", ".join(f"{name.replace('_', '-')} {each[0]}.{each[1]}" for name, each in versions.items())
        return f"NVIDIA's wheels come from different releases: {listed}. {install_hint(major)}"
    return None


def _ask_for_root(nvcc: str) -> Path | None:
    """For an nvcc that is a wrapper script."""
    try:
        done = subprocess.run([nvcc, "--dryrun", "-E", "x.cu"], capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r"^#\$ _HERE_=(.+)$", done.stderr, re.M)
    return Path(found[1]).parent if found else None


@functools.cache
def _targets(ptxas: Path) -> list[str]:
    try:
        done = subprocess.run([ptxas, "--help"], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return []
    return re.findall(r"'(sm_\d+)'", done.stdout)


def _header_version(header: Path) -> tuple[int, int] | None:
    with header.open("rb") as file:
        found = re.search(rb"#define CUDART_VERSION\s+(\d+)", file.read(1 << 15))
    return (int(found[1]) // 1000, int(found[1]) % 1000 // 10) if found else None


def _sites() -> list[Path]:
    return [Path(entry) for entry in dict.fromkeys(sys.path) if entry and os.path.isdir(f"{entry}/nvidia")]


def _existing(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if os.path.isdir(path)]


def _first_file(folders: Iterable[Path], name: str) -> Path | None:
    return next((folder / name for folder in folders if os.path.isfile(folder / name)), None)
