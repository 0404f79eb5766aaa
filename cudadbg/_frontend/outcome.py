"""How a run's result reaches Python: the latest report, and the exceptions that carry one."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Iterator

from cudadbg._errors import CudadbgError
from cudadbg._process.interrupts import spaced_interrupts
from cudadbg._report.model import Record
from cudadbg._views.notebook import in_notebook
from cudadbg._views.report import Report

_WRAP_UP_S = 10.0
_latest: Report | None = None


def last() -> Report | None:
    """The report of the latest program or launch, or None if nothing has run yet."""
    return _latest


def remember(record: Record) -> Report:
    global _latest
    _latest = Report(record)
    return _latest


class RunError(CudadbgError):
    """A program or launch did not finish. The message is the diagnosis, and `report` has the rest."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def _render_traceback_(self) -> list[str]:
        return _show(type(self).__name__, self.report)


class HangError(RunError):
    """A launch hung, or passed its deadline."""


class FaultError(RunError):
    """A kernel or the host code died."""


for _public in (RunError, HangError, FaultError):
    _public.__module__ = "cudadbg"  # as tracebacks should name them


class Interrupted(KeyboardInterrupt):
    """Still stops the caller's loop or test session, as an interrupt should, but with the report and no traceback."""

    def __init__(self, report: Report | None = None) -> None:
        super().__init__(report or "Interrupted. Nothing is left running.")
        self.report = report

    def _render_traceback_(self) -> list[str]:
        return _show("KeyboardInterrupt", self.report) if self.report else [f"KeyboardInterrupt: {self}"]


def _show(name: str, report: Report) -> list[str]:
    """IPython calls this only for an exception that nobody caught, which is when the inspector is wanted."""
    if not in_notebook():
        return [f"{name}: {report}"]
    report._ipython_display_()
    return [f"{name}: {str(report).splitlines()[0]}", *([report.cause.summary] if report.cause else [])]


def raise_unless_finished(report: Report) -> None:
    __tracebackhide__ = True
    if report._record.interrupted:
        raise Interrupted(report)
    if report.verdict != "finished":
        raise FaultError(report) if report.verdict == "fault" else HangError(report)


@contextlib.contextmanager
def one_interrupt() -> Iterator[None]:
    """Lets the first Ctrl-C through and drops those that follow closely, so that its report can be made."""
    try:
        with spaced_interrupts(_WRAP_UP_S):
            yield
    except Interrupted:
        raise
    except KeyboardInterrupt as interrupt:
        # IPython keeps the traceback. A child that was caught before its `with` ends once nothing holds its lifeline.
        traceback.clear_frames(interrupt.__traceback__)
        raise Interrupted from None
