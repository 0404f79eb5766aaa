"""The report as HTML that needs no script. It also reads with its styles stripped, as GitHub shows it."""

from __future__ import annotations

from bisect import bisect_left
from importlib.resources import files

from cudadbg._report.model import Record
from cudadbg._views import findings, host, sources, tables, timeline, wording
from cudadbg._views.html import highlight
from cudadbg._views.html.markup import NO_MATH, Html, tag

_TABLE_ROWS = 24
_OUTPUT_CHARACTERS = 20_000
_CODE_WIDTH = 84
_BARS = "▁▂▃▄▅▆▇█"
_BAR_COUNT = 32


def asset(name: str) -> str:
    return (files("cudadbg._views") / "assets" / name).read_text(encoding="utf-8")


def report_html(record: Record, *, marker: str = "", picture: str | None = None, complete: bool = False) -> Html:
    """`marker` is a class by which the inspector hides this; `picture` is the timeline as a PNG in base64.

    `complete` adds what a notebook shows elsewhere: the whole source, the launches and the output.
    """
    parts = [tag("style", Html(asset("static.css"))), *_verdict(record), *_source(record, complete)]
    if record.threads:
        parts += [tag("h4", "Threads"), *_table(tables.thread_table(record, _TABLE_ROWS))]
    for title, table in (host.all_tables if complete else host.telling_tables)(record).items():
        parts += [tag("h4", title), *_table(table)]
    if timeline.has_history(record):
        parts += _timeline(record, picture)
    if complete:
        if record.graph.nodes:
            parts += [tag("h4", "Who waits for whom"), _list(tables.wait_sentences(record))]
        for title, output in (("Output", record.stdout), ("Error output", record.stderr)):
            if output:
                parts += [tag("h4", title), tag("pre", wording.abridged(output, _OUTPUT_CHARACTERS))]
    if record.launches and (complete or not record.threads):
        parts += [tag("h4", "Launches"), *_table(tables.launch_table(record))]
    parts.append(tag("p", tag("small", wording.environment(record))))
    return tag("div", *parts, class_=f"cudadbg-static {marker} {NO_MATH}")


def _verdict(record: Record) -> list[Html]:
    launch = wording.last_launch(record)
    parts = [
        tag(
            "p",
            tag("b", wording.verdict(record), class_=f"verdict {record.verdict}"),
            " ",
            tag("code", launch) if launch else None,
            f" {wording.circumstances(record)}",
        )
    ]
    if cause := record.cause:
        parts.append(tag("p", tag("b", f"{wording.cause_label(cause)}: {cause.summary}")))
        parts.append(_list(wording.cause_details(cause)))
        if cause.fix:
            parts.append(tag("p", tag("b", "Fix: "), cause.fix))
    parts.append(_list(record.observations))
    for finding in record.findings:
        parts += [tag("p", tag("b", findings.headline(finding))), _list(findings.details(finding))]
    return parts + [tag("p", tag("b", "Note: "), note) for note in record.notes]


def _list(items: list[str]) -> Html:
    return tag("ul", *(tag("li", item) for item in items)) if items else Html()


def _source(record: Record, complete: bool) -> list[Html]:
    marks = {(mark.file, mark.line): mark for mark in sources.marked_lines(record)}
    listings = highlight.listings(record, whole_below=400 if complete else 0, context=8 if complete else 3, marks=12)
    parts = []
    for name, listing in listings.items():
        lengths = {number: sum(len(text) for _, text in tokens) for number, tokens in listing.items()}
        width = min(_CODE_WIDTH, max((lengths[line] for line in listing if (name, line) in marks), default=0))
        digits = len(str(max(listing)))
        rows: list[str] = []
        for number, tokens in listing.items():
            if rows and number - 1 not in listing:
                rows.append(f"  {'':>{digits}} ⋮\n")
            mark = marks.get((name, number))
            code = [tag("span", text, class_=kind) if kind else text for kind, text in tokens]
            row = [f"{'>' if mark and mark.root else ' '} {number:>{digits}} │ ", *code]
            if mark and mark.remark():
                remark = tag("b", f"← {mark.remark()}")
                gap = " " * (2 + max(0, width - lengths[number]))
                row = [tag("span", *row, gap, remark, class_="root" if mark.root else "held")]
            rows += [*row, "\n"]
        note = tag("small", f" ({sources.CELL_NOTE})") if name == sources.CELL else None
        parts += [tag("h4", f"Source: {wording.one_line(name)}", note), tag("pre", *rows)]
    return parts


def _table(table: tables.Table) -> list[Html]:
    classes = ["number" if heading in table.numeric else "" for heading in table.headings]

    def row(cells: list[str], name: str) -> Html:
        return tag("tr", *(tag(name, cell, class_=kind) for cell, kind in zip(cells, classes, strict=True)))

    body = tag("table", tag("thead", row(table.headings, "th")), tag("tbody", *(row(r, "td") for r in table.rows)))
    return [body, tag("p", tag("small", table.footer))] if table.footer else [body]


def _timeline(record: Record, picture: str | None) -> list[Html]:
    samples = timeline.moments(record)
    tracks = timeline.tracks(record, samples)
    times = [sample.time for sample in samples]
    stall = "" if record.stalled_at is None else f"{wording.stall(record).capitalize()}."
    parts = [tag("h4", "Timeline")]
    if picture:
        described = "; ".join(f"{track.title}: {track.summary()}" for track in tracks)
        return [*parts, tag("img", src=f"data:image/png;base64,{picture}", alt=f"Timeline. {described}. {stall}")]
    columns = [min(bisect_left(times, times[-1] * (i + 1) / _BAR_COUNT), len(times) - 1) for i in range(_BAR_COUNT)]
    rows = []
    for track in tracks:
        points = [track.points[column] for column in columns]
        bars = "".join(_BARS[(point.count * len(_BARS) - 1) // track.peak_count] if point else "·" for point in points)
        rows.append([track.title, tag("code", bars), track.summary()])
    parts += _table(tables.Table(["Where", f"Threads, from 0 to {wording.seconds(times[-1])}", "At the end"], rows))
    return [*parts, tag("p", stall)] if stall else parts
