"""Follows one run to its end."""

import time
from collections.abc import Callable

from cudadbg._device.base import Worker
from cudadbg._options import Schedule
from cudadbg._report.model import Cause, Record, Status


def watch(
    worker: Worker, *, timeout: float | None, schedule: Schedule, on_status: Callable[[Status], None] | None = None
) -> Record:
    record = Record("timeout", worker.card.backend, device=worker.card.name)
    started = time.monotonic()
    try:
        while not (ending := worker.wait(0.05)):
            if timeout and time.monotonic() - started > timeout + 2:
                break
        else:
            record.verdict, record.exit_code = "fault" if ending.fault else "finished", ending.exit_code
            if fault := ending.fault:
                record.cause = Cause(fault.kind, [line for _, line in fault.frames[::-1]], fault.message, "proven")
    except KeyboardInterrupt:
        record.interrupted = True
    finally:
        worker.end()
    record.notes = list(worker.notes())
    return record
