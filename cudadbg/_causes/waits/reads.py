"""What a spinning thread reads, and what it would have to read to go on."""

from __future__ import annotations

import struct

import numpy as np

from cudadbg._analysis.loops import LoopFacts, Poll, is_fixed_address, poll_of
from cudadbg._analysis.memory import SHARED_OFFSET, SHARED_TAG, read_by
from cudadbg._analysis.points import Point
from cudadbg._causes.facts import Polled
from cudadbg._causes.writers import Wanted
from cudadbg._ptx.graphs import reachable
from cudadbg._ptx.model import TYPE_BYTES
from cudadbg._ptx.names import variable_name
from cudadbg._state.arguments import Region
from cudadbg._state.stall import Thread

_MOST_POLLS = 8
_MOST_VOTERS = 32
_POOLING_IN_WARP = frozenset({"vote", "redux", "shfl", "match"})
_POOLING = _POOLING_IN_WARP | {"bar", "barrier"}


def polls_of(thread: Thread) -> list[tuple[Poll, Point]]:
    """Those of its loop, or failing that, of the functions that the loop calls."""
    facts, point = thread.place.loop, thread.place.point
    assert facts and point
    if facts.polls:
        return [(poll, point.at(poll.access.instruction)) for poll in facts.polls]
    called = {access.instruction: access for access in facts.inputs if access.is_strong}
    calls = {point.at(each) for each in facts.deciding if each.op == "call"}
    return [
        (poll_of(called[each.instruction], []), each)
        for each in (thread.stall.kernel.points if called else ())
        if each.instruction in called and not calls.isdisjoint(each.outwards())
    ]


def wanted_by(thread: Thread) -> list[Wanted]:
    """Any of these could end its wait. The one that it read last comes first."""
    stall, facts = thread.stall, thread.place.loop
    assert facts
    record, polls = stall.polls[thread.row, thread.column], polls_of(thread)
    last = int(record["which"]) if facts.polls and record["address"] else None
    found = []
    value: int | None
    for index in sorted(range(len(polls)), key=lambda index: index != last)[:_MOST_POLLS]:
        poll, point = polls[index]
        # The pass got through those before the last one that it read, and never came to those after.
        if last is not None and polls[min(index, last)][0].is_needed and poll.compared_at != polls[last][0].compared_at:
            continue
        mask = 2 ** (8 * min(poll.access.size or 8, 8)) - 1
        address = thread.number(stall.evaluator.address(poll.access, point))
        if index == last and (stays_put(thread, facts, poll) or address == _plain(int(record["address"]))):
            address, value = _plain(int(record["address"])), int(record["value"]) & mask
            awaited = int(record["awaited"]) if poll.compared_at else None
        else:
            value = None if address is None else current_value(thread, address, poll)
            test = poll.compared_at
            awaited = thread.number(stall.evaluator.value(poll.awaited, point.at(test))) if test else None
        region = None if address is None else stall.arguments.region_at(address)
        regions: set[Region] = {region} if region else stall.arguments.regions(poll.access)
        in_shared = bool(address and address & SHARED_TAG) or stall.arguments.is_private(poll.access)
        rows = _cluster_rows(thread) if in_shared else None
        # A narrow word is widened before it is compared, so only a negative number is cut to fit it.
        if awaited is not None and awaited >= 2 ** (_compared_bits(poll) - 1):
            awaited &= mask
        found.append(Wanted(poll, point, regions, address, value, awaited, rows))
    return [each for each in found if not each.is_met] or found


def unanswered_lane(thread: Thread) -> Thread:
    """Threads that vote on their polls all stay until each has its answer, so it may be another's that is missing."""
    lanes = [thread._replace(column=each) for each in voters(thread)] or [thread]
    if len(lanes) == 1:
        return lanes[0]
    if is_vague(wanted_by(lanes[0])[0]):
        return min(lanes, key=lambda lane: lowness(wanted_by(lane)[0]))
    return next((lane for lane in lanes if not all(each.is_met for each in wanted_by(lane))), thread)


