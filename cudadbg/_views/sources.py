"""The lines of the user's source that a report has something to say about."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from cudadbg._report import roles
from cudadbg._report.model import Record, Role, State, ThreadGroup
from cudadbg._views import wording
from cudadbg._views.states import LOOKS, is_live

Place = tuple[str, int]  # a file's name and a line

CELL = "cell.cu"
CELL_NOTE = "line 1 is the one below %%cuda"
_ROLE_REMARKS: dict[Role | None, str] = {"behind": ", behind the root", "holder": ", the holder"}


@dataclass
class MarkedLine:
    file: str
    line: int
    code: str
    groups: list[ThreadGroup] = field(default_factory=list)
    callers: int = 0  # live threads that are inside a call made from here
    root: bool = False
    in_cause: bool = False
    findings: list[str] = field(default_factory=list)  # their kinds
    deeds: list[str] = field(default_factory=list)  # of a holder

    def remark(self) -> str:
        counts: Counter[tuple[State, str]] = Counter()
        for group in self.groups:
            counts[group.state, _ROLE_REMARKS.get(group.role, "")] += group.count
        parts = [f"{count:,} {LOOKS[state].label}{role}" for (state, role), count in counts.items()]
        if not parts and self.callers:
            parts.append(f"{self.callers:,} inside this call")
        return "; ".join([*parts, *dict.fromkeys([*self.deeds, *self.findings])]) or (
            "see the cause" if self.in_cause else ""
        )


def file_name(record: Record, name: str | None) -> str:
    return name or (record.sources[0].name if record.sources else "")


def cause_places(record: Record) -> list[Place]:
    if record.cause is None:
        return []
    files = record.cause.files
    return [
        (file_name(record, files[index] if index < len(files) else None), line)
        for index, line in enumerate(record.cause.lines)
    ]


def holder_deeds(record: Record) -> list[tuple[Place, str]]:
    return [
        ((step.chain[-1].file, step.chain[-1].line), f"the holder {wording.one_line(step.deed, 60)} here")
        for group in record.threads
        for step in group.steps
    ]


def source_lines(record: Record) -> dict[str, list[str]]:
    return {source.name: source.text.replace("\r\n", "\n").removesuffix("\n").split("\n") for source in record.sources}


def marked_lines(record: Record) -> list[MarkedLine]:
    """The lines that matter, the most important first."""
    texts = source_lines(record)
    marked: dict[Place, MarkedLine] = {}

    def mark(file: str | None, line: int) -> MarkedLine:
        name = file_name(record, file)
        text = texts.get(name, [])
        code = text[line - 1] if 0 < line <= len(text) else ""
        return marked.setdefault((name, line), MarkedLine(name, line, code))

    for index, place in enumerate(cause_places(record)):
        mark(*place).in_cause = True
        mark(*place).root |= index == 0
    for place, deed in holder_deeds(record):
        mark(*place).deeds.append(deed)
    for finding in record.findings:
        for place in zip(finding.files, finding.lines, strict=False):
            mark(*place).findings.append(finding.kind)
    groups = sorted(record.threads, key=lambda group: (roles.rank(group), not is_live(group.state), -group.count))
    for group in groups:
        if group.line is not None:
            mark(group.file, group.line).groups.append(group)
    for group in groups:
        if is_live(group.state):
            for file, line in dict.fromkeys((frame.file, frame.line) for frame in group.chain if frame.user):
                if (file, line) != (file_name(record, group.file), group.line):
                    mark(file, line).callers += group.count
    return list(marked.values())


def several_files(record: Record) -> bool:
    return len(record.sources) > 1
