"""The tables that the text, Markdown and script-free HTML views lay out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from cudadbg._report import ranges, roles
from cudadbg._report.model import LaunchRecord, Record, Span, ThreadGroup
from cudadbg._views import sources, wording
from cudadbg._views.states import LOOKS, by_interest, is_live, role_mark


@dataclass
class Table:
    headings: list[str]
    rows: list[list[str]]
    numeric: Sequence[str] = ()  # the headings of the columns that align right
    footer: str = ""

    def without_empty_columns(self) -> Table:
        kept = [index for index in range(len(self.headings)) if any(row[index] for row in self.rows)]
        rows = [[row[index] for index in kept] for row in self.rows]
        return Table([self.headings[index] for index in kept], rows, self.numeric, self.footer)

    def as_lines(self) -> list[str]:
        grid = [self.headings, *self.rows]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        align = [str.rjust if heading in self.numeric else str.ljust for heading in self.headings]
        lines = [
            "  ".join(pad(cell, width) for cell, pad, width in zip(row, align, widths, strict=True)).rstrip()
            for row in grid
        ]
        return [*lines, self.footer] if self.footer else lines


def thread_table(record: Record, limit: int) -> Table:
    """At most `limit` rows, each standing for these threads of each of these blocks."""
    groups = by_interest(record.threads)
    by_need = sorted(groups, key=lambda group: (roles.rank(group), is_live(group.state), -group.count))
    shown = {id(group) for group in by_need[:limit]}
    rows_each = 1
    while rows_each < limit and sum(min(len(g.spans) or 1, rows_each + 1) for g in by_need[:limit]) <= limit:
        rows_each += 1
    rows = [row for group in groups if id(group) in shown for row in _group_rows(record, group, rows_each)]
    blocks = "program_id" if wording.is_triton(record) else "Blocks"
    headings = [blocks, "Threads", "Count", "State", "Line", "Role", "Passes", "Progress"]
    footers = []
    if hidden := by_need[limit:]:
        threads = wording.plural(sum(group.count for group in hidden), "more thread")
        footers.append(f"{threads} in {wording.plural(len(hidden), 'smaller group')}.")
    if any(row[4].startswith("~") for row in rows):
        footers.append("~ marks a line that is inferred, or the last one known.")
    return Table(headings, rows, ("Count", "Line", "Passes"), " ".join(footers)).without_empty_columns()


def _group_rows(record: Record, group: ThreadGroup, limit: int) -> list[list[str]]:
    line = wording.group_line(group, sources.several_files(record))
    # In a hang nothing advances, and saying so on every row would be noise.
    progress = wording.progress(group) if record.verdict == "timeout" else ""
    shared = [LOOKS[group.state].label, line, role_mark(group), wording.passes(group)]

    def row(spans: list[Span]) -> list[str]:
        blocks = wording.numbers(ranges.blocks_of(spans), record.grid)
        same = all(span.threads == spans[0].threads for span in spans)
        threads = wording.numbers(spans[0].threads, record.block) if same else "various"
        return [blocks, threads, f"{sum(map(ranges.span_size, spans)):,}", *shared, progress]

    if not group.spans:
        return [["", "", f"{group.count:,}", *shared, progress]]
    spans = sorted(group.spans, key=lambda span: span.blocks[0])
    if len(spans) > max(limit, 4):  # a few rows of an irregular group say no more than one
        limit = 1
    return [row([span]) for span in spans[: limit - 1]] + ([row(spans[limit - 1 :])] if spans[limit - 1 :] else [])


def launch_table(record: Record) -> Table:
    rows = []
    for launch in record.launches:
        remarks = [
            f"cluster {wording.shape(launch.cluster)}" if launch.cluster else "",
            "cooperative" if launch.cooperative else "",
            "" if launch.probed else "not probed",
        ]
        registers = "" if launch.registers is None else str(launch.registers)
        if launch.plain_registers not in (None, launch.registers):
            registers += f" ({launch.plain_registers} plain)"
        rows.append(
            [
                wording.one_line(launch.kernel, 100),
                wording.shape(launch.grid),
                wording.shape(launch.block),
                f"{launch.count:,}",
                _launch_state(record, launch),
                f"{launch.shared_bytes:,}" if launch.shared_bytes else "",
                registers,
                ", ".join(filter(None, remarks)),
            ]
        )
    headings = ["Kernel", "Grid", "Block", "Launches", "State", "Shared bytes", "Registers", "Remarks"]
    return Table(headings, rows, ("Grid", "Block", "Launches", "Shared bytes", "Registers")).without_empty_columns()


def _launch_state(record: Record, launch: LaunchRecord) -> str:
    """The record has the state at the last snapshot, but nothing is running by the time that it is read."""
    if launch.state != "running":
        return launch.state
    return "hung" if is_subject(record, launch) and record.verdict == "hung" else "stopped"


def is_subject(record: Record, launch: LaunchRecord) -> bool:
    """Whether it has the kernel and shape of the launch that the report is about."""
    return (launch.kernel, launch.grid, launch.block) == (record.kernel, record.grid, record.block)


def wait_sentences(record: Record) -> list[str]:
    """The graph of who waits for whom, in words, roots first."""
    nodes = {node.id: node for node in record.graph.nodes}
    sentences = []
    for node in sorted(nodes.values(), key=lambda node: not node.root):
        providers = [
            f"{nodes[edge.provider].who} ({edge.label})" if edge.label else nodes[edge.provider].who
            for edge in record.graph.edges
            if edge.waiter == node.id
        ]
        sentence = f"{node.who}{' (root)' if node.root else ''}: {node.what}."
        sentences.append(f"{sentence} Depends on {'; '.join(providers)}." if providers else sentence)
    if record.graph.omitted:
        sentences.append(f"{record.graph.omitted:,} more are left out.")
    return sentences
