"""Rounds over the resident blocks, and the placing of new ones.

A block gets its first turn as soon as it is placed, so one that ends in that turn leaves its memory, still in the
cache, to the next. The card fills up only with blocks that take longer or wait.
"""

from __future__ import annotations

from cudadbg._cpu.dsl.language import Words, native
from cudadbg._cpu.machine.batches import share_placing, share_round
from cudadbg._cpu.machine.blocks import FIRST_TURNS, keep, retire, run_cluster, start_cluster
from cudadbg._cpu.machine.events import block_number
from cudadbg._cpu.machine.groups import runnable
from cudadbg._cpu.machine.records import (
    NEVER,
    Cluster,
    Grid,
    Machine,
    Schedule,
    Warp,
)


@native
def run_grid(machine: Machine, grid: Grid, deadline: int) -> None:
    cluster, grid.first = grid.first, Cluster(0)
    while cluster:
        if machine.crew:
            cluster = share_round(machine, grid, cluster)
            if not cluster:
                break
        following = cluster.next
        run_cluster(machine, cluster, 1)
        if cluster.live_warps:
            keep(grid, cluster)
        else:
            retire(machine, cluster)
        cluster = following
    while grid.started < grid.total and not machine.trouble:
        if machine.crew and (share_placing(machine, grid, deadline) or grid.started == grid.total):
            break
        cluster = start_cluster(machine, grid)
        if not cluster:
            break
        run_cluster(machine, cluster, FIRST_TURNS)
        if cluster.live_warps:
            keep(grid, cluster)
        else:
            retire(machine, cluster)
            if machine.clock >= deadline:
                break
    machine.finished |= grid.started == grid.total and not grid.first


@native
def run_machine(machine: Machine, nanoseconds: int) -> int:
    """Whether every thread is blocked for good."""
    deadline = machine.clock + nanoseconds
    machine.finished = machine.slept = 0
    while True:
        machine.worked, machine.next_wake = 0, NEVER
        grid = machine.first
        while grid:
            run_grid(machine, grid, deadline)
            grid = grid.next
        if machine.finished or machine.trouble:
            return 0
        if not machine.worked:
            if machine.next_wake == NEVER:
                machine.clock = max(machine.clock, deadline)
                return 1
            idle = max(min(machine.next_wake, deadline) - machine.clock, 0)
            machine.clock += idle
            machine.slept += idle
        if machine.clock >= deadline:
            return 0


@native
def list_runnable(machine: Machine, masks: Words) -> None:
    grid = machine.first
    while grid:
        cluster = grid.first
        while cluster:
            for index in range(grid.cluster_blocks * grid.warps):
                warp = Warp(cluster.first_warp + index * grid.warp_bytes)
                masks[warp.block.sm * machine.warps_per_sm + warp.slot] = runnable(warp)
                if warp.live and machine.schedule == Schedule.SERIAL:
                    break
            cluster = cluster.next
        grid = grid.next


@native
def count_live(grid: Grid) -> int:
    """A hash of which threads are live, whatever the order of their blocks."""
    total, cluster = 0, grid.first
    while cluster:
        for index in range(grid.cluster_blocks * grid.warps):
            warp = Warp(cluster.first_warp + index * grid.warp_bytes)
            total += warp.live * ((block_number(warp, warp.block) << 6 | 2 * warp.index) + 1)
        cluster = cluster.next
    return total
