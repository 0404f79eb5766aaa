"""JupyterLab's own debugger, for `%%cuda` cells.

It answers the debug requests that are about them, and passes the rest to debugpy. This is the only file that uses
ipykernel's private parts: `_publish_debug_event`, and the debugger's `breakpoint_list` and `stopped_threads`.
"""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import re
import threading
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cudadbg._artifacts import SourceFile
from cudadbg._errors import CudadbgError, UsageError
from cudadbg._frontend.debugger import current

if TYPE_CHECKING:
    from cudadbg._frontend.debugger.commands import Commands

Message = dict[str, Any]

_TESTED = "7"  # ipykernel's major version
_CELL = re.compile(r"(\s*%%cu(?:da)?\b[^\n]*\n)(.*)", re.S)
_MOTIONS = {"continue": "continue", "next": "next", "stepIn": "step", "stepOut": "finish"}
_THREAD = 1  # the only one that JupyterLab asks about
_OURS = 1 << 30  # the ids of our frames and scopes begin here, far above debugpy's


def install(shell: Any) -> Gutter | None:
    kernel = getattr(shell, "kernel", None)
    if not getattr(kernel, "debugger", None):
        return None
    if not isinstance(gutter := getattr(kernel.do_debug_request, "__self__", None), Gutter):  # type: ignore[union-attr]
        gutter = Gutter(kernel)
    return gutter


