"""The debugger's native code. The scheduler counts the segments that run, so a tick is a place in time."""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from cudadbg._cpu.dsl.language import (
    Array,
    Bytes,
    Longs,
    Record,
    as_double,
    call,
    copy_bytes,
    double_bits,
    lanes,
    native,
)
from cudadbg._cpu.machine.blocks import keep, start_cluster
from cudadbg._cpu.machine.events import block_number
from cudadbg._cpu.machine.groups import runnable
from cudadbg._cpu.machine.memory import TENTATIVE, locate, peek
from cudadbg._cpu.machine.numbers import narrow, widen
from cudadbg._cpu.machine.records import (
    NEVER,
    Cluster,
    Ending,
    Event,
    Grid,
    Group,
    Happening,
    Machine,
    Pace,
    Space,
    State,
    Trouble,
    Warp,
)
from cudadbg._cpu.machine.warps import run_warp

MOST_WATCHED = 32
MOST_READS = 8
ROW = 7  # columns of `list_groups`


class Flag(IntEnum):
    BREAK = 1
    TARGET = 2  # of the step that is under way, in the frame where it began


class Reason(IntEnum):
    """For calling back to Python."""

    NONE = 0
    DUE = 1
    UNTIL = 2
    WRITTEN = 3
    BREAK = 4
    STEP = 5
    LAUNCH = 6


class Mark(Record):
    """A statement."""

    flags: int
    line: int  # a number that only the statements of its line, in its inlined call, have
    condition: int  # a compiled test, or 0


class Watched(Record):
    start: int  # an address as in an event
    size: int
    launch: int  # 0 for any
    takes_any_store: int  # even of the value that is there
    now: int  # this and `before`: where copies of its bytes are
    before: int
    tick: int  # after the segment that last changed it; the rest is about that change
    writers: int
    writer_launch: int
    writer_block: int
    writer_thread: int
    writer_address: int
    site: int


class WatchedArray(Array[Watched]):
    item = Watched


class Stepping(Pace):
    callback: int
    due: int  # the tick at which the scheduler's own turn is next broken off
    until: int
    is_alone: int  # a warp has a turn out of order, up to the tick `limit`
    limit: int
    horizon: int  # if not 0, such a turn ends at a breakpoint, or at the kernel's statements from this segment on
    awaited: Warp  # such a turn ends at any statement, once this warp's lane in focus can run
    is_noting: int  # nothing stops, and the latest of what would have is noted
    wants_launch: int
    # The thread that is being stepped, if `lane` is not 0.
    launch: int
    block: int
    lane: int  # as a mask; its warp's `index` is -1 otherwise
    frame: int
    goes_deeper: int
    is_finishing: int
    has_returned: int
    takes_any: int  # thread, since that one has exited
    # What was noted.
    broke_at: int
    runs: int  # of statements that are on one line
    run_line: int
    run_frame: int
    run_at: int
    run_rested_from: int  # the tick after the segment that the thread ran before it
    moved_at: int
    was_born: int
    # Memory.
    written: int
    watch_count: int
    is_listening: int
    read_count: int
    reads: Annotated[Longs, 3 * MOST_READS]  # address, size and order
    watched: Annotated[WatchedArray, MOST_WATCHED]
    room: Annotated[Longs, 32]  # for a condition


@native
def load_lanes(warp: Warp, mask: int, size: int, words: Longs) -> int:
    """For a formula: replaces addresses by what is there. Returns the lanes for which it cannot."""
    failed = 0
    for lane in lanes(mask):
        at = locate(warp, lane, 0, words[lane], size << 8 | TENTATIVE | Space.GENERIC)
        failed |= (at == warp.machine.nowhere.address or size & size - 1) << lane
        words[lane] = peek(at, size)
    return failed


@native
def convert_lanes(widens: int, mask: int, form: int, words: Longs) -> int:
    for lane in lanes(mask):
        word = words[lane]
        words[lane] = double_bits(widen(word & 0xFFFF, form)) if widens else narrow(as_double(word), form)
    return 0


