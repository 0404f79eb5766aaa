"""What the checks found, as every view tells it."""

from __future__ import annotations

from cudadbg._report.model import Finding

_TITLES = {
    "race": "Race",
    "uninitialised": "Uninitialised",
    "divergent-barrier": "Divergent barrier",
    "lock-order": "Lock order",
}


def title(finding: Finding) -> str:
    return _TITLES[finding.kind]


def headline(finding: Finding) -> str:
    return f"{title(finding)}: {finding.summary}"


def details(finding: Finding) -> list[str]:
    return [*finding.details, *([f"Seen {finding.count:,} times."] if finding.count > 1 else [])]
