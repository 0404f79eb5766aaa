"""Tells a listener what threads do. Code only does so if it was translated for that, and it costs no device time."""

from __future__ import annotations

from cudadbg._analysis.memory import SHARED_OFFSET, SHARED_TAG
from cudadbg._cpu.dsl.language import call, inlined, native
from cudadbg._cpu.machine.records import (
    BLOCK_SHIFT,
    LOCAL_WINDOW,
    PARAMETER_WINDOW,
    RANK_SHIFT,
    SHARED_WINDOW,
    TABLE_ADDRESS,
    Block,
    Happening,
    Space,
    Warp,
)


@native
def block_number(warp: Warp, block: Block) -> int:
    return (block.z * warp.grid.size[1] + block.y) * warp.grid.size[0] + block.x


@native
def slot_of(warp: Warp) -> int:
    return warp.block.sm * warp.machine.warps_per_sm + warp.slot


@inlined
def tell(warp: Warp, mask: int, site: int, kind: int, detail: int) -> None:
    if warp.machine.listener:
        tell_listener(warp, mask, site, kind, detail)


@native
def tell_listener(warp: Warp, mask: int, site: int, kind: int, detail: int) -> None:
    machine, event = warp.machine, warp.machine.event
    event.slot, event.block_slot = slot_of(warp), slot_of(Warp(warp.block.first_warp))
    event.cluster_slot = slot_of(Warp(warp.block.cluster.first_warp))
    event.kind, event.site, event.mask, event.detail = kind, site, mask & warp.enabled, detail
    event.launch, event.block, event.warp = warp.grid.id, block_number(warp, warp.block), warp.index
    if event.mask:
        call(machine.listener, machine.listener_state, event.address, 0, 0)


@native
def event_address(warp: Warp, address: int, space: int) -> int:
    """As `Event.addresses` has it. 0 for memory that is the thread's or the probes' own."""
    window = address >> 32 << 32
    if space == Space.SHARED or (space == Space.GENERIC and window == SHARED_WINDOW):
        rank = (address & 0xFFFFFFFF) >> RANK_SHIFT
        owner = warp.block.cluster.blocks[rank - 1] if rank else warp.block
        return SHARED_TAG | block_number(warp, owner) << BLOCK_SHIFT | address & SHARED_OFFSET
    if space > Space.SHARED or window == LOCAL_WINDOW or window == PARAMETER_WINDOW or window == TABLE_ADDRESS:  # noqa: SIM109
        return 0
    return address


@native
def tell_lane(warp: Warp, lane: int, site: int, kind: int, address: int, space: int, at: int, size: int) -> None:
    """An access that one lane has just made. Its order and scope are in the event already."""
    event = warp.machine.event
    if warp.machine.listener:
        event.addresses[lane], event.places[lane], event.size = event_address(warp, address, space), at, size
        if event.addresses[lane]:
            tell(warp, 1 << lane, site, kind, event.detail)


@native
def tell_branch(warp: Warp, mask: int, site: int, true: int) -> None:
    tell(warp, mask, site, Happening.BRANCH, true & mask)
