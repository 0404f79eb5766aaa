"""Finds mutants that hang, and writes them to the manifest. It looks at the verdict, and never at the cause.

usage: python benchmarks/mutation/search.py [PROGRAM...]
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import chain, zip_longest

import manifest
from mutator import KINDS, Mutant, mutants_of
from originals import Original, load_originals
from running import hangs, run

import cudadbg

MAX_KEPT = 7
MAX_KEPT_OF_A_GROUP = 2
MAX_TRIES = 20


def group_of(mutant: Mutant) -> str:
    return "host" if mutant.on_host else mutant.kind


def candidates(program: Original) -> list[Mutant]:
    """The groups take turns, so that no kind of edit crowds out the others."""
    shuffled = sorted(mutants_of(program), key=lambda mutant: mutant.digest)
    groups = [[mutant for mutant in shuffled if group_of(mutant) == group] for group in ("host", *KINDS)]
    return [mutant for mutant in chain.from_iterable(zip_longest(*groups)) if mutant]


def search(program: Original) -> Iterator[Mutant]:
    report = run(program.source)
    if (report.verdict, report.exit_code) != ("finished", 0):
        raise ValueError(f"{program.name} is not correct: {report.verdict}, with exit status {report.exit_code}.")
    kept: Counter[str] = Counter()
    tries = 0
    for mutant in candidates(program):
        if kept.total() == MAX_KEPT or tries == MAX_TRIES:
            return
        if kept[group_of(mutant)] == MAX_KEPT_OF_A_GROUP:
            continue
        tries += 1
        try:
            report = run(mutant.source)
        except cudadbg.CompileError:
            continue
        if hangs(report):
            kept[group_of(mutant)] += 1
            yield mutant


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM")
    programs = {program.name: program for program in load_originals()}
    names = parser.parse_args().names or programs
    if unknown := [name for name in names if name not in programs]:
        parser.error(f"no program is named {', '.join(unknown)}")
    for name in names:
        found = list(search(programs[name]))
        manifest.replace(programs[name].half, name, found)
        print(f"{name}: {len(found)}", flush=True)
