"""What a back end can tell of how a run came to hang: the host's calls, and on the CPU every write and branch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, runtime_checkable

from cudadbg._target.worker import Frames, HostState, Launch


@dataclass(frozen=True)
class HostWrite:
    """A call that gave device memory its contents: an allocation, a memset, a copy or a symbol write."""

    call: str  # such as "cudaMemset"
    frames: Frames
    order: int  # as `Work.id`, so that it can be placed among the launches
    value: bytes | None  # what it put in the word that was asked about; None if that is not known, or is nothing
    is_allocation: bool = False


@dataclass(frozen=True)
class Relaunching:
    """The host's latest launches all come from one loop."""

    launch: Launch  # the latest
    frames: Frames  # of that launch
    count: int  # of the launches that have finished there
    copy_frames: Frames = ()  # of the loop's copy back to the host, if it has a small one
    copied: bytes | None = None  # what that last gave
    unchanged: int = 0  # how many times in a row it has given that


@runtime_checkable
class Journalled(Protocol):
    def describe_host(self) -> HostState | None:
        """As `Worker.host`, with each thread's stack and activity. The program must not be able to tell."""

    def relaunching(self) -> Relaunching | None: ...

    def host_writes(self, address: int, size: int) -> Sequence[HostWrite]:
        """The latest few that cover the word, oldest first, queued ones too. Those of long ago may be forgotten."""

    def host_writes_near(self, address: int) -> Sequence[HostWrite]:
        """The same for calls that wrote to the word's buffer, but not to the word."""

    def launch_frames(self, launch: Launch) -> Frames:
        """Where the host made the latest launch of that kernel and shape. Empty if that is not known."""


class Word(NamedTuple):
    address: int  # with SHARED_TAG, an offset in the shared memory of `block`
    size: int
    block: int = 0  # linear, in the launch that `Replayable.replay` is asked about


class Position(NamedTuple):
    """An instruction as the source has it. Copies that the compiler or the probes made are one."""

    frames: Frames  # through inlined calls, but not real ones
    column: int
    opcode: str


class ThreadId(NamedTuple):
    block: int
    thread: int


@dataclass(frozen=True)
class Change:
    """One write to a word."""

    old: int
    new: int
    position: Position | None = None  # None for the host
    thread: ThreadId | None = None
    kernel: str | None = None  # the symbol
    is_earlier: bool = False  # made before the launch that hangs began
    call: str | None = None  # the host's; None for its own store to mapped or managed memory
    frames: Frames = ()  # of that call


@dataclass(frozen=True)
class Writer:
    """All the writes that one place made to a word. A compare-and-swap that failed is none."""

    first: Change
    last: Change
    count: int
    changed: int  # those that left another value than they found
    threads: int  # distinct


@dataclass(frozen=True)
class WordHistory:
    initial: int | None  # as the launch or, in shared memory, the block began; None if it had never been written
    final: int
    writers: tuple[Writer, ...]  # by their first write; those of earlier launches apart from this one's
    changes: tuple[Change, ...]  # the last 16 that left another value, oldest first
    values: frozenset[int]  # that it has had in this launch; the first 4,096


@dataclass(frozen=True)
class Outcome:
    """How often threads went one way at a branch, with the first and the last that did."""

    count: int
    first: ThreadId
    last: ThreadId


@dataclass
class Replay:
    """Instructions and branches are those of the launch that hangs, without the probes' own."""

    words: dict[Word, WordHistory] = field(default_factory=dict)
    runs: dict[Position, int] = field(default_factory=dict)  # of writes, syncs and calls, counted by thread
    # By the function's symbol and the index of a guarded branch or return in its plain PTX; True is "taken".
    branches: dict[tuple[str, int, bool], Outcome] = field(default_factory=dict)
    # For each thread asked about, the outcomes that it ever had, ordered by their last occurrence.
    paths: dict[ThreadId, list[tuple[str, int, bool]]] = field(default_factory=dict)


@runtime_checkable
class Replayable(Protocol):
    def replay(self, launch: Launch, words: Sequence[Word], threads: Sequence[ThreadId]) -> Replay | None:
        """Runs everything again, with no effect outside, up to where this run stands still in that launch.

        None if that would take too long, or did not lead to the same state.
        """
