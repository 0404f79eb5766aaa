"""Temporary folders."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from cudadbg._errors import SetupError
from cudadbg._process.interrupts import deferred_interrupts
from cudadbg._process.lifeline import new_lifeline


class Scratch:
    """A private temporary folder, removed by `close`, or soon after this process dies."""

    def __init__(self) -> None:
        self.path = Path(tempfile.gettempdir(), f"cudadbg-{os.urandom(6).hex()}")
        try:
            with deferred_interrupts():
                self._start_janitor()
                self.path.mkdir(mode=0o700)
        except BaseException as error:
            if hasattr(self, "_janitor"):
                self.close()
            if isinstance(error, OSError):
                raise SetupError(
                    f"Cannot create a folder in {self.path.parent}: {error.strerror}. Set TMPDIR."
                ) from None
            raise

    def _start_janitor(self) -> None:
        self._lifeline, theirs = new_lifeline()
        # The second try is for a child that was still writing during the first.
        script = 'read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }'
        with theirs:
            self._janitor = subprocess.Popen(
                ["/bin/sh", "-c", script, "cudadbg-janitor", self.path],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                start_new_session=True,
            )

    def close(self) -> None:
        with deferred_interrupts():
            if self._lifeline.fileno() < 0:
                return  # closed already, or this is a fork, whose parent still needs the folder
            shutil.rmtree(self.path, ignore_errors=True)
            self._lifeline.close()
            self._janitor.wait()

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.close()
