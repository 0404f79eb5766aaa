"""The timeline as the views draw it: a bounded number of moments, and one track for each place."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from cudadbg._report import ranges
from cudadbg._report.model import Record, Sample, State, ThreadGroup
from cudadbg._views import tables, wording
from cudadbg._views.states import LOOKS, is_live

_MOMENTS = 60
_TRACKS = 8


@dataclass
class Point:
    state: State  # of most of the threads here
    count: int
    rate: float | None


@dataclass
class Track:
    label: str
    file: str | None
    line: int | None
    root: bool
    points: list[Point | None]  # one for each moment

    @property
    def peak_count(self) -> int:
        return max((point.count for point in self.points if point), default=0)

    @property
    def peak_rate(self) -> float:
        return max((point.rate or 0 for point in self.points if point), default=0)

    def summary(self) -> str:
        """The last thing seen here."""
        last = self.points[-1]
        if last is None:
            return "none at the end"
        rate = f", {wording.rough(last.rate)} passes/s" if last.rate else ""
        return f"{last.count:,} {LOOKS[last.state].label}{rate}"


def moments(record: Record) -> list[Sample]:
    """Samples spread over the launch, in order. The last one is the report's own thread table."""
    samples = sorted(record.timeline, key=lambda sample: sample.time)
    if record.threads:
        end = max(record.elapsed or 0.0, samples[-1].time if samples else 0.0)
        earlier = [_with_hindsight(sample, record) for sample in samples if sample.time < end]
        samples = [*earlier, _final_sample(record, end)]
    if len(samples) <= _MOMENTS:
        return samples
    kept = {round(step * (len(samples) - 1) / (_MOMENTS - 2)) for step in range(_MOMENTS - 1)}
    if (stall := record.stalled_at) is not None:
        kept.add(min(range(len(samples)), key=lambda index: abs(samples[index].time - stall)))
    return [samples[index] for index in sorted(kept)]


def _with_hindsight(sample: Sample, record: Record) -> Sample:
    """Threads count as running until they are shown to be stuck, which is some time after their progress stopped."""
    if record.verdict != "hung" or record.stalled_at is None or sample.time <= record.stalled_at:
        return sample
    final = {(group.file, group.line, tuple(group.chain)): group for group in record.threads if is_live(group.state)}

    def settled(group: ThreadGroup) -> ThreadGroup:
        last = final.get((group.file, group.line, tuple(group.chain)))
        if last is None or group.state not in ("running", last.state):
            return group
        return replace(group, state=last.state, role=last.role, advancing=False)

    return replace(sample, threads=list(map(settled, sample.threads)), advancing=False)


def _final_sample(record: Record, time: float) -> Sample:
    blocks, threads = math.prod(record.grid or (0,)), math.prod(record.block or (1,))
    running = ranges.size(ranges.blocks_of(span for g in record.threads if is_live(g.state) for span in g.spans))
    not_started = sum(group.count for group in record.threads if group.state == "not-started") // threads
    advancing = False if record.verdict == "hung" else any(group.advancing for group in record.threads) or None
    return Sample(time, max(0, blocks - running - not_started), running, not_started, record.threads, advancing)


_Key = tuple[str | None, int | None, str]  # a line, or a name for threads that have none


def tracks(record: Record, samples: list[Sample]) -> list[Track]:
    """The busiest lines, the root first; then the other live threads together, those gone and those to come."""

    def key(group: ThreadGroup) -> _Key:
        if not is_live(group.state):
            return None, None, LOOKS[group.state].label
        if group.line is None:
            return None, None, "line unknown"
        return tables.file_name(record, group.file), group.line, ""

    roots = {key(group) for group in record.threads if group.role == "root"}
    at_end = {key(group) for group in record.threads}
    weights: Counter[_Key] = Counter()
    for sample in samples:
        for group in sample.threads:
            if not key(group)[2]:
                weights[key(group)] += group.count
    lines = set(sorted(weights, key=lambda line: (line not in roots, line not in at_end, -weights[line]))[:_TRACKS])

    members: dict[_Key, list[list[ThreadGroup]]] = defaultdict(lambda: [[] for _ in samples])
    for index, sample in enumerate(samples):
        for group in sample.threads:
            place = key(group)
            if group.count:
                members[place if place[2] or place in lines else (None, None, "other lines")][index].append(group)

    order = ["", "other lines", "line unknown", LOOKS["exited"].label, LOOKS["not-started"].label]
    with_file = tables.several_files(record)
    result = []
    for place in sorted(members, key=lambda k: (order.index(k[2]), k not in roots, k[0] or "", k[1] or 0)):
        file, line, name = place
        label = name or ("" if with_file else "line ") + tables.line_label(file, line, with_file)
        result.append(Track(label, file, line, place in roots, list(map(_point, members[place]))))
    return result


def _point(groups: list[ThreadGroup]) -> Point | None:
    if not groups:
        return None
    main = max(groups, key=lambda group: (group.role == "root", group.count))
    return Point(main.state, sum(group.count for group in groups), main.rate)
