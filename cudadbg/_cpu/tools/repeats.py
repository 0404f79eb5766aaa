"""Native code that looks for a repeat of each thread's whole state, and for any write that changes memory."""

from __future__ import annotations

from cudadbg._cpu.dsl.language import Array, Bytes, Longs, Record, Words, lanes, native
from cudadbg._cpu.machine.events import slot_of
from cudadbg._cpu.machine.memory import local_cell
from cudadbg._cpu.machine.records import LOCAL_CELL, NEVER, Ending, Event, Group, Happening, Pace, Warp

TABLE_BITS = 20
FORBIDDEN, ACTS = 1, 2  # marks of segments. That of a latch is the address of a list of its live registers


class Cycle(Record):
    """One thread's search, by Brent's method."""

    state: int
    frame: int  # of that state, plus one; 0 for none
    passes: int
    limit: int


class Cycles(Array[Cycle]):
    item = Cycle


class Repeats(Pace):
    is_judging: int  # until then it only learns which bytes are written
    has_failed: int
    written: Longs  # pairs of a byte's place and its value
    written_count: int
    cycles: Cycles
    moved: Words  # this and the next two: lanes, by slot
    acted: Words  # since their last latch, in code that is no probe's
    repeated: Words


@native
def hashed_with(state: int, value: int) -> int:
    state = (state ^ value) * -0x61C8864680B583EB
    return state ^ state >> 29 & 0x7FFFFFFFF


@native
def lane_state(warp: Warp, group: Group, lane: int, live: Longs) -> int:
    """The callers' registers are left out: they cannot change while the thread stays in this frame."""
    state, registers = hashed_with(1, group.pc), warp.registers + (group.frame & 0xFFFFFFFF)
    for index in range(live[0]):
        at, bits = registers + live[2 * index + 1], live[2 * index + 2]
        value = Words(at)[0] >> lane & 1 if bits == 1 else Longs(at)[lane] if bits == 64 else Words(at)[lane]
        state = hashed_with(state, value)
    for cell in range((warp.local_top + LOCAL_CELL - 1) // LOCAL_CELL):
        halves = Longs(local_cell(warp, lane, cell * LOCAL_CELL))
        state = hashed_with(hashed_with(state, halves[0]), halves[1])
    return state


@native
def at_latch(repeats: Repeats, warp: Warp, group: Group, live: Longs) -> None:
    slot = slot_of(warp)
    for lane in lanes(group.mask & repeats.acted[slot] & ~repeats.repeated[slot]):
        cycle = repeats.cycles[32 * slot + lane]
        if cycle.frame and group.frame >= cycle.frame:
            continue
        state = lane_state(warp, group, lane, live)
        repeats.acted[slot] &= ~(1 << lane)
        repeats.repeated[slot] |= (cycle.frame == group.frame + 1 and cycle.state == state) << lane
        cycle.passes += 1
        if not cycle.frame or cycle.passes > cycle.limit:
            cycle.state, cycle.frame, cycle.passes = state, group.frame + 1, 0
            cycle.limit = min(2 * cycle.limit + 1, NEVER)


@native
def follow_segment(repeats: Repeats, warp: Warp, group: Group, unused: int) -> int:
    segment, slot = warp.grid.segments[group.pc], slot_of(warp)
    if not repeats.is_judging:
        return 0
    repeats.moved[slot] |= group.mask
    repeats.has_failed |= segment.mark == FORBIDDEN
    if segment.mark == ACTS:
        repeats.acted[slot] |= group.mask
    elif segment.ending == Ending.LATCH:
        at_latch(repeats, warp, group, Longs(segment.mark))
    for lane in lanes(group.mask & ~repeats.repeated[slot] if segment.ending == Ending.RETURN else 0):
        cycle = repeats.cycles[32 * slot + lane]
        if group.frame < cycle.frame:
            cycle.frame = cycle.limit = 0
    return 0


@native
def note_byte(repeats: Repeats, place: int) -> None:
    table, last = repeats.written, (1 << TABLE_BITS) - 1
    index = hashed_with(0, place) & last
    while table[2 * index] and table[2 * index] != place:
        index = index + 1 & last
    repeats.written_count += not table[2 * index]
    is_news = not table[2 * index] or table[2 * index + 1] != Bytes(place)[0]
    repeats.has_failed |= (repeats.is_judging and is_news) or repeats.written_count > last >> 1
    table[2 * index], table[2 * index + 1] = place, Bytes(place)[0]


@native
def hear_write(repeats: Repeats, event: Event, unused: int, also_unused: int) -> int:
    for lane in lanes(event.mask if event.kind == Happening.WRITE or event.kind == Happening.UPDATE else 0):
        for offset in range(event.size):
            if not repeats.has_failed:
                note_byte(repeats, event.places[lane] + offset)
    return 0
