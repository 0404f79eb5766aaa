"""Keeps the notebook's panel up to date, and carries out its commands."""

from __future__ import annotations

import base64
import contextlib
import json
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from cudadbg._errors import CudadbgError, UsageError
from cudadbg._frontend.debugger.commands import Commands
from cudadbg._frontend.debugger.scenes import LiveScene
from cudadbg._frontend.debugger.screens import Screen
from cudadbg._frontend.debugger.targets import ProgramTarget
from cudadbg._process.child import Stream, readable
from cudadbg._report import ranges
from cudadbg._report.model import Record, Status
from cudadbg._target.debugging import Breakpoint
from cudadbg._views import wording
from cudadbg._views.html.highlight import tokens
from cudadbg._views.notebook.debugger import DebuggerWidget
from cudadbg._views.states import LOOKS
from cudadbg._views.text.report import report_text

if TYPE_CHECKING:
    import numpy as np

_LOGGED_LINES = 200
_MOST_LINES = 4000  # of a source
_MOST_FRAMES = 50


class _Console(Screen):
    def __init__(self) -> None:
        super().__init__()
        self.lines: deque[str] = deque([""], _LOGGED_LINES)
        self.pictures: list[tuple[str, str]] = []

    def echo(self, stream: Stream, text: str) -> None:
        self.lines.extend(wording.printable(readable(self.lines.pop()[:1000] + text)).split("\n"))

    def say(self, text: str) -> None:
        self.echo("stdout", "\n" * bool(self.lines[-1]) + text + "\n")

    @contextlib.contextmanager
    def running(self) -> Iterator[Callable[[Status], None]]:
        yield lambda _: None

    def report(self, record: Record) -> None:
        self.say(report_text(record))

    def picture(self, rows: np.ndarray, title: str, axes: tuple[str, str], row_names: Sequence[int] = ()) -> None:
        from cudadbg._views.plots.heat import heat_map

        self.pictures.append((title, base64.b64encode(heat_map(rows, title, axes, row_names)).decode()))


class Panel:
    def __init__(self, commands: Commands) -> None:
        self._commands, self._target, self._console = commands, commands.session.target, _Console()
        self._answered = 0
        assert self._target
        sources = {
            name: tokens(text.rstrip("\n").split("\n")[:_MOST_LINES], "cuda")
            for name, text in self._target.texts().items()
        }
        self._widget = DebuggerWidget(self._command, sources=json.dumps(sources))
        self._update()
        commands.listeners.append(self._update)
        self._widget.show()

    def close(self) -> None:
        self._commands.listeners.remove(self._update)
        self._widget.retire()

    def _command(self, line: str) -> None:
        console = self._console
        console.say(f"(cudadbg) {line}")
        console.pictures = []
        try:
            self._commands.attempt(line, console)
        except CudadbgError as error:
            console.say(str(error))
        finally:
            self._answered += 1
            self._update()

    def _update(self) -> None:
        with self._commands.session.lock:
            if self._commands.session.screen is not self._console:  # or else `_command` will
                self._send_state()

    def _send_state(self) -> None:
        session = self._commands.session
        is_own = session.target is self._target
        entries = session.breakpoints.entries.values() if is_own else ()
        state: dict[str, Any] = {
            "answered": self._answered,
            "canRun": is_own and isinstance(self._target, ProgramTarget),
            "isRunning": is_own and session.is_running,
            "breakpoints": [
                {"number": each.spec.number, "file": place[-2], "line": place[-1], "condition": each.spec.condition}
                for each in entries
                if isinstance(each.spec, Breakpoint)
                and each.is_enabled
                and (place := each.place or (each.spec.file, each.spec.line))
            ],
            "log": "\n".join(self._console.lines).rstrip("\n"),
            "pictures": self._console.pictures,
        }
        with contextlib.suppress(CudadbgError):
            state["stop"] = _stop(session.live) if is_own and session.live else None
        self._widget.state = json.dumps(state)


def _stop(scene: LiveScene) -> dict[str, Any]:
    (_, block, thread), variables = scene.focus, []
    with contextlib.suppress(UsageError):
        variables = scene.variables(scene.level)
    lanes = [
        {"lane": each % ranges.WARP, "file": group.file, "line": group.line, "state": LOOKS[group.state].label}
        for group in scene.warp_groups()
        for each in ranges.members(group.spans[0].threads)
    ]
    return {
        "launch": wording.launch(scene.stack[-1].function, scene.grid, scene.block),
        "isPast": scene.stop.is_past,
        "block": block,
        "thread": thread,
        "level": scene.level,
        "frames": [
            {"function": each.function, "file": each.file, "line": each.line} for each in scene.stack[:_MOST_FRAMES]
        ],
        "variables": [{"name": each.name, "type": each.type_name, "text": each.text} for each in variables],
        "lanes": lanes,
    }