@native
def is_in_focus(stepping: Stepping, warp: Warp, group: Group) -> int:
    if not group.mask & stepping.lane or warp.index != stepping.index or warp.grid.id != stepping.launch:
        return 0
    return block_number(warp, warp.block) == stepping.block


@native
def breaking_lanes(stepping: Stepping, warp: Warp, group: Group, mask: int) -> int:
    """With those in which the condition has no value, of which the user must be told."""
    mark = Mark(warp.grid.segments[group.pc].mark)
    if not mark or not mark.flags & Flag.BREAK:
        return 0
    if not mark.condition or not mask:
        return mask
    return call(mark.condition, warp.address, group.frame, mask, stepping.room.address)


@native
def is_target(stepping: Stepping, mark: Mark, frame: int) -> int:
    if frame != stepping.frame:
        return frame < stepping.frame or stepping.goes_deeper
    return stepping.has_returned or mark.flags & Flag.TARGET


@native
def note_segment(stepping: Stepping, warp: Warp, group: Group) -> None:
    mark = Mark(warp.grid.segments[group.pc].mark)
    if stepping.lane and not is_in_focus(stepping, warp, group):
        return
    if breaking_lanes(stepping, warp, group, stepping.lane if stepping.lane else group.mask):
        stepping.broke_at = stepping.tick
    is_seen = stepping.lane and mark and is_target(stepping, mark, group.frame)
    if is_seen and (mark.line != stepping.run_line or group.frame != stepping.run_frame):
        stepping.runs += 1
        stepping.run_line, stepping.run_frame = mark.line, group.frame
        stepping.run_at, stepping.run_rested_from = stepping.tick, stepping.moved_at
    stepping.moved_at = stepping.tick + 1
    stepping.was_born |= not group.pc


@native
def reason_to_stop(stepping: Stepping, warp: Warp, group: Group) -> int:
    if stepping.tick >= stepping.due and not stepping.is_alone:
        return Reason.DUE
    if stepping.written and not stepping.is_noting:
        return Reason.WRITTEN
    if stepping.tick >= stepping.until:
        return Reason.UNTIL
    if stepping.is_noting:
        return Reason.NONE
    if stepping.wants_launch and not group.pc:
        return Reason.LAUNCH
    mark, mask = Mark(warp.grid.segments[group.pc].mark), group.mask & ~warp.reported
    if stepping.horizon or stepping.awaited:
        return Reason.NONE
    if not stepping.lane:
        if mark and breaking_lanes(stepping, warp, group, mask):
            return Reason.BREAK
        return Reason.STEP if mark and mask and stepping.takes_any else Reason.NONE
    if not is_in_focus(stepping, warp, group):
        return Reason.NONE
    if group.frame < stepping.frame:
        if stepping.is_finishing:
            return Reason.STEP
        stepping.frame, stepping.has_returned = group.frame, 1
    if not mark or not mask & stepping.lane:
        return Reason.NONE
    if breaking_lanes(stepping, warp, group, stepping.lane):
        return Reason.BREAK
    return Reason.STEP if is_target(stepping, mark, group.frame) else Reason.NONE


@native
def is_held(stepping: Stepping, mark: Mark, group: Group) -> int:
    if stepping.tick >= stepping.limit:
        return 1
    if not mark:
        return 0
    if stepping.horizon:
        return mark.flags & Flag.BREAK or (not group.frame and group.pc >= stepping.horizon)
    return stepping.awaited.address and runnable(stepping.awaited) & stepping.lane


@native
def before_segment(stepping: Stepping, warp: Warp, group: Group, unused: int) -> int:
    segment = warp.grid.segments[group.pc]
    if stepping.is_alone and is_held(stepping, Mark(segment.mark), group):
        warp.machine.trouble = Trouble.HELD
        return 1
    while True:
        reason = reason_to_stop(stepping, warp, group)
        if not reason:
            break
        if call(stepping.callback, reason, warp.address, group.address, 0):
            return 1
    if stepping.is_noting:
        note_segment(stepping, warp, group)
    elif segment.ending == Ending.EXIT and is_in_focus(stepping, warp, group):
        stepping.lane, stepping.takes_any = 0, 1
    is_busy = stepping.is_alone or stepping.takes_any or stepping.wants_launch
    stepping.alert = 0 if is_busy else min(stepping.due, stepping.until)
    return 0


