"""What a launch that was stopped had been getting done."""

from __future__ import annotations

from cudadbg._causes import phrases
from cudadbg._report.model import Record, ThreadGroup

_MOST_GROUPS_TOLD = 4


def tell_progress(record: Record, noun: str, *, was_steady: bool) -> list[str]:
    """`noun` is the word for a block. It is steady if no thread started or exited between the last two looks."""
    advancing = [each for each in record.threads if each.advancing and each.line and (each.rate or each.passes)]
    told = list(map(_advancing, advancing[:_MOST_GROUPS_TOLD]))
    last = record.timeline[-1]
    if done := last.blocks_done:
        total = phrases.counted(done + last.blocks_running + last.blocks_not_started, noun)
        since = next(each.time for each in record.timeline if each.blocks_done >= done)
        lately = f", the last of them by {since:.2g} s" if was_steady and since < last.time else ""
        told.insert(0, f"{done:,} of its {total} had finished{lately}.")
    live = [each for each in record.threads if each.state not in ("exited", "not-started")]
    silent = [each for each in live if each.state == "running" and not each.chain]
    if not was_steady or any(each.advancing for each in live):
        told += ["Threads were still starting or finishing."] * (not advancing)
    elif live != silent:
        subject = "No thread of the rest" if done else "No thread"
        told.append(f"{subject} was seen to advance in the last moments, but they were not shown to be stuck.")
    if silent:
        told.append(
            f"{phrases.counted(sum(each.count for each in silent), 'running thread')} had not yet reported a line. "
            "A thread does that at a sync that could block, and in a loop after up to 1,024 passes."
        )
    return told


def _advancing(group: ThreadGroup) -> str:
    who, were = phrases.counted(group.count, "thread"), "was" if group.count == 1 else "were"
    rate = (
        f", at about {float(f'{group.rate:.2g}'):,.{0 if group.rate >= 10 else 1}f} passes a second"
        if group.rate
        else ""
    )
    return f"{who} {were} advancing on line {group.line}{rate}."
