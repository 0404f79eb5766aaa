"""Runs the device's work again with some words watched, and says what happened to them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cudadbg._analysis.memory import SHARED_TAG
from cudadbg._cpu.dsl.language import Longs, fields, size_of
from cudadbg._cpu.executor import Executor, Kernel, RunningLaunch
from cudadbg._cpu.executor.journal import Ran, Started, Step, Written
from cudadbg._cpu.executor.rerun import Rerun
from cudadbg._cpu.machine.records import BLOCK_SHIFT
from cudadbg._cpu.tools import watchpoints
from cudadbg._cpu.tools.watchpoints import ANY_READER, THREAD_BITS, Entries, Entry, Watch, Watched, WatchedWords
from cudadbg._target.history import Change, Replay, Site, ThreadId, Visit, Word, WordHistory, Writer
from cudadbg._target.worker import Launch

_PATIENCE_S = 8.0
_MARGIN_S = 0.01  # of standing still, in which every waiter has read its word
_MOST_LOGGED = 1 << 21
_KEPT_CHANGES = 256
_MOST_THREADS = 60
_HOST = 0  # in place of a launch's number


def replay(
    executor: Executor, launch: Launch, words: Sequence[Word], threads: Sequence[ThreadId], still_for: float
) -> Replay | None:
    steps, alike = executor.journal.steps, [each for each in executor.running if _is_same(each.launch, launch)]
    if steps is None or len(alike) != 1:
        return None
    return _Replayer(executor, alike[0], words, threads[:_MOST_THREADS]).run(
        steps, executor.now() - still_for + _MARGIN_S
    )


def _is_same(running: Launch, asked: Launch) -> bool:
    return (running.kernel, running.grid, running.block) == (asked.kernel, asked.grid, asked.block)


class _Replayer:
    def __init__(
        self, original: Executor, launch: RunningLaunch, words: Sequence[Word], threads: Sequence[ThreadId]
    ) -> None:
        self._original, self._launch, self._words, self._threads = original, launch, words, threads
        outcomes = 2 * len(launch.kernel.program.sites)
        self._log = np.zeros(_MOST_LOGGED, [(name, np.int64) for name in fields(Entry)])
        self._watched = np.zeros(len(words), [(name, np.int64) for name in fields(Watched)])
        self._watched[:] = [(each.address | each.block << BLOCK_SHIFT, each.size, 0, -1) for each in words]
        self._arrays = {
            "threads": np.array([each.block << THREAD_BITS | each.thread for each in threads], np.int64),
            **{name: np.zeros(outcomes, np.int64) for name in ("counts", "firsts")},
            **{name: np.zeros((len(threads), outcomes), np.int64) for name in ("visited_at", "visited")},
            "writes": np.zeros((len(words), outcomes), np.int64),
        }
        self._state = np.zeros(size_of(Watch), np.uint8)
        self._watch = watch = Watch(self._state.ctypes.data)
        watch.launch, watch.outcomes, watch.room = launch.number, outcomes, _MOST_LOGGED
        watch.words, watch.word_count = WatchedWords(self._watched.ctypes.data), len(words)
        watch.log, watch.thread_count = Entries(self._log.ctypes.data), len(threads)
        for name, array in self._arrays.items():
            setattr(watch, name, Longs(array.ctypes.data))
        self._rerun = Rerun(original, watchpoints.watch_event, watch.address)
        self._kernels: dict[int, Kernel] = {}
        self._by_host: dict[int, Written] = {}  # by their place in the log
        self._initial: list[int] = []
        self._began = 0  # the length of the log when the launch did

    def run(self, steps: Sequence[Step], until: float) -> Replay | None:
        deadline = time.monotonic() + _PATIENCE_S
        for step in steps:
            if isinstance(step, Ran) and step.clock / 1e9 > until and self._is_alike():
                break
            if time.monotonic() > deadline or self._watch.logged >= _MOST_LOGGED - len(self._words):
                return None
            self._rerun.take(step)
            if isinstance(step, Written):
                self._note_host(step)
            elif isinstance(step, Started):
                self._kernels[step.number] = step.kernel
                if step.number == self._launch.number:
                    self._initial, self._began = self._watched["value"].tolist(), self._watch.logged
        return self._result() if self._is_alike() and self._watch.logged <= _MOST_LOGGED else None

    def _is_alike(self) -> bool:
        devices = self._original, self._rerun.executor
        return len({each.census() for each in devices}) == 1 and all(
            len({each.read_memory(word.address, word.size) for each in devices}) == 1
            for word in self._words
            if not word.address & SHARED_TAG
        )

    def _note_host(self, step: Written) -> None:
        watch = self._watch
        for index, word in enumerate(self._words):
            if not -word.size < word.address - step.address < len(step.data) * step.times:
                continue
            data = self._rerun.executor.read_memory(word.address, word.size) or b""
            value, watched = int.from_bytes(data.ljust(8, b"\0"), "little", signed=True), watch.words[index]
            if not step.is_start and (step.call or value != watched.value):
                self._log[watch.logged] = index, _HOST, 0, 0, watched.value, value, 0
                self._by_host[watch.logged], watched.last = step, watch.logged
                watch.logged += 1
            watched.value = value

    def _result(self) -> Replay:
        found, arrays = Replay(), self._arrays
        for outcome in np.flatnonzero(arrays["counts"]).tolist():
            key = self._key(outcome)
            found.counts[key] = found.counts.get(key, 0) + int(arrays["counts"][outcome])
            found.firsts.setdefault(key, _thread(int(arrays["firsts"][outcome])))
        for thread, times, addresses in zip(self._threads, arrays["visited_at"], arrays["visited"], strict=True):
            visited = sorted(np.flatnonzero(times).tolist(), key=times.__getitem__)
            found.visits[thread] = {self._key(at): Visit(int(times[at]), _plain(int(addresses[at]))) for at in visited}
        found.words = {word: self._history(index) for index, word in enumerate(self._words)}
        return found

    def _history(self, index: int) -> WordHistory:
        places = np.flatnonzero(self._log["word"][: self._watch.logged] == index)
        own = self._log[places[self._log["launch"][places] == self._launch.number]]
        writers = []
        for outcome in np.flatnonzero(self._arrays["writes"][index]).tolist():
            threads, count = own["thread"][own["site"] == outcome // 2], int(self._arrays["writes"][index, outcome])
            writers.append(Writer(self._key(outcome)[0], count, len(threads), len(np.unique(threads))))
        initial, final = self._initial[index] % 2**64, int(self._watched["value"][index]) % 2**64
        return WordHistory(initial, final, tuple(writers), tuple(map(self._change, places[-_KEPT_CHANGES:].tolist())))

    def _change(self, place: int) -> Change:
        _, launch, site, thread, old, new, readers = self._log[place].tolist()
        seen_by = frozenset(each for index, each in enumerate(self._threads, 1) if readers >> index & 1)
        change = Change(old % 2**64, new % 2**64, was_read=bool(readers & ANY_READER), readers=seen_by)
        if launch == _HOST:
            return replace(change, is_earlier=place < self._began, call=self._by_host[place].call)
        kernel = self._kernels[launch]
        by = replace(change, site=kernel.site(site), thread=_thread(thread), kernel=kernel.function.name)
        return replace(by, is_earlier=place < self._began)

    def _key(self, outcome: int) -> tuple[Site, bool]:
        return self._launch.kernel.site(outcome // 2), bool(outcome % 2)


def _thread(number: int) -> ThreadId:
    return ThreadId(*divmod(number, 1 << THREAD_BITS))


def _plain(address: int) -> int:
    """Without the block that a shared address is in."""
    return address & (SHARED_TAG | (1 << BLOCK_SHIFT) - 1) if address & SHARED_TAG else address
