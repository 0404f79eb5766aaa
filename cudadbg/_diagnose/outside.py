"""Whether anything outside the launches that stand still could yet release them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from cudadbg._device.base import Card, HostState, Launch, Outsider, Work
from cudadbg._diagnose.arguments import Arguments, overlap
from cudadbg._diagnose.kernels import Kernel
from cudadbg._diagnose.residency import block_footprint
from cudadbg._diagnose.scene import Scene
from cudadbg._diagnose.snapshot import Residents
from cudadbg._diagnose.stuck import inputs, stuck_loops
from cudadbg._ptx.graphs import reachable

_SURELY_QUEUED_S = 0.6  # a launch with probes that has not shown itself for this long has not started
_SURELY_UNSTARTED_S = 3.0  # the same for one that has none, because it is short
_UNSEEN_BLOCK_S = 0.005
_SMS_IN_USE = 0.75


def is_self_contained(scene: Scene) -> bool:
    """Whether nobody else can end its loops, and none of them is meant to run until the program exits."""
    is_endless = any(not each.facts.code.exiting_blocks(each.facts.loop) for each in stuck_loops([scene]))
    return not is_endless and all(scene.arguments.is_private(each.access) for each in inputs(scene))


def holds_up_program(scene: Scene, host: HostState) -> bool:
    """Whether the main thread waits for this launch, itself or through other threads that can do nothing else."""
    alike = [each.id for each in host.pending if is_launch_of(each.launch, scene.kernel, scene.residents)]
    # Any of several like launches could be the one that is stuck.
    held = [each for each in host.threads if alike and _earlier(host, each.waits_for).issuperset(alike)]
    is_all = bool(held) and all(each in held or each.state == "idle" for each in host.threads)
    return is_all or any(each.is_main for each in held)


def outsiders_in_reach(scenes: Sequence[Scene], host: HostState) -> list[str]:
    """Who else could write what the stuck threads read, or end a program that is only waiting to be ended."""
    found = [each.name for each in host.outsiders if any(_can_reach(each, scene) for scene in scenes)]
    if any(scene.kernel.may_launch for scene in scenes):
        found.append("a kernel that was launched from the device")
    return found


def _can_reach(outsider: Outsider, scene: Scene) -> bool:
    if outsider.buffers is None:
        return True
    memory = scene.arguments.memory
    for read in (each for each in inputs(scene) if not scene.arguments.is_private(each.access)):
        addresses = [] if read.addresses is None else read.addresses.tolist()
        regions = {*map(memory.region, addresses)} - {None} if addresses else read.regions
        if outsider.buffers and overlap(regions, {*outsider.buffers}):
            return True
        loose = [each for each in addresses if not memory.holding(each)]
        if any(start <= each < end for start, end in outsider.spans for each in loose):
            return True
    return False


def _earlier(host: HostState, ids: Iterable[int]) -> set[int]:
    """That work, and all that must finish before it."""
    after = {each.id: each.after for each in host.pending}
    return reachable(ids, lambda each: after.get(each, ()))


def is_launch_of(launch: Launch | None, kernel: Kernel, residents: Residents) -> bool:
    return launch is not None and (launch.kernel, launch.grid, launch.block) == (
        kernel.info.symbol,
        residents.grid,
        residents.block,
    )


def only_waits(host: HostState | None) -> bool:
    states = {thread.state for thread in host.threads} if host else set()
    return "waiting" in states and "active" not in states


def held_back(
    scenes: Sequence[Scene], before: HostState | None, after: HostState | None, seconds: float
) -> list[Work] | None:
    """The queued work that cannot start; None if some can, or the host can act. They have stood still that long."""
    if not before or not after or not only_waits(after) or before.threads != after.threads:
        return None
    # Work that ended during the inquiry may have released them after the last look.
    if _may_gain_room(scenes) or _held_back(scenes, before, seconds) is None:
        return None
    return _held_back(scenes, after, seconds)


def _held_back(scenes: Sequence[Scene], host: HostState, seconds: float) -> list[Work] | None:
    # Of several like launches that may not have finished, it is safest to take the last for the one that is running.
    orders = [host.pending[::-1], *([host.pending] if seconds > _SURELY_QUEUED_S else [])]
    return next((found for order in orders if (found := _behind(scenes, host, order, seconds)) is not None), None)


def _behind(scenes: Sequence[Scene], host: HostState, order: Sequence[Work], seconds: float) -> list[Work] | None:
    running: list[int] = []
    for scene in scenes:
        alike = [
            each
            for each in order
            if each.id not in running and is_launch_of(each.launch, scene.kernel, scene.residents)
        ]
        if not alike:
            return None
        running.append(next((each for each in alike if _has_arguments(each, scene)), alike[0]).id)
    followers = defaultdict(list)
    for work in host.pending:
        for earlier in work.after:
            followers[earlier].append(work.id)
    done = _earlier(host, running).difference(running)
    blocked = reachable(running, followers.__getitem__)
    for work in host.pending:
        if work.id not in blocked and work.id not in done:
            if not _lacks_room(scenes, work, seconds):
                return None
            blocked |= reachable([work.id], followers.__getitem__)
    if any(thread.state == "waiting" and blocked.isdisjoint(thread.waits_for) for thread in host.threads):
        return None
    return [each for each in host.pending if each.id in blocked and each.id not in running]


def _has_arguments(work: Work, scene: Scene) -> bool:
    """Compared parameter by parameter, since the padding between them may differ."""
    assert work.launch
    theirs = Arguments.of(scene.kernel, scene.arguments.memory, work.launch).values
    return all(
        theirs[name][: len(value)] == value[: len(theirs[name])] for name, value in scene.arguments.values.items()
    )


def _multiprocessors(card: Card, residents: Residents) -> list[int]:
    return (residents.slots.max(axis=1) // (card.threads_per_sm // 32)).tolist()


def _may_gain_room(scenes: Sequence[Scene]) -> bool:
    """Blocks that wait to start while multiprocessors seem idle are kept out by something unseen, which may end."""
    card = scenes[0].card
    in_use = {sm for scene in scenes for sm in _multiprocessors(card, scene.residents)}
    crowded = any(scene.started < scene.residents.grid_size for scene in scenes)
    return card.backend == "gpu" and crowded and len(in_use) < _SMS_IN_USE * card.sms


def _lacks_room(scenes: Sequence[Scene], work: Work, seconds: float) -> bool:
    first = scenes[0]
    kernel = work.launch and first.kernel.catalogue.by_symbol(work.launch.kernel)
    if not work.launch or not kernel or not kernel.is_understood:
        return False
    if first.schedule == "serial":
        return True
    card, used, blocks = first.card, np.zeros((first.card.sms, 4), np.int64), Counter[int]()
    for scene in scenes:
        each = block_footprint(card, scene.kernel.info, scene.residents.block_size, scene.arguments.launch.shared_bytes)
        for sm in _multiprocessors(card, scene.residents):
            used[sm % card.sms] += each
            blocks[sm % card.sms] += 1
    wanted = block_footprint(card, kernel.info, math.prod(work.launch.block), work.launch.shared_bytes)
    fits = used + wanted <= (card.threads_per_sm // 32, card.registers_per_sm, card.shared_per_sm, card.barriers_per_sm)
    has_room = any(fits[sm].all() and blocks[sm] < card.blocks_per_sm for sm in range(card.sms))
    # A launch with blocks still to start can also keep later ones out of what room there is.
    is_behind = any(scene.started < scene.residents.grid_size for scene in scenes)
    patience = _SURELY_QUEUED_S if kernel.info.probed else _SURELY_UNSTARTED_S
    if has_room and not kernel.info.probed:  # it may be running unseen, a block at a time
        patience += _UNSEEN_BLOCK_S * math.prod(work.launch.grid)
    return (not has_room or is_behind) and seconds > patience
