"""Runs one program on the CPU back end."""

import contextlib
import io

import cudadbg

DEADLINE_S = 1.0
_PATIENCE_S = 20.0  # for a host that polls


def run(source: str) -> cudadbg.Report:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return cudadbg.run(source, backend="cpu", timeout=DEADLINE_S, time_limit=_PATIENCE_S, check=False)


def hangs(report: cudadbg.Report) -> bool:
    return report.verdict in ("hung", "timeout")
