"""Records what a GPU showed during a hang, and plays it back to the watchdog.

python tests/diagnose/recording.py NAME...    on a GPU, with names from tests/programs

Record again after changing the table's layout or the numbering of probes.
"""

import dataclasses
import lzma
import re
import sys
from pathlib import Path

import msgspec
import numpy as np

from cudadbg._artifacts import ProbedModule
from cudadbg._probe import table
from cudadbg._target.worker import Allocation, Card, HostState, LaunchCount

FOLDER = Path(__file__).with_name("recorded")
FRAMES = 4  # one before the inquiry


@dataclasses.dataclass
class Recording:
    card: Card
    modules: list[ProbedModule]
    host: HostState
    allocations: list[Allocation]
    launches: list[LaunchCount]
    frames: list[bytes]


class Replay:
    """A worker whose table moves on by a frame at each wait of an inquiry."""

    def __init__(self, name):
        self._recording = msgspec.msgpack.decode(lzma.decompress((FOLDER / f"{name}.xz").read_bytes()), type=Recording)
        self.card = self._recording.card
        self.ended = False
        self._time, self._frame, self._inquiring = 0.0, 0, False

    def now(self):
        return self._time

    def wait(self, seconds):
        self._time += seconds
        self._frame = min(self._frame + self._inquiring, FRAMES - 1)

    def read_table(self, offset, size):
        return np.frombuffer(self._recording.frames[self._frame], np.uint8, size, offset).copy()

    def write_table(self, offset, data):
        self._inquiring = any(data)
        return True

    def end(self):
        self.ended = True

    def __getattr__(self, method):
        answers = {"runnable_lanes": None, "read_memory": None, "notes": []}
        if method not in answers and not hasattr(self._recording, method):
            raise AttributeError(method)
        return lambda *_: answers[method] if method in answers else getattr(self._recording, method)


def record(name):
    from cudadbg._frontend.project import Project
    from cudadbg._frontend.target import choose_target
    from cudadbg._gpu.worker import start_program
    from cudadbg._options import Options

    options = Options(backend="gpu")
    program = Project.read(list(FOLDER.parents[1].glob(f"programs/*/{name}.cu"))).build(
        options, choose_target(options).card
    )
    worker, frames = start_program(program, options, lambda *_: None), []
    try:
        while worker.wait(0.2) is None and not ((host := worker.host()) and host.pending):
            pass
        while len(frames) < FRAMES:
            worker.wait(0.1)
            if (frame := worker.read_table(0, table.size_on(worker.card))) is not None:
                frames.append(frame.tobytes())
                worker.write_table(table.CONTROL_AT, np.array([(1, 512, 0, 0)], table.CONTROL).tobytes())
        modules = [dataclasses.replace(each, ptx="", plain_ptx=_portable(each.plain_ptx)) for each in worker.modules()]
        recording = Recording(worker.card, modules, worker.host(), worker.allocations(), worker.launches(), frames)
    finally:
        worker.end()
    (FOLDER / f"{name}.xz").write_bytes(lzma.compress(msgspec.msgpack.encode(recording), preset=2))


def _portable(ptx):
    return re.sub(r'(\.file\s+\d+\s+")[^"]*/include/', r"\1/include/", ptx)


if __name__ == "__main__":
    for each in sys.argv[1:]:
        record(each)