def voters(thread: Thread) -> list[int]:
    """Of the threads whose polls are pooled with its own, one for each value read, beginning with the thread itself."""
    facts, stall = thread.place.loop, thread.stall
    pooling = {each.op for each in facts.deciding} & _POOLING if facts and facts.polls else set()
    if not pooling:
        return []
    records, here = stall.polls[thread.row], stall.layout.members(thread.place)[thread.row]
    columns = np.flatnonzero(here & (records["address"] != 0))
    if pooling <= _POOLING_IN_WARP:
        columns = columns[columns // 32 == thread.column // 32]
    columns = np.roll(columns, -int(columns.searchsorted(thread.column)))
    seen = np.stack([records[field][columns].astype(np.uint64) for field in ("which", "value", "awaited")])
    return list(map(int, columns[np.sort(np.unique(seen, axis=1, return_index=True)[1])][:_MOST_VOTERS]))


def is_vague(wanted: Wanted) -> bool:
    """Whether the test is too involved to tell what the word must become."""
    return not wanted.poll.relation and not wanted.poll.access.is_mbarrier


def lowness(wanted: Wanted) -> float:
    """With no test to go by, the word awaited is most often the least: unset, a sentinel, or behind in a count."""
    if wanted.value is None:
        return 0.5  # likelier than a word that is known to be set
    return wanted.number(wanted.value)


def _compared_bits(poll: Poll) -> int:
    return 8 * TYPE_BYTES[poll.compared_at.types[-1]] if poll.compared_at and poll.compared_at.op == "setp" else 1


def stays_put(thread: Thread, facts: LoopFacts, poll: Poll) -> bool:
    """Whether it reads one address, as opposed to going through several."""
    code = facts.code
    is_own = code.graph.loop_of.get(code.block(poll.access.instruction)) is facts.loop
    return is_fixed_address(facts, poll.access) or (is_own and int(thread.of(thread.stall.evidence["window"])) == 1)


def current_value(thread: Thread, address: int, poll: Poll) -> int | None:
    data = None if address & SHARED_TAG else thread.stall.arguments.memory.read(address, min(poll.access.size or 8, 8))
    return int.from_bytes(data, "little") if data else None


def name_of(thread: Thread, wanted: Wanted) -> str:
    arguments = thread.stall.arguments
    if wanted.address is not None:
        return _through_pointer(thread, wanted, wanted.address) or arguments.name_at(wanted.address, wanted.poll.access)
    names = [variable_name(each) for each in wanted.regions if isinstance(each, str)]
    names += [each.name for each, value in arguments.pointers() if arguments.memory.region(value) in wanted.regions]
    return f"an element of {names[0]}" if names else "the polled memory"


def _through_pointer(thread: Thread, wanted: Wanted, address: int) -> str | None:
    """Such as `link->tail[3]`, for a buffer that the kernel reaches by a pointer in memory."""
    stall, code, size = thread.stall, wanted.point.code, wanted.poll.access.size or 4
    for made in reachable(
        [wanted.point.instruction],
        lambda each: [] if each.op == "ld" and each is not wanted.point.instruction else code.feeding(each),
    ):
        if made is not wanted.point.instruction and (access := read_by(code, made)) and access.size == 8:
            source = thread.number(stall.evaluator.address(access, wanted.point.at(made)))
            start = thread.number(stall.evaluator.result(wanted.point.at(made)))
            if source and start and start <= address and stall.arguments.memory.region(start) in wanted.regions:
                pointer = stall.arguments.name_at(source, access)
                return None if " " in pointer or pointer[0] == "*" else f"{pointer}[{(address - start) // size}]"
    return None


def shown(wanted: Wanted, value: int) -> str:
    kind = (wanted.poll.access.instruction.types or ["u"])[-1]
    if kind in ("f32", "f64") and kind != f"f{wanted.bits}":
        return hex(value)  # a vector
    if kind in ("f32", "f64"):
        return f"{struct.unpack('f' if kind == 'f32' else 'd', value.to_bytes(wanted.bits // 8, 'little'))[0]:g}"
    negative = wanted.poll.signed and wanted.bits >= 32 and value >> wanted.bits - 1
    number = value - 2**wanted.bits if negative else value
    return str(number) if abs(number) < 2**28 else hex(value)


def polled(thread: Thread, wanted: Wanted) -> Polled:
    name, value = name_of(thread, wanted), None if wanted.value is None else shown(wanted, wanted.value)
    if not wanted.poll.relation or wanted.awaited is None or wanted.is_met:  # if met, a further test fails
        return Polled(name, value)
    mask = None if wanted.mask == 2**wanted.bits - 1 else wanted.mask
    return Polled(name, value, wanted.poll.relation, shown(wanted, wanted.awaited), mask)


def _plain(address: int) -> int:
    return address & (SHARED_TAG | SHARED_OFFSET) if address & SHARED_TAG else address


def _cluster_rows(thread: Thread) -> list[int]:
    if not thread.stall.arguments.launch.cluster:
        return [thread.row]
    clusters = thread.stall.clusters
    return sorted((clusters == clusters[thread.row]).nonzero()[0].tolist(), key=lambda row: row != thread.row)
