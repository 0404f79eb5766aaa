"""The correct programs, their marks, and which half each belongs to.

A mark is a comment at the end of a line, and is stripped before any run. Only marked lines are edited.

    // waits: NAME        the line is part of the wait or loop NAME, or calls it
    // serves: NAME...    the line helps to end those waits or loops
    // return if: TEST    on a line of its own: a place for an early return

A program's host code is its `main`, which comes last, and exits with 0 if the result is right.
"""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

HALVES = ("study", "score")
_MARK = re.compile(r"\s*// (waits|serves|return if): (.*)")


@dataclass
class Original:
    name: str
    lines: dict[int, str]
    waits: dict[int, set[str]]
    serves: dict[int, set[str]]
    returns: dict[int, str]

    @classmethod
    def parse(cls, name: str, text: str) -> "Original":
        program = cls(name, {}, {}, {}, {})
        for number, line in enumerate(text.splitlines(), 1):
            program.lines[number] = _MARK.sub("", line)
            if not (mark := _MARK.search(line)):
                continue
            if mark[1] == "return if":
                program.returns[number] = line[: mark.start(1) - len("// ")] + f"if ({mark[2]}) return;"
            else:
                (program.waits if mark[1] == "waits" else program.serves)[number] = set(mark[2].split())
        if unknown := set().union(*program.serves.values()).difference(*program.waits.values()):
            raise ValueError(f"{name} marks no wait named {', '.join(sorted(unknown))}.")
        return program

    @property
    def half(self) -> str:
        return HALVES[zlib.crc32(self.name.encode()) % 2]

    @property
    def source(self) -> str:
        return "".join(f"{line}\n" for line in self.lines.values())

    def on_host(self, line: int) -> bool:
        return any(text.startswith("int main(") for number, text in self.lines.items() if number < line)

    def waits_of(self, line: int) -> set[int]:
        """The lines of the waits that a line serves or is part of. For an early return, those of all below it."""
        marks = self.waits | self.serves
        if line in self.returns:
            names = set().union(*(each for number, each in marks.items() if number > line))
        else:
            names = marks[line]
        return {number for number, each in self.waits.items() if each & names}


def load_originals() -> list[Original]:
    paths = sorted(Path(__file__).with_name("programs").glob("*.cu"))
    return [Original.parse(path.stem, path.read_text()) for path in paths]
