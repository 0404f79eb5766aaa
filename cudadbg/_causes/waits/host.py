"""Facts about the host's side of a poll: what it has queued, what it is blocked in, and what it spins on."""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._causes import facts, phrases
from cudadbg._causes.facts import Fact
from cudadbg._causes.past import Past
from cudadbg._causes.waits.base import Wait
from cudadbg._causes.waits.reads import name_of, shown
from cudadbg._causes.writers import Wanted, is_shared

# Calls that a program makes to wait for a result. Others wait for the device only on the side.
_FOR_RESULTS = ("Synchronize", "Memcpy", "Memset", "exit", "Reset", "Destroy", "Release")


def about_host(wait: Wait, wanted: Wanted, past: Past) -> Iterator[Fact]:
    if is_shared(wanted):
        return
    arguments, catalogue = wait.stall.arguments, wait.stall.kernel.catalogue
    yield from _queued_copies(wait, wanted, past)
    buffer = arguments.memory.holding(wanted.address or 0)
    if buffer and buffer.kind in ("host", "managed"):
        yield facts.HostCanWrite(name_of(wait.thread, wanted), buffer.kind)
        for work in (
            each for each in wait.search.surroundings.held_back if each.kind == "host-function" and each.after
        ):
            calls = [each for each in past.calls if each.kind == "callback" and each.order >= work.id]
            yield facts.QueuedCallback(*(past.place_of(calls[0]) if calls else (work.call, None)), observed=False)
    for thread, place in past.host_threads:
        at = phrases.host_line(catalogue, place.frames, calls=thread.state == "waiting")
        if thread.state == "idle" and at and not thread.is_main:
            yield facts.HostIdle(at, observed=False)
        elif thread.state == "active" and not place.polls:
            yield facts.HostBusy(at, observed=False)
        if thread.state == "waiting" and place.call:
            is_for_result = any(each in place.call for each in _FOR_RESULTS)
            # That the host would go on to answer is never seen, since it does not get that far.
            yield facts.HostBlocked(place.call, at, is_for_result, not thread.is_main, observed=is_for_result)
        for address, size in place.polls[:1]:
            data = arguments.memory.read(address, size)
            value = data and str(int.from_bytes(data, "little", signed=True))
            yield facts.HostSpins(at, arguments.name_of(address, size), value or None)


def _queued_copies(wait: Wait, wanted: Wanted, past: Past) -> Iterator[facts.QueuedCopy]:
    """Those that could end the wait, as far as their data is known."""
    address = wanted.address or 0
    for work in wait.search.surroundings.held_back:
        if not work.writes or not 0 <= address - work.writes[0] < work.writes[1]:
            continue
        alike = [each for each in past.calls if (each.address, each.size) == work.writes and each.order >= work.id]
        call = min(alike, key=lambda each: each.order, default=None)
        value = call.value_at(address, wanted.bits // 8) if call else None
        name, at = past.place_of(call) if call else (work.call, None)
        if value is None or wanted.would_take(value):
            # One that is made again and again may only prepare the next round.
            is_sure = bool(call and call.count == 1 and value is not None)
            yield facts.QueuedCopy(name, at, None if value is None else shown(wanted, value), observed=is_sure)
