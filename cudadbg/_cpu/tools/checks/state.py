"""The checker's records."""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from cudadbg._cpu.dsl.language import Array, Bytes, Longs, Record, native

# A thread is `launch << LAUNCH_SHIFT | block << THREAD_BITS | thread`, and 0 is nobody.
THREAD_BITS = 10
LAUNCH_SHIFT = 42
LAST_LAUNCH = (1 << 20) - 1
# A stamp is `time << TIME_SHIFT | site << SITE_SHIFT | copy group << GROUP_SHIFT | flags | its bytes of the word`.
TIME_SHIFT = 32
SITE_SHIFT = 14
SITE_BITS = (1 << 18) - 1
GROUP_SHIFT = 8
GROUPS = 64
STRONG = 16  # atomic or volatile
NARROW = 32  # only within its block
IN_FLIGHT = 64  # an asynchronous copy
UPDATES = 128

PAGE_SHIFT = 10  # of the bytes that one page of cells stands for
PAGE_CELLS = 1 << PAGE_SHIFT - 2
LAUNCHES = 4096  # whose details are kept
RIVALS = 8
FLAW_SLOTS = 1024
EDGE_SLOTS = 1 << 16
STACK_ITEMS = 1 << 14


class Site(IntEnum):
    """What is known of an instruction, a bit each."""

    TAKES_LOCK = 1
    WAITS_FOR_LOCK = 2
    IS_USED = 4  # its value is, as opposed to being copied with a struct
    DRAWS_TICKET = 8
    SEEDS_SWAP = 16  # a plain read whose value a compare-and-swap then checks
    ONLY_ORDERS = 32  # it is on an mbarrier
    COPIES_LATER = 64
    OVERWRITES = 128  # an exchange whose result is dropped


class Lack(IntEnum):
    NOTHING = 0
    ACQUIRE_FENCE = 1
    RELEASE_FENCE = 2
    SCOPE = 3
    SYNC = 4
    ATOMIC_SCOPE = 5
    COPY_WAIT = 6
    # The rest are not races.
    WRITE = 7
    SAME_BARRIER = 8


class Link(IntEnum):
    """The kinds of node in the graph of what happens before what."""

    MERGE = 0
    THREADS = 1
    RELEASE = 2
    ACQUIRE = 3


class Node(Record):
    """All that its parents stand for, and for some kinds the past of some lanes too. Node 0 stands for nothing."""

    time: int
    first: int
    second: int
    kind: int
    scope: int  # -1 for a release or acquire that has no fence
    warp: int  # its first thread
    mask: int
    warp_time: int  # when the warp, and the block, last met as a whole
    block_time: int
    seen: int


class Nodes(Array[Node]):
    item = Node


class Cell(Record):
    """The latest write to one 4-byte word, and two reads since."""

    writer: int
    written: int  # a stamp, as are `read` and `also_read`
    reader: int
    read: int
    also_reader: int
    also_read: int
    contents: int  # the value, then a bit for each byte that was ever set, then AGREED
    released: int  # the node that a read of it acquires


SET_SHIFT = 32
AGREED = 1 << 36  # unordered threads stored this same value


class Cells(Array[Cell]):
    item = Cell


class Page(Record):
    key: int
    cells: Cells
    owner: int  # of shared memory


class Pages(Array[Page]):
    item = Page


class Gathering(Record):
    node: int
    done: int
    thread: int  # the first to arrive
    site: int
    is_counted: int


class Gatherings(Array[Gathering]):
    item = Gathering


class Team(Record):
    """A resident warp. The first of a block also holds what is the block's."""

    time: int
    block_time: int
    commits: int
    completed: int
    has_locks: int
    # A fence on the far side of a barrier serves the thread that signals or polls, as in CUB's grid barrier.
    block_fenced: int
    block_pending: int
    heads: Annotated[Longs, 32]  # each lane's node
    pending: Annotated[Longs, 32]  # what its next fence would acquire
    fenced: Annotated[Longs, 32]  # what its last fence released
    wrote_at: Annotated[Longs, 32]
    fenced_at: Annotated[Longs, 32]
    last_acquired: Annotated[Longs, 32]
    locks: Annotated[Longs, 64]  # two for each lane
    completed_at: Annotated[Longs, GROUPS]
    slots: Annotated[Longs, 32]  # of the block's warps
    barriers: Annotated[Gatherings, 17]


class Teams(Array[Team]):
    item = Team


class Run(Record):
    """A launch, or a copy that is not ordered with one."""

    kernel: int
    sites: Bytes
    lines: Longs  # a number for each site's place in the source
    has_clusters: int
    has_handshake: int  # it signals through mapped memory or through copies, so the host may order it with anything
    rivals: Annotated[Longs, RIVALS]  # earlier ones that no stream or event orders it with


class Runs(Array[Run]):
    item = Run


class Flaw(Record):
    key: int
    count: int
    lack: int
    first: int
    first_stamp: int
    first_kind: int
    second: int
    second_stamp: int
    second_kind: int
    at: int
    size: int


class Flaws(Array[Flaw]):
    item = Flaw


class Edge(Record):
    held: int
    taken: int
    thread: int
    site: int
    block_time: int


class Edges(Array[Edge]):
    item = Edge


class Checks(Record):
    time: int
    budget: int  # of accesses; it stops at 0
    is_full: int
    checks_unset: int
    undecided: int  # pairs whose order was too long a search
    searches: int
    teams: Teams
    runs: Runs
    nodes: Nodes
    node_count: int
    node_room: int
    pages: Pages
    page_mask: int
    page_count: int
    page_room: int
    cells: int
    last_page: Page
    unset: Longs  # starts and ends of global memory that the host has not written
    unset_count: int
    flaws: Flaws
    flaw_count: int
    edges: Edges
    edge_count: int
    stack: Longs


@native
def mixed(value: int) -> int:
    return value * -0x61C8864680B583EB >> 34 & 0x3FFFFFFF


@native
def run_of(checks: Checks, thread: int) -> Run:
    return checks.runs[thread >> LAUNCH_SHIFT & LAUNCHES - 1]


@native
def note_flaw(checks: Checks, lack: int, first: int, first_stamp: int, second: int, second_stamp: int) -> Flaw:
    """Gives it only if it is the first for that pair of instructions."""
    one = run_of(checks, first).kernel << 18 | first_stamp >> SITE_SHIFT & SITE_BITS
    other = run_of(checks, second).kernel << 18 | second_stamp >> SITE_SHIFT & SITE_BITS
    key = (mixed(min(one, other)) << 30 ^ max(one, other)) << 2 | max(lack - Lack.COPY_WAIT, 0) + 1
    at = mixed(key)
    while checks.flaws[at & FLAW_SLOTS - 1].key and checks.flaws[at & FLAW_SLOTS - 1].key != key:
        at += 1
    flaw = checks.flaws[at & FLAW_SLOTS - 1]
    if flaw.key:
        flaw.count += 1
    if flaw.key or checks.flaw_count >= FLAW_SLOTS // 2:
        return Flaw(0)
    checks.flaw_count += 1
    flaw.key, flaw.count, flaw.lack = key, 1, lack
    flaw.first, flaw.first_stamp, flaw.second, flaw.second_stamp = first, first_stamp, second, second_stamp
    return flaw
