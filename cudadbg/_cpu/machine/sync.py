"""Warp collectives, block and cluster barriers, and what an exit releases."""

from __future__ import annotations

from cudadbg._cpu.dsl.language import count_bits, inlined, lanes, lowest_bit, native
from cudadbg._cpu.machine.events import tell
from cudadbg._cpu.machine.groups import remove, split
from cudadbg._cpu.machine.records import (
    ALL_LANES,
    CLUSTER_BARRIER,
    Barrier,
    Block,
    Cluster,
    Collective,
    Group,
    Happening,
    Schedule,
    State,
    Warp,
)


@native
def shuffle(warp: Warp, mask: int) -> None:
    offered, sources, received = warp.offered, warp.detail, warp.received
    if mask == ALL_LANES:
        for lane in range(32):
            received[lane] = offered[sources[lane]]
    else:
        for lane in lanes(mask):
            received[lane] = offered[sources[lane]] if mask >> sources[lane] & 1 else 0


@native
def matching(warp: Warp, team: int, lane: int) -> int:
    found = 0
    for other in range(32):
        found |= ((warp.offered[other] == warp.offered[lane]) & (warp.detail[other] == warp.detail[lane])) << other
    return found & team


@native
def combine(warp: Warp, team: int, collective: int) -> int:
    first = lowest_bit(team)
    if collective == Collective.ELECT:
        return first
    if collective == Collective.MATCH_ALL:
        return team if matching(warp, team, first) == team else 0
    if collective <= Collective.UNANIMOUS:
        ballot = 0
        for lane in range(32):
            ballot |= (warp.offered[lane] & 1) << lane
        ballot &= team
        return ballot if collective == Collective.BALLOT else (ballot == 0) | (ballot == team)
    total = warp.offered[first]
    for lane in lanes(team & team - 1):
        value = warp.offered[lane]
        if collective == Collective.ADD:
            total += value
        elif collective == Collective.MINIMUM:
            total = min(total, value)
        elif collective == Collective.MAXIMUM:
            total = max(total, value)
        elif collective == Collective.AND:
            total &= value
        else:
            total = total | value if collective == Collective.OR else total ^ value
    return total


@native
def exchange(warp: Warp, mask: int, collective: int) -> None:
    """Gives every lane its result now, before any of them can go on to offer something else."""
    left = mask if warp.machine.listener else 0
    while left:
        team = warp.members[lowest_bit(left)] & left | 1 << lowest_bit(left)
        tell(warp, team, 0, Happening.MEET, team == warp.live)
        left &= ~team
    if collective == Collective.SHUFFLE:
        shuffle(warp, mask)
        return
    left = mask if collective != Collective.CONVERGE else 0
    while left:
        first = lowest_bit(left)
        team = warp.members[first] & mask | 1 << first
        if collective == Collective.MATCH_ANY:
            team = matching(warp, team, first)
            result = team
        else:
            result = combine(warp, team, collective)
        for lane in lanes(team & left):
            warp.received[lane] = result
        left &= ~team


@native
def waiting_lanes(warp: Warp, state: int, wait: int) -> int:
    found = 0
    for index in range(warp.group_count):
        group = warp.groups[index]
        if group.state == state and group.wait == wait:
            found |= group.mask
    return found


@native
def release(warp: Warp, state: int, mask: int) -> None:
    for index in range(warp.group_count):
        group = warp.groups[index]
        if group.state == state and group.mask & mask:
            split(warp, group, group.mask & mask).state = State.READY
            warp.active = 1


@native
def settle_collective(warp: Warp, collective: int) -> None:
    """Lanes pair up if they run the same kind of collective with the same member mask, on whatever line."""
    waiting = waiting_lanes(warp, State.AT_SYNC, collective)
    left, complete = waiting, 0
    while left:
        members, alike = warp.members[lowest_bit(left)], 0
        for lane in lanes(left):
            alike |= (warp.members[lane] == members) << lane
        if not members & warp.live & ~alike:
            complete |= alike
        left &= ~alike
    if complete:
        exchange(warp, complete, collective)
        release(warp, State.AT_SYNC, complete)


@inlined
def check_barrier(block: Block, number: int) -> None:
    barrier = block.barriers[number]
    if barrier.arrived >= (barrier.expected if barrier.expected else block.live_warps):
        open_barrier(block, number)


