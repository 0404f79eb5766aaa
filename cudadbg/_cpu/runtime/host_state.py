"""Tells the watchdog what the program's threads wait for, and what is queued."""

from __future__ import annotations

import os
from collections.abc import Iterable

from cudadbg._cpu.runtime.context import Context
from cudadbg._cpu.runtime.device import Task
from cudadbg._target.host import threads as host_threads
from cudadbg._target.host.outsiders import Registered, outsiders
from cudadbg._target.worker import HostState, HostThread, Work


def host_state(context: Context) -> HostState:
    """Call it with the device's lock held, so that no thread enters or leaves a wait meanwhile."""
    device = context.device
    work = [
        Work(
            task.id,
            task.operation.kind,
            task.operation.call,
            task.stream,
            _unfinished(task.after, beyond_markers_only=True),
            task.operation.launch,
            task.operation.writes,
            # Compiling does not count against a deadline.
            None if task.started is None else task.started + device.executor.compile_seconds,
            device.blocks_done(task),
        )
        for task in device.pending.values()
        if task.operation.kind != "marker"
    ]
    buffers = device.executor.allocations() if context.registered else []
    registered = [
        Registered(each.address, each.size, each.address) for each in buffers if each.address in context.registered
    ]
    return HostState(tuple(_threads(context)), tuple(work), tuple(outsiders(os.getpid(), registered)))


def is_host_held(context: Context) -> bool:
    """Whether all the program's threads wait for the device, and so stay there while its lock is held."""
    threads = host_threads.thread_ids(os.getpid())
    return bool(threads) and all(tid in context.device.waits or _is_ours(context, tid) for tid in threads or ())


def _is_ours(context: Context, tid: int) -> bool:
    helpers = context.device.executor.helpers
    is_helper = helpers is not None and tid in helpers.thread_ids
    return is_helper or (tid in context.own_threads and tid != context.device.calling_back)


def _threads(context: Context) -> Iterable[HostThread]:
    pid = os.getpid()
    before = host_threads.thread_ids(pid)
    for tid in before or context.device.waits:
        marker = context.device.waits.get(tid)
        if marker and marker.finished is None and not context.device.executor.fault:
            yield HostThread("waiting", marker.operation.call, _unfinished(marker.after), marker.id, tid == pid, tid)
        elif call := context.in_call.get(tid):
            yield host_threads.active_thread(pid, tid, call)
        elif not _is_ours(context, tid) and (state := host_threads.thread_state(pid, tid)):
            # It may have begun a call since, and be blocked on our lock.
            yield host_threads.active_thread(pid, tid) if tid in context.in_call else state
    if before is None or before != host_threads.thread_ids(pid):
        yield host_threads.active_thread()


def _unfinished(tasks: Iterable[Task], *, beyond_markers_only: bool = False) -> tuple[int, ...]:
    """The work among these tasks and those that they come after."""
    seen: set[Task] = set()
    left = list(tasks)
    while left:
        task = left.pop()
        if task.finished is None and task not in seen:
            seen.add(task)
            if task.operation.kind == "marker" or not beyond_markers_only:
                left += task.after
    return tuple(sorted(task.id for task in seen if task.operation.kind != "marker"))
