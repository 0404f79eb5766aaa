"""An mbarrier's state is its own 64 bits: the phase, and three counts that are stored negated."""

from __future__ import annotations

from cudadbg._cpu.dsl.language import Longs, copy_bytes, lanes, native
from cudadbg._cpu.machine.events import tell_lane
from cudadbg._cpu.machine.memory import SPACE_BITS, WRITE, fail, locate
from cudadbg._cpu.machine.records import (
    ALL_LANES,
    RANK_SHIFT,
    SCOPE_SHIFT,
    Happening,
    Order,
    Scope,
    Space,
    Trouble,
    Warp,
)

EXPECTED_AT = 1
BYTES_AT = 21
PENDING_AT = 43
PHASE_AT = 63
COUNT = (1 << 20) - 1
BYTES = (1 << 21) - 1
DROP = 16
RELEASED = Scope.MBARRIER << SCOPE_SHIFT | Order.RELEASE


@native
def advance(warp: Warp, lane: int, site: int, at: int, arrivals: int, size: int, mode: int) -> int:
    state = Longs(at)[0]
    expected, pending = -(state >> EXPECTED_AT) & COUNT, (-(state >> PENDING_AT) & COUNT) - arrivals
    phase, outstanding = state >> PHASE_AT & 1, size - (state >> BYTES_AT) & BYTES
    if pending < 0:
        fail(warp, 1 << lane, site, Trouble.BAD_MBARRIER)
    if mode & DROP:
        expected -= arrivals
    if not pending and not outstanding and (arrivals or size):
        phase, pending, warp.block.cluster.woken = phase ^ 1, expected, 1
    counts = (-pending & COUNT) << PENDING_AT | (-outstanding & BYTES) << BYTES_AT | (-expected & COUNT) << EXPECTED_AT
    Longs(at)[0] = phase << PHASE_AT | counts
    return state


@native
def arrive_together(warp: Warp, site: int, mode: int) -> int:
    """Whether all lanes arrive once at one mbarrier that has room for them. If so, it is done."""
    machine, address, odd = warp.machine, warp.machine.a[0], 0
    for lane in range(32):
        odd |= machine.a[lane] ^ address | machine.b[lane] ^ 1 | machine.c[lane]
    if odd:
        return 0
    at = locate(warp, 0, site, address, 8 << 8 | WRITE | mode & SPACE_BITS)
    if not at or -(Longs(at)[0] >> PENDING_AT) & COUNT < 32:
        return 0
    first = advance(warp, 0, site, at, 1, 0, mode)
    state = Longs(at)[0]
    for lane in range(32):
        machine.a[lane] = state + (lane - 1 << PENDING_AT)
    machine.a[0], Longs(at)[0] = first, machine.a[31]
    advance(warp, 31, site, at, 1, 0, mode)
    return 1


@native
def change_mbarrier(warp: Warp, mask: int, site: int, mode: int) -> None:
    """Takes the address, the arrivals, and the bytes to expect; gives the state before."""
    machine, address, at = warp.machine, 0, 0
    is_whole = mask & warp.enabled == ALL_LANES
    if is_whole and not mode & DROP and not machine.listener and arrive_together(warp, site, mode):
        return
    for lane in lanes(mask & warp.enabled):
        if not at or machine.a[lane] != address:
            address = machine.a[lane]
            at = locate(warp, lane, site, address, 8 << 8 | WRITE | mode & SPACE_BITS)
            if not at:
                return
        machine.a[lane] = advance(warp, lane, site, at, machine.b[lane], machine.c[lane], mode)
        machine.event.detail = RELEASED
        tell_lane(warp, lane, site, Happening.UPDATE, address, mode & SPACE_BITS, at, 8)


@native
def copy_to_blocks(warp: Warp, mask: int, site: int, mode: int) -> None:
    """A multicast copy. Takes destination, source, size, mbarrier, and a bit for each block of the cluster."""
    machine, offset = warp.machine, (1 << RANK_SHIFT) - 1
    for lane in lanes(mask & warp.enabled):
        size = machine.c[lane]
        source = locate(warp, lane, site, machine.b[lane], size << 8 | Space.GLOBAL)
        for rank in lanes(machine.e[lane]):
            block = rank + 1 << RANK_SHIFT
            to = locate(warp, lane, site, block | machine.a[lane] & offset, size << 8 | WRITE | Space.SHARED)
            at = locate(warp, lane, site, block | machine.d[lane] & offset, 8 << 8 | WRITE | Space.SHARED)
            if not source or not to or not at:
                return
            copy_bytes(to, source, size)
            machine.event.detail = 0
            tell_lane(warp, lane, site, Happening.WRITE, block | machine.a[lane] & offset, Space.SHARED, to, size)
            advance(warp, lane, site, at, 0, -size, 0)
            machine.event.detail = RELEASED
            tell_lane(warp, lane, site, Happening.UPDATE, block | machine.d[lane] & offset, Space.SHARED, at, 8)
