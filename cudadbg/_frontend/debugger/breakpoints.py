"""A debugger's breakpoints and watchpoints."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cudadbg._cpu.tools.stepper.hooks import MOST_WATCHED
from cudadbg._errors import UsageError
from cudadbg._frontend.debugger.targets import Target
from cudadbg._symbols import expressions, operands
from cudadbg._symbols.breakpoints import is_file, statements_of
from cudadbg._symbols.naming import Anywhere, ScopeNames, no_count
from cudadbg._symbols.routines import Routine
from cudadbg._target.debugging import Breakpoint, Watchpoint
from cudadbg._views import wording
from cudadbg._views.tables import Table

FIRST_THREAD = "!(threadIdx.x | threadIdx.y | threadIdx.z | blockIdx.x | blockIdx.y | blockIdx.z)"
_SPEC = re.compile(
    r"(?:(?P<file>[^\s:]+\.\w+):(?!:))?(?:(?P<line>[0-9]{1,9})|(?P<function>[A-Za-z_:~][\w:~<>, *]*?))(?:\(.*\))?"
)
_CONDITION = re.compile(r"(?:^|\s)if\b")


@dataclass
class Entry:
    spec: Breakpoint | Watchpoint
    place: tuple[str, str, int] | None = None  # function, file and line; None while it is pending
    is_temporary: bool = False
    is_enabled: bool = True
    hits: int = 0

    @property
    def kind(self) -> str:
        if isinstance(self.spec, Watchpoint):
            return "Watchpoint"
        return "Temporary breakpoint" if self.is_temporary else "Breakpoint"

    @property
    def what(self) -> str:
        spec = self.spec
        if isinstance(spec, Watchpoint):
            return spec.text
        if self.place:
            return "in {} at {}:{}".format(*self.place)
        return ":".join(str(each) for each in (spec.file, spec.line, spec.function) if each) or "every kernel"


class Breakpoints:
    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        self._numbers = itertools.count(1)

    def enabled(self, kind: type) -> list:
        return [each.spec for each in self.entries.values() if each.is_enabled and isinstance(each.spec, kind)]

    def add(self, spec: Breakpoint | Watchpoint, target: Target | None, *, is_temporary: bool = False) -> Entry:
        if (
            isinstance(spec, Watchpoint)
            and sum(each.kind == "Watchpoint" for each in self.entries.values()) >= MOST_WATCHED
        ):
            raise UsageError(f"There can be {MOST_WATCHED} watchpoints at most.")
        place = locate(spec, target) if target and isinstance(spec, Breakpoint) else None
        spec = dataclasses.replace(spec, number=next(self._numbers))
        self.entries[spec.number] = Entry(spec, place, is_temporary)
        return self.entries[spec.number]

    def chosen(self, numbers: str) -> list[Entry]:
        """All, if none is named."""
        found: list[Entry] = []
        for word in numbers.split():
            if not (match := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", word)):
                raise UsageError(f"'{wording.one_line(word, 40)}' is not the number of a breakpoint.")
            if not (
                some := [each for n, each in self.entries.items() if int(match[1]) <= n <= int(match[2] or match[1])]
            ):
                raise UsageError(f"No breakpoint number {word}.")
            found += some
        return found if numbers.split() else list(self.entries.values())

    def relocate(self, target: Target) -> Iterator[str]:
        """For other code. Says which had to go."""
        for number, entry in list(self.entries.items()):
            try:
                if isinstance(entry.spec, Breakpoint):
                    entry.place = locate(entry.spec, target)
                else:
                    entry.spec = Watchpoint(number, entry.spec.text)
            except UsageError as error:
                del self.entries[number]
                yield f"Breakpoint {number} was deleted. {error}"

    def update(self, watchpoints: Sequence[Watchpoint]) -> None:
        for each in watchpoints:
            if each.number in self.entries:
                self.entries[each.number].spec = each

    def listing(self, only: str = "") -> str:
        entries = [each for each in self.entries.values() if only in each.kind]
        rows = [
            [
                str(each.spec.number),
                each.kind.lower().split()[-1],
                "del" if each.is_temporary else "keep",
                "y" if each.is_enabled else "n",
                each.what,
            ]
            for each in entries
        ]
        if not rows:
            return "No watchpoints." if only else "No breakpoints or watchpoints."
        heading, *table = Table(["Num", "Type", "Disp", "Enb", "What"], rows).as_lines()
        lines = [heading]
        for entry, line in zip(entries, table, strict=True):
            condition = entry.spec.condition if isinstance(entry.spec, Breakpoint) else None
            lines += [line, *[f"\tstop only if {condition}"] * bool(condition)]
            lines += [f"\tbreakpoint already hit {wording.plural(entry.hits, 'time')}"] * bool(entry.hits)
        return "\n".join(lines)


def read_breakpoint(text: str, file: str | None, line: int | None) -> Breakpoint:
    """`file` and `line` are the current ones."""
    where, *rest = (each.strip() for each in _CONDITION.split(text, 1))
    if rest == [""]:
        raise UsageError("A condition must follow `if`.")
    condition = rest[0] if rest else None
    if not where and not line:
        raise UsageError("No default breakpoint location now selected. Give LINE, FILE:LINE or FUNCTION.")
    if not (found := _SPEC.fullmatch(where or str(line))):
        raise UsageError(f"Cannot read the location '{wording.one_line(where, 60)}'. Give LINE, FILE:LINE or FUNCTION.")
    if found["function"]:
        return Breakpoint(0, found["file"], None, found["function"].strip(), condition)
    return Breakpoint(0, found["file"] or file, int(found["line"]), None, condition)


def locate(spec: Breakpoint, target: Target) -> tuple[str, str, int] | None:
    """Raises UsageError unless it is on some code, where its condition makes sense."""
    routines, texts = target.routines(), target.texts()
    if spec.file and not any(is_file(name, spec.file) for name in texts):
        raise UsageError(f"No source file named {spec.file}.")
    places = [(routine, index) for routine in routines for index in statements_of(routine, spec)]
    if not places and target.has_more_code and _may_be_in(spec, texts):
        return None
    if not places:
        raise UsageError(_why_nowhere(spec, routines, next(iter(texts))))
    if spec.condition:
        _check(spec.condition, places, is_condition=True)
    return places[0][0].activations(places[0][1])[0][:3] if spec.line or spec.function else None


def check_watch(text: str, target: Target) -> None:
    """For one that must wait for a launch."""
    if entries := [
        (each, each.statements[0]) for each in target.routines() if each.function.is_kernel and each.statements
    ]:
        _check(text, entries, is_condition=False)


def _check(text: str, places: list[tuple[Routine, int]], *, is_condition: bool) -> None:
    errors = []
    for routine, index in places:
        try:
            names = ScopeNames(routine, index, routine.activations(index)[0], Anywhere())
            found = expressions.parse(text, names, no_count if is_condition else lambda _: 1)
            if is_condition:
                operands.truth(found)
            elif not found.address or found.address.name:
                raise UsageError("Until a kernel runs, only its arguments and global or shared variables can be named.")
            return
        except UsageError as error:
            errors.append(error)
    raise errors[0]


def _may_be_in(spec: Breakpoint, texts: dict[str, str]) -> bool:
    name = (spec.function or "").partition("<")[0].rpartition("::")[2]
    own = (text for file, text in texts.items() if is_file(file, spec.file))
    return any(name in text if name else "".join(text.split("\n")[(spec.line or 1) - 1 :][:1]).strip() for text in own)


def _why_nowhere(spec: Breakpoint, routines: list[Routine], main: str) -> str:
    if spec.function == "main":
        return "main is host code, and the debugger stops only in device code."
    if spec.line is None:
        return f'Function "{spec.function}" not defined in the device code.' if spec.function else "There is no kernel."
    lines = (line for each in routines for _, file, line in each.first_statements if is_file(file, spec.file))
    following = min((line for line in lines if line > spec.line), default=None)
    return f"No device code at line {spec.line} of {spec.file or main}." + f" The next is at line {following}." * bool(
        following
    )
