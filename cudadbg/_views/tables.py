"""The source lines and thread rows that the text, Markdown and script-free HTML views lay out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from cudadbg._report import ranges
from cudadbg._report.model import Record, Span, State, ThreadGroup
from cudadbg._views import wording
from cudadbg._views.states import LOOKS, by_interest, is_live

Place = tuple[str, int]  # a file's name and a line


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


@dataclass
class MarkedLine:
    """A line of the user's source that the report has something to say about."""

    file: str
    line: int
    code: str
    groups: list[ThreadGroup] = field(default_factory=list)
    callers: int = 0  # live threads that are inside a call made from here
    root: bool = False
    in_cause: bool = False

    def remark(self) -> str:
        counts: Counter[tuple[State, bool]] = Counter()
        for group in self.groups:
            counts[group.state, group.role == "behind"] += group.count
        parts = [
            f"{count:,} {LOOKS[state].label}{', behind the root' if behind else ''}"
            for (state, behind), count in counts.items()
        ]
        if not parts and self.callers:
            parts.append(f"{self.callers:,} inside this call")
        return "; ".join(parts) or ("see the cause" if self.in_cause else "")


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
    groups = sorted(record.threads, key=lambda group: (group.role != "root", not is_live(group.state), -group.count))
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


def line_label(file: str | None, line: int | None, with_file: bool) -> str:
    if line is None:
        return ""
    return f"{wording.one_line(file, 40)}:{line}" if with_file and file else str(line)


def thread_table(record: Record, limit: int) -> Table:
    """At most `limit` rows, each standing for these threads of each of these blocks."""
    groups = by_interest(record.threads)
    by_need = sorted(groups, key=lambda group: (group.role != "root", is_live(group.state), -group.count))
    shown = {id(group) for group in by_need[:limit]}
    rows_each = 1
    while rows_each < limit and sum(min(len(g.spans) or 1, rows_each + 1) for g in by_need[:limit]) <= limit:
        rows_each += 1
    rows = [row for group in groups if id(group) in shown for row in _group_rows(record, group, rows_each)]
    blocks = "program_id" if wording.is_triton(record) else "Blocks"
    headings = [blocks, "Threads", "Count", "State", "Line", "Passes", "Progress"]
    footers = []
    if hidden := by_need[limit:]:
        threads = wording.plural(sum(group.count for group in hidden), "more thread")
        footers.append(f"{threads} in {wording.plural(len(hidden), 'smaller group')}.")
    if any(row[4].startswith("~") for row in rows):
        footers.append("~ marks a line that is inferred, or the last one known.")
    return Table(headings, rows, ("Count", "Line", "Passes"), " ".join(footers)).without_empty_columns()


def _group_rows(record: Record, group: ThreadGroup, limit: int) -> list[list[str]]:
    line = line_label(group.file, group.line, several_files(record))
    # In a hang nothing advances, and saying so on every row would be noise.
    progress = wording.progress(group) if record.verdict == "timeout" else ""
    shared = [LOOKS[group.state].label, f"~{line}" if line and not group.exact else line, wording.passes(group)]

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
                launch.state,
                f"{launch.shared_bytes:,}" if launch.shared_bytes else "",
                registers,
                ", ".join(filter(None, remarks)),
            ]
        )
    headings = ["Kernel", "Grid", "Block", "Launches", "State", "Shared bytes", "Registers", "Remarks"]
    return Table(headings, rows, ("Grid", "Block", "Launches", "Shared bytes", "Registers")).without_empty_columns()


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
