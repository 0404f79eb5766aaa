"""What became of the release of a lock: skipped, aimed at another word, of the wrong value, or made too often."""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._analysis.memory import written_by
from cudadbg._analysis.points import Point
from cudadbg._causes import facts, leads
from cudadbg._causes.bypasses import bypasses_of
from cudadbg._causes.facts import Fact
from cudadbg._causes.past import Past, point_of, site_of
from cudadbg._causes.waits import values
from cudadbg._causes.waits.base import Wait
from cudadbg._causes.waits.reads import shown
from cudadbg._causes.waits.silence import signals_nearby
from cudadbg._causes.writers import Wanted
from cudadbg._symbols.kernels import user_frame
from cudadbg._target.history import Site, ThreadId, Visit

_MOST_BRANCHES = 3


def too_many(wait: Wait, wanted: Wanted, past: Past) -> Iterator[facts.OverReleased]:
    kernel = wait.stall.kernel
    if not (history := values.history_of(wait, wanted, past)):
        # A lock that is taken with 1 and given back by subtracting can only fall below 0 that way.
        counts = [each for each, _, exact in wait.search.anyone(wait.stall, wanted) if exact and each.is_count]
        if len(counts) == 1 and wanted.awaited == 0 and wanted.number(wanted.value or 0) < 0:
            yield facts.OverReleased(wait.line(counts[0].point), observed=False)
        return
    own = [each for each in history.changes if not each.is_earlier]
    leaving = next((each for each in own[::-1] if wanted.would_take(each.old)), None)
    point = leaving and leaving.site and point_of(kernel, leaving.site)
    if leaving and point and any(each.site == leaving.site and wanted.would_take(each.new) for each in own):
        releases = sum(each.count for each in history.writers if each.site == leaving.site)
        takes = sum(each.changed for each in history.writers if each.site != leaving.site)
        if releases > takes and _is_release(point):
            yield facts.OverReleased(wait.line(point), releases, takes)


def missed(
    wait: Wait, wanted: Wanted, past: Past, holder: ThreadId, take: Point | None, *, is_known: bool
) -> Iterator[Fact]:
    """`take` is where the holder took it, if that was in this launch. Unless it `is_known`, a waiter stands in."""
    stall, kernel = wait.stall, wait.stall.kernel
    releases, duds = _releases(wait, wanted)
    since = _visits_since(wait, past, holder, take) if is_known and take else None
    history = values.history_of(wait, wanted, past)
    last = history.changes[-1] if history and history.changes else None
    spoiler = last and last.site and point_of(kernel, last.site)
    if spoiler and last and spoiler.instruction.op == "st" and not wanted.would_take(last.old):
        duds.insert(0, (spoiler, last.new))
    if ran := [each for each in duds if not releases or (since and (site_of(each[0]), True) in since)]:
        yield facts.WrongValue(wait.line(ran[0][0]), (shown(wanted, ran[0][1] % 2**wanted.bits),))
    elif since and (other := _released_other(wait, wanted, since)):
        yield other
    elif not releases and (point := wait.search.unreached(stall, wanted)):
        yield facts.Unreached(wait.line(point), is_release=True)
    elif not releases and is_known and take and not kernel.hides_code:
        near = [
            each.point
            for each in signals_nearby(wait, wanted)
            if _is_release(each.point) and each.may_answer(wanted)
            if each.value.known.all() or each.access.instruction.op != "st"  # and so not a store to the guarded data
        ]
        yield facts.ReleasedOther(wait.line(near[0]), None, observed=False) if near else facts.NoRelease(kernel.name)
    elif releases and take:
        yield from _bypassed(wait, holder, take, releases, since)


def _is_release(point: Point) -> bool:
    return not point.code.is_used(point.instruction)


def _releases(wait: Wait, wanted: Wanted) -> tuple[set[Point], list[tuple[Point, int]]]:
    """The writes that may free it, and those that store a value which does not."""
    cohort, releases, likely, duds = wait.search.whole_grid(wait.stall), set(), set(), []
    for write, threads, exact in wait.search.anyone(wait.stall, wanted):
        if not _is_release(write.point):
            continue
        bits, known = (cohort.pick(each, threads) for each in write.value)
        if (exact or write.is_signal) and known.all() and not wanted.accepts(bits).any():
            duds += [(write.point, int(bits[0]))] * (exact or write.access.instruction.op != "st")
        elif exact or (write.is_signal and (known.all() or write.is_count or not wait.stall.kernel.hides_code)):
            releases.add(write.point)
            if exact or write.access.instruction.op != "st" or (known & wanted.accepts(bits)).all():
                likely.add(write.point)
    return likely or releases, duds  # the rest may be volatile stores to the data that the lock guards


def _visits_since(wait: Wait, past: Past, holder: ThreadId, take: Point) -> dict[tuple[Site, bool], Visit] | None:
    replay = past.replay(wait.stall)
    visits = replay.visits.get(holder, {}) if replay else {}
    taken = visits.get((site_of(take), True))
    return {key: each for key, each in visits.items() if each.order > taken.order} if taken else None


def _released_other(wait: Wait, wanted: Wanted, since: dict[tuple[Site, bool], Visit]) -> facts.ReleasedOther | None:
    """A write of the free value that the holder made beside the lock, to a word that it had not taken."""
    stall = wait.stall
    made = [(point, visit) for (site, _), visit in since.items() if (point := point_of(stall.kernel, site))]
    writes = [(point, visit) for point, visit in made if written_by(point.code, point.instruction)]
    taken = {visit.address for point, visit in writes if not _is_release(point)}
    frees = {each.point for each in signals_nearby(wait, wanted) if each.value.known.all() and each.may_answer(wanted)}
    for point, visit in writes[::-1]:
        if point in frees and _is_release(point) and visit.address not in (*taken, wanted.address):
            others = {each.point for each in signals_nearby(wait, wanted) if not _is_release(each.point)}
            # With several locks, it may have taken that one before this.
            is_only_lock = len({stall.kernel.frames(each)[-1] for each in (*others, wanted.point)}) == 1
            name = stall.arguments.name_at(visit.address, wanted.poll.access)
            return facts.ReleasedOther(wait.line(point), name) if is_only_lock else None
    return None


def _bypassed(
    wait: Wait, holder: ThreadId, take: Point, releases: set[Point], since: dict[tuple[Site, bool], Visit] | None
) -> Iterator[Fact]:
    kernel = wait.stall.kernel
    possible = list(bypasses_of(wait.stall, *holder, take, releases))
    taken = [
        each
        for each in possible
        if since is None or (site_of(each.branch), leads.truth_for(each.branch, each.side)) in since
    ]
    # A compiler may give the branch the line of the wait before it, which would point the wrong way.
    named = [each for each in taken if kernel.user_frame(each.branch) != user_frame(wait.place.frames)]
    if lines := tuple(dict.fromkeys(wait.line(each.branch) for each in named))[:_MOST_BRANCHES]:
        yield facts.Bypassed(lines, wait.line(named[0].release), since is not None)
    elif not possible and since is None and (vague := _of_unknown_address(wait, releases)):
        yield facts.ReleasedOther(wait.line(vague[-1]), None, observed=False)


def _of_unknown_address(wait: Wait, releases: set[Point]) -> list[Point]:
    evaluator, ordered = wait.stall.evaluator, sorted(releases, key=lambda each: each.instruction.index)
    return [
        each for each in ordered if not evaluator.address(written_by(each.code, each.instruction)[0], each).known.all()
    ]
