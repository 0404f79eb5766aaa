"""A launch from Python under the debugger."""

from __future__ import annotations

import ast
import dataclasses
import inspect
import linecache
import time
from typing import TYPE_CHECKING

from cudadbg._frontend.debugger.commands import Commands
from cudadbg._frontend.debugger.targets import KernelsTarget
from cudadbg._frontend.launching.signature import Signature
from cudadbg._frontend.launching.transfer import Transfer
from cudadbg._frontend.outcome import Stopped, last, raise_unless_finished
from cudadbg._frontend.runs import complete
from cudadbg._process.child import OnOutput
from cudadbg._report.model import Record
from cudadbg._session.debuggees import DebuggedLaunch, DebuggedLauncher, OnPause
from cudadbg._target.launcher.messages import Request
from cudadbg._target.worker import Launch

if TYPE_CHECKING:
    from cudadbg._frontend.launching.library import Library


def launch(
    commands: Commands,
    library: Library,
    signature: Signature,
    transfer: Transfer,
    shape: Launch,
    first_s: float,
    timeout: float | None,
) -> None:
    __tracebackhide__ = True
    session = commands.session
    with commands.turn():
        if not isinstance(target := session.target, KernelsTarget) or target.library is not library:
            session.retarget(target := KernelsTarget(library), keeps_breakpoints=False)
        session.kill()
        session.relocate()
        plan, options, kernels = session.plan("continue"), library.options, target

        def start(on_pause: OnPause, on_output: OnOutput) -> DebuggedLaunch:
            if not kernels.launcher or kernels.launcher.child.poll() is not None:
                kernels.close()
                kernels.launcher = DebuggedLauncher(
                    library.card, dataclasses.replace(options, sanitize=False), on_output
                )
            launcher = kernels.launcher
            launcher.on_pause, launcher.child.on_output = on_pause, on_output
            try:
                launcher.call("debug", plan)
                progress = launcher.start(
                    signature.library, Request(shape, *transfer.send(launcher, may_share=False)), first_s
                )
            except BaseException:
                kernels.close()
                raise
            return DebuggedLaunch(launcher, signature.library.module, shape, progress, time.monotonic())

        def finish(record: Record) -> None:
            record.exit_code = None
            complete(record, options, signature.library.toolkit, [], library.sources)
            if record.verdict == "finished":
                transfer.receive()

        session.begin(start, finish, is_quiet=True, timeout=timeout)
    if session.verdict or not session.is_running:
        report = last()
        assert report
        raise_unless_finished(report, is_shown=True)
    elif not _ends_its_cell():
        raise Stopped("The launch is stopped in the debugger. Its results reach the arrays when it finishes.")


def _ends_its_cell() -> bool:
    """If so, nothing goes on to use arrays that have no results yet."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("cudadbg."):
        frame = frame.f_back
    if not frame or "get_ipython" not in frame.f_globals or frame.f_locals is not frame.f_globals:
        return False
    try:
        *earlier, final = ast.parse("".join(linecache.getlines(frame.f_code.co_filename))).body
    except (SyntaxError, ValueError):
        return False
    is_call = isinstance(final, ast.Expr) and isinstance(final.value, ast.Call)
    return is_call and frame.f_lineno >= final.lineno and all((each.end_lineno or 0) < final.lineno for each in earlier)
