"""The report as GitHub-flavoured Markdown, for a bug report."""

from __future__ import annotations

import re

from cudadbg._report.model import Record
from cudadbg._views import findings, host, tables, wording
from cudadbg._views.text import report as text

_SOURCE_LINES = 20
_TABLE_ROWS = 24
_OUTPUT_CHARACTERS = 4000
_MARKUP = re.compile(r"[\\`*_\[\]<>&|#~$@]|^[-+=]|:(?=//|\w+:)|(?<=www)\.")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def report_markdown(record: Record) -> str:
    launch = wording.last_launch(record)
    parts = [f"## {wording.verdict(record)} {_escaped(launch)}".rstrip(), _escaped(wording.circumstances(record))]
    if cause := record.cause:
        parts.append(f"**{wording.cause_label(cause)}:** {_escaped(cause.summary)}")
        parts.append(_bullets(wording.cause_details(cause)))
        parts.append(f"**Fix:** {_escaped(cause.fix)}" if cause.fix else "")
    parts.append(_bullets(record.observations))
    for finding in record.findings:
        parts += [f"**{_escaped(findings.headline(finding))}**", _bullets(findings.details(finding))]
    if excerpt := text.source_excerpt(record, _SOURCE_LINES):
        parts += ["### Source", _fenced("\n".join(excerpt))]
    if record.threads:
        parts += ["### Threads", _table(tables.thread_table(record, _TABLE_ROWS))]
    if record.graph.nodes:
        parts += ["### Who waits for whom", _bullets(tables.wait_sentences(record))]
    parts += [part for title, table in host.all_tables(record).items() for part in (f"### {title}", _table(table))]
    if record.notes:
        parts += ["### Notes", _bullets(record.notes)]
    for title, output in (("Output", record.stdout), ("Error output", record.stderr)):
        if output:
            parts += [f"### {title}", _fenced(wording.abridged(output, _OUTPUT_CHARACTERS).rstrip("\n"))]
    parts += ["### Environment", _escaped(wording.environment(record))]
    return "\n\n".join(part for part in parts if part) + "\n"


def _escaped(prose: str) -> str:
    line = _MARKUP.sub(r"\\\g<0>", " ".join(wording.printable(prose).split()))
    return _LIST_NUMBER.sub(r"\1\\\2", line)


def _bullets(items: list[str]) -> str:
    return "\n".join(f"- {_escaped(item)}" for item in items)


def _fenced(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}text\n{code}\n{fence}"


def _table(table: tables.Table) -> str:
    rule = ["--:" if heading in table.numeric else ":--" for heading in table.headings]
    rows = [list(map(_escaped, table.headings)), rule, *(list(map(_escaped, row)) for row in table.rows)]
    body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"{body}\n\n{_escaped(table.footer)}".rstrip()
