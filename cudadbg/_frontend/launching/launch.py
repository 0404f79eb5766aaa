"""One launch, in the warm worker. A quick one never meets the watchdog."""

from __future__ import annotations

import atexit
import contextlib
import dataclasses
import os
import threading
import time

from cudadbg._errors import UsageError
from cudadbg._frontend import deadline
from cudadbg._frontend.debugger import current
from cudadbg._frontend.launching.library import Library
from cudadbg._frontend.launching.signature import Binding, Signature
from cudadbg._frontend.launching.transfer import Transfer
from cudadbg._frontend.outcome import one_interrupt, raise_unless_finished, remember
from cudadbg._frontend.runs import complete
from cudadbg._frontend.transcript import Transcript, print_output
from cudadbg._options import Options, Schedule
from cudadbg._process.interrupts import deferred_interrupts
from cudadbg._report.model import Record
from cudadbg._session.findings import record_findings
from cudadbg._session.launches import record_launches
from cudadbg._session.run import watch
from cudadbg._symbols.kernels import Catalogue
from cudadbg._target.launcher.client import Launcher
from cudadbg._target.launcher.messages import Progress, Request, SharingRefused
from cudadbg._target.launcher.running import RunningLaunch
from cudadbg._target.worker import Launch, LaunchCount
from cudadbg._views.notebook.display import RunDisplay

_QUICK_S = 0.02

_launchers: dict[object, Launcher] = {}  # one for each device and schedule
_turn = threading.Lock()


@atexit.register
def stop_workers() -> None:
    while _launchers:
        _launchers.popitem()[1].close()


def _forget_workers() -> None:
    global _turn
    _launchers.clear()
    _turn = threading.Lock()


os.register_at_fork(after_in_child=_forget_workers)


def launch(library: Library, signature: Signature, binding: Binding, shape: Launch, timeout: float | None) -> None:
    __tracebackhide__ = True
    options = library.options
    if (timeout := timeout or options.timeout or deadline.seconds) != options.timeout:
        options = dataclasses.replace(options, timeout=timeout)
    transfer = Transfer(signature, binding.arrays)
    if library.is_debuggable and current.is_loaded():
        from cudadbg._frontend.debugger import launches

        return launches.launch(current.commands(), library, signature, transfer, shape, _QUICK_S, timeout)
    transcript = Transcript(print_output)
    with one_interrupt(), _turn, RunDisplay() as display:
        launcher = _warm_launcher(library, options)
        launcher.child.on_output = transcript.write
        try:
            progress = _start(launcher, signature, transfer, shape, min(_QUICK_S, timeout or _QUICK_S))
            if progress.ending and not progress.ending.fault:
                record = _quick_record(launcher, signature, shape, progress, options.schedule)
            else:
                worker = RunningLaunch(launcher, signature.library.module, shape, progress, time.monotonic() - _QUICK_S)
                record = watch(worker, timeout=timeout, schedule=options.schedule, on_status=display.update)
                record.exit_code = None
        except UsageError:
            raise  # the device refused the launch, and the worker is none the worse
        except BaseException:
            launcher.close()
            raise
        record.stdout, record.stderr, cuts = transcript.finish()
        record.notes += [*cuts, *signature.notes, *transfer.notes()]
        if record.verdict == "finished":
            with deferred_interrupts():
                transfer.receive()
            news = [note for note in record.notes if note not in library.shown_notes]
            library.shown_notes.update(news)
            fresh = [each for each in record.findings if str(each.lines) + each.kind not in library.shown_notes]
            library.shown_notes.update(str(each.lines) + each.kind for each in fresh)
            complete(record, options, signature.library.toolkit, [], library.sources)
            display.finish(
                dataclasses.replace(record, notes=news, findings=[] if options.sanitize else fresh), quiet=True
            )
        else:
            launcher.close()
        complete(record, options, signature.library.toolkit, library.notes, library.sources)
        report = remember(record)
    raise_unless_finished(report, is_strict=bool(options.sanitize))


def _warm_launcher(library: Library, options: Options) -> Launcher:
    key = (library.card, options.schedule, options.sanitize, options.seed, options.cores)
    launcher = _launchers.get(key)
    if launcher and launcher.child.returncode is None and launcher.child.poll() is not None:
        print_output("stderr", "cudadbg: the worker had died. A new one starts, with fresh __device__ variables.\n")
    if launcher is None or launcher.child.returncode is not None:
        if launcher:
            launcher.close()
        launcher = _launchers[key] = Launcher(library.card, options, print_output)
    return launcher


def _start(launcher: Launcher, signature: Signature, transfer: Transfer, shape: Launch, seconds: float) -> Progress:
    def attempt(may_share: bool) -> Progress:
        request = Request(shape, *transfer.send(launcher, may_share=may_share))
        return launcher.start(signature.library, request, seconds)

    if launcher.card.backend == "gpu":
        with contextlib.suppress(SharingRefused):
            return attempt(may_share=True)
    return attempt(may_share=False)


def _quick_record(
    launcher: Launcher, signature: Signature, shape: Launch, progress: Progress, schedule: Schedule
) -> Record:
    record = Record("finished", launcher.card.backend, device=launcher.card.name, notes=progress.notes)
    catalogue, counts = Catalogue(lambda: [signature.library.module]), [LaunchCount(shape, 1)]
    record_launches(record, counts, catalogue, [], schedule)
    record_findings(record, progress.checkup, catalogue, None)
    return record
