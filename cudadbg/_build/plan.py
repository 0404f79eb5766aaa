"""Asks nvcc which commands it would run, so that they can be run here with the PTX swapped."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cudadbg._build.flags import Flag
from cudadbg._build.runner import Runner
from cudadbg._errors import UsageError

# nvcc pastes its arguments into shell commands, even in a dry run. So it is shown a plain word in place of each
# character that a shell would act on, and the character is put back once the commands are split into arguments.
_SHELL_CHARACTER = re.compile(r"[^\w\-+=,./:@\x80-\U0010ffff]")
_STAND_IN = re.compile(r"CUDADBGx([0-9a-f]{2})")
_WORD_LISTS = ("-Xcompiler", "-Xlinker", "-Xptxas")


@dataclass
class Step:
    argv: list[str]
    last_resort: list[Path] = field(default_factory=list)  # for a preprocessor: see `SourceTree.last_resort`

    @property
    def tool(self) -> str:
        return os.path.basename(self.argv[0])

    @property
    def output(self) -> str:
        return self.value("-o")

    def value(self, option: str) -> str:
        """Of `option value` or `option=value`; empty if it is not there."""
        for word, following in zip(self.argv, [*self.argv[1:], ""], strict=True):
            if word == option:
                return following
            if word.startswith(f"{option}="):
                return word.partition("=")[2]
        return ""


@dataclass
class Unit:
    """The steps that turn one CUDA file into an object."""

    to_host_source: list[Step]
    to_ptx: list[Step]
    ptxas: Step
    fatbinary: Step
    to_object: Step

    @property
    def ptx_file(self) -> Path:
        return Path(self.to_ptx[-1].output)

    @property
    def ptxas_command(self) -> list[str]:
        """Without its input and output."""
        return [word for word in self.ptxas.argv if word not in (str(self.ptx_file), "-o", self.ptxas.output)]

    def fix_module_id(self, given: str = "") -> None:
        """One of the two front ends makes up an id that the other reads. Given one, they can run side by side."""
        front_ends = (self.to_host_source[-1], self.to_ptx[-1])
        path = Path(front_ends[0].value("--module_id_file_name"))
        path.write_text(given or module_id(path.stem, path.stem))
        for step in front_ends:
            step.argv = [word for word in step.argv if word != "--gen_module_id_file"]


@dataclass
class Plan:
    env: dict[str, str]
    units: list[Unit] = field(default_factory=list)
    host_files: list[Step] = field(default_factory=list)  # one step for each C or C++ file
    link: list[Step] = field(default_factory=list)  # the device link, if there is one, and last the host's

    @property
    def preprocessing(self) -> list[Step]:
        """The steps that read the user's source."""
        return [*(chain[0] for unit in self.units for chain in (unit.to_host_source, unit.to_ptx)), *self.host_files]


def module_id(name: str, identity: object) -> str:
    """In nvcc's form. It sets a file's private symbols apart from those of the others in a program."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    return f"_{hashlib.sha256(ascii(identity).encode()).hexdigest()[:8]}_{len(name)}_{name}"


def make_plan(runner: Runner, nvcc: Path, flags: Sequence[Flag], files: Sequence[Path | str], output: Path) -> Plan:
    words = [word for flag in flags for word in _shielded(flag)]
    words += [_shield(str(word)) for word in ("--keep-dir", runner.folder, *files, "-o", output)]
    env: dict[str, str] = {}
    steps = []
    for line in runner.run([str(nvcc), "--dryrun", "--keep", *words]).splitlines():
        if setting := re.fullmatch(r"#\$ (\w+)=(.*)", line):
            env[setting[1]] = setting[2]
        elif line.startswith("#$ ") and not line.startswith("#$ rm "):
            program, *arguments = shlex.split(line[3:])
            program = re.sub(r"\$(\w+)", lambda found: env.get(found[1], ""), program)
            steps.append(Step([program, *(_STAND_IN.sub(lambda it: chr(int(it[1], 16)), word) for word in arguments)]))
    try:
        return _group(steps, {name: value for name, value in env.items() if not name.endswith("_")})
    except (KeyError, IndexError):
        raise UsageError("With these compiler options nvcc makes no program, or none with PTX to probe.") from None


def _shielded(flag: Flag) -> list[str]:
    value = flag.value
    if value is not None and flag.name in _WORD_LISTS:
        value = ",".join(value.split())
    return [_shield(word).replace("CUDADBGx5c,", "CUDADBGx2c") for word in Flag(flag.name, value).words()]


def _shield(word: str) -> str:
    return _SHELL_CHARACTER.sub(lambda found: f"CUDADBGx{ord(found[0]):02x}", word)


def _group(steps: list[Step], env: dict[str, str]) -> Plan:
    """A file's steps come together and end with its object, but their order differs between releases of nvcc."""
    plan = Plan(env)
    pending: list[Step] = []
    for index, step in enumerate(steps):
        if step.tool == "nvlink" or index == len(steps) - 1:
            plan.link = steps[index:]
            break
        if "-c" not in step.argv or step.tool in ("cicc", "cudafe++", "ptxas", "fatbinary"):
            pending.append(step)
        elif not pending:
            plan.host_files.append(step)
        else:
            by_tool = {each.tool: each for each in pending}
            host, device = (
                [*(each for each in pending if each.output in last.argv and "-E" in each.argv), last]
                for last in (by_tool["cudafe++"], by_tool["cicc"])
            )
            plan.units.append(Unit(host, device, by_tool["ptxas"], by_tool["fatbinary"], step))
            pending = []
    if pending or "-c" in plan.link[-1].argv:
        raise IndexError
    return plan
