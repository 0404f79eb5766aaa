"""What a worker may also offer: a record of what the host did, and a second run that watches some words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from cudadbg._ptx.model import Instruction
from cudadbg._target.worker import Frames, HostThread, Launch

KEPT_BYTES = 256  # of what a copy writes


@dataclass(frozen=True)
class HostCall:
    """The latest call of a kind from one place, on one range of memory or for one kernel."""

    kind: Literal["allocation", "fill", "copy", "read-back", "launch", "callback", "download"]
    call: str  # such as "cudaMemset"
    address: int = 0  # on the device
    size: int = 0
    data: bytes = b""  # a fill's pattern, or as much of a copy as is known
    offsets: tuple[int, ...] = ()  # its stack, as addresses in the program
    kernel: str | None = None  # the symbol
    order: int = 0  # as `Work.id`, so that it can be placed among the launches
    order_before: int = 0  # that of the one before it
    count: int = 1
    alike: int = 1  # how many in a row have had this `data`

    def covers(self, address: int, size: int) -> bool:
        return self.address <= address and address + size <= self.address + self.size

    def value_at(self, address: int, size: int) -> int | None:
        start, data = address - self.address, self.data
        if self.kind == "fill" and data:
            start, data = start % len(data), data * (size + 1)
        return int.from_bytes(data[start : start + size], "little") if start + size <= len(data) else None


@dataclass(frozen=True)
class Whereabouts:
    """Of a host thread, as far as it could be seen."""

    frames: Frames = ()
    call: str | None = None  # as the program spells it
    activity: Literal["sleeping", "spinning", "running"] | None = None  # of an active thread that is in no CUDA call
    polls: tuple[tuple[int, int], ...] = ()  # the address and size of each word of mapped memory that it spins on


@runtime_checkable
class Journalled(Protocol):
    def host_calls(self) -> Sequence[HostCall]:
        """Oldest first, queued ones too. Those of long ago may be forgotten."""

    def place_of(self, call: HostCall) -> Whereabouts: ...

    def whereabouts(self, thread: HostThread) -> Whereabouts:
        """The program must not be able to tell that it was asked."""


class Word(NamedTuple):
    address: int  # with SHARED_TAG, an offset in the shared memory of `block`
    size: int
    block: int = 0  # linear, in the launch that `Replayable.replay` is asked about


class Site(NamedTuple):
    """An instruction, named so that it is found both in a function's plain PTX and among its probes."""

    function: str
    text: str

    @classmethod
    def of(cls, function: str, instruction: Instruction) -> Site:
        """A branch goes by the register that decides it, since probes give it other targets."""
        if instruction.op in ("bra", "ret", "exit") and instruction.guard:
            return cls(function, instruction.guard.name)
        return cls(function, f"{instruction.opcode} {instruction.operands}")


class ThreadId(NamedTuple):
    block: int
    thread: int


@dataclass(frozen=True)
class Change:
    """One write that left another value in a word."""

    old: int
    new: int
    site: Site | None = None  # None for the host
    thread: ThreadId | None = None
    kernel: str | None = None  # the symbol
    is_earlier: bool = False  # made before the launch that hangs began
    call: HostCall | None = None  # None also for the host's own store to mapped or managed memory
    was_read: bool = False  # whether any thread read `new`
    readers: frozenset[ThreadId] = frozenset()  # those that did, of the threads that were asked about


@dataclass(frozen=True)
class Writer:
    """All the writes that one instruction made to a word in the launch. A compare-and-swap that failed is none."""

    site: Site
    count: int
    changed: int  # those that left another value than they found
    threads: int  # distinct, among those


@dataclass(frozen=True)
class WordHistory:
    initial: int  # as the launch began; 0 in shared memory
    final: int
    writers: tuple[Writer, ...]
    changes: tuple[Change, ...]  # the last few hundred, oldest first


class Visit(NamedTuple):
    """A thread's last time at a write, or its last time to go one way at a branch."""

    order: int
    address: int  # that it wrote


@dataclass
class Replay:
    """Of the launch that hangs. A branch has an entry for each value of its register; a write has one, under True."""

    words: dict[Word, WordHistory] = field(default_factory=dict)
    counts: dict[tuple[Site, bool], int] = field(default_factory=dict)  # by lane
    firsts: dict[tuple[Site, bool], ThreadId] = field(default_factory=dict)
    visits: dict[ThreadId, dict[tuple[Site, bool], Visit]] = field(default_factory=dict)  # of the threads asked about


@runtime_checkable
class Replayable(Protocol):
    def replay(
        self, launch: Launch, words: Sequence[Word], threads: Sequence[ThreadId], still_for: float
    ) -> Replay | None:
        """Runs the device's work again, with no effect outside, up to the launch having stood still for a while.

        None if that would take too long, or did not lead to the same state.
        """
