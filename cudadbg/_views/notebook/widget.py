"""The inspector as a widget. All of it runs in the browser, so it answers while the kernel is busy."""

from __future__ import annotations

from collections import deque

import anywidget
import traitlets

from cudadbg._report.model import Record
from cudadbg._views.html.payload import payload_json
from cudadbg._views.html.static import asset

_MOST_OPEN = 25


class Inspector(anywidget.AnyWidget):
    _esm = asset("inspector.js")
    _css = asset("inspector.css")
    payload = traitlets.Unicode().tag(sync=True)
    hides = traitlets.Unicode().tag(sync=True)  # the class of the static report that this stands in for


_open: deque[Inspector] = deque()


def open_inspector(record: Record, hides: str) -> Inspector:
    """The kernel holds a widget until it is closed, so old ones give way to their static reports."""
    _open.append(Inspector(payload=payload_json(record), hides=hides))
    if len(_open) > _MOST_OPEN:
        oldest = _open.popleft()
        oldest.close()
        oldest.layout.close()
    return _open[-1]
