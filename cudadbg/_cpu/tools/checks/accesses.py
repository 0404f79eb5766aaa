"""Checks each access against those before it, and passes on what it releases or acquires."""

from __future__ import annotations

from cudadbg._cpu.dsl.language import Words, lanes, native
from cudadbg._cpu.machine.records import SCOPE_SHIFT, Event, Happening, Order, Scope
from cudadbg._cpu.tools.checks.locks import follow_locks
from cudadbg._cpu.tools.checks.order import (
    NO_FENCE,
    acquire,
    first_of,
    is_plainly_before,
    merge,
    past_of,
    search,
)
from cudadbg._cpu.tools.checks.shadow import bytes_within, cell_of
from cudadbg._cpu.tools.checks.state import (
    AGREED,
    GROUP_SHIFT,
    GROUPS,
    IN_FLIGHT,
    LAST_LAUNCH,
    LAUNCH_SHIFT,
    LAUNCHES,
    NARROW,
    SET_SHIFT,
    SITE_SHIFT,
    STRONG,
    THREAD_BITS,
    TIME_SHIFT,
    UPDATES,
    Cell,
    Checks,
    Lack,
    Link,
    Site,
    note_flaw,
    run_of,
)

VALUE = 0xFFFFFFFF


@native
def lack_between(checks: Checks, event: Event, own: int, stamp: int, thread: int, earlier: int) -> int:
    time = earlier >> TIME_SHIFT & VALUE
    if earlier & IN_FLIGHT and thread >> THREAD_BITS == own >> THREAD_BITS:
        issuer = checks.teams[checks.teams[event.block_slot].slots[thread >> 5 & 31]]
        age = issuer.commits - (earlier >> GROUP_SHIFT) & GROUPS - 1
        # The numbers of groups come round again. An older copy counts as complete since it was issued.
        if time > issuer.completed_at[issuer.commits + 1 & GROUPS - 1]:
            if issuer.commits - age >= issuer.completed:
                return Lack.COPY_WAIT
            time = max(time, issuer.completed_at[issuer.commits - age & GROUPS - 1])
    if is_plainly_before(checks, event, own, thread, time):
        return Lack.NOTHING
    is_apart = thread >> THREAD_BITS != own >> THREAD_BITS and not run_of(checks, own).has_clusters
    if stamp & earlier & STRONG and not (is_apart and (stamp | earlier) & NARROW):
        return Lack.NOTHING
    lack = search(checks, checks.teams[event.slot].heads[own & 31], thread, time)
    return Lack.ATOMIC_SCOPE if lack and stamp & earlier & STRONG else lack


@native
def compare(checks: Checks, event: Event, own: int, stamp: int, thread: int, earlier: int, kind: int) -> None:
    """`kind` is that of the earlier access."""
    if not thread or not stamp & earlier & 15:
        return
    lack = lack_between(checks, event, own, stamp, thread, earlier)
    if lack:
        flaw = note_flaw(checks, lack, thread, earlier, own, stamp)
        if flaw:
            flaw.first_kind, flaw.second_kind = kind, event.kind
            flaw.at, flaw.size = event.addresses[own & 31], event.size


@native
def check_read(checks: Checks, event: Event, cell: Cell, own: int, stamp: int) -> None:
    if not cell.contents & AGREED:
        compare(checks, event, own, stamp, cell.writer, cell.written, Happening.WRITE)
    # Of the reads that nothing orders with this one, the first is kept, and the latest.
    if cell.reader and not is_plainly_before(checks, event, own, cell.reader, cell.read >> TIME_SHIFT & VALUE):
        if stamp & STRONG <= cell.also_read & STRONG or not cell.also_reader:
            cell.also_reader, cell.also_read = own, stamp
    elif not cell.reader or cell.reader != own or stamp & STRONG <= cell.read & STRONG:
        cell.reader, cell.read = own, stamp


@native
def check_write(checks: Checks, event: Event, cell: Cell, own: int, stamp: int, value: int) -> None:
    bits = (stamp & 1) * 0xFF | (stamp & 2) * 0x7F80 | (stamp & 4) * 0x3FC000 | (stamp & 8) * 0x1FE00000
    is_same = cell.writer and cell.written & stamp & 15 == stamp & 15 and not (cell.contents ^ value) & bits
    if is_same and not (stamp | cell.written) & (UPDATES | IN_FLIGHT):
        # It changes nothing for anyone. A thread that has stored the value may read it, whoever else stores it too.
        if not lack_between(checks, event, own, stamp & ~STRONG, cell.writer, cell.written):
            cell.writer, cell.written = own, stamp
        elif not stamp & cell.written & STRONG:
            cell.contents |= AGREED
        return
    compare(checks, event, own, stamp, cell.writer, cell.written, Happening.WRITE)
    compare(checks, event, own, stamp, cell.reader, cell.read, Happening.READ)
    compare(checks, event, own, stamp, cell.also_reader, cell.also_read, Happening.READ)
    cell.writer, cell.written = own, stamp
    cell.contents = cell.contents & ~AGREED & ~bits | value & bits | (stamp & 15) << SET_SHIFT
    if stamp & 15 == 15 and not stamp & STRONG:
        cell.reader = cell.also_reader = 0


