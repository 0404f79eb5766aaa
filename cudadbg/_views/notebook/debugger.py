"""The debugger's panel as a widget. `js/src/debugger/state.ts` declares what it is given."""

from __future__ import annotations

from collections.abc import Callable

import anywidget
import traitlets

from cudadbg._views.html.static import asset
from cudadbg._views.notebook.display import widget_bundle


class DebuggerWidget(anywidget.AnyWidget):
    _esm = asset("debugger.js")
    _css = asset("debugger.css")
    sources = traitlets.Unicode().tag(sync=True)
    state = traitlets.Unicode().tag(sync=True)

    def __init__(self, on_command: Callable[[str], None], **traits: str) -> None:
        super().__init__(**traits)
        self.on_msg(lambda _widget, content, _buffers: on_command(str(content["command"])))

    def show(self) -> None:
        from IPython.display import display

        display(widget_bundle(self, ""), raw=True)  # type: ignore[no-untyped-call]

    def retire(self) -> None:
        self.close()
        self.layout.close()
