"""What passes between a debugger and the device that it has stopped.

A device that stops sends `Paused`. It then gives an `Answer` to each `Question`, until it gets a `Plan`. It carries
that out as far as it can by itself, and sends `Paused` again, or else `Leaving`, after which it waits for `GO`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, runtime_checkable

from cudadbg._report.values import SavedType, Values
from cudadbg._target.worker import Launch

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Motion = Literal["start", "continue", "next", "step", "finish", "reverse-continue", "reverse-next", "reverse-step"]
Extent = Literal["warp", "block", "grid"]
GO, CANCEL = "go", "cancel"


class Focus(NamedTuple):
    launch: int  # counted from 1
    block: int
    thread: int


@dataclass(frozen=True)
class Breakpoint:
    number: int
    file: str | None = None
    line: int | None = None
    function: str | None = None  # with no line either, it is on every kernel
    condition: str | None = None


@dataclass(frozen=True)
class Watchpoint:
    number: int
    text: str
    address: int | None = None  # as in an event; None until a launch has the names in `text`
    size: int = 0
    launch: int = 0  # if it is in shared memory
    type: Sequence[SavedType] = ()
    takes_any_store: bool = False  # and not only one that changes it


@dataclass(frozen=True)
class Plan:
    motion: Motion
    breakpoints: Sequence[Breakpoint] = ()
    watchpoints: Sequence[Watchpoint] = ()
    focus: Focus | None = None
    level: int = 0  # of the frame that is selected
    may_reorder: bool = True  # whether warps may run out of their turn


class StackFrame(NamedTuple):
    function: str
    file: str
    line: int
    arguments: str
    key: tuple[int, int]  # the same for as long as the call lasts


@dataclass(frozen=True)
class Change:
    watchpoint: int
    old: bytes
    new: bytes
    writer: Focus | None = None  # None for the host
    writers: int = 1  # of its warp


@dataclass
class Stop:
    reason: Literal["breakpoint", "watchpoint", "step", "halt", "beginning", "refused"]
    focus: Focus | None = None
    breakpoints: list[int] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    written_at: tuple[str, int] | None = None
    returned: str | None = None
    notes: list[str] = field(default_factory=list)
    is_past: bool = False
    watchpoints: Sequence[Watchpoint] = ()  # with those that have been placed since
    launches: dict[int, Launch] = field(default_factory=dict)  # those that are running


@dataclass
class Spread:
    """An expression's value in many threads. The arrays have a row for each of `blocks`."""

    expression: str
    extent: Extent
    launch: Launch
    type: Sequence[SavedType]
    blocks: list[int]  # those that are resident
    threads: range
    numbers: NDArray[np.uint64]  # as terms give them
    gaps: NDArray[np.uint8]  # 0 where there is a value, or else an index into `reasons`
    reasons: list[str]
    absent: dict[str, list[tuple[int, int]]]  # the other blocks, by why


class Paused(NamedTuple):
    stop: Stop


class Question(NamedTuple):
    method: str
    arguments: tuple[object, ...]


class Answer(NamedTuple):
    value: Any  # or an exception


class Leaving(NamedTuple):
    notes: list[str]


@runtime_checkable
class Watchable(Protocol):
    def only_repeats(self) -> bool:
        """Whether every live thread of a debug build was seen to wait, or to repeat itself while memory stood still."""


@runtime_checkable
class HasValues(Protocol):
    def values(self, launch: Launch, threads: Sequence[tuple[int, int, bool]]) -> Values | None:
        """Of these blocks and threads, each with whether it is a root. None if the device cannot tell."""
