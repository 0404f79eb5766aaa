"""A loop whose threads keep changing what they read, and come back to the same state."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from cudadbg._causes import facts
from cudadbg._causes.facts import Fact
from cudadbg._causes.past import Past
from cudadbg._causes.waits.loops import LoopWait, about_exit
from cudadbg._proof.loops import Use, may_alias, stuck_loops

_MOST_LINES = 4
_MOST_WORDS = 4


def changes_memory(write: Use) -> bool:
    """Whether it is more than an attempt to take a lock, and goes where its own loop reads."""
    access, loop = write.access, write.loop
    is_attempt = access.code.is_used(access.instruction) and not {"cas", "exch"}.isdisjoint(access.instruction.mods)
    readers = [read for each in stuck_loops([write.stall]) for read in each.inputs if each.facts.writes]
    return not is_attempt and any(_feeds(write, read) for read in readers) and bool(loop.facts.inputs)


def _feeds(write: Use, read: Use) -> bool:
    """Sharing a buffer is not enough, unless a lock or a variable in shared memory is all that it can be."""
    is_placed = write.addresses is not None and read.addresses is not None
    is_likely = read.access.is_strong or read.stall.arguments.is_private(read.access)
    return may_alias(read, write) and (is_placed or is_likely)


class RetryWait(LoopWait):
    def subject(self) -> Iterable[Fact]:
        return [facts.Repeats(self._period, is_through_memory=True)]

    def study(self, past: Past) -> Iterator[Fact]:
        loops = [
            each for each in stuck_loops([self.stall]) if (self.stall, each.facts) in self.search.surroundings.disturbed
        ]
        own = next(each for each in loops if each.facts is self._loop)
        writes = [write for each in loops for write in each.writes if any(_feeds(write, read) for read in own.inputs)]
        points = [
            next(each for each in self.stall.kernel.points if each.instruction is use.access.instruction)
            for use in writes
        ]
        lines = sorted(
            {self.line_of(self.line(each).frames[:1]) for each in points},
            key=lambda each: [frame.line for frame in each.frames],
        )
        words = {
            (address, use.access.size or 4)
            for use in writes
            if use.addresses is not None
            for address in use.addresses.tolist()
        }
        names = (
            tuple(self.stall.arguments.name_of(*each) for each in sorted(words)) if len(words) <= _MOST_WORDS else ()
        )
        # Threads that meet at a sync work together, and one thread has nobody to contend with.
        is_contest = own.facts.waits and not own.facts.meets and sum(int(each.threads.sum()) for each in loops) > 1
        if lines:
            yield facts.Retries(
                tuple(lines[:_MOST_LINES]),
                names,
                any("cas" in each.access.instruction.mods for each in writes),
                is_contest,
            )
        yield from about_exit(self.stall, self.place, past)
