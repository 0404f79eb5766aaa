"""The timeline as the views draw it: a bounded number of moments, and one track for each place."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from cudadbg._report import ranges, roles
from cudadbg._report.model import Frame, Record, Role, Sample, State, ThreadGroup
from cudadbg._views import sources, wording
from cudadbg._views.states import LOOKS, is_live

_MOMENTS = 60
_TRACKS = 8
_EXITED_HOLDER = "holder"


@dataclass
class Point:
    state: State  # of the root, or else of most of the threads here
    count: int
    label: str  # "2 spinning, 126 at barrier"
    rate: float | None


@dataclass
class Track:
    label: str
    file: str
    line: int | None
    members: list[list[ThreadGroup]]  # at each moment

    @property
    def roles(self) -> list[Role]:
        """Those that the cause is about, among the threads that ended here."""
        return [role for role in roles.LEADING if any(group.role == role for group in self.members[-1])]

    @cached_property
    def points(self) -> list[Point | None]:
        return list(map(_point, self.members))

    @property
    def peak_count(self) -> int:
        return max((point.count for point in self.points if point), default=0)

    @property
    def peak_rate(self) -> float:
        return max((point.rate or 0 for point in self.points if point), default=0)

    @property
    def title(self) -> str:
        return f"{self.label} ({', '.join(self.roles)})" if self.roles else self.label

    def summary(self) -> str:
        """The last thing seen here."""
        last = self.points[-1]
        if last is None:
            return "none at the end"
        rate = f", {wording.rough(last.rate)} passes/s" if last.rate else ""
        return last.label + rate


def has_history(record: Record) -> bool:
    """Whether there is anything to draw. A kernel that dies at once has threads, but no time has passed."""
    return bool(record.threads) and moments(record)[-1].time > 0


def moments(record: Record) -> list[Sample]:
    """Samples spread over the launch, in order. The last one is the report's own thread table."""
    samples = sorted(record.timeline, key=lambda sample: sample.time)
    if record.threads:
        end = max(record.elapsed or 0.0, samples[-1].time if samples else 0.0)
        earlier = _with_hindsight([sample for sample in samples if sample.time < end], record)
        samples = [*earlier, _final_sample(record, end)]
    if len(samples) <= _MOMENTS:
        return samples
    kept = {round(step * (len(samples) - 1) / (_MOMENTS - 2)) for step in range(_MOMENTS - 1)}
    if (stall := record.stalled_at) is not None:
        kept.add(min(range(len(samples)), key=lambda index: abs(samples[index].time - stall)))
    return [samples[index] for index in sorted(kept)]


def _with_hindsight(samples: list[Sample], record: Record) -> list[Sample]:
    """Shows the threads where they ended, from when they got there.

    Until a hang is proven they count as running, and a parked lane is listed at the last probe that it passed.
    """
    stall = record.stalled_at
    if record.verdict != "hung" or stall is None or not samples:
        return samples
    at_rest = set(map(_place, [*record.threads, *samples[-1].threads]))

    def settled(sample: Sample) -> Sample:
        seen = {_place(group): group for group in sorted(sample.threads, key=lambda group: group.rate or 0)}
        if sample.time <= stall or not at_rest.issuperset(seen):
            return sample
        threads = []
        for group in record.threads:
            then = seen.get(_place(group)) if group.rate else None
            counted = replace(group, passes=then.passes, rate=then.rate) if then else group
            threads.append(replace(counted, counters=[]))
        return replace(sample, threads=threads, advancing=False)

    return list(map(settled, samples))


def _place(group: ThreadGroup) -> tuple[str | None, int | None, tuple[Frame, ...]]:
    return group.file, group.line, tuple(group.chain)


def _final_sample(record: Record, time: float) -> Sample:
    blocks, threads = math.prod(record.grid or (0,)), math.prod(record.block or (1,))
    running = ranges.size(ranges.blocks_of(span for g in record.threads if is_live(g.state) for span in g.spans))
    not_started = sum(group.count for group in record.threads if group.state == "not-started") // threads
    advancing = False if record.verdict == "hung" else any(group.advancing for group in record.threads) or None
    return Sample(time, max(0, blocks - running - not_started), running, not_started, record.threads, advancing)


class _Key(NamedTuple):
    name: str  # for threads that have no line, or whose line has no track of its own
    file: str = ""
    line: int = 0
    callers: tuple[int, ...] = ()


def tracks(record: Record, samples: list[Sample]) -> list[Track]:
    """The busiest places, the root first; then the other live threads together, those gone and those to come."""

    def key(group: ThreadGroup) -> _Key:
        if not is_live(group.state):
            return _Key(_EXITED_HOLDER if group.role == "holder" else LOOKS[group.state].label)
        if group.line is None:
            return _Key("line unknown")
        callers = [frame.line for frame in group.chain if frame.user][1:]
        return _Key("", sources.file_name(record, group.file), group.line, tuple(callers))

    roots = {key(group) for group in record.threads if group.role in roles.LEADING}
    at_end = {key(group) for group in record.threads}
    weights: Counter[_Key] = Counter()
    for sample in samples:
        for group in sample.threads:
            if not key(group).name:
                weights[key(group)] += group.count
    busiest = sorted(weights, key=lambda place: (place not in roots, place not in at_end, -weights[place]))[:_TRACKS]

    members: dict[_Key, list[list[ThreadGroup]]] = defaultdict(lambda: [[] for _ in samples])
    for index, sample in enumerate(samples):
        for group in sample.threads:
            place = key(group)
            if group.count:
                members[place if place.name or place in busiest else _Key("other lines")][index].append(group)

    def label(place: _Key) -> str:
        if place.name:
            return LOOKS["exited"].label if place.name == _EXITED_HOLDER else place.name
        line = wording.place(place.file, place.line, sources.several_files(record))
        is_shared = sum((other.file, other.line) == (place.file, place.line) for other in busiest) > 1
        return f"{line} from {', '.join(map(str, place.callers))}" if is_shared and place.callers else line

    def rank(place: _Key) -> tuple[object, ...]:
        return min(map(roles.rank, members[place][-1]), default=len(roles.LEADING)), order.index(place.name), place

    order = ["", _EXITED_HOLDER, "other lines", "line unknown", LOOKS["exited"].label, LOOKS["not-started"].label]
    return [Track(label(place), place.file, place.line or None, members[place]) for place in sorted(members, key=rank)]


def _point(groups: list[ThreadGroup]) -> Point | None:
    if not groups:
        return None
    groups = sorted(groups, key=lambda group: (roles.rank(group), -group.count))
    counts: Counter[State] = Counter()
    for group in groups:
        counts[group.state] += group.count
    label = ", ".join(f"{count:,} {LOOKS[state].label}" for state, count in counts.items())
    return Point(groups[0].state, counts.total(), label, groups[0].rate)
