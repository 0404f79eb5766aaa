"""Reads the user's nvcc options: what to build for, and what to pass on."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from cudadbg._build.pasted import complaint, odd_characters
from cudadbg._build.toolkit import Toolkit
from cudadbg._card import Card
from cudadbg._errors import UsageError
from cudadbg._options import Options

_SHORT_NAMES = {
    "--gpu-architecture": "-arch",
    "--gpu-code": "-code",
    "--generate-code": "-gencode",
    "--output-file": "-o",
    "--threads": "-t",
    "--keep-dir": "-keep-dir",
    "--include-path": "-I",
    "--system-include": "-isystem",
    "--pre-include": "-include",
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--library": "-l",
    "--library-path": "-L",
    "--compiler-options": "-Xcompiler",
    "--linker-options": "-Xlinker",
    "--ptxas-options": "-Xptxas",
    "--compiler-bindir": "-ccbin",
    "--relocatable-device-code": "-rdc",
    "--optimize": "-O",
    "--cudart": "-cudart",
    "--cudadevrt": "-cudadevrt",
    "--std": "-std",
    "--maxrregcount": "-maxrregcount",
    "--Werror": "-Werror",
    "--x": "-x",
    "--nvlink-options": "-Xnvlink",
    "--output-directory": "-odir",
    "--dependency-output": "-MF",
    "--dependency-target-name": "-MT",
    "--run-args": "-run-args",
    "--options-file": "-optf",
    "--archiver-binary": "-arbin",
}
_JOINED = re.compile(r"(-[IDUL]|-O(?!fc\b)|-l(?!ineinfo$|ib$|ink$|to$|toir$|dir\b))(?!=)(.+)", re.S)
_IGNORED = {"-o", "-t", "-keep-dir", "-code", "-run", "--run", "-keep", "--keep", "-lineinfo", "--generate-line-info"}
_NO_PROGRAM = re.compile(
    r"--?(?:c|compile|ptx|cubin|fatbin|cuda|E|preprocess|MM?|lib|shared|dlink|device-link|dw|device-w|dryrun|"
    r"V|version|h|help|clean|clean-targets|optix-ir|ltoir)"
)
_OLDEST_ARCH = {12: 50, 13: 75}


@dataclass(frozen=True)
class Flag:
    name: str  # the short spelling, or a file's name
    value: str | None = None

    def words(self) -> list[str]:
        return [self.name] if self.value is None else [self.name, self.value]


@dataclass
class Settings:
    virtual: str  # "90" or "90a": what the source is compiled for
    real: str  # what its PTX is assembled for
    flags: list[Flag]
    notes: list[str] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        return any(flag.name in names for flag in self.flags)

    def values(self, name: str) -> list[str]:
        return values_of(self.flags, name)

    @property
    def debug(self) -> bool:
        return self.has("-G", "--device-debug")

    @property
    def relocatable(self) -> bool:
        return self.values("-rdc")[-1:] == ["true"]

    def arguments(self, without: Collection[str] = ()) -> tuple[str, ...]:
        """They leave out the architecture."""
        return tuple(word for flag in self.flags if flag.name not in without for word in flag.words())


def parse_flags(arguments: Sequence[str]) -> Iterator[Flag]:
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        name = _SHORT_NAMES.get(name, name)
        if "\0" in word:
            raise UsageError("A compiler option holds a NUL character.")
        if odd_characters(word[:1]):
            raise UsageError(f"In the compiler option {word}, {complaint(word[0], 'what it looks like')}")
        if name in _SHORT_NAMES.values():
            given = value if equals else next(words, None)
            if given is None:
                raise UsageError(f"The compiler option {word} needs a value.")
            yield Flag(name, given)
        elif joined := _JOINED.fullmatch(word):
            yield Flag(joined[1], joined[2])
        else:
            yield Flag(word)


def values_of(flags: Sequence[Flag], name: str) -> list[str]:
    """nvcc splits most values at commas."""
    joined = [flag.value for flag in flags if flag.name == name and flag.value]
    return [value.replace("\\,", ",") for each in joined for value in re.split(r"(?<!\\),", each)]


def read_settings(options: Options, card: Card, toolkit: Toolkit) -> Settings:
    flags, notes, asked = [], [], []
    for flag in parse_flags((*options.compiler_args, *["-G"] * (options.debug and card.backend == "cpu"))):
        if flag.name == "-arch":
            asked.append(flag.value or "")
        elif flag.name == "-gencode":
            asked += re.findall(r"arch=(\w+)", flag.value or "") or [flag.value or ""]
        elif _NO_PROGRAM.fullmatch(flag.name):
            raise UsageError(f"The compiler option {flag.name} makes nothing that can run. Leave it out.")
        elif flag.name in ("-dc", "--device-c"):
            flags.append(Flag("-rdc", "true"))
        elif flag.name in ("-dlto", "--dlink-time-opt", "-lto", "--lto"):
            flags.append(Flag("-rdc", "true"))
            notes.append(f"{flag.name} was left out: probes go into PTX, and link-time optimisation makes none.")
        elif flag.name not in _IGNORED:
            flags.append(flag)
    virtual, real = _choose_architecture([options.arch] if options.arch else asked, card, toolkit, notes)
    return Settings(virtual, real, flags, notes)


def arch_number(arch: str) -> int:
    return int(re.sub(r"\D", "", arch))


def _choose_architecture(asked: Sequence[str], card: Card, toolkit: Toolkit, notes: list[str]) -> tuple[str, str]:
    """Of the architectures asked for, the one whose code the card would run."""
    oldest = _OLDEST_ARCH[toolkit.version[0]]
    own = arch_number(card.arch)
    if own < oldest and card.backend == "gpu":
        raise UsageError(f"{toolkit.label} cannot build for {card.name} ({card.arch}). Use CUDA 12, or --backend cpu.")
    own = max(own, oldest)
    targets = []
    for arch in asked or ["native"]:
        if not (found := re.fullmatch(r"(?:sm_?|compute_)?(\d{2,3}[af]?)|native|all|all-major", arch)):
            raise UsageError(f"{arch!r} is not a GPU architecture. They are written like sm_90 or sm_90a.")
        targets.append(found[1] or str(own))
    runnable = [target for target in targets if _runs_on(target, own)]
    if not runnable:
        mismatch = f"Code for sm_{targets[0]} cannot run on {card.name}, which is {card.arch}."
        if card.backend == "gpu":
            raise UsageError(mismatch)
        notes.append(f"{mismatch} The CPU back end runs it all the same; choose its card with --device.")
    best = max(runnable or targets[:1], key=lambda target: (arch_number(target), target))
    if arch_number(best) < oldest:
        notes.append(f"{toolkit.label} no longer builds for sm_{best}, so the code was built for sm_{oldest}.")
        best = str(oldest)
    return best, best if not runnable or arch_number(best) == own else str(own)


def _runs_on(target: str, own: int) -> bool:
    number = arch_number(target)
    if target.endswith("a"):
        return number == own
    return number <= own and (not target.endswith("f") or number // 10 == own // 10)
