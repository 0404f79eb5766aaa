"""What must hold of any report: all its views name the same roles, and open on the same thread."""

import json
import re
from collections import Counter

from cudadbg._report import ranges, storage
from cudadbg._report.model import Span
from cudadbg._views import sources, tables, timeline, wording
from cudadbg._views.html.payload import payload_json
from cudadbg._views.states import LOOKS, ROLE_NAMES
from cudadbg._views.text import info
from cudadbg._views.text.report import report_text


def check_agreement(record):
    if not record.threads:
        assert record.focus is None
        return
    block, thread = record.focus.block, record.focus.thread
    (focused,) = [group for group in record.threads if ranges.holds(group.spans, block, thread)]
    saved = storage.from_json(storage.to_json(record).encode())
    assert (saved.focus, saved.threads) == (record.focus, record.threads)
    check_cause(record, focused)
    check_text(record)
    check_commands(record, focused)
    check_inspector(record)


def check_cause(record, focused):
    cause, present = record.cause, {group.role for group in record.threads}
    assert all((group.role == "faulted") == (group.state == "faulted") for group in record.threads)
    assert "root" in present or not {"holder", "behind"} & present
    assert cause or present == {None}
    if record.verdict == "hung" and cause:
        assert "root" in present
    if leading := {"root", "faulted"} & present:
        assert {focused.role} == leading
        assert (focused.file, focused.line) == sources.cause_places(record)[0]
        named = re.search(r"It happened in thread (\S+) of \w+ (\S+)\.", " ".join(cause.details))
        assert not named or info.answer(record, "where") == info.answer(
            record, f"where thread {named[1]} block {named[2]}"
        )
    roots = [span for group in record.threads if group.role in ("root", "holder") for span in group.spans]
    assert all(ranges.overlap(node.spans, roots) for node in record.graph.nodes if node.root and node.spans)
    assert all(group.steps for group in record.threads if group.role == "holder")
    if cause and (told := re.search(r"Thread (\S+) of block (\S+) took it on .*exited", " ".join(cause.details))):
        assert "exited (holder)" in info.answer(record, f"where thread {told[1]} block {told[2]}")


def by_role(pairs):
    counts = Counter()
    for role, count in pairs:
        counts[role] += count
    return counts


def roles_of(record):
    return by_role((ROLE_NAMES[group.role], group.count) for group in record.threads)


def check_text(record):
    table = tables.thread_table(record, 1000)
    rows = [dict(zip(table.headings, row, strict=True)) for row in table.rows]
    shown = by_role((row.get("Role") or "bystander", int(row["Count"].replace(",", ""))) for row in rows)
    assert shown == roles_of(record)
    if record.cause and record.cause.lines:
        assert re.search(rf"^> +(\S+:)?{record.cause.lines[0]} \|", report_text(record), re.MULTILINE)


def check_commands(record, focused):
    block, thread = record.focus.block, record.focus.thread
    position = [wording.triple(ranges.coordinates(*each)) for each in ((block, record.grid), (thread, record.block))]
    state, role = LOOKS[focused.state].label, ROLE_NAMES[focused.role] if focused.role else ""
    where = info.answer(record, "where")
    assert where == info.answer(record, "where block current thread current")
    assert re.match(rf"\[\w+ {re.escape(', thread '.join(position))}, .*\] {state}", where)
    assert role in where.split("\n")[0]
    assert focused.line is None or f"{focused.file}:{focused.line}\n" in f"{where}\n"
    for topic in ("threads block current", "warps", "lanes"):
        (row,) = [line for line in info.answer(record, f"info {topic}").split("\n") if line.startswith("*")]
        expected = [state, focused.file or "", wording.group_line(focused), role]
        assert " ".join(filter(None, expected)) in " ".join(row.split())
    for name in ROLE_NAMES.values():
        is_there = info.answer(record, f"where role {name}") != "No CUDA threads match."
        assert is_there == (name in roles_of(record))


def check_inspector(record):
    payload = json.loads(payload_json(record))
    groups = payload["moments"][-1]["groups"]
    assert payload["focus"] == [record.focus.block, record.focus.thread]
    assert by_role((group["role"], group["count"]) for group in groups) == roles_of(record)
    for group in groups:
        spans = [Span(*span) for span in group["spans"]]
        alike = {ROLE_NAMES[other.role] for other in record.threads if ranges.overlap(other.spans, spans)}
        assert alike == {group["role"]}
        if timeline.has_history(record) and group["role"] in ("root", "holder", "faulted"):
            assert group["role"] in payload["tracks"][group["track"]]["roles"]
