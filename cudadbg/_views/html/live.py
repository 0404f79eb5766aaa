"""The HTML of a run that has no report to show: the live view, and the line that a healthy run leaves."""

from __future__ import annotations

from cudadbg._report.model import Sample, State, Status, Suspicion, ThreadGroup
from cudadbg._views import wording
from cudadbg._views.html.markup import NO_MATH, Html, tag
from cudadbg._views.states import LOOKS, by_interest, is_live

_ROWS = 8
_BOX = (
    "border:1px solid #8884;border-radius:8px;padding:10px 14px;max-width:760px;line-height:1.55;"
    "font-size:13px;font-variant-numeric:tabular-nums"
)
_FAINT = "opacity:.7"


def quiet_html(line: str | None, notes: list[str]) -> Html:
    """All that a healthy run shows."""
    note_style = "border-left:3px solid #c99a06;padding:1px 8px;margin:4px 0;white-space:pre-wrap"
    return tag(
        "div",
        tag("div", line, style="opacity:.6;font-size:12px") if line else None,
        *(tag("div", tag("b", "Note: "), note, style=note_style) for note in notes),
        class_=f"cudadbg-quiet {NO_MATH}",
    )


def status_html(status: Status) -> Html:
    sample = status.sample
    advancing = sample.advancing if sample else None
    word = {True: ", advancing", False: ", not advancing", None: ""}[advancing]
    launch = wording.launch(status.kernel, status.grid, status.block, triton=status.is_triton)
    return tag(
        "div",
        tag(
            "div",
            tag("b", "RUNNING "),
            tag("span", launch, style="font-family:monospace"),
            tag("span", f" for {wording.seconds(status.elapsed)}", class_="cudadbg-elapsed"),
            tag("b", word),
        ),
        *(
            (_block_bar(sample), tag("div", wording.block_counts(sample, triton=status.is_triton)), _lines(sample))
            if sample
            else ()
        ),
        tag("div", status.remark) if status.remark else None,
        _suspicion(status.suspicion) if status.suspicion else None,
        tag("div", "Interrupt the kernel (■) to stop it and see where its threads are.", style=_FAINT),
        class_=f"cudadbg-live {NO_MATH}",
        style=_BOX,
    )


def _suspicion(suspicion: Suspicion) -> Html:
    cause = suspicion.cause
    told = [
        *(cause.details if cause else ()),
        *([f"Fix: {cause.fix}"] if cause and cause.fix else ()),
        *suspicion.observations,
    ]
    return tag(
        "div",
        tag("b", f"{wording.cause_label(cause)}: {cause.summary}") if cause else None,
        *(tag("div", each) for each in told),
        class_="cudadbg-suspicion",
        style="border-left:3px solid #c99a06;padding:2px 10px;margin:8px 0",
    )


def _block_bar(sample: Sample) -> Html:
    parts: list[tuple[State, int]] = [
        ("exited", sample.blocks_done),
        ("running", sample.blocks_running),
        ("not-started", sample.blocks_not_started),
    ]
    return tag(
        "div",
        *(
            tag("div", style=f"flex:{count} 0 3px;border-radius:2px;background:{_fill(state)}")
            for state, count in parts
            if count
        ),
        style="display:flex;gap:2px;height:8px;margin:8px 0 4px",
    )


def _fill(state: State) -> str:
    return "#8883" if state == "not-started" else LOOKS[state].colour


def _lines(sample: Sample) -> Html:
    live = [group for group in sample.threads if is_live(group.state)]
    shown = by_interest(sorted(live, key=lambda group: -group.count)[:_ROWS])
    with_file = len({group.file for group in shown if group.file}) > 1
    elsewhere = sum(group.count for group in live) - sum(group.count for group in shown)
    return tag(
        "div",
        *(cell for group in shown for cell in _row(group, with_file)),
        tag("span", f"and {elsewhere:,} threads elsewhere", style=f"grid-column:1/-1;{_FAINT}") if elsewhere else None,
        style="display:grid;grid-template-columns:repeat(3,max-content) auto;column-gap:18px;margin:6px 0",
    )


def _row(group: ThreadGroup, with_file: bool) -> list[Html]:
    look = LOOKS[group.state]
    return [
        tag("span", "line unknown" if group.line is None else wording.place(group.file, group.line, with_file)),
        tag("span", wording.plural(group.count, "thread"), style="text-align:right"),
        tag("span", tag("span", look.glyph, style=f"color:{look.colour}"), f" {look.label}"),
        tag("span", wording.progress(group), style=_FAINT),
    ]
