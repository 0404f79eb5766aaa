"""What a worker that checks a run can tell: the raw form of a report's findings."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from cudadbg._report.model import FindingKind
from cudadbg._target.history import HostCall, ThreadId
from cudadbg._target.worker import Allocation, Frames, Launch

# What two accesses lack. "sync" is that nothing orders them at all.
Lack = Literal[
    "sync", "release-fence", "acquire-fence", "scope", "atomic-scope", "copy-wait", "stream-order", "host-sync"
]


@dataclass(frozen=True)
class Deed:
    """One side of a finding. A host's has a `call` in place of a launch."""

    verb: Literal["reads", "writes", "updates", "copies", "waits", "takes"]
    frames: Frames = ()
    launch: Launch | None = None
    thread: ThreadId | None = None
    call: HostCall | None = None
    address: int = 0  # with SHARED_TAG, an offset in shared memory
    size: int = 0
    held: int = 0  # the address of the lock that it has meanwhile


@dataclass
class Flaw:
    kind: FindingKind
    deeds: tuple[Deed, ...]
    count: int = 1
    lack: Lack | None = None
    buffers: tuple[Allocation, ...] = ()  # those that its addresses and its launches' arguments lie in
    shared_offsets: dict[str, int] = field(default_factory=dict)


@dataclass
class Checkup:
    flaws: list[Flaw] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)  # what was not checked, as sentences


@runtime_checkable
class Checking(Protocol):
    def checkup(self) -> Checkup:
        """So far. It can still be asked for once the worker has ended."""
