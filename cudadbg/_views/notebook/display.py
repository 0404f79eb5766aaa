"""What a run shows: a live view while it goes on, and then the report. Outside a notebook, both are text."""

from __future__ import annotations

import sys
import time
import uuid
from typing import Any

from cudadbg._report.model import Record, Status
from cudadbg._views import wording
from cudadbg._views.html import live
from cudadbg._views.text import report as text
from cudadbg._views.text.terminal import REDRAW_SECONDS, TerminalStatus, status_line

_QUIET_SECONDS = 0.5
_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"

Bundle = dict[str, Any]


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class _Output:
    """One output of the cell, which can be replaced."""

    def __init__(self) -> None:
        self._id: str | None = None

    def show(self, bundle: Bundle) -> None:
        from IPython.display import display

        update = self._id is not None
        self._id = self._id or uuid.uuid4().hex
        display(bundle, raw=True, display_id=self._id, update=update)  # type: ignore[no-untyped-call]

    def erase(self) -> None:
        if self._id is not None:
            self.show({"text/plain": ""})


def show(record: Record, output: _Output | None = None) -> None:
    """Shows the report twice: in forms that need no kernel, and as the inspector, which hides those while it is open.

    In a single output the widget would win even where it cannot load, as in a notebook that is opened again.
    """
    from cudadbg._views.html.static import report_html

    output = output or _Output()
    marker = f"cudadbg-{uuid.uuid4().hex[:12]}"
    bundle: Bundle = {"text/plain": text.report_text(record), "text/html": report_html(record, marker=marker)}
    output.show(bundle)  # at once: the widget and the picture need slow imports

    from cudadbg._views.notebook.widget import open_inspector

    _Output().show(widget_bundle(open_inspector(record, marker), ""))

    if record.verdict != "finished":
        from cudadbg._views.plots.picture import report_pictures

        whole, timeline = report_pictures(record)
        output.show(bundle | {"text/html": report_html(record, marker=marker, picture=timeline), "image/png": whole})


class RunDisplay:
    """The output of one run. Outside a notebook it is text on stderr."""

    def __init__(self) -> None:
        self._terminal = None if in_notebook() else TerminalStatus(sys.stderr)
        self._output = _Output()
        self._live: Any = None
        self._next_draw = time.monotonic() + _QUIET_SECONDS

    def __enter__(self) -> RunDisplay:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._close_live():
            self._output.erase()

    def update(self, status: Status) -> None:
        if self._terminal:
            self._terminal.update(status)
            return
        if time.monotonic() < self._next_draw or (self._live is None and status.elapsed < _QUIET_SECONDS):
            return
        self._next_draw = time.monotonic() + REDRAW_SECONDS
        if self._live is None:
            import ipywidgets

            self._live = ipywidgets.HTML(live.status_html(status))
            self._output.show(widget_bundle(self._live, status_line(status)))
        else:
            self._live.value = live.status_html(status)

    def make_room(self) -> None:
        """Call before printing: in a terminal, the status line is in the way."""
        if self._terminal:
            self._terminal.clear()

    def finish(self, record: Record, *, quiet: bool = False) -> None:
        """Replaces the live view by the report. With `quiet`, a run that finished shows nothing but its notes."""
        was_live = self._close_live()
        finished = record.verdict == "finished" and not record.findings
        if finished and quiet and not record.notes:
            if was_live:
                self._output.erase()
            return
        plain = "\n".join(text.note_lines(record.notes)) if finished and quiet else text.report_text(record)
        if self._terminal:
            print(plain, file=sys.stderr, flush=True)
        elif finished:
            line, notes = (None, record.notes) if quiet else (wording.quiet_line(record), wording.other_notes(record))
            self._output.show({"text/plain": plain, "text/html": live.quiet_html(line, notes)})
        else:
            show(record, self._output)

    def _close_live(self) -> bool:
        self.make_room()
        view, self._live = self._live, None
        if view is not None:
            for widget in (view, view.layout, view.style):
                widget.close()
        return view is not None


def widget_bundle(widget: Any, plain: str) -> Bundle:
    return {"text/plain": plain, _WIDGET_VIEW: {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}}
