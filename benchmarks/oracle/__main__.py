"""Checks the proof of a hang against a brute-force model checker, on small generated programs.

    python benchmarks/oracle [--count 5000] [--seed 1] [--jobs 2] [--backend gpu] [--show INDEX...]

Prints each program that is wrongly called hung, and then exits with status 1. docs/performance.md has the method.
"""

from __future__ import annotations

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from generator import generate
from judge import Finding, judge, summary
from runner import run_in_forks, run_in_workers

_BATCH = 25  # kernels in one compilation


def examine(arguments: argparse.Namespace, indices: list[int]) -> list[Finding]:
    spaces = [generate(arguments.seed, index) for index in indices]
    programs = [space.program for space in spaces]
    if arguments.backend == "gpu" or arguments.workers:
        return list(map(judge, spaces, run_in_workers(programs, arguments.deadline, arguments.backend)))
    findings = list(map(judge, spaces, run_in_forks(programs, arguments.deadline)))
    for at, finding in enumerate(findings):
        if finding[:2] == ("hung", "unclear"):
            findings[at] = judge(spaces[at], *run_in_forks([programs[at]], arguments.deadline, runs_on=True))
    return findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--backend", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--workers", action="store_true", help="on the CPU too, launch through the public API")
    parser.add_argument("--deadline", type=float, help="seconds for each launch (0.5, or 2 through the public API)")
    parser.add_argument("--show", type=int, nargs="+", metavar="INDEX", help="run and print only these programs")
    parser.add_argument("--missed", action="store_true", help="list the true hangs that were not proven")
    arguments = parser.parse_args()
    arguments.deadline = arguments.deadline or (2.0 if arguments.backend == "gpu" or arguments.workers else 0.5)
    indices = arguments.show or list(range(arguments.count))
    batches = [indices[start : start + _BATCH] for start in range(0, len(indices), _BATCH)]
    findings: dict[int, Finding] = {}
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for batch, found in zip(batches, pool.map(partial(examine, arguments), batches), strict=True):
            for index, finding in zip(batch, found, strict=True):
                findings[index] = finding
                if finding.is_wrong or arguments.show:
                    print(f"// Program {index} of seed {arguments.seed}\n{finding.account}", flush=True)
            if len(findings) % (10 * _BATCH) == 0:
                print(f"{len(findings):,} of {len(indices):,}", file=sys.stderr)
    print(summary(list(findings.values())))
    for truth in ("stands", "livelocks") if arguments.missed else ():
        print(f"Not proven, {truth}:", *(i for i, each in findings.items() if each[:2] == ("timeout", truth)))
    print(f"Processor time: {sum(os.times()[:4]) / len(indices):.2f} s a program")
    wrong = [index for index, finding in findings.items() if finding.is_wrong]
    if wrong:
        print("Wrong:", *wrong)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
