"""Says where the program has stopped and why, in cuda-gdb's words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from cudadbg._frontend.debugger.breakpoints import Breakpoints
from cudadbg._frontend.debugger.scenes import LiveScene, Scene
from cudadbg._report import ranges
from cudadbg._report.model import Record
from cudadbg._symbols.saved import show_bytes
from cudadbg._target.debugging import Change, Plan, Stop, Watchpoint
from cudadbg._views import wording


def focus_line(scene: Scene) -> str:
    launch, _, thread = scene.focus
    where = f"CUDA kernel {launch - 1}, grid {launch}, {scene.name_of(scene.focus)}"
    return f"[Switching focus to {where}, warp {thread // 32}, lane {thread % 32}]"


def frame_line(scene: Scene, level: int) -> str:
    frame = scene.stack[level]
    shape = f"<<<{wording.triple(scene.grid)},{wording.triple(scene.block)}>>>" * (level == len(scene.stack) - 1)
    return f"{frame.function}{shape} ({frame.arguments})" + f" at {frame.file}:{frame.line}" * bool(frame.line)


def source_line(texts: Mapping[str, str], file: str, line: int) -> str:
    text = "".join(texts.get(file, "").split("\n")[line - 1 : line]).rstrip()
    return f"{line}\t{wording.printable(text[:400])}" if file in texts else f"{line}\tin {file}"


def exit_line(record: Record, is_program: bool, has_stopped: bool) -> list[str]:
    if not is_program:
        return ["[The launch has finished, and its results are in the arrays]"] * has_stopped
    return [f"[Inferior 1 exited {f'with code {record.exit_code:02}' if record.exit_code else 'normally'}]"]


def announce(
    stop: Stop,
    plan: Plan,
    before: LiveScene | None,
    scene: LiveScene | None,
    breakpoints: Breakpoints,
    texts: Mapping[str, str],
) -> Iterator[str]:
    """Counts the hits too, and deletes the temporary breakpoints among them."""
    yield from stop.notes
    is_same = bool(before and scene and before.focus == scene.focus)
    if before and stop.reason == "step" and not is_same:
        yield f"[The thread in focus has exited: {before.name_of(before.focus)}]"
    if scene and not is_same:
        yield focus_line(scene)
    if stop.reason == "beginning":
        yield "No more reverse-execution history."
        yield from (f"Nothing has changed {each.text} since here." for each in plan.watchpoints if each.address)
    for change in stop.changes:
        watchpoint = next(each for each in stop.watchpoints if each.number == change.watchpoint)
        yield from _change(change, watchpoint, stop, is_reverse=plan.motion.startswith("reverse"))
    hit = [
        breakpoints.entries[each]
        for each in (*stop.breakpoints, *(each.watchpoint for each in stop.changes))
        if each in breakpoints.entries
    ]
    for entry in hit:
        entry.hits += 1
        if entry.is_temporary:
            del breakpoints.entries[entry.spec.number]
    if not scene:
        yield "No kernel is running: the program is in its host code."
        return
    frame = scene.stack[0]
    if stop.reason == "breakpoint":
        yield f"{hit[0].kind} {hit[0].spec.number}, {frame_line(scene, 0)}"
    elif (
        stop.reason != "step"
        or not is_same
        or not before
        or (before.frame.function, before.frame.key) != (frame.function, frame.key)
    ):
        yield frame_line(scene, 0)
    yield source_line(texts, frame.file, frame.line)


def _change(change: Change, watchpoint: Watchpoint, stop: Stop, *, is_reverse: bool) -> Iterator[str]:
    """As in gdb, the old value is the one that was left behind, in whichever direction."""
    old, new = (show_bytes(watchpoint.type, each) for each in (change.old, change.new))
    yield f"Watchpoint{f' {watchpoint.number}' * (watchpoint.number > 0)}: {watchpoint.text}"
    yield f"Old value = {new if is_reverse else old}"
    yield f"New value = {old if is_reverse else new}"
    if not change.writer:
        yield f"The host wrote {new} over {old}, before the kernel got here."
        return
    launch = stop.launches.get(change.writer.launch)
    block, thread = (
        wording.triple(ranges.coordinates(number, shape)) if shape else str(number)
        for number, shape in zip(
            change.writer[1:], (launch.grid, launch.block) if launch else (None, None), strict=True
        )
    )
    at = " at {}:{}".format(*stop.written_at) if stop.written_at else ""
    others = f", the last of {change.writers} lanes that change it there" * (change.writers > 1)
    if is_reverse:
        yield f"About to be written, {new} over {old}, by block {block}, thread {thread}{at}{others}."
    else:
        yield f"Written by block {block}, thread {thread}{at}{others}."
