"""A listener that logs each change to some words, and counts where the threads of one launch write and branch."""

from __future__ import annotations

from cudadbg._analysis.memory import SHARED_TAG
from cudadbg._cpu.dsl.language import Array, Bytes, Longs, Record, count_bits, lanes, lowest_bit, native
from cudadbg._cpu.machine.records import Event, Happening

THREAD_BITS = 10
ANY_READER = 1  # the bits above it are for the watched threads


class Watched(Record):
    start: int  # an address as in an event
    size: int
    value: int
    last: int  # its latest entry in the log, or -1


class WatchedWords(Array[Watched]):
    item = Watched


class Entry(Record):
    word: int
    launch: int
    site: int
    thread: int  # block << THREAD_BITS | thread
    old: int
    new: int
    readers: int


class Entries(Array[Entry]):
    item = Entry


class Watch(Record):
    """The arrays by outcome have two items for each site."""

    launch: int
    outcomes: int
    words: WatchedWords
    word_count: int
    threads: Longs
    thread_count: int
    log: Entries
    logged: int  # may pass `room`
    room: int
    time: int
    counts: Longs
    firsts: Longs
    writes: Longs  # by word and outcome
    visited_at: Longs  # by watched thread and outcome
    visited: Longs


@native
def first_thread(event: Event) -> int:
    return event.block << THREAD_BITS | 32 * event.warp


@native
def count_outcome(watch: Watch, event: Event, mask: int, outcome: int) -> None:
    if not mask or event.launch != watch.launch:
        return
    first = first_thread(event)
    if not watch.counts[outcome]:
        watch.firsts[outcome] = first + lowest_bit(mask)
    watch.counts[outcome] += count_bits(mask)
    watch.time += 1
    for index in range(watch.thread_count):
        lane = watch.threads[index] - first
        if lane >= 0 and lane < 32 and mask >> lane & 1:
            watch.visited_at[index * watch.outcomes + outcome] = watch.time
            watch.visited[index * watch.outcomes + outcome] = event.addresses[lane]


@native
def note_read(watch: Watch, word: Watched, thread: int) -> None:
    if word.last >= 0 and word.last < watch.room:
        watch.log[word.last].readers |= ANY_READER
        for index in range(watch.thread_count):
            watch.log[word.last].readers |= (watch.threads[index] == thread) << index + 1


@native
def note_write(watch: Watch, event: Event, index: int, lane: int) -> None:
    word = watch.words[index]
    value, shift = word.value, event.addresses[lane] - word.start
    for byte in range(word.size):
        if byte >= shift and byte < shift + event.size:
            value = value & ~(0xFF << 8 * byte) | Bytes(event.places[lane])[byte - shift] << 8 * byte
    if event.launch == watch.launch:
        watch.writes[index * watch.outcomes + 2 * event.site + 1] += 1
    if value == word.value:
        return
    if watch.logged < watch.room:
        entry = watch.log[watch.logged]
        entry.word, entry.launch, entry.site, entry.thread = index, event.launch, event.site, first_thread(event) + lane
        entry.old, entry.new, entry.readers = word.value, value, 0
    word.value, word.last = value, watch.logged
    watch.logged += 1


@native
def watch_event(watch: Watch, event: Event, unused: int, also_unused: int) -> int:
    if event.kind == Happening.BRANCH:
        count_outcome(watch, event, event.mask & ~event.detail, 2 * event.site)
        count_outcome(watch, event, event.detail, 2 * event.site + 1)
    if event.kind > Happening.UPDATE:
        return 0
    if event.kind != Happening.READ:
        count_outcome(watch, event, event.mask, 2 * event.site + 1)
    for index in range(watch.word_count):
        word = watch.words[index]
        if word.start & SHARED_TAG and event.launch != watch.launch:
            continue
        for lane in lanes(event.mask):
            if event.addresses[lane] < word.start + word.size and word.start < event.addresses[lane] + event.size:
                if event.kind != Happening.WRITE and event.launch == watch.launch:
                    note_read(watch, word, first_thread(event) + lane)
                if event.kind != Happening.READ:
                    note_write(watch, event, index, lane)
    return 0
