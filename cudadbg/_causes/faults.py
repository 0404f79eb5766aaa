"""The cause of a run that died, and the thread that it died in."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from cudadbg._report import ranges, roles
from cudadbg._report.model import Cause, Dim3, Focus, Frame, Span, ThreadGroup
from cudadbg._report.ranges import linear
from cudadbg._state.groups import spans_of
from cudadbg._state.places import Layout, Place
from cudadbg._state.residents import Residents
from cudadbg._symbols.kernels import Catalogue, user_frame
from cudadbg._target.worker import Fault

_FIXES = {
    "illegal-address": "check the index against the buffer's size, and that the pointer is to device memory.",
    "misaligned-address": "keep each access at a multiple of its own size; a cast to a wider type often breaks that.",
}


def fault_cause(fault: Fault, catalogue: Catalogue, threads: list[ThreadGroup]) -> Cause:
    """Without a line from the device, the last one that a running thread published stands in."""
    assert fault.kind != "time-limit"
    frames = [frame for path, line in fault.frames if (frame := catalogue.frame(path, line)).user]
    exact = fault.exact and bool(frames)
    if not frames:
        running = [group for group in threads if group.state in ("running", "faulted")]
        last = running[:1] if all(group.line for group in running) else []
        frames = [frame for group in last for frame in group.chain if frame.user]
    lines = list(dict.fromkeys((frame.file, frame.line) for frame in frames))
    details = []
    if fault.thread is not None and fault.block is not None:
        kernel = catalogue.by_symbol(fault.launch.kernel) if fault.launch else None
        grid, block = (fault.launch.grid, fault.launch.block) if fault.launch else (fault.block, fault.thread)
        owner = f"{kernel.block_noun if kernel else 'block'} {_position(fault.block, grid)}"
        details.append(f"It happened in thread {_position(fault.thread, block)} of {owner}.")
    if more := len(fault.others):
        details.append(f"An assertion also failed in {more:,} other thread{'s' * (more > 1)}.")
    summary = fault.message if fault.message.endswith((".", "?")) else f"{fault.message}."
    files, fix = [file for file, _ in lines], fault.fix or _FIXES.get(fault.kind)
    in_groups = any("cooperative_groups" in path for path, _ in fault.frames)
    if fault.kind == "trap" and in_groups and not (fault.launch and fault.launch.cooperative):
        details.append("The trap is inside cooperative groups, whose grid.sync() traps in an ordinary launch.")
        fix = "launch with cudaLaunchCooperativeKernel, or from Python with cooperative=True."
    return Cause(fault.kind, [line for _, line in lines], summary, "proven", files, details, fix, exact)


def fault_focus(fault: Fault, catalogue: Catalogue, threads: list[ThreadGroup]) -> Focus | None:
    """Of several threads that died, the one that the cause names."""
    found = _faulted_thread(fault, catalogue)
    group = roles.group_of(threads, *found[:2]) if found else None
    return Focus(*found[:2]) if found and group and group.state == "faulted" else None


def with_other_faulted(groups: list[ThreadGroup], fault: Fault, catalogue: Catalogue) -> list[ThreadGroup]:
    """Adds to what `with_faulted_thread` gave the further threads of that launch whose assertions failed."""
    alike = (each for each in (fault, *fault.others) if each.launch is fault.launch)
    found = [it for each in alike if (it := _faulted_thread(each, catalogue)) and user_frame(it[2])]
    if len(found) < 2 or groups[0].state != "faulted" or not fault.launch:
        return groups
    blocks, size = np.unique([block for block, _, _ in found]), int(np.prod(fault.launch.block))
    places: dict[tuple[Frame, ...], int] = {}
    index = np.full((len(blocks), size), -1)
    for block, thread, frames in found:
        index[blocks.searchsorted(block), thread] = places.setdefault(tuple(frames), len(places))
    result = []
    for chain, number in places.items():
        frame, spans = user_frame(list(chain)), spans_of(blocks, index == number)
        assert frame
        count = sum(map(ranges.span_size, spans))
        result.append(replace(groups[0], line=frame.line, file=frame.file, chain=list(chain), count=count, spans=spans))
    edges = [-1, *blocks.tolist(), int(np.prod(fault.launch.grid))]
    untouched = [(low + 1, high - 1) for low, high in pairwise(edges) if high - low > 1]
    spans = [Span(untouched, [(0, size - 1)])] * bool(untouched) + spans_of(blocks, index < 0)
    return result + [replace(groups[1], count=sum(map(ranges.span_size, spans)), spans=spans)] * bool(spans)


def mark_faulted_thread(layout: Layout, residents: Residents, fault: Fault, catalogue: Catalogue) -> None:
    if found := _faulted_thread(fault, catalogue):
        block, thread, frames = found
        chosen = (residents.blocks == block)[:, None] & (np.arange(residents.live.shape[1]) == thread) & residents.live
        layout.add(Place("faulted", None, frames, exact=fault.exact), chosen)


def with_faulted_thread(everyone: ThreadGroup, fault: Fault, catalogue: Catalogue) -> list[ThreadGroup]:
    """Takes it out of the one group of a launch that has no probes."""
    if not (found := _faulted_thread(fault, catalogue)) or not (frame := user_frame(found[2])):
        return [everyone]
    block, thread, frames = found
    rest = ThreadGroup(everyone.state, None, everyone.count - 1, spans=ranges.without(everyone.spans, block, thread))
    own = [Span([(block, block)], [(thread, thread)])]
    faulted = ThreadGroup("faulted", frame.line, 1, frame.file, frames, own, fault.exact, "faulted")
    return [faulted, rest] if rest.count else [faulted]


def _faulted_thread(fault: Fault, catalogue: Catalogue) -> tuple[int, int, list[Frame]] | None:
    if not fault.launch or fault.block is None or fault.thread is None or not fault.frames:
        return None
    frames = [catalogue.frame(path, line) for path, line in fault.frames]
    return linear(fault.block, fault.launch.grid), linear(fault.thread, fault.launch.block), frames


def _position(index: Dim3, shape: Dim3) -> str:
    return str(index[0]) if index[1:] == (0, 0) and max(shape[1:]) <= 1 else f"({index[0]},{index[1]},{index[2]})"
