"""Divergence: which lanes of a warp run next, and where they meet again."""

from __future__ import annotations

from cudadbg._cpu.dsl.language import copy_bytes, inlined, native, size_of
from cudadbg._cpu.machine.records import NEVER, Group, Schedule, State, Warp

GROUP_BYTES = size_of(Group)
IDLE_VISIT_NS = 5


@native
def split(warp: Warp, group: Group, mask: int) -> Group:
    """Moves some lanes to a new group that is otherwise the same."""
    if mask == group.mask:
        return group
    other = warp.groups[warp.group_count]
    warp.group_count += 1
    copy_bytes(other.address, group.address, GROUP_BYTES)
    other.mask = mask
    group.mask &= ~mask
    return other


@native
def remove(warp: Warp, group: Group) -> None:
    warp.group_count -= 1
    copy_bytes(group.address, warp.groups[warp.group_count].address, GROUP_BYTES)


@inlined
def send(warp: Warp, group: Group, mask: int, pc: int) -> None:
    """Moves some lanes, but not all, to `pc`. Those that leave a loop one by one then wait in a single group."""
    if warp.machine.schedule != Schedule.LOCKSTEP:
        for index in range(warp.group_count):
            other = warp.groups[index]
            if other.pc == pc and other.frame == group.frame and other.state == State.READY and other != group:
                other.mask |= mask
                group.mask &= ~mask
                return
    split(warp, group, mask).pc = pc


@native
def diverge(warp: Warp, group: Group, join: int) -> Group:
    """The group to split. In lockstep it is a new top of the stack, above an entry that waits at `join`."""
    if warp.machine.schedule != Schedule.LOCKSTEP or join < 0:
        return group
    if join == group.join and group.frame == group.join_frame:
        return group
    top = warp.groups[warp.group_count]
    warp.group_count += 1
    copy_bytes(top.address, group.address, GROUP_BYTES)
    group.pc, top.join, top.join_frame = join, join, group.frame
    return top


@native
def is_ready(warp: Warp, group: Group) -> int:
    if group.state == State.SLEEPING and group.wait <= warp.machine.clock:
        group.state = State.READY
    return group.state == State.READY


@native
def pick_top(warp: Warp) -> Group:
    while warp.group_count:
        top = warp.groups[warp.group_count - 1]
        if top.mask and not is_ready(warp, top):
            break
        if top.mask and (top.pc != top.join or top.frame != top.join_frame):
            warp.horizon = top.join if top.join >= 0 else NEVER
            return top
        warp.group_count -= 1
    return Group(0)


@inlined
def pick(warp: Warp) -> Group:
    """The ready group that is furthest behind, so that it catches up with the others at `warp.horizon`."""
    warp.horizon, warp.rivals = NEVER, 0
    if warp.group_count == 1 and warp.groups[0].state == State.READY:
        warp.strain = 0
        return warp.groups[0]
    if warp.machine.schedule == Schedule.LOCKSTEP:
        return pick_top(warp)
    best = Group(0)
    for index in range(warp.group_count):
        group = warp.groups[index]
        if is_ready(warp, group) and (
            not best or group.frame > best.frame or (group.frame == best.frame and group.pc < best.pc)
        ):
            best = group
    index = 0
    while best and index < warp.group_count:
        group = warp.groups[index]
        index += 1
        if group == best or group.state > State.DEFERRED:
            continue
        if group.frame == best.frame and group.pc == best.pc:
            best.mask |= group.mask
            remove(warp, group)
            if best == warp.groups[warp.group_count]:
                best = group
            index -= 1
            continue
        warp.rivals |= group.state == State.READY
        if group.frame == best.frame and group.pc > best.pc:
            warp.horizon = min(warp.horizon, group.pc)
    return best


@native
def rest(warp: Warp) -> None:
    """Ends the turn of a warp in which no group is ready."""
    machine, first = warp.machine, 0
    if machine.schedule == Schedule.LOCKSTEP:
        first = max(warp.group_count - 1, 0)
    warp.active = 0
    for index in range(warp.group_count - first):
        group = warp.groups[first + index]
        if group.state == State.DEFERRED:
            group.state, warp.active = State.READY, 1
        elif group.state == State.SLEEPING:
            machine.next_wake, warp.active = min(machine.next_wake, group.wait), 1
            machine.clock += IDLE_VISIT_NS


@native
def runnable(warp: Warp) -> int:
    mask = 0
    for index in range(warp.group_count):
        group = warp.groups[index]
        arrived = group.state == State.READY and group.pc == group.join and group.frame == group.join_frame
        if warp.machine.schedule == Schedule.LOCKSTEP and group.mask and not arrived:
            mask = 0
        if group.state <= State.SLEEPING and not arrived:
            mask |= group.mask
    return mask