@native
def give_turn(stepping: Stepping, warp: Warp, limit: int) -> None:
    """A warp that sleeps is not kept waiting: the clock goes on."""
    machine = warp.machine
    for index in range(warp.group_count):
        if warp.groups[index].state == State.SLEEPING:
            machine.clock = max(machine.clock, warp.groups[index].wait)
    stepping.is_alone, stepping.limit, stepping.alert = 1, limit, 0
    if warp.active:
        run_warp(warp)
    stepping.is_alone, stepping.limit, stepping.alert = 0, NEVER, 0
    if machine.trouble == Trouble.HELD:
        machine.trouble = Trouble.NONE


@native
def admit(machine: Machine, grid: Grid) -> int:
    """Starts the next cluster, if there is room, and does not run it."""
    cluster = start_cluster(machine, grid) if grid.started < grid.total else Cluster(0)
    if cluster:
        keep(grid, cluster)
    return cluster.address


@native
def list_groups(grid: Grid, arena: int, rows: Longs) -> int:
    """It goes through the arena, since the scheduler's list is in two pieces during a round."""
    count = 0
    for number in range((grid.arena - arena) // grid.cluster_bytes):
        cluster = Cluster(arena + number * grid.cluster_bytes)
        for index in range(grid.cluster_blocks * grid.warps if cluster.live_warps else 0):
            warp = Warp(cluster.first_warp + index * grid.warp_bytes)
            left = warp.live
            for depth in range(warp.group_count):
                group, row = warp.groups[warp.group_count - 1 - depth], Longs(rows.address + 8 * ROW * count)
                if group.mask & left:
                    row[0], row[1], row[2] = warp.address, block_number(warp, warp.block), warp.index
                    row[3], row[4], row[5], row[6] = group.mask & left, group.pc, group.frame, group.state
                    left &= ~group.mask
                    count += 1
    return count


@native
def note_reading(stepping: Stepping, event: Event) -> None:
    for lane in lanes(event.mask & stepping.lane):
        is_new = stepping.read_count < MOST_READS
        for index in range(stepping.read_count):
            is_new &= stepping.reads[3 * index] != event.addresses[lane]
        if is_new:
            read = Longs(stepping.reads.address + 24 * stepping.read_count)
            read[0], read[1], read[2] = event.addresses[lane], event.size, event.detail
            stepping.read_count += 1


@native
def note_change(stepping: Stepping, watched: Watched, event: Event, lane: int) -> None:
    address = event.addresses[lane]
    start, end = max(address, watched.start), min(address + event.size, watched.start + watched.size)
    if start >= end:
        return
    old, new = Bytes(watched.now + start - watched.start), Bytes(event.places[lane] + start - address)
    # Of lanes that store to one word, the last has its way.
    is_rival = watched.tick == stepping.tick and watched.writer_address == address
    differs = event.kind == Happening.WRITE and (is_rival or watched.takes_any_store)
    for index in range(end - start):
        differs |= old[index] != new[index]
    if not differs:
        return
    if watched.tick != stepping.tick:
        copy_bytes(watched.before, watched.now, watched.size)
        watched.tick, watched.writers = stepping.tick, 0
    copy_bytes(old.address, new.address, end - start)
    watched.writers |= 1 << lane
    watched.writer_launch, watched.writer_block = event.launch, event.block
    watched.writer_thread, watched.writer_address, watched.site = 32 * event.warp + lane, address, event.site
    stepping.written, stepping.alert = 1, 0


@native
def hear_access(stepping: Stepping, event: Event, unused: int, also_unused: int) -> int:
    if stepping.is_listening and event.kind <= Happening.UPDATE and event.kind != Happening.WRITE:
        note_reading(stepping, event)
    if event.kind == Happening.WRITE or event.kind == Happening.UPDATE:
        for index in range(stepping.watch_count):
            watched = stepping.watched[index]
            for lane in lanes(event.mask if not watched.launch or watched.launch == event.launch else 0):
                note_change(stepping, watched, event, lane)
    return 0