@native
def synchronise(checks: Checks, event: Event, cell: Cell, lane: int, sites: int) -> None:
    """For a strong access."""
    team, order, scope = checks.teams[event.slot], event.detail & 15, event.detail >> SCOPE_SHIFT
    source = cell.released
    if event.kind != Happening.WRITE and source and sites & Site.IS_USED:
        if order == Order.ACQUIRE or order >= Order.ACQ_REL or sites & Site.DRAWS_TICKET:
            if team.last_acquired[lane] != source << 3 | scope + 1:
                acquire(checks, event, lane, source, scope)
            team.last_acquired[lane] = source << 3 | scope + 1
        elif team.last_acquired[lane] >> 3 != source:
            team.last_acquired[lane], team.pending[lane] = source << 3, merge(checks, team.pending[lane], source)
            acquire(checks, event, lane, source, NO_FENCE)
    if event.kind == Happening.READ:
        return
    released = source if event.kind == Happening.UPDATE or event.size < 4 else 0  # a word may hold several flags
    if order >= Order.RELEASE:
        released = merge(checks, released, past_of(checks, event, 1 << lane, Link.RELEASE, scope))
    else:
        released = merge(checks, released, team.fenced[lane])
        released = merge(checks, released, checks.teams[event.block_slot].block_fenced)
        since = max(team.wrote_at[lane], checks.teams[event.block_slot].block_time)
        if since > team.fenced_at[lane]:
            team.fenced_at[lane] = checks.time
            released = merge(checks, released, past_of(checks, event, 1 << lane, Link.RELEASE, NO_FENCE))
    cell.released = released


@native
def check_access(checks: Checks, event: Event) -> None:
    first, team = first_of(event), checks.teams[event.slot]
    run = run_of(checks, first)
    sites, is_strong = run.sites[event.site], event.detail & 15 != Order.WEAK
    if event.detail >> SCOPE_SHIFT == Scope.MBARRIER:
        sites |= Site.ONLY_ORDERS
    flags = STRONG if is_strong or sites & Site.SEEDS_SWAP else 0
    flags |= NARROW * (is_strong and event.detail >> SCOPE_SHIFT == Scope.CTA) | UPDATES * (
        event.kind == Happening.UPDATE
    )
    if sites & Site.COPIES_LATER and event.kind == Happening.WRITE:
        flags |= IN_FLIGHT | (team.commits & GROUPS - 1) << GROUP_SHIFT
    flags |= checks.time << TIME_SHIFT | event.site << SITE_SHIFT
    wants_set = checks.checks_unset and event.kind != Happening.WRITE and not sites & Site.ONLY_ORDERS
    wants_set = wants_set and (sites & Site.IS_USED != 0 or event.kind == Happening.UPDATE)
    wants_set = wants_set and not sites & (Site.COPIES_LATER | Site.OVERWRITES)
    lost = event.overwritten  # by another lane of the same store, so what memory holds is not theirs
    for lane in lanes(event.mask):
        start, own = event.addresses[lane], first + lane
        word, end, delta = start & ~3, start + event.size, event.places[lane] - start
        while word < end:
            checks.budget -= 1
            cell = cell_of(checks, word, word + delta, event.launch)
            if not cell:
                return
            stamp = flags | (15 if word >= start and word + 4 <= end else bytes_within(word, start, end))
            if wants_set and not cell.contents >> SET_SHIFT & stamp & 15 and word <= start:
                note_unset(checks, event, own, stamp)
            if sites & Site.ONLY_ORDERS:
                cell.contents |= 15 << SET_SHIFT
            elif event.kind == Happening.READ:
                run.has_handshake |= is_strong and cell.writer >> LAUNCH_SHIFT > LAST_LAUNCH - LAUNCHES
                check_read(checks, event, cell, own, stamp)
            else:
                if team.has_locks or sites & Site.TAKES_LOCK:
                    follow_locks(
                        checks, event, lane, sites, not cell.writer or cell.contents & VALUE != Words(word + delta)[0]
                    )
                if is_strong and event.kind == Happening.UPDATE and word <= start:
                    run.has_handshake |= cell.writer >> LAUNCH_SHIFT > LAST_LAUNCH - LAUNCHES
                    synchronise(checks, event, cell, lane, sites)
                check_write(checks, event, cell, own, stamp, Words(word + delta)[0] ^ -(lost >> lane & 1) & VALUE)
                if not is_strong:
                    cell.released, team.wrote_at[lane] = cell.released * (stamp & 15 != 15), checks.time
            if is_strong and word <= start and (event.kind != Happening.UPDATE or sites & Site.ONLY_ORDERS):
                synchronise(checks, event, cell, lane, sites)
            word += 4
        if is_strong and not delta:
            run.has_handshake = 1


@native
def note_unset(checks: Checks, event: Event, own: int, stamp: int) -> None:
    flaw = note_flaw(checks, Lack.WRITE, own, stamp, own, stamp)
    if flaw:
        flaw.second_kind, flaw.at, flaw.size = event.kind, event.addresses[own & 31], event.size
