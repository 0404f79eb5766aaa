import time
from pathlib import Path

import pytest

from cudadbg._build.program import build_program
from cudadbg._build.source import read_source
from cudadbg._cpu.cards import named_card
from cudadbg._cpu.worker import start_program
from cudadbg._options import Options

STEP_S = 0.02


class Run:
    """A program on the CPU device, with no watchdog."""

    def __init__(self, path, device=None, **options):
        self.path, self.output = path, {"stdout": "", "stderr": ""}
        card, options = named_card(device), Options(backend="cpu", **{"stdin": "", **options})
        program = build_program([read_source(path)], options, card, include_dirs=[path.parent])
        self.worker = start_program(program, options, card, self._collect)

    def _collect(self, stream, text):
        self.output[stream] += text

    def until(self, condition):
        """Returns the ending, if that comes first."""
        deadline = time.monotonic() + 300
        while (ending := self.worker.wait(STEP_S)) is None and not condition(self.worker):
            assert time.monotonic() < deadline
        return ending

    def finish(self):
        return self.until(lambda worker: False)

    def line(self, mark):
        return 1 + next(i for i, line in enumerate(self.path.read_text().splitlines()) if line.endswith(f"// {mark}"))


@pytest.fixture
def start():
    runs = []

    def start(name, *args, **options):
        runs.append(Run(Path(__file__).parent / name, args=args, **options))
        return runs[-1]

    yield start
    for run in runs:
        run.worker.end()
