"""Runs warps out of their turn: the one that is stepped, those that it waits for, and those behind a breakpoint.

Any order of the warps is one that a GPU could take. Each turn is recorded, so that the past repeats.
"""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._cpu.executor.jit import jit
from cudadbg._cpu.machine.groups import runnable
from cudadbg._cpu.machine.records import NEVER, Cluster, Group, Order, State, Trouble, Warp
from cudadbg._cpu.tools.stepper.controls import Controls
from cudadbg._cpu.tools.stepper.history import Action, Admission, perform, turn_of
from cudadbg._cpu.tools.stepper.hooks import Reason
from cudadbg._cpu.tools.stepper.threads import Thread
from cudadbg._errors import UsageError
from cudadbg._target.debugging import Focus, Stop

GATHERED_THREADS = 1 << 15
_MOST_TURNS = 4000  # of one command, in each of its parts
_FUTILE_TURNS = 64
_LISTENING_TURNS = 8


class Turns:
    def __init__(self, controls: Controls) -> None:
        self._controls, self._native, self._machine = controls, controls.native, controls.executor.machine
        self.actions: list[Action] = []
        self._stop: Stop | None = None
        self._left = 0
        self._runnable = jit().function(runnable)

    def called(self, reason: Reason, warp: Warp, group: Group) -> bool:
        self._stop = self._controls.stop_for(reason, warp, group)
        if self._stop:
            self._machine.trouble = Trouble.HELD
        return bool(self._stop)

    def step(self, focus: Focus, notes: list[str]) -> Stop | None:
        """None if the scheduler must take over."""
        thread = self._controls.inspection.thread(focus)
        warp, lane, self._stop, self._left = thread.warp, 1 << thread.lane, None, _MOST_TURNS
        while self._native.lane:
            has_polled = self._run(warp)
            if (self._is_over() and self._left) or not self._native.lane:
                break
            thread = self._controls.inspection.thread(focus)
            where = f"line {thread.calls[0].activation.line}"
            if has_polled or self._runnable(warp.address) & lane:
                doing = "polls memory" if has_polled else "is still at work"
                notes.append(f"The warp in focus {doing} on {where}, so the other warps run too.")
                break
            note = f"The thread in focus waits on {where} {_awaited(thread)}, so the other warps run."
            notes += [note] * (note not in notes)
            self._native.awaited = warp
            self._run_all([each for each in _warps(warp.block.cluster) if each.address != warp.address])
            self._native.awaited = Warp(0)
            if self._is_over() or not self._runnable(warp.address) & lane:
                break
        return self._stop

    def lead(self, focus: Focus) -> Stop | None:
        """Before all go on, so that in a loop the focus is not lost to warps that were gathered."""
        self._stop, self._left = None, _MOST_TURNS // 4
        try:
            self._run(self._controls.inspection.thread(focus).warp)
        except UsageError:
            return None
        return self._stop

    def gather(self, focus: Focus) -> Stop | None:
        """Brings other warps as far as this thread, as they would be on a GPU. A watchpoint cuts that short."""
        thread = self._controls.inspection.thread(focus)
        warp, running, grid = thread.warp, thread.residents.running, thread.warp.grid
        pieces = running.kernel.program.frames[running.kernel.function].pieces
        returns = (each.number for each in pieces if each.resumes and each.resumes.index == thread.calls[-1].at)
        self._stop, self._left = None, _MOST_TURNS
        self._native.horizon = next(returns, len(pieces)) if thread.row.frame else thread.row.pc
        self._run_all([each for each in _warps(warp.block.cluster) if each.address != warp.address])
        while self._machine.resident * grid.cluster_blocks * grid.threads < GATHERED_THREADS:
            is_alone = len(self._controls.executor.running) == 1
            if not is_alone or self._is_over() or not (cluster := self._do(Admission(running.number))):
                break
            self._run_all(list(_warps(Cluster(cluster))))
        self._native.horizon = 0
        return self._stop

    def polled(self, focus: Focus) -> list[tuple[int, int]]:
        """The address and size of what the thread reads as it goes round its loop."""
        native, warp = self._native, self._controls.inspection.thread(focus).warp
        native.lane, native.is_listening, native.read_count, native.horizon = 1 << focus.thread % 32, 1, 0, NEVER
        self._controls.executor.hush(False)
        for _ in range(_LISTENING_TURNS):
            self._turn(warp)
        native.is_listening = native.horizon = 0
        reads = [[native.reads[3 * at + part] for part in range(3)] for at in range(native.read_count)]
        strong = [each for each in reads if each[2] & 0xF != Order.WEAK]
        return [(address, size) for address, size, _ in strong or reads]

    def _is_over(self) -> bool:
        return bool(self._stop or self._machine.trouble or not self._left)

    def _run(self, warp: Warp) -> bool:
        """As far as it goes. Returns whether it ended up polling."""
        idle = futile = 0
        while idle < 2 and futile < _FUTILE_TURNS and not self._is_over():
            before = warp.futile_turns
            idle = 0 if self._turn(warp) else idle + 1
            futile = futile + 1 if warp.futile_turns > before else 0
        return futile >= _FUTILE_TURNS

    def _run_all(self, warps: list[Warp]) -> None:
        while not self._is_over():
            before = self._native.tick
            has_polled = [self._run(each) for each in warps if each.active]
            warps = [each for each in warps if each.live]
            if self._native.tick == before or any(has_polled):
                break

    def _turn(self, warp: Warp) -> bool:
        before = self._native.tick
        if not warp.active:
            return False
        action = turn_of(self._controls, warp, NEVER)
        perform(self._controls, action)
        self.actions.append(action._replace(until=self._native.tick))
        self._left -= self._native.tick > before
        return self._native.tick > before

    def _do(self, action: Action) -> int:
        self.actions.append(action)
        return perform(self._controls, action)


def _warps(cluster: Cluster) -> Iterator[Warp]:
    grid = cluster.grid
    warps = (Warp(cluster.first_warp + index * grid.warp_bytes) for index in range(grid.cluster_blocks * grid.warps))
    return (each for each in warps if each.live)


def _awaited(thread: Thread) -> str:
    state, block = thread.row.state, thread.warp.block
    if state == State.IN_BARRIER:
        groups = (thread.warp.groups[index] for index in range(thread.warp.group_count))
        barrier = block.barriers[next(each.wait for each in groups if each.state == state)]
        missing = (barrier.expected or block.live_warps) - barrier.arrived
        return f"at a barrier for {missing} more {'warp' if missing == 1 else 'warps'} of its block"
    if state == State.AT_CLUSTER:
        return "at a barrier for the rest of its cluster"
    kind = {State.AT_SYNC: "at a warp sync ", State.AT_BARRIER: "at a barrier "}.get(State(state), "")
    return f"{kind}for other lanes of its warp"
