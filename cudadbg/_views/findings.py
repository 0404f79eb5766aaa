"""What the checks found, as every view tells it."""

from __future__ import annotations

from cudadbg._report.model import Finding

_TITLES = {
    "race": "Race",
    "uninitialised": "Uninitialised",
    "divergent-barrier": "Divergent barrier",
    "lock-order": "Lock order",
}


def headline(finding: Finding) -> str:
    return f"{_TITLES[finding.kind]}: {finding.summary}"


def details(finding: Finding) -> list[str]:
    return [*finding.details, *([f"Seen {finding.count:,} times."] if finding.count > 1 else [])]
