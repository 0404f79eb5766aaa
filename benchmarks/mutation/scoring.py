"""Judges a cause against the edit that made the hang."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mutator import KINDS, Mutant
from running import hangs

import cudadbg

MAX_CITED = 5


@dataclass
class Result:
    mutant: Mutant
    report: cudadbg.Report

    @property
    def cited(self) -> set[int]:
        """A line of a toolkit header is negative, so that it counts as cited but is never the true one."""
        cause = self.report.cause
        if not cause or not hangs(self.report):
            return set()
        return {line if file.endswith(".cu") else -line for line, file in zip(cause.lines, cause.files, strict=True)}

    @property
    def right(self) -> bool:
        return len(self.cited) <= MAX_CITED and bool(self.cited & self.mutant.true_lines)

    @property
    def proven(self) -> bool:
        return bool(self.cited) and self.report.cause.certainty == "proven"

    @property
    def proven_miss(self) -> bool:
        return self.proven and not self.cited & self.mutant.true_lines

    @property
    def contradiction(self) -> str | None:
        """Why the edit rules out a proven cause, if it does."""
        if not self.proven:
            return None
        mutant, kind = self.mutant, self.report.cause.kind
        if kind in ("not-resident", "warp-lockstep"):
            return "every grid fits, and lanes are scheduled independently"
        if kind == "stale-read" and not (mutant.kind == "drop" and mutant.line in mutant.original.waits):
            return "the edit took no read out of a loop"
        if self.proven_miss and mutant.on_host and kind == "lock-not-released":
            return "the edit is in the host's set-up, and every release is intact"
        if self.proven_miss and not self.cited & mutant.original.waits_of(mutant.line):
            return "it cites neither the edit nor a wait that the edit bears on"
        return None


def totals(results: Sequence[Result]) -> Iterator[str]:
    rows = {kind: [each for each in results if each.mutant.kind == kind] for kind in KINDS}
    rows["in host code"] = [each for each in results if each.mutant.on_host]
    rows["all"] = list(results)
    yield f"{'edit':14}{'mutants':>8}{'right':>7}{'share':>7}{'proven':>8}{'and miss':>10}{'and contradict':>16}"
    for name, row in rows.items():
        if row:
            right = sum(each.right for each in row)
            yield (
                f"{name:14}{len(row):8}{right:7}{right / len(row):7.0%}{sum(each.proven for each in row):8}"
                f"{sum(each.proven_miss for each in row):10}{sum(bool(each.contradiction) for each in row):16}"
            )
    hung = sum(each.report.verdict == "hung" for each in results)
    ended = sum(not hangs(each.report) for each in results)
    yield f"\n{hung} hung, {len(results) - hung - ended} reached the deadline, and {ended} no longer hang."


def describe(result: Result) -> Iterator[str]:
    mutant, cause = result.mutant, result.report.cause
    yield f"{mutant.id}: {result.report.verdict}; should cite one of {sorted(mutant.true_lines)}"
    yield f"  - {mutant.original.lines[mutant.line].strip()}"
    yield f"  + {mutant.text.strip()}"
    if cause:
        yield f"  {cause.certainty} {cause.kind}, citing {cause.lines}"
        yield from (f"    {text}" for text in (cause.summary, *cause.details, cause.fix) if text)
    if result.contradiction:
        yield f"  CONTRADICTS THE EDIT: {result.contradiction}"
