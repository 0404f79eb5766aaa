"""Whether a kernel is worth running on several cores. That depends on the kernel, the processor and its other work.

Each batch is compared with what one core would have needed, which is measured now and then. Times are real, except
where they are read from the device's clock.
"""

from __future__ import annotations

from cudadbg._cpu.dsl.language import native, real_time
from cudadbg._cpu.machine.records import Tally

MOST_CREDIT_NS = 4_000_000
LONGEST_PAUSE_NS = 200_000_000
SHORTEST_PAUSE_NS = 4_000_000
PAUSE_FACTOR = 4  # times what was lost. It is the doubling that makes a lasting loss cheap
TRIAL_NS = 200_000  # the credit after a pause
PACE_SHIFT = 10
SAMPLE_NS = 200_000  # on the device's clock
SAMPLES = 2  # in a row, since the first finds its data in other cores' caches
BETWEEN_SAMPLES_NS = 30_000_000


@native
def is_worth_sharing(tally: Tally, clock: int) -> int:
    """If not, the next turn is taken to be given by one core."""
    now = real_time()
    if now >= tally.sample_at:
        tally.sample_at, tally.samples_due = now + BETWEEN_SAMPLES_NS, SAMPLES
    if tally.samples_due and not tally.marked_at:
        tally.marked_at, tally.marked_clock = now, clock
    elif tally.samples_due and clock - tally.marked_clock >= SAMPLE_NS:
        pace = (now - tally.marked_at << PACE_SHIFT) // (clock - tally.marked_clock)
        tally.pace = min(pace, tally.pace + tally.pace // 8 + 1) if tally.pace else pace  # a sample is never too fast
        tally.samples_due -= 1
        tally.marked_at, tally.marked_clock = now if tally.samples_due else 0, clock
    return not tally.samples_due and now >= tally.resume_at


@native
def weigh(tally: Tally, elapsed: int, taken: int) -> None:
    """Leaves the kernel to one core for a while once its batches have lost more time than they have won."""
    gain = (elapsed * tally.pace >> PACE_SHIFT) - taken
    tally.credit = min(tally.credit + gain, max(tally.credit, MOST_CREDIT_NS))
    if tally.credit <= 0:
        least = max(-tally.credit * PAUSE_FACTOR, SHORTEST_PAUSE_NS)
        tally.pause = min(max(2 * tally.pause, least), LONGEST_PAUSE_NS)
        tally.credit, tally.resume_at = TRIAL_NS, real_time() + tally.pause
    elif tally.credit >= MOST_CREDIT_NS:
        tally.pause = 0