@native
def open_barrier(block: Block, number: int) -> None:
    barrier, grid = block.barriers[number], block.cluster.grid
    block.open_barriers &= ~(1 << number)
    block.cluster.woken = 1
    tell(Warp(block.first_warp), ALL_LANES, 0, Happening.COMPLETE, number)
    for index in range(grid.warps):
        warp = Warp(block.first_warp + index * grid.warp_bytes)
        if warp.group_count == 1:
            pass_barrier(warp, warp.groups[0], barrier, number)
        else:
            for position in range(warp.group_count):
                pass_barrier(warp, warp.groups[position], barrier, number)


@inlined
def pass_barrier(warp: Warp, group: Group, barrier: Barrier, number: int) -> None:
    if group.state == State.IN_BARRIER and group.wait == number:
        group.state, warp.active = State.READY, 1
        warp.votes, warp.voters = barrier.votes, barrier.voters
        tell(warp, group.mask, 0, Happening.PASS, number)


@native
def settle_barrier(warp: Warp, number: int) -> None:
    """Barriers count warps. A warp arrives when all of its live lanes have, or in lockstep when any has."""
    here = waiting_lanes(warp, State.AT_BARRIER, number)
    if here != warp.live and warp.machine.schedule != Schedule.LOCKSTEP:
        return
    for index in range(warp.group_count):
        group = warp.groups[index]
        if group.state == State.AT_BARRIER:
            group.state = State.READY if group.passes_through else State.IN_BARRIER
    count_arrival(warp, number, here)


@inlined
def count_arrival(warp: Warp, number: int, here: int) -> None:
    block = warp.block
    barrier = block.barriers[number]
    if not block.open_barriers >> number & 1:
        block.open_barriers |= 1 << number
        barrier.arrived = barrier.votes = barrier.voters = 0
    barrier.arrived += 1
    barrier.expected = (warp.barrier_threads + 31) >> 5
    barrier.votes += count_bits(warp.pending_votes & here)
    barrier.voters += count_bits(here)
    check_barrier(block, number)


@native
def check_cluster(cluster: Cluster) -> None:
    grid = cluster.grid
    if cluster.missing or not cluster.live_warps:
        return
    cluster.woken = 1
    tell(Warp(cluster.first_warp), ALL_LANES, 0, Happening.COMPLETE, CLUSTER_BARRIER)
    for index in range(grid.warps * grid.cluster_blocks):
        warp = Warp(cluster.first_warp + index * grid.warp_bytes)
        cluster.missing += count_bits(warp.live)
        waiting = waiting_lanes(warp, State.AT_CLUSTER, 0)
        warp.cluster_passed, warp.cluster_arrived = warp.live & ~waiting, 0
        release(warp, State.AT_CLUSTER, waiting)
        tell(warp, waiting, 0, Happening.PASS, CLUSTER_BARRIER)


@native
def arrive_at_cluster(warp: Warp, mask: int, site: int, mode: int) -> None:
    cluster = warp.block.cluster
    cluster.missing -= count_bits(mask & ~warp.cluster_arrived)
    warp.cluster_arrived |= mask
    warp.cluster_passed &= ~mask
    check_cluster(cluster)


@native
def wait_for_cluster(warp: Warp, group: Group) -> None:
    passed = warp.cluster_passed & group.mask
    warp.cluster_passed &= ~passed
    tell(warp, passed, 0, Happening.PASS, CLUSTER_BARRIER)
    if passed != group.mask:
        waiting = group if warp.machine.schedule == Schedule.LOCKSTEP else split(warp, group, group.mask & ~passed)
        waiting.state, waiting.wait = State.AT_CLUSTER, 0


@native
def leave(warp: Warp, group: Group) -> None:
    mask = group.mask
    warp.live &= ~mask
    remove(warp, group)
    for index in range(warp.group_count):
        other = warp.groups[index]
        other.mask &= ~mask
        if other.state == State.AT_SYNC:
            settle_collective(warp, other.wait)
        elif other.state == State.AT_BARRIER:
            settle_barrier(warp, other.wait)
    count_exit(warp, mask)


@inlined
def count_exit(warp: Warp, mask: int) -> None:
    block, cluster = warp.block, warp.block.cluster
    if not warp.live:
        warp.group_count = 0
        block.live_warps -= 1
        cluster.live_warps -= 1
        for number in lanes(block.open_barriers):
            check_barrier(block, number)
    cluster.missing -= count_bits(mask & ~warp.cluster_arrived)
    if not cluster.missing:
        check_cluster(cluster)
