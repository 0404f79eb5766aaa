"""cuda-gdb's commands."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any, cast, get_args

from cudadbg._analysis.memory import SHARED_OFFSET, SHARED_TAG
from cudadbg._errors import UsageError
from cudadbg._frontend.debugger import names
from cudadbg._frontend.debugger.breakpoints import FIRST_THREAD, check_watch, locate, read_breakpoint
from cudadbg._frontend.debugger.scenes import SavedScene
from cudadbg._frontend.debugger.screens import Screen
from cudadbg._frontend.debugger.session import Session
from cudadbg._frontend.debugger.stops import focus_line, frame_line, source_line
from cudadbg._frontend.debugger.targets import ProgramTarget
from cudadbg._frontend.options import split_words
from cudadbg._symbols.builtins import builtin_type
from cudadbg._symbols.printing import FORMATS
from cudadbg._symbols.saved import saved_type
from cudadbg._target.debugging import Breakpoint, Extent, Focus, Motion, Spread, Watchpoint
from cudadbg._views import across, wording
from cudadbg._views.text import filters, info

_ACROSS = re.compile(r"(.*?)\s+across(?:\s+(\w*))?", re.S)
_LISTED = 10
_MOST_FRAMES = 200
_HARMLESS_SETTINGS = ("pagination", "confirm", "breakpoint pending", "print", "width", "height", "listsize", "style")


class Commands:
    """Each command is a method, which gets the rest of the line."""

    def __init__(self, session: Session) -> None:
        self.session, session.at_stop = session, self._show_displays
        self.listeners: list[Callable[[], None]] = []  # told after each command
        self.displays: dict[int, tuple[str, str]] = {}  # a command, and its expression
        self.has_quit = False
        self._printed = self.last_display = 0
        self._listed: tuple[object, str, int] | None = None  # at which frame, and the next file and line

    @contextlib.contextmanager
    def turn(self, screen: Screen | None = None) -> Iterator[None]:
        """Anything that may move the program goes inside one."""
        with self.session.lock:
            usual, self.session.screen = self.session.screen, screen or self.session.screen
            try:
                yield
            finally:
                try:
                    for listener in list(self.listeners):
                        listener()
                finally:
                    self.session.screen = usual

    def execute(self, line: str, screen: Screen | None = None) -> None:
        """Raises UsageError, in one line, for a command that cannot be carried out."""
        if line.strip() and not line.lstrip().startswith("#"):
            name, rest = names.split(line)
            with self.turn(screen):
                if name in get_args(Motion) and name != "start":
                    self._move(cast(Motion, name), rest)
                else:
                    getattr(self, f"do_{name}")(rest)

    def attempt(self, line: str, screen: Screen | None = None) -> None:
        """Says what is wrong with a command, and goes on."""
        try:
            self.execute(line, screen)
        except UsageError as error:
            (screen or self.session.screen).say(wording.printable(str(error)))

    def _say(self, text: str) -> None:
        self.session.screen.say(wording.printable(text))

    def texts(self) -> dict[str, str]:
        session = self.session
        if session.target and (session.is_running or not session.record or session.record.verdict == "finished"):
            return session.target.texts()
        return {each.name: each.text for each in session.record.sources} if session.record else {}

    # Running.

    def do_run(self, rest: str, motion: Motion = "continue") -> None:
        if rest and isinstance(target := self.session.target, ProgramTarget):
            target.options = dataclasses.replace(target.options, args=split_words(rest, "the arguments"))
        self.session.run(motion)

    def do_start(self, rest: str) -> None:
        self.do_run(rest, "start")

    def _move(self, motion: Motion, rest: str) -> None:
        session, times = self.session, _count(rest)
        if motion == "finish" and (scene := session.stopped).level + 1 < len(scene.stack):
            self._say(f"Run till exit from #{scene.level}  {frame_line(scene, scene.level)}")
        for _ in range(times):
            has_stepped = session.resume(motion, self._polled_words() if motion == "reverse-continue" else ())
            if session.live and session.live.stop.returned and has_stepped:
                self._printed += 1
                self._say(f"Value returned is ${self._printed} = {session.live.stop.returned}")
            if not (has_stepped or (motion.endswith("continue") and session.live and session.live.stop.breakpoints)):
                break

    def _polled_words(self) -> list[Watchpoint]:
        """From a hang, with nothing else to stop at, `reverse-continue` watches what the thread in focus reads."""
        session, record = self.session, self.session.verdict
        if (
            not record
            or record.verdict == "fault"
            or not session.live
            or any(each.is_enabled for each in session.breakpoints.entries.values())
        ):
            return []
        focus, outermost, named = session.live.focus, len(session.live.stack) - 1, {}
        for subject in {node.subject for node in record.graph.nodes if node.subject}:
            with contextlib.suppress(UsageError):
                placed = session.ask("placed", focus, outermost, Watchpoint(0, subject))
                named[placed.address, placed.size] = placed
        words = [
            named.get(each) or _plain_word(each[0], each[1], focus.launch) for each in session.ask("polled", focus)
        ]
        if words:
            self._say(f"Going back to the last write to {' or '.join(each.text for each in words)}.")
        return [dataclasses.replace(each, number=-index, takes_any_store=True) for index, each in enumerate(words)]

    def do_kill(self, rest: str) -> None:
        if not self.session.is_running:
            raise UsageError("The program is not being run.")
        self.session.kill()
        self._say("[Inferior 1 killed]")

    def do_quit(self, rest: str) -> None:
        self.session.close()
        self.has_quit = True

    def do_set(self, rest: str) -> None:
        match rest.split():
            case ["scheduler-locking", "on" | "step" | "off" as mode]:
                self.session.may_reorder = mode != "off"
            case ["cuda", "break_on_launch", "application" | "all"]:
                self.session.breakpoints.add(Breakpoint(0, condition=FIRST_THREAD), self.session.target)
            case ["args", *_] if isinstance(target := self.session.target, ProgramTarget):
                target.options = dataclasses.replace(target.options, args=split_words(rest[4:], "the arguments"))
            case _ if not rest.startswith(_HARMLESS_SETTINGS):
                raise UsageError(
                    "`set` takes args, scheduler-locking or cuda break_on_launch. Variables cannot be changed."
                )

    # Breakpoints.

    def do_break(self, rest: str, *, is_temporary: bool = False) -> None:
        session = self.session
        frame = session.live.frame if session.live else None
        main = next(iter(session.target.texts())) if session.target else None
        spec = read_breakpoint(rest, frame.file if frame else main, frame and frame.line)
        entry = session.breakpoints.add(spec, session.target, is_temporary=is_temporary)
        where = "at {}: file {}, line {}".format(*entry.place) if entry.place else f"({entry.what}) pending"
        self._say(f"{entry.kind} {entry.spec.number} {where}.")

    def do_tbreak(self, rest: str) -> None:
        self.do_break(rest, is_temporary=True)

    def do_watch(self, rest: str) -> None:
        if re.search(r"\sif\s", rest):
            raise UsageError("Only a breakpoint can have a condition.")
        session, watchpoint = self.session, Watchpoint(0, _needed(re.sub(r"^-l(ocation)?\s+", "", rest)))
        if session.live:
            watchpoint = session.live.ask("placed", watchpoint)
        elif session.target:
            check_watch(watchpoint.text, session.target)
        self._say(f"Watchpoint {session.breakpoints.add(watchpoint, session.target).spec.number}: {watchpoint.text}")

    def do_delete(self, rest: str) -> None:
        for entry in self.session.breakpoints.chosen(re.sub(r"^br\w*", "", rest)):
            self.session.breakpoints.entries.pop(entry.spec.number, None)

    def do_clear(self, rest: str) -> None:
        frame, entries = self.session.live.frame if self.session.live else None, self.session.breakpoints.entries
        spec = read_breakpoint(rest, None, frame and frame.line)
        place = self.session.target and locate(spec, self.session.target)
        if not (numbers := [number for number, each in entries.items() if place and each.place == place]):
            raise UsageError(f"No breakpoint at {rest or 'this line'}.")
        self.do_delete(" ".join(map(str, numbers)))

    def do_enable(self, rest: str, is_enabled: bool = True) -> None:
        for entry in self.session.breakpoints.chosen(rest):
            entry.is_enabled = is_enabled

    def do_disable(self, rest: str) -> None:
        self.do_enable(rest, False)

    def do_condition(self, rest: str) -> None:
        number, _, condition = _needed(rest).partition(" ")
        entry = self.session.breakpoints.chosen(number)[0]
        if not isinstance(entry.spec, Breakpoint):
            raise UsageError("Only a breakpoint can have a condition.")
        spec = dataclasses.replace(entry.spec, condition=condition.strip() or None)
        entry.place, entry.spec = locate(spec, self.session.target) if self.session.target else None, spec

    # Threads and frames.

    def do_cuda(self, rest: str) -> None:
        scene = self.session.scene
        if all(each in filters.NAMES for each in rest.split()):
            self._say(focus_line(scene).replace("Switching focus to", "Current focus is"))
            return
        given, (launch, block, thread) = filters.parse(rest), scene.focus
        if {"line", "state"} & given.keys() or not given.get("kernel", "0").isdecimal():
            raise UsageError("`cuda` takes kernel, block, thread, warp and lane, each with a number.")
        launch, shape = int(given["kernel"]) + 1 if "kernel" in given else launch, (scene.grid, scene.block)
        if launch != scene.focus.launch:
            if not (other := self.session.stopped.stop.launches.get(launch)):
                raise UsageError(f"Kernel {launch - 1} is not running.")
            block, thread, shape = 0, 0, (other.grid, other.block)
        usual = {"block": "current"} | ({} if "thread" in given else {"warp": "current", "lane": "current"})
        chosen = filters.select(usual | given, *shape, (block, thread))
        if not chosen.threads:
            raise UsageError("The block has no such thread.")
        scene.look_at(Focus(launch, chosen.blocks[0][0], chosen.threads[0][0]))
        self._say(focus_line(scene))
        self._say(source_line(self.texts(), scene.frame.file, scene.frame.line))

    def do_thread(self, rest: str) -> None:
        self.do_cuda(f"thread {rest}")

    def do_backtrace(self, rest: str) -> None:
        if (
            not self.session.is_running
            and (record := self.session.record)
            and (not record.values or record.values.arguments_only)
        ):
            self._say(info.answer(record, f"where {rest}"))
            return
        scene, is_full = self.session.scene, rest == "full"
        shown = min(len(scene.stack), _count(rest) if rest and not is_full else _MOST_FRAMES)
        for level in range(shown):
            self._say(f"#{self._number_of(level):<2} {frame_line(scene, level)}")
            for each in scene.variables(level) if is_full else ():
                if each.role != "argument":
                    self._say(f"        {each.name} = {each.text}")
        if shown < len(scene.stack):
            self._say("(More stack frames follow...)")

    def _number_of(self, level: int) -> int:
        scene = self.session.scene
        return scene.stack[level].key[0] if isinstance(scene, SavedScene) else level

    def do_frame(self, rest: str) -> None:
        scene = self.session.scene
        levels = {str(self._number_of(each)): each for each in range(len(scene.stack))}
        if rest and rest not in levels:
            raise UsageError(f"No frame at level {wording.one_line(rest, 20)}.")
        scene.level = levels.get(rest, scene.level)
        self._say(f"#{self._number_of(scene.level):<2} {frame_line(scene, scene.level)}")
        self._say(source_line(self.texts(), scene.frame.file, scene.frame.line))

    def do_up(self, rest: str) -> None:
        if (scene := self.session.scene).level + 1 >= len(scene.stack):
            raise UsageError("Initial frame selected; you can't go up.")
        scene.level = min(scene.level + _count(rest), len(scene.stack) - 1)
        self.do_frame("")

    def do_down(self, rest: str) -> None:
        if not (scene := self.session.scene).level:
            raise UsageError("Bottom (innermost) frame selected; you can't go down.")
        scene.level = max(scene.level - _count(rest), 0)
        self.do_frame("")

    def do_list(self, rest: str) -> None:
        if not (texts := self.texts()):
            raise UsageError("There is no program. Run a %%cuda cell first.")
        file, line, here = next(iter(texts)), 1, None
        with contextlib.suppress(UsageError):
            here = self.session.scene.frame
            file, line = here.file, here.line
        start, _, end = (each.strip() for each in rest.partition(","))
        if start:
            spec = read_breakpoint(start, file, None)
            place = locate(spec, self.session.target) if spec.function and self.session.target else None
            file, line = (
                place[1:]
                if place
                else (next((each for each in texts if each.endswith(spec.file or file)), ""), spec.line or 1)
            )
        first = line if end else max(line - _LISTED // 2, 1)
        if not rest and self._listed and self._listed[0] == here:
            _, file, first = self._listed
        if file not in texts:
            raise UsageError("No such source file.")
        if first > (total := len(texts[file].rstrip("\n").split("\n"))):
            raise UsageError(f'Line number {first} out of range; "{file}" has {total} lines.')
        last = min(_count(end) if end else first + _LISTED - 1, total)
        self._say("\n".join(source_line(texts, file, each) for each in range(first, last + 1)))
        self._listed = here, file, last + 1

    def do_info(self, rest: str) -> None:
        topic, more = names.split_topic(rest)
        if topic in ("breakpoints", "watchpoints"):
            self._say(self.session.breakpoints.listing("Watchpoint" * (topic == "watchpoints")))
        elif topic == "display":
            self._say(
                "\n".join(f"{n}: {' '.join(each)}" for n, each in self.displays.items()) or "Nothing is displayed."
            )
        elif topic in ("locals", "args"):
            self._list_variables(more, is_arguments=topic == "args")
        elif topic == "stack":
            self.do_backtrace(more)
        elif not self.session.is_running and self.session.record:
            self._say(info.answer(self.session.record, f"info {topic} {more}"))
        else:
            self._say(self.session.stopped.info(f"{topic} {more}".strip()))

    def _list_variables(self, where: str, *, is_arguments: bool) -> None:
        if where:
            self.do_cuda(where)
        scene = self.session.scene
        lines = [
            f"{each.name} = {each.text}"
            for each in scene.variables(scene.level)
            if (each.role == "argument") == is_arguments
        ]
        remark = scene.remark if isinstance(scene, SavedScene) and not is_arguments else None
        self._say("\n".join(lines) or remark or ("No arguments." if is_arguments else "No locals."))

    # Values.

    def do_print(self, rest: str) -> None:
        if (text := self._value(rest)) is not None:
            self._printed += 1
            self._say(f"${self._printed} = {text}")

    def _value(self, rest: str) -> str | None:
        """None if it has been shown as a table."""
        letter, text = re.fullmatch(r"(?:/(\S*))?\s*(.*)", rest, re.S).groups("")  # type: ignore[union-attr]
        if len(letter) > 1 or letter not in FORMATS:
            raise UsageError(f'Undefined output format "{wording.one_line(letter, 20)}".')
        if not (found := _ACROSS.fullmatch(text)):
            return self.session.scene.evaluate(_needed(text), letter)
        spread = self.spread(found[1], found[2])
        self._say(across.across_table(spread, letter))
        if self.session.screen.has_pictures and not spread.gaps.all():
            values = across.resident_array(spread)
            if spread.extent == "grid":
                self.session.screen.picture(values, across.title(spread), ("thread", "block"), spread.blocks)
            elif spread.extent == "block" and spread.launch.block[0] < len(spread.threads):
                self.session.screen.picture(
                    values.reshape(-1, spread.launch.block[0]), across.title(spread), ("x", "y and z")
                )
            else:
                warps = range(spread.threads.start // 32, 32)
                self.session.screen.picture(
                    across.as_rows(values.ravel()), across.title(spread), ("lane", "warp"), warps
                )
        return None

    def spread(self, text: str, extent: Any) -> Spread:
        if extent not in get_args(Extent):
            raise UsageError("`across` takes warp, block or grid.")
        if not self.session.is_running and self.session.scene:
            raise UsageError("A report keeps only some threads, so `across` needs the debugger: `run` starts it.")
        return cast(Spread, self.session.stopped.ask("across", _needed(text), extent))

    def do_whatis(self, rest: str) -> None:
        self._say(f"type = {self.session.scene.type_of(_needed(rest))}")

    def do_display(self, rest: str, command: str = "display") -> None:
        if not rest:
            self._show_displays()
            return
        if self.session.live:
            self._display(self.last_display + 1, command, rest)
        self.last_display += 1
        self.displays[self.last_display] = command, rest

    def do_draw(self, rest: str) -> None:
        self.do_display(_needed(rest), "draw")

    def do_undisplay(self, rest: str) -> None:
        for number in [*map(_count, rest.split())] or list(self.displays):
            if not self.displays.pop(number, None):
                raise UsageError(f"No display number {number}.")

    def _show_displays(self) -> None:
        for number, each in self.displays.items():
            with contextlib.suppress(UsageError):  # as in gdb, one that is out of scope is left out
                self._display(number, *each)

    def _display(self, number: int, command: str, text: str) -> None:
        if command == "draw":
            values = self.session.stopped.ask("array", text)
            if self.session.screen.has_pictures:
                rows = across.as_rows(values)
                names_ = range(0, rows.size, rows.shape[1]) if values.ndim == 1 else ()
                self.session.screen.picture(rows, text, ("index", "from" if names_ else "row"), names_)
            else:
                self._say(across.sketch(values, text))
        elif (value := self._value(text)) is not None:
            self._say(f"{number}: {text} = {value}")

    def do_echo(self, rest: str) -> None:
        self._say(rest.replace("\\n", "\n").removesuffix("\n"))

    def do_help(self, rest: str) -> None:
        self._say(names.HELP)


def _count(text: str) -> int:
    if text and not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise UsageError(f"'{wording.one_line(text, 40)}' is not a positive number.")
    return int(text or 1)


def _needed(text: str) -> str:
    if not text.strip():
        raise UsageError("Argument required.")
    return text.strip()


def _plain_word(address: int, size: int, launch: int) -> Watchpoint:
    is_shared, size = bool(address & SHARED_TAG), min(size, 8)
    name = f"the shared word at offset {address & SHARED_OFFSET}" if is_shared else f"the word at {address:#x}"
    type_ = builtin_type(f"int{8 * size}_t")
    return Watchpoint(0, name, address, size, launch * is_shared, saved_type(type_) if type_ else ())
