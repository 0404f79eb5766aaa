"""Logs which lock a thread holds as it takes another."""

from __future__ import annotations

from cudadbg._cpu.dsl.language import native
from cudadbg._cpu.machine.records import Event
from cudadbg._cpu.tools.checks.order import first_of
from cudadbg._cpu.tools.checks.state import EDGE_SLOTS, Checks, Site, mixed


@native
def note_edge(checks: Checks, event: Event, lane: int, held: int) -> None:
    taken = event.addresses[lane]
    at = mixed(mixed(held) ^ taken)
    edge = checks.edges[at & EDGE_SLOTS - 1]
    while edge.held and (edge.held != held or edge.taken != taken):
        at += 1
        edge = checks.edges[at & EDGE_SLOTS - 1]
    if edge.held or checks.edge_count < EDGE_SLOTS // 2:
        checks.edge_count += not edge.held
        edge.held, edge.taken, edge.thread, edge.site = held, taken, first_of(event) + lane, event.site
        edge.block_time = checks.teams[event.block_slot].block_time


@native
def follow_locks(checks: Checks, event: Event, lane: int, sites: int, has_changed: int) -> None:
    """Any other write to a lock gives it back. Under two locks, the outer may be what makes the order safe."""
    team, address = checks.teams[event.slot], event.addresses[lane]
    outer, inner = team.locks[2 * lane], team.locks[2 * lane + 1]
    if address == outer or address == inner:  # noqa: SIM109
        if has_changed:
            team.locks[2 * lane], team.locks[2 * lane + 1] = inner if address == outer else outer, 0
    elif sites & Site.TAKES_LOCK and has_changed and not inner:
        team.has_locks, team.locks[2 * lane + (outer != 0)] = 1, address
        if outer and sites & Site.WAITS_FOR_LOCK:
            note_edge(checks, event, lane, outer)
