"""The public face of a report."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from cudadbg._report import storage
from cudadbg._report.model import Cause, Dim3, Finding, Record, Verdict
from cudadbg._views import files, records
from cudadbg._views.notebook import display as notebook
from cudadbg._views.text import report as text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import NDArray


class Report:
    """How one run ended. Print it for the text form; as a cell's value it opens the inspector."""

    def __init__(self, record: Record) -> None:
        self._record = record

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Report:
        """Opens a report that was saved as JSON, by this release or an earlier one."""
        return cls(storage.load(path))

    def save(self, path: str | os.PathLike[str], *, buffers: bool = False) -> None:
        """Writes the form that the suffix names: .json, .html, .md or .txt.

        The contents of device memory are left out, unless `buffers` is set for a .json file.
        """
        files.save(self._record, path, buffers=buffers)

    @property
    def verdict(self) -> Verdict:
        """One of "finished", "hung", "timeout" and "fault"."""
        return self._record.verdict

    @property
    def cause(self) -> Cause | None:
        """Why it hung or faulted (`kind`, `lines`, `summary`, `certainty`, `details`, `fix`), if that is known."""
        return self._record.cause

    @property
    def findings(self) -> list[Finding]:
        """Races and the like that the checks found (`kind`, `lines`, `summary`, `details`, `count`)."""
        return list(self._record.findings)

    @property
    def seed(self) -> int | None:
        """The number of the schedule that ran, or None for the default one."""
        return self._record.seed

    @property
    def backend(self) -> str:
        """Either "gpu" or "cpu"."""
        return self._record.backend

    @property
    def device(self) -> str:
        """The card that ran the program, or that the CPU modelled."""
        return self._record.device

    @property
    def kernel(self) -> str | None:
        """The kernel of the launch that ended the run."""
        return self._record.kernel

    @property
    def grid(self) -> Dim3 | None:
        """That launch's grid, in blocks."""
        return self._record.grid

    @property
    def block(self) -> Dim3 | None:
        """That launch's block, in threads."""
        return self._record.block

    @property
    def stdout(self) -> str:
        """Host and device output, with what was printed before a hang."""
        return self._record.stdout

    @property
    def stderr(self) -> str:
        """The program's own error output."""
        return self._record.stderr

    @property
    def exit_code(self) -> int | None:
        """The program's exit status, if it ended by itself."""
        return self._record.exit_code

    @property
    def notes(self) -> list[str]:
        """CUDA errors that the program ignored, and other things worth knowing."""
        return list(self._record.notes)

    @property
    def buffers(self) -> dict[str, NDArray[Any]]:
        """The kernel's argument buffers and `__device__` variables at the hang, by name, as flat read-only arrays."""
        return {buffer.name: records.as_array(buffer) for buffer in self._record.buffers}

    def threads(self, *, each: bool = False) -> list[dict[str, Any]]:
        """Records for `pandas.DataFrame`: one for each group of threads or, with `each`, one for each live thread."""
        return records.thread_records(self._record) if each else records.group_records(self._record)

    def plot_timeline(self, ax: Axes | None = None) -> Figure:
        """Draws where the threads were over time and how fast they advanced, on `ax` or on a new figure."""
        from cudadbg._views.plots import figures

        return figures.plot(figures.draw_timeline, self._record, ax)

    def plot_grid(self, ax: Axes | None = None) -> Figure:
        """Draws the state of each block and thread, on `ax` or on a new figure."""
        from cudadbg._views.plots import figures

        return figures.plot(figures.draw_grid, self._record, ax)

    def __str__(self) -> str:
        return text.report_text(self._record)

    def __repr__(self) -> str:
        return f"<Report {text.headline(self._record)}>"

    def _ipython_display_(self) -> None:
        if notebook.in_notebook():
            notebook.show(self._record)
        else:
            print(self)
