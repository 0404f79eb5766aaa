"""The checker's listener, and what barriers and the host's copies do to its state."""

from __future__ import annotations

from cudadbg._cpu.dsl.language import clear_bytes, lanes, lowest_bit, native, offset_of, size_of
from cudadbg._cpu.machine.records import CLUSTER_BARRIER, COUNTED, SCOPE_SHIFT, Event, Happening
from cudadbg._cpu.tools.checks.accesses import check_access
from cudadbg._cpu.tools.checks.order import are_rivals, fence, first_of, merge, merge_heads, past_of
from cudadbg._cpu.tools.checks.shadow import cell_of
from cudadbg._cpu.tools.checks.state import (
    GROUPS,
    LAUNCH_SHIFT,
    SITE_SHIFT,
    STRONG,
    TIME_SHIFT,
    Checks,
    Gathering,
    Lack,
    Link,
    Team,
    note_flaw,
    run_of,
)

TEAM_BYTES = size_of(Team)
WARP_BYTES = offset_of(Team, "slots")
LAST_TIME = (1 << 31) - 1


@native
def gathering_of(checks: Checks, event: Event) -> Gathering:
    number = event.detail & ~COUNTED
    return checks.teams[event.cluster_slot if number == CLUSTER_BARRIER else event.block_slot].barriers[number]


@native
def arrive(checks: Checks, event: Event) -> None:
    barrier, own = gathering_of(checks, event), first_of(event) + lowest_bit(event.mask)
    lines, team, block = run_of(checks, own).lines, checks.teams[event.slot], checks.teams[event.block_slot]
    for lane in lanes(event.mask):
        if team.fenced_at[lane] > block.block_time:
            block.block_fenced = merge(checks, block.block_fenced, team.fenced[lane])
        if team.pending[lane]:
            block.block_pending, team.pending[lane] = merge(checks, block.block_pending, team.pending[lane]), 0
    if event.detail & COUNTED:
        barrier.is_counted = 1
        barrier.node = merge(checks, barrier.node, past_of(checks, event, event.mask, Link.THREADS, 0))
        return
    barrier.node = merge_heads(checks, checks.teams[event.slot], event.mask, barrier.node)
    if not barrier.thread:
        barrier.thread, barrier.site = own, event.site
    elif lines[barrier.site] != lines[event.site] and lines[barrier.site] and lines[event.site]:
        note_flaw(checks, Lack.SAME_BARRIER, barrier.thread, barrier.site << SITE_SHIFT, own, event.site << SITE_SHIFT)


@native
def meet(checks: Checks, event: Event) -> None:
    team, node = checks.teams[event.slot], 0
    if event.detail:
        team.time, node = checks.time, merge_heads(checks, team, event.mask, 0)
    else:
        node = past_of(checks, event, event.mask, Link.THREADS, 0)
    for lane in lanes(event.mask if node else 0):
        team.heads[lane] = node


@native
def await_copies(checks: Checks, event: Event) -> None:
    """`detail` is how many groups may stay in flight, or -1 for none, committed or not."""
    team = checks.teams[event.slot]
    team.commits += event.detail < 0
    while team.completed < team.commits - max(event.detail, 0):
        team.completed_at[team.completed & GROUPS - 1] = checks.time
        team.completed += 1


@native
def check_event(checks: Checks, event: Event, unused: int, also_unused: int) -> int:
    if checks.budget <= 0 or checks.is_full or event.kind == Happening.BRANCH:
        return 0
    checks.time += 1
    checks.is_full |= checks.time == LAST_TIME
    team = checks.teams[event.slot]
    if event.kind <= Happening.UPDATE:
        check_access(checks, event)
    elif event.kind == Happening.START:
        clear_bytes(team.address, WARP_BYTES if event.warp else TEAM_BYTES)
        checks.teams[event.block_slot].slots[event.warp] = event.slot
    elif event.kind == Happening.FENCE:
        fence(checks, event, event.detail >> SCOPE_SHIFT)
    elif event.kind == Happening.MEET:
        meet(checks, event)
    elif event.kind == Happening.ARRIVE:
        arrive(checks, event)
    elif event.kind == Happening.COMPLETE:
        barrier = gathering_of(checks, event)
        if not barrier.is_counted:
            checks.teams[event.block_slot].block_time = checks.time
        barrier.done = barrier.node
        barrier.node = barrier.thread = barrier.is_counted = 0
    elif event.kind == Happening.PASS:
        done = gathering_of(checks, event).done
        for lane in lanes(event.mask if done else 0):
            team.heads[lane] = merge(checks, done, team.heads[lane]) if event.detail == CLUSTER_BARRIER else done
    elif event.kind == Happening.COMMIT:
        team.commits += 1
    else:
        await_copies(checks, event)
    return 0


@native
def check_copy(checks: Checks, number: int, start: int, end: int, kind: int) -> int:
    """Of a copy in one stream, while a launch is unfinished in another."""
    own, word = number << LAUNCH_SHIFT, start & ~3
    checks.time += 1
    stamp = checks.time << TIME_SHIFT | 15
    while word < end and checks.budget > 0:
        checks.budget -= 1
        cell = cell_of(checks, word, 0, 0)
        if not cell:
            break
        for index in range(1 + (kind == Happening.WRITE)):
            thread, earlier = cell.reader if index else cell.writer, cell.read if index else cell.written
            if thread and earlier & STRONG and are_rivals(checks, own, thread):
                run_of(checks, thread).has_handshake = 1
            if thread and not earlier & STRONG and are_rivals(checks, own, thread):
                flaw = note_flaw(checks, Lack.SYNC, thread, earlier, own, stamp)
                if flaw:
                    flaw.first_kind, flaw.second_kind = Happening.READ if index else Happening.WRITE, kind
                    flaw.at, flaw.size = word, 4
        # Strong, since a copy is how the host sets a flag that a kernel polls.
        if kind == Happening.WRITE:
            cell.writer, cell.written, cell.released = own, stamp | STRONG, 0
        else:
            cell.reader, cell.read = own, stamp | STRONG
        word += 4
    return 0
