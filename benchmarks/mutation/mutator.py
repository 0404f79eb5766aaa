"""Makes every one-line edit of a program's marked lines. No edit moves a line."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from originals import Original

_DECLARATION = re.compile(r"\s*(?!else\b|return\b|asm\b)[\w:]+(?:<.*>)? [\w *&]*\w(?:\[.*\])*(?: = .*|\(.*\))?;")
_BARRIER = re.compile(r"\s*(?:[\w.\[\]]*(?:sync|barrier|arrive)\w*\(|asm volatile\(\"bar).*;", re.IGNORECASE)
_STRING = re.compile(r'"[^"]*"')
_OPERAND = r"(?:[\w.]|->)+(?=[;)]| &&| \|\|)"
_TWINS = {"threadIdx": "blockIdx", "blockIdx": "threadIdx", "blockDim": "gridDim", "gridDim": "blockDim"}
_BOUNDS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_COMPARISONS = {
    "==": ["!="],
    "!=": ["=="],
    "<": [">", "!="],
    "<=": [">="],
    ">": ["<", "!="],
    ">=": ["<", "=="],
    "&&": ["||"],
    "||": ["&&"],
}
_BRANCHES = ("threadIdx.x == 0", "threadIdx.x < 16", "threadIdx.x < 32", "blockIdx.x == 0")


@dataclass
class Mutant:
    original: Original = field(repr=False)
    kind: str
    line: int
    text: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.original.name} {self.line} {self.text}".encode()).hexdigest()

    @property
    def id(self) -> str:
        return f"{self.original.name}-{self.line}-{self.kind}-{self.digest[:4]}"

    @property
    def source(self) -> str:
        return "".join(f"{text}\n" for text in (self.original.lines | {self.line: self.text}).values())

    @property
    def on_host(self) -> bool:
        return self.original.on_host(self.line)

    @property
    def true_lines(self) -> set[int]:
        """A report is right if it cites any of these."""
        return self.original.waits_of(self.line) - {self.line} if self.kind == "drop" else {self.line}


def mutants_of(program: Original) -> list[Mutant]:
    found = {(line, text): Mutant(program, "return", line, text) for line, text in program.returns.items()}
    for line in sorted(program.waits | program.serves):
        for kind, edit in _EDITS.items():
            for text in edit(program, line):
                if text != program.lines[line]:
                    found.setdefault((line, text), Mutant(program, kind, line, text))
    return [mutant for mutant in found.values() if mutant.true_lines]


def _replace(text: str, pattern: str, choices: Callable[[str], list[str]]) -> Iterator[str]:
    """One match at a time. Strings are inline PTX, in which only a number that is an operand may change."""
    code = _STRING.sub(lambda string: re.sub(r"(?<= )(\d+)|.", lambda it: it[1] or "~", string[0]), text)
    for match in re.finditer(pattern, code):
        for choice in choices(match[0]):
            yield text[: match.start()] + choice + text[match.end() :]


def _barrier(program: Original, line: int) -> Iterator[str]:
    text = program.lines[line]
    if _BARRIER.fullmatch(text) and "init(" not in text and not program.on_host(line):
        yield from (re.sub(r"(?=\S)", f"if ({test}) ", text, count=1) for test in _BRANCHES)


def _index(program: Original, line: int) -> Iterator[str]:
    text = program.lines[line]
    yield from _replace(text, "|".join(_TWINS), lambda name: [_TWINS[name]])
    if array := re.search(r"(\w+)\[[^][]+\]", text):
        # The other subscripts of this array, leaving out the size in its declaration.
        uses = [each for each in program.lines.values() if not re.search(r"__shared__|__device__|__constant__", each)]
        pattern = rf"(?<=\b{array[1]}\[)[^][]+(?=\])"
        others = sorted({index for each in uses for index in re.findall(pattern, each)})
        yield from _replace(text, pattern, lambda index: [*others, f"{index} + 1"])


def _bound(program: Original, line: int) -> Iterator[str]:
    text = program.lines[line]
    yield from _replace(text, r"(?<= )[<>]=?(?= )", lambda sign: [_BOUNDS[sign]])
    yield from _replace(text, r" [-+] 1\b(?!\.)", lambda _: [""])
    yield from _replace(text, rf"(?<=[=!]= )(?!\d){_OPERAND}", lambda limit: [f"{limit} + 1", f"{limit} - 1"])


def _comparison(program: Original, line: int) -> Iterator[str]:
    text = program.lines[line]
    yield from _replace(text, r"(?<= )(?:[<>]=?|[=!]=|&&|\|\|)(?= )", _COMPARISONS.__getitem__)
    yield from _replace(text, r"!(?=[\w(*])", lambda _: [""])


def _constant(program: Original, line: int) -> Iterator[str]:
    text = program.lines[line]
    yield from _replace(text, r"(?<![\w.])\d+(?=u?(?![\w.]))", lambda digits: _near(int(digits)))
    yield from _replace(text, r"\b0x[0-9a-f]+", lambda mask: ["0xffff", "0xffffffff"])
    yield from _replace(text, r"\b(?:true|false)\b", lambda _: ["true", "false"])
    yield from _replace(text, r"(?<![\w.])\d+\.\d+(?=f)|\b1e-\d+", lambda _: ["0.0", "1.0"])
    if "cudaMemset" in text:
        yield from _replace(text, r"(?<=, )0(?=,)", lambda _: ["0xff"])


def _near(value: int) -> list[str]:
    if value >= 16 and value % 16 == 0:
        return [str(value // 2), str(value * 2)]
    return [str(each) for each in (value - 1, value + 1) if each >= 0]


def _drop(program: Original, line: int) -> Iterator[str]:
    text = program.lines[line]
    if text.endswith(";") and not text.lstrip().startswith("}") and not _DECLARATION.fullmatch(text):
        yield ""


_EDITS = {
    "barrier": _barrier,
    "index": _index,
    "bound": _bound,
    "comparison": _comparison,
    "constant": _constant,
    "drop": _drop,
}
KINDS = ("return", *_EDITS)
