"""The report as plain text that fits on one screen, whatever the size of the launch."""

from __future__ import annotations

import textwrap

from cudadbg._report.model import Cause, Finding, Record
from cudadbg._views import findings, host, sources, tables, wording

WIDTH = 116
_SOURCE_LINES = 8
_CODE_WIDTH = 68
_TABLE_ROWS = 12
_FINDINGS = 8


def report_text(record: Record) -> str:
    """The verdict, cause, source lines, thread table and notes; for a run that finished, one line and the notes."""
    if record.verdict == "finished" and not record.findings:
        return "\n".join([wording.quiet_line(record), *note_lines(wording.other_notes(record))])
    table = tables.thread_table(record, _TABLE_ROWS).as_lines() if record.threads else []
    sections = [
        [headline(record)],
        cause_lines(record.cause, record.observations),
        *(_finding_lines(each) for each in record.findings[:_FINDINGS]),
        [f"{len(record.findings) - _FINDINGS:,} more findings are in the saved report."]
        * (len(record.findings) > _FINDINGS),
        source_excerpt(record),
        [f"  {line}" for line in table],
        *([f"  {line}" for line in each.as_lines()] for each in host.telling_tables(record).values()),
        note_lines(record.notes),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def headline(record: Record) -> str:
    parts = (wording.verdict(record), wording.last_launch(record), wording.circumstances(record))
    return "  ".join(part for part in parts if part)


def note_lines(notes: list[str]) -> list[str]:
    return [line for note in notes for line in _wrapped(f"Note: {note}", "", "  ")]


def source_excerpt(record: Record, limit: int = _SOURCE_LINES) -> list[str]:
    """The lines where threads are, with their counts. The root comes first, marked with `>`."""
    marked = sorted(sources.marked_lines(record)[:limit], key=lambda line: (not line.root, line.file, line.line))
    if not marked:
        return []
    labels = [wording.line_number(line.file, line.line, sources.several_files(record)) for line in marked]
    codes = [line.code[:1000].expandtabs(4).rstrip() for line in marked]
    indent = min((len(code) - len(code.lstrip(" ")) for code in codes if code), default=0)
    codes = [wording.one_line(code[indent:], _CODE_WIDTH) for code in codes]
    label_width, code_width = max(map(len, labels)), max(map(len, codes))
    return [
        f"{'>' if line.root else ' '} {label:>{label_width}} | {code:<{code_width}}   {line.remark()}".rstrip()
        for line, label, code in zip(marked, labels, codes, strict=True)
    ]


def cause_lines(cause: Cause | None, observations: list[str]) -> list[str]:
    lines = []
    if cause:
        lines += _wrapped(f"{wording.cause_label(cause)}: {cause.summary}", "", "  ")
        for detail in wording.cause_details(cause):
            lines += _wrapped(detail, "  ", "    ")
        if cause.fix:
            lines += _wrapped(f"Fix: {cause.fix}", "  ", "    ")
    for observation in observations:
        lines += _wrapped(observation, "  " if cause else "", "    ")
    return lines


def _finding_lines(finding: Finding) -> list[str]:
    told = (line for each in findings.details(finding) for line in _wrapped(each, "  ", "    "))
    return [*_wrapped(findings.headline(finding), "", "  "), *told]


def _wrapped(text: str, first: str, rest: str) -> list[str]:
    lines: list[str] = []
    for paragraph in wording.printable(text).split("\n"):
        lines += textwrap.wrap(
            paragraph,
            WIDTH,
            initial_indent=rest if lines else first,
            subsequent_indent=rest,
            break_long_words=False,
            break_on_hyphens=False,
        )
    return lines