class Gutter:
    def __init__(self, kernel: Any) -> None:
        self._kernel, self._passed_on = kernel, kernel.do_debug_request
        # By the file that JupyterLab has for a cell. Some may have been set before the extension was loaded.
        self._wanted: dict[str, list[Message]] = {}
        for path in [each for each in getattr(kernel.debugger, "breakpoint_list", ()) if _read_cell(each)]:
            self._wanted[path] = kernel.debugger.breakpoint_list.pop(path)
        self._source = SourceFile("", "")
        self._set: dict[tuple[int, str | None], int | None] = {}  # the debugger's numbers, by line and condition
        self._shown: object = None  # the stop that JupyterLab knows of
        kernel.do_debug_request = self._request

    def choose(self, source: SourceFile) -> bool:
        """The cell that is being run. Returns whether it has breakpoints."""
        self._source = source
        is_marked = bool(self._lines())
        if is_marked and version("ipykernel").partition(".")[0] != _TESTED:
            print(
                f"Breakpoints in the gutter need ipykernel {_TESTED}. Use %%cuda --debug, and its panel or %cuda break."
            )
            self._wanted.clear()
        return bool(self._lines())

    def withdraw(self, commands: Commands) -> None:
        for number in self._set.values():
            commands.session.breakpoints.entries.pop(number or 0, None)
        self._set.clear()

    def apply(self, commands: Commands) -> None:
        """Brings the debugger's breakpoints into line with the gutter's."""
        from cudadbg._target.debugging import Breakpoint

        session, wanted = commands.session, self._lines()
        if self._tell not in commands.listeners:
            commands.listeners.append(self._tell)
        for key in self._set.keys() - wanted:
            session.breakpoints.entries.pop(self._set.pop(key) or 0, None)
        for line, condition in (each for each in wanted if each not in self._set and session.target):
            self._set[line, condition] = None
            try:
                entry = session.breakpoints.add(Breakpoint(0, self._source.name, line, None, condition), session.target)
                self._set[line, condition] = entry.spec.number
            except UsageError as error:
                session.screen.say(str(error))

    def _cell(self) -> tuple[str, int] | None:
        """Its file, and the number of lines before its code."""
        for path in reversed(list(self._wanted)):
            if (cell := _read_cell(path)) and cell[1].split() == self._source.text.split():
                return path, cell[0]
        return None

    def _lines(self) -> list[tuple[int, str | None]]:
        path, above = self._cell() or ("", 0)
        return [
            (each["line"] - above, each.get("condition")) for each in self._wanted.get(path, ()) if each["line"] > above
        ]

    def _tell(self) -> None:
        """After each command, from wherever it came."""
        scene = current.commands().session.live if self._cell() else None
        self._announce(scene and (scene, scene.focus))

    def _announce(self, stop: object) -> None:
        shown, self._shown = self._shown, stop
        if shown and shown != stop:
            self._publish("continued", allThreadsContinued=False)
        if stop and shown != stop:
            self._publish("stopped", reason="breakpoint", allThreadsStopped=False)

    def _publish(self, event: str, **body: object) -> None:
        self._kernel._publish_debug_event(
            {"type": "event", "seq": 0, "event": event, "body": {"threadId": _THREAD, **body}}
        )

    async def _request(self, message: Message) -> Any:
        """On the control thread."""
        command, arguments = message["command"], message.get("arguments") or {}
        reply = {"type": "response", "seq": 0, "request_seq": message["seq"], "command": command, "success": True}
        if command == "setBreakpoints" and _read_cell(path := arguments["source"]["path"]):
            self._wanted.pop(path, None)
            self._wanted[path] = given = arguments.get("breakpoints", [])
            return reply | {
                "body": {"breakpoints": [{**each, "verified": True, "source": {"path": path}} for each in given]}
            }
        is_ours = max(arguments.get(each) or 0 for each in ("frameId", "variablesReference")) >= _OURS
        is_stopped = self._shown and not self._kernel.debugger.stopped_threads
        if is_stopped and command in _MOTIONS:
            self._announce(None)
            threading.Thread(target=self._move, args=[_MOTIONS[command]], name="cudadbg gutter", daemon=True).start()
            return reply | {"body": {"allThreadsContinued": False}}
        if is_ours or (is_stopped and command == "stackTrace"):
            try:
                return reply | {"body": await asyncio.to_thread(self._look, command, arguments)}
            except CudadbgError as error:
                return reply | {"success": False, "message": str(error), "body": {}}
        if command == "disconnect":
            self._wanted.clear()
            if self._shown:
                self._announce(None)
                threading.Thread(target=self._move, args=["kill"], name="cudadbg gutter", daemon=True).start()
        answer = self._passed_on(message)
        answer = await answer if inspect.isawaitable(answer) else answer
        if command == "debugInfo":
            answer["body"]["breakpoints"] += [
                {"source": path, "breakpoints": each} for path, each in self._wanted.items()
            ]
            answer["body"]["stoppedThreads"] += [_THREAD] * bool(is_stopped)
        return answer

    def _move(self, command: str) -> None:
        commands = current.commands()
        with commands.session.lock:
            self.apply(commands)
            try:
                commands.attempt(command)
            except CudadbgError as error:
                commands.session.screen.say(str(error))

    def _look(self, command: str, arguments: Message) -> Message:
        session = current.commands().session
        with session.lock:
            scene, (path, above) = session.stopped, self._cell() or ("", 0)
            level = min(
                max((arguments.get("frameId") or arguments.get("variablesReference") or 0) - _OURS, 0),
                len(scene.stack) - 1,
            )
            if command == "stackTrace":
                frames = [
                    {"id": _OURS + at, "name": each.function, "line": each.line + above * is_here, "column": 1}
                    | {"source": {"path": path} if is_here else {"name": each.file}}
                    for at, each in enumerate(scene.stack)
                    for is_here in [each.file == self._source.name]
                ]
                return {"stackFrames": frames, "totalFrames": len(frames)}
            if command == "scopes":
                return {
                    "scopes": [
                        {"name": scene.name_of(scene.focus), "variablesReference": _OURS + level, "expensive": False}
                    ]
                }
            if command == "variables":
                # JupyterLab shows a type, if it is given one, in place of all but Python's own kinds of value.
                listed = ({"name": each.name, "value": each.text} for each in scene.variables(level))
                return {
                    "variables": [{**each, "evaluateName": each["name"], "variablesReference": 0} for each in listed]
                }
            if command == "evaluate":
                return {
                    "result": session.ask("evaluate", scene.focus, level, arguments["expression"], ""),
                    "variablesReference": 0,
                }
        raise UsageError(f"The CUDA debugger has no {command}.")


def _read_cell(path: str) -> tuple[int, str] | None:
    """Of a `%%cuda` cell: the number of lines before its code, and the code."""
    with contextlib.suppress(OSError, ValueError):
        if found := _CELL.match(Path(path).read_text(encoding="utf-8")):
            return found[1].count("\n"), found[2]
    return None
