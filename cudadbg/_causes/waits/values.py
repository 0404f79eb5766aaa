"""How a word came to its value: what it started as, and who changed it."""

from __future__ import annotations

from collections.abc import Iterator

from cudadbg._analysis.memory import SHARED_TAG
from cudadbg._causes import facts, phrases
from cudadbg._causes.facts import Fact, Line
from cudadbg._causes.past import Past, point_of, site_of
from cudadbg._causes.waits.base import Wait
from cudadbg._causes.waits.reads import shown
from cudadbg._causes.writers import Wanted
from cudadbg._target.history import Change, HostCall, ThreadId, Word, WordHistory

_MOST_WRITERS = 3


def word_of(wait: Wait, wanted: Wanted) -> Word | None:
    if wanted.address is None:
        return None
    return Word(wanted.address, wanted.bits // 8, wait.thread.block if wanted.address & SHARED_TAG else 0)


def history_of(wait: Wait, wanted: Wanted, past: Past) -> WordHistory | None:
    replay, word = past.replay(wait.stall), word_of(wait, wanted)
    return replay.words.get(word) if replay and word else None


def line_of_change(wait: Wait, change: Change) -> Line | None:
    kernel = wait.stall.kernel.catalogue.by_symbol(change.kernel or "")
    point = kernel and change.site and point_of(kernel, change.site)
    return wait.line_of(kernel.frames(point)) if kernel and point else None


def who_wrote(wait: Wait, wanted: Wanted, past: Past) -> Iterator[facts.Wrote]:
    """One for each line, beginning with the last that changed it."""
    if not (history := history_of(wait, wanted, past)):
        return
    kernel = wait.stall.kernel
    changes = {each.site: (at, each) for at, each in enumerate(history.changes) if not each.is_earlier}
    lines: dict[Line, facts.Wrote] = {}
    for writer in sorted(history.writers, key=lambda each: -changes.get(each.site, (-1,))[0]):
        if not (point := point_of(kernel, writer.site)) or (
            not writer.changed and writer.site == site_of(wanted.point)
        ):
            continue
        at, last = wait.line(point), changes.get(writer.site, (0, None))[1]
        who = phrases.thread_name(wait.stall, *last.thread) if last and last.thread else None
        # The compiler makes copies of a line, and the same threads run them.
        old = lines.get(at) or facts.Wrote(at, 0, 0, 0, who, shown(wanted, last.new) if last else None)
        threads = max(old.threads, writer.threads)
        lines[at] = facts.Wrote(at, old.count + writer.count, old.changed + writer.changed, threads, old.who, old.left)
    yield from list(lines.values())[:_MOST_WRITERS]


def how_it_began(wait: Wait, wanted: Wanted, past: Past) -> Iterator[Fact]:
    address, size, history = wanted.address, wanted.bits // 8, history_of(wait, wanted, past)
    if address is None or address & SHARED_TAG:
        return
    earlier = [each for each in history.changes if each.is_earlier] if history else []
    calls = [
        each
        for each in past.calls
        if each.kind in ("allocation", "fill", "copy", "launch") and each.order < past.order_of(wait.stall)
    ]
    covering = [each for each in calls if each.covers(address, size)]
    call, value = (covering[-1], covering[-1].value_at(address, size)) if covering else (None, None)
    if history and earlier and earlier[-1].call:
        is_bytewise = _is_bytewise(earlier[-1].call, size)
        yield facts.Start(shown(wanted, history.initial), "call", *past.place_of(earlier[-1].call), True, is_bytewise)
    elif history and earlier:
        source = "launch" if earlier[-1].site else "store"
        yield facts.Start(shown(wanted, history.initial), source, None, line_of_change(wait, earlier[-1]))  # type: ignore[arg-type]
    elif call and value is not None and (not history or value == history.initial):
        is_latest = bool(history) or not _has_launched_since(call, calls, wait, past)
        yield facts.Start(
            shown(wanted, value), "call", *past.place_of(call), is_latest, _is_bytewise(call, size), observed=is_latest
        )
    elif (
        history
        and call
        and call.kind == "allocation"
        and _is_on_device(wait, address)
        and not _has_launched_since(call, calls, wait, past)
    ):
        yield facts.Start(shown(wanted, history.initial), "none", *past.place_of(call))
    elif history:
        yield facts.Start(shown(wanted, history.initial), "none")


def missed_value(wait: Wait, wanted: Wanted, past: Past) -> Iterator[facts.Overwritten]:
    """The last time that the word would have ended the wait, if nobody looked."""
    history = history_of(wait, wanted, past)
    changes = history.changes if history and wanted.poll.relation and wanted.awaited is not None else ()
    good = [at for at, each in enumerate(changes[:-1]) if wanted.would_take(each.new) and not each.is_earlier]
    if not good or wanted.would_take(changes[-1].new):
        return
    first = last = good[-1]
    while first - 1 in good:
        first -= 1
    spell, after = changes[first : last + 1], changes[last + 1]
    if not any(ThreadId(wait.thread.block, wait.thread.column) in each.readers for each in spell):
        value, new = shown(wanted, spell[-1].new), shown(wanted, after.new)
        # If another thread read it, it may have been meant for that one.
        is_lost = not any(each.was_read for each in spell)
        who = phrases.thread_name(wait.stall, *after.thread) if after.thread else None
        yield facts.Overwritten(
            value, line_of_change(wait, spell[-1]), new, line_of_change(wait, after), who, observed=is_lost
        )


def wiped_count(wait: Wait, wanted: Wanted, past: Past) -> Iterator[facts.Wiped]:
    history = history_of(wait, wanted, past)
    for change in history.changes[::-1] if history and wanted.value is not None else ():
        point = change.site and not change.is_earlier and point_of(wait.stall.kernel, change.site)
        if point and change.thread and (point.instruction.op == "st" or "exch" in point.instruction.mods):
            if (wanted.value or 0) + change.old - change.new == wanted.awaited != change.old > change.new:
                who = phrases.thread_name(wait.stall, *change.thread)
                yield facts.Wiped(wait.line(point), who, shown(wanted, change.old), shown(wanted, change.new))
            return


def may_be_left_over(wait: Wait, wanted: Wanted, past: Past) -> bool:
    """Without a replay, what it started as is not known once anything has been launched before."""
    return bool(past.calls_before(wait.stall, "launch")) and not history_of(wait, wanted, past)


def _is_bytewise(call: HostCall, size: int) -> bool:
    return call.kind == "fill" and size > 1 and len(call.data) == 1 and call.data[0] not in (0, 0xFF)


def _is_on_device(wait: Wait, address: int) -> bool:
    buffer = wait.stall.arguments.memory.holding(address)
    return bool(buffer and buffer.kind == "device")


def _has_launched_since(call: HostCall, calls: list[HostCall], wait: Wait, past: Past) -> bool:
    """Before the launch that hangs. Only the last two launches of a kernel are known, so more may hide behind them."""
    order = past.order_of(wait.stall)
    own = [each for each in past.calls if each.kind == "launch" and each.order >= order]
    is_between = any(call.order < each.order_before and (each.order_before != order or each.count > 2) for each in own)
    return is_between or any(each.kind == "launch" for each in calls[calls.index(call) :])
