"""Where a debugger's answers go."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from cudadbg._frontend.transcript import print_output
from cudadbg._process.child import Stream
from cudadbg._report.model import Record, Status
from cudadbg._views.notebook import display
from cudadbg._views.text.report import report_text

if TYPE_CHECKING:
    import numpy as np


class Screen:
    """A terminal, or a notebook's cell."""

    def __init__(self) -> None:
        self._is_line_open = False
        self._live: display.RunDisplay | None = None

    @property
    def has_pictures(self) -> bool:
        return display.in_notebook()

    def say(self, text: str) -> None:
        self.echo("stdout", "\n" * self._is_line_open + text + "\n")

    def echo(self, stream: Stream, text: str) -> None:
        """The program's own output."""
        if self._live:
            self._live.make_room()
        print_output(stream, text)
        if stream == "stdout" and text:
            self._is_line_open = not text.endswith("\n")

    @contextlib.contextmanager
    def running(self) -> Iterator[Callable[[Status], None]]:
        with display.RunDisplay() as self._live:
            yield self._live.update

    def report(self, record: Record) -> None:
        if display.in_notebook():
            display.RunDisplay().finish(record)
        else:
            self.say(report_text(record))

    def finished(self, record: Record, *, is_program: bool) -> None:
        display.RunDisplay().finish(record, quiet=not is_program)

    def picture(self, rows: np.ndarray, title: str, axes: tuple[str, str], row_names: Sequence[int] = ()) -> None:
        from IPython.display import publish_display_data

        from cudadbg._views.plots.heat import heat_map

        publish_display_data({"image/png": heat_map(rows, title, axes, row_names), "text/plain": f"<{title}>"})  # type: ignore[no-untyped-call]


class Recording(Screen):
    """Keeps the answers, and shows only the program's output."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    @property
    def has_pictures(self) -> bool:
        return False

    def say(self, text: str) -> None:
        self.lines.append(text)

    @contextlib.contextmanager
    def running(self) -> Iterator[Callable[[Status], None]]:
        yield lambda _: None

    def report(self, record: Record) -> None:
        self.say(report_text(record))
