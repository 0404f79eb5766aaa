"""The mutants that are known to hang: a file of ids for each half."""

from collections.abc import Iterable
from pathlib import Path

from mutator import Mutant, mutants_of
from originals import load_originals


def read(half: str) -> list[Mutant]:
    known = {each.id: each for program in load_originals() if program.half == half for each in mutants_of(program)}
    ids = _path(half).read_text().split()
    if lost := {each.partition("-")[0] for each in ids if each not in known}:
        raise ValueError(f"The manifest no longer fits {', '.join(sorted(lost))}. Run search.py with those names.")
    return [known[each] for each in ids]


def replace(half: str, name: str, mutants: Iterable[Mutant]) -> None:
    """Replaces the entries of one program."""
    others = [each for each in _path(half).read_text().split() if each.partition("-")[0] != name]
    _path(half).write_text("".join(f"{each}\n" for each in sorted([*others, *(mutant.id for mutant in mutants)])))


def _path(half: str) -> Path:
    return Path(__file__).with_name(f"{half}.txt")
