"""Says what this machine has, what follows from that, and what to install."""

from __future__ import annotations

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cudadbg._build import cache
from cudadbg._build.nvrtc import kernel_toolkit, nvrtc_version
from cudadbg._build.toolkit import (
    Toolkit,
    driver_major,
    find_host_compiler,
    find_toolkit,
    ignored_roots,
    install_hint,
    require_supported_system,
)
from cudadbg._card import Card
from cudadbg._errors import SetupError


@dataclass(frozen=True)
class Checkup:
    text: str
    ok: bool  # whether both whole programs and kernels alone can run


class _Finding(NamedTuple):
    subject: str
    text: str
    remedy: str | None = None  # only for what keeps some code from running


def examine(card: Card | None, build_observer: Callable[[Card], object]) -> Checkup:
    """`card` is the GPU, if there is one."""
    findings = list(_findings(card, build_observer))
    remedies = list(dict.fromkeys(each.remedy for each in findings if each.remedy))
    lines = [f"{each.subject:<14}{each.text}" for each in findings]
    ready = f"Ready: code runs on {'the GPU' if card else 'the CPU back end'}."
    return Checkup("\n".join([*lines, "", *(remedies or [ready])]), ok=not remedies)


def _findings(card: Card | None, build_observer: Callable[[Card], object]) -> Iterator[_Finding]:
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    try:
        require_supported_system()
    except SetupError as error:
        yield _Finding("System", f"{system}: not supported", str(error))
        return
    yield _Finding("System", system)
    yield _Finding("GPU", f"{card.name} ({card.arch}), driver {card.driver or 'unknown'}" if card else "none")
    if compiler := find_host_compiler():
        yield _Finding("C++ compiler", str(compiler))
    else:
        yield _Finding("C++ compiler", "missing", "Whole programs need g++. On Debian or Ubuntu: apt install g++")
    for name, root in ignored_roots().items():
        yield _Finding(name, f"{root} holds no CUDA toolkit, so it is ignored")
    try:
        yield from _toolkit_findings(find_toolkit(card), card)
    except SetupError as error:
        yield _Finding("Toolkit", "none that can be used", str(error))
    else:
        if card and compiler:
            yield _observer_finding(card, build_observer)
    unwritable = "" if cache.is_writable() else " cannot be written, so builds are not kept. Set CUDADBG_CACHE."
    yield _Finding("Cache", f"{cache.cache_root()}{unwritable}")


def _observer_finding(card: Card, build_observer: Callable[[Card], object]) -> _Finding:
    try:
        build_observer(card)
    except SetupError as error:
        return _Finding("Observer", "does not compile", f"Whole programs and scripts cannot run on the GPU. {error}")
    return _Finding("Observer", "compiles")


def _toolkit_findings(toolkit: Toolkit, card: Card | None) -> Iterator[_Finding]:
    hint = install_hint(min(toolkit.version[0], driver_major(card) or toolkit.version[0]))
    origin = "NVIDIA's wheels" if toolkit.origin == "wheels" else "the system's"
    yield _Finding("Toolkit", f"{toolkit.label}, {origin}, in {toolkit.root}")
    yield _Finding("nvcc", "cannot be used" if toolkit.defect else "found", toolkit.defect)
    if version := nvrtc_version(kernel_toolkit(card)):
        yield _Finding("NVRTC", "{}.{}".format(*version))
    elif toolkit.defect or not find_host_compiler():
        yield _Finding("NVRTC", "missing", f"Kernels without a main() need NVRTC. {hint}")
    else:
        yield _Finding("NVRTC", "missing, so nvcc compiles kernels without a main(), which takes longer")
